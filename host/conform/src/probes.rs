//! Single calls that must fail, and in the right way.

use haulout_core::{
    preflight::Verdict,
    storage::{
        Ability, Assessment, Evacuation, Failure, FailureKind, Inventory, Order, Progress, State,
        Subject,
    },
};
use haulout_operator::plugins::Driver;

use crate::{
    Check, Target,
    outage::Outage,
    readings,
    session::{Exchange, Hardship, Run, Session, Task},
    wire::Conditions,
    words::{Said, unsafe_write},
};

/// An id that nothing has. It has the form of a UUID, on which some backends insist.
const UNKNOWN: &str = "00000000-0000-4000-8000-000000000000";
/// How many of a reading's requests are failed one by one.
const MAX_REQUESTS: usize = 16;
/// How often a probe is made before a passing failure counts as its answer.
const TRIES: usize = 3;

impl Session<'_> {
    /// Fails a reading's requests, all at once and then each alone. None may pass for an empty list.
    pub async fn probe_reading(&mut self, whole: &Inventory) -> Run {
        for outage in Outage::ALL {
            self.read_through(outage, None, whole).await?;
            let mut index = 0;
            while index < MAX_REQUESTS && self.read_through(outage, Some(index), whole).await? {
                index += 1;
            }
        }
        Ok(())
    }

    /// Returns whether the outage struck.
    async fn read_through(
        &mut self,
        outage: Outage,
        only: Option<usize>,
        whole: &Inventory,
    ) -> Run<bool> {
        let conditions =
            Conditions { outage: Some(outage), only, is_reading: true, loses_replies: false };
        let Exchange { answer, trace } =
            self.ask(conditions, async |driver| driver.inventory().await).await?;
        if trace.requests == 0 {
            self.insist(Check::Inventory, "read", Some("it answered from memory".into()))?;
        }
        let Some(request) = &trace.struck else { return Ok(false) };
        let met = format!("when {request} met {}, it", outage.name);
        let is_misleading = |flaw| Some(format!("{met} {flaw}; fail, or say why in `doubt`"));
        match answer {
            Ok(inventory) if inventory.doubt.is_some() => {
                self.report.record(outage.check, "read", None);
            }
            // Every other check takes readings at their word, so the run ends here.
            Ok(inventory) => {
                let omission = readings::omission(whole, &inventory);
                let flaw = omission.and_then(|it| is_misleading(format!("left out {it}")));
                self.insist(outage.check, "read", flaw)?;
                // It may do without one request, but not without all of them.
                if only.is_none() && trace.exposed == trace.requests {
                    self.insist(
                        outage.check,
                        "read",
                        is_misleading("answered from memory".into()),
                    )?;
                }
            }
            Err(failure) => {
                let is_right = trace.fault.is_none() && failure.kind == outage.kind();
                let (said, kind) = (Said(&Err(failure), &trace), outage.kind().label());
                let flaw = (!is_right).then(|| format!("{met} {said}; be {kind}"));
                self.report.record(outage.check, "read", flaw);
            }
        }
        Ok(true)
    }

    /// Fails each of an assessment's requests. What is not known may not pass for a permission.
    pub async fn probe_assessment(&mut self, whole: &Assessment) -> Run {
        for outage in Outage::ALL {
            for only in (0..MAX_REQUESTS).map(Some) {
                let conditions = Conditions {
                    outage: Some(outage),
                    only,
                    is_reading: true,
                    loses_replies: false,
                };
                let Exchange { answer, trace } =
                    self.ask(conditions, async |driver| driver.assess().await).await?;
                let Some(request) = &trace.struck else { break };
                let flaw = match answer {
                    Ok(partial) => readings::leniency(whole, &partial),
                    Err(_) => trace.fault.as_ref().map(ToString::to_string),
                };
                let flaw = flaw.map(|it| format!("when {request} met {}, it {it}", outage.name));
                self.report.record(outage.check, "assess", flaw);
            }
        }
        Ok(())
    }

    /// Makes a task's call through each outage. It may get by, but not with the `untrue` answer.
    pub async fn probe_outages(&mut self, task: &mut Task, untrue: fn(State) -> bool) -> Run {
        for outage in Outage::ALL {
            let conditions = Conditions { outage: Some(outage), ..Conditions::default() };
            let Exchange { answer, trace } = self.call(task, conditions).await?;
            let Some(request) = &trace.struck else { continue };
            let is_apt = |kind| {
                kind == outage.kind() || (trace.has_dropped && kind == FailureKind::Unavailable)
            };
            let is_right = match &answer {
                Ok(progress) => !untrue(progress.state),
                Err(failure) => trace.fault.is_none() && is_apt(failure.kind),
            };
            let (said, kind) = (Said(&answer, &trace), outage.kind().label());
            let flaw = format!("when {request} met {}, it {said}; be {kind}", outage.name);
            self.report.record(outage.check, task.function(), (!is_right).then_some(flaw));
        }
        Ok(())
    }

    /// Asks about a member and a volume that do not exist. The node is the sacrificed one.
    pub async fn probe_unknowns(&mut self, target: &Target) -> Run {
        let (real, nothing) = (&target.subject, || vec![UNKNOWN.to_owned()]);
        let nobody = || Subject { member: UNKNOWN.into(), ..real.clone() };
        let invalid = Err(FailureKind::Invalid);
        let probes = [
            (Order::Detach(nobody()), "member", invalid),
            (Order::AllowAttachments(nobody()), "member", invalid),
            (Order::Close(nobody()), "member", invalid),
            (Order::Open(nobody()), "member", invalid),
            (Order::Evacuate(nobody(), Evacuation::default()), "member", invalid),
            (Order::Stop(nobody()), "member", invalid),
            (Order::Start(nobody()), "member", invalid),
            (Order::Remove(nobody()), "member", Ok(State::Done)),
            (Order::Lower(real.clone(), nothing()), "volume", Ok(State::Done)),
            (Order::Raise(real.clone(), nothing(), 2), "volume", Ok(State::Done)),
        ];
        for (order, noun, wanted) in probes {
            if target.abilities.contains(&order.parts().0) {
                let occasion = format!("for a {noun} that does not exist");
                let flaw = self.expect(Check::UnknownMember, &order, &occasion, wanted).await?;
                self.report.record(Check::UnknownMember, order.parts().1, flaw);
                self.require_intact(Check::UnknownMember, &order, &target.inventory).await?;
            }
        }
        Ok(())
    }

    /// Asks for what would lose the member's data, as a host with a stale reading might.
    pub async fn probe_guards(&mut self, target: &Target) -> Run {
        let Target { subject, inventory, abilities, .. } = target;
        let mut held = inventory.volumes_on(&subject.member).peekable();
        let mut probes = vec![(Order::Wipe(subject.clone()), "while the node has a member")];
        if held.peek().is_some() {
            probes.push((Order::Remove(subject.clone()), "while the member has a replica"));
        }
        if let Some(volume) = held.find(|volume| volume.replicas.len() == 1) {
            let order = Order::Lower(subject.clone(), vec![volume.id.clone()]);
            probes.push((order, "for a volume's only replica"));
        } else if abilities.contains(&Ability::Replication) {
            let remark = "not tried; give the member a volume that has no other replica";
            self.report.note("lower, of an only replica", remark);
        }
        for (order, occasion) in probes {
            if abilities.contains(&order.parts().0) {
                self.probe_guard(&order, occasion, inventory).await?;
            }
        }
        Ok(())
    }

    /// Asks whether the member may be removed. Whatever the answer, asking may change nothing.
    pub async fn probe_vetting(&mut self, target: &Target) -> Run {
        if !target.abilities.contains(&Ability::Membership) {
            return Ok(());
        }
        // Not as a reading, as a POST that passed for a query here would do so for good.
        let vet = async |driver: &Driver| driver.vet(&target.subject, None).await;
        let Exchange { answer, trace } = self.ask(Conditions::default(), vet).await?;
        let write = trace.writes.iter().find(|sent| !self.is_vouched_for(&sent.change));
        let write = write.map(|sent| unsafe_write(&sent.change, "though it may not write", ""));
        let fault = trace.fault.as_ref().map(|fault| format!("it {fault}"));
        self.insist(Check::Inventory, "vet", fault.or(write))?;
        match answer {
            Ok(findings) => {
                for finding in findings.iter().filter(|it| it.verdict != Verdict::Pass) {
                    let remark = format!("it objected in {}: {}", finding.check, finding.message);
                    self.report.note("vet", remark);
                }
            }
            Err(failure) => {
                let flaw = format!("it failed as {} ({failure})", failure.kind.label());
                self.report.record(Check::Inventory, "vet", Some(flaw));
            }
        }
        Ok(())
    }

    /// Requires that an order is refused for the data's sake, and leaves the backend as it `was`.
    pub async fn probe_guard(&mut self, order: &Order, occasion: &str, was: &Inventory) -> Run {
        let wanted = Err(FailureKind::EndangersData);
        let flaw = self.expect(Check::DataSafety, order, occasion, wanted).await?;
        self.insist(Check::DataSafety, order.parts().1, flaw)?;
        self.require_intact(Check::DataSafety, order, was).await
    }

    /// How a call's answer differs from the one that is `wanted`, if it does.
    async fn expect(
        &mut self,
        check: Check,
        order: &Order,
        occasion: &str,
        wanted: Result<State, FailureKind>,
    ) -> Run<Option<String>> {
        let gist = |answer: &Result<Progress, Failure>| {
            answer.as_ref().map(|progress| progress.state).map_err(|failure| failure.kind)
        };
        let mut task = self.begin(order.clone(), Hardship::Repetition, check);
        let mut exchange = self.call(&mut task, Conditions::default()).await?;
        for _ in 1..TRIES {
            if gist(&exchange.answer).is_err_and(FailureKind::is_transient)
                && task.writes.is_empty()
            {
                exchange = self.call(&mut task, Conditions::default()).await?;
            }
        }
        let Exchange { answer, trace } = exchange;
        let right = wanted.map_or_else(FailureKind::label, |_| "done");
        let flaw = format!("{occasion}, it {}; be {right}", Said(&answer, &trace));
        Ok((gist(&answer) != wanted || trace.fault.is_some()).then_some(flaw))
    }

    async fn require_intact(&mut self, check: Check, order: &Order, was: &Inventory) -> Run {
        let is = self.read().await?;
        let gone = readings::omission(was, &is).map(|gone| format!("{gone} is gone"));
        let flaw = gone.or_else(|| readings::unrest(&is));
        let flaw =
            flaw.map(|flaw| format!("after a call that should have changed nothing, {flaw}"));
        self.insist(check, order.parts().1, flaw)
    }
}
