//! Takes the member through all that its driver can do, in a NodeDrain's order, once for each
//! hardship.

use std::collections::{BTreeMap, BTreeSet};

use haulout_core::{
    preflight::Verdict,
    storage::{Ability, Evacuation, Inventory, Order, State, Subject, Volume, VolumeKind, Wish},
};

use crate::{
    Check, Report, Target, Terms, readings,
    session::{Hardship, Run, Session, Stop, Task},
    target::exodus,
    words::{state_name, unsafe_write},
};

/// The harshest comes first, as only the first round is sure to find data on the member.
const ROUNDS: [(Hardship, &str); 3] = [
    (Hardship::LostReplies, "with lost replies"),
    (Hardship::LostCursor, "with lost cursors"),
    (Hardship::Repetition, "with repeated calls"),
];

impl Target {
    /// Runs every check that applies. This destroys what [`Self::fate`] says.
    pub async fn run(self, terms: Terms<'_>) -> anyhow::Result<Report> {
        let mut course = Course {
            session: Session::open(self.plugin.clone(), terms).await?,
            target: &self,
            subject: self.subject.clone(),
            inventory: self.inventory.clone(),
            hardship: Hardship::LostReplies,
            probed: BTreeSet::new(),
        };
        let outcome = course.run().await;
        let (mut report, Subject { node, .. }) = (course.session.report, &self.subject);
        let place = match outcome {
            Ok(()) => return Ok(report),
            Err(Stop::Failed(function)) => format!("at `{function}`"),
            Err(Stop::Unable(why)) => {
                report.error = Some(why);
                "early".into()
            }
        };
        report.stopped =
            Some(format!("The run ended {place}, and may have left node {node} out of service."));
        Ok(report)
    }
}

struct Course<'a> {
    session: Session<'a>,
    target: &'a Target,
    /// The member as it is now called.
    subject: Subject,
    /// The backend after the latest step.
    inventory: Inventory,
    hardship: Hardship,
    /// The functions that have been through the outages.
    probed: BTreeSet<&'static str>,
}

impl Course<'_> {
    async fn run(&mut self) -> Run {
        self.say("Failing requests, and asking for what must be refused");
        self.observe().await?;
        self.session.probe_reading(&self.inventory).await?;
        self.session.probe_unknowns(self.target).await?;
        self.session.probe_guards(self.target).await?;
        self.session.probe_vetting(self.target).await?;
        let format = self.prepare().await?;
        for (number, (hardship, name)) in (1..).zip(ROUNDS) {
            self.say(&format!("Round {number} of {}, {name}", ROUNDS.len()));
            self.hardship = hardship;
            self.round(name, format.as_deref()).await?;
        }
        if format.is_some() {
            self.hardship = Hardship::LostReplies;
            let mixed = self.inventory.members.iter().any(|member| member.format != format);
            if mixed {
                let remark = "not tried, as not every member is known to have the new format";
                self.session.report.note("finish without mixed formats", remark);
            }
            self.step(Order::Finish { mixed }).await?;
        }
        Ok(())
    }

    async fn round(&mut self, name: &str, format: Option<&str>) -> Run {
        // Each is undone once here, as a rebuilt member has nothing to undo.
        for order in [Order::Detach, Order::AllowAttachments, Order::Detach] {
            self.step(order(self.subject.clone())).await?;
        }
        let lowered = self.volumes_to_lower();
        if !lowered.is_empty() {
            let ids = lowered.values().flatten().cloned().collect();
            self.step(Order::Lower(self.subject.clone(), ids)).await?;
        } else if self.can(Ability::Replication) {
            self.lacked_data(&format!("lower and raise, {name}"));
        }
        for order in [Order::Close, Order::Open, Order::Close] {
            self.step(order(self.subject.clone())).await?;
        }
        if self.has_data() {
            self.evacuate().await?;
        } else if self.can(Ability::Evacuation) {
            self.lacked_data(&format!("evacuate, {name}"));
        }
        if self.can(Ability::Power) {
            self.step(Order::Stop(self.subject.clone())).await?;
            self.step(Order::Start(self.subject.clone())).await?;
            self.settle("start").await?;
        }
        self.replace(format).await?;
        let is_member = self.inventory.member(&self.subject.member).is_some();
        if is_member {
            self.step(Order::Open(self.subject.clone())).await?;
            for (count, ids) in lowered {
                self.step(Order::Raise(self.subject.clone(), ids, count)).await?;
            }
            self.step(Order::AllowAttachments(self.subject.clone())).await?;
        } else if !lowered.is_empty() {
            let remark = "not tried, as the member is gone; its volumes have a replica less";
            self.session.report.note(&format!("raise, {name}"), remark);
        }
        Ok(())
    }

    /// The member's volumes that give up their replica and regain it later, by their replication.
    ///
    /// Raising them is what gives the next round data, so that is all but one for the evacuation.
    fn volumes_to_lower(&self) -> BTreeMap<u32, Vec<String>> {
        let sources = [self.subject.member.clone()];
        let exodus = exodus(&self.inventory, &sources);
        let can_be = |it: &&Volume| {
            let is_free = it.kind == VolumeKind::Data && it.pinned.is_none();
            self.can(Ability::Replication) && is_free && it.replication > 1
        };
        let (mut lowered, others): (Vec<_>, Vec<_>) = exodus.volumes().partition(can_be);
        let can_move = |it: &&Volume| !(exodus.lowers_replication() && it.replication == 3);
        if let Some(at) = lowered.iter().position(can_move)
            && others.is_empty()
            && self.can(Ability::Evacuation)
        {
            lowered.remove(at);
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for volume in lowered {
            groups.entry(volume.replication).or_default().push(volume.id.clone());
        }
        groups
    }

    async fn evacuate(&mut self) -> Run {
        if self.can(Ability::Evacuation) && !self.probed.contains("evacuate") {
            self.say("  evacuate, paused and cancelled");
            self.interrupt(Wish::Pause, false).await?;
            self.interrupt(Wish::Cancel, false).await?;
            self.interrupt(Wish::Cancel, true).await?;
        }
        self.step(self.evacuation(Wish::Run)).await
    }

    fn evacuation(&self, wish: Wish) -> Order {
        Order::Evacuate(self.subject.clone(), Evacuation { wish, ..Evacuation::default() })
    }

    /// Pauses or cancels an evacuation, before it has begun or just after.
    async fn interrupt(&mut self, wish: Wish, has_begun: bool) -> Run {
        let (check, before) = (Check::PauseAndCancel, self.inventory.clone());
        let mut task = self.session.begin(self.evacuation(Wish::Run), self.hardship, check);
        if has_begun {
            self.session.drive(&mut task, |task| !task.writes.is_empty()).await?;
        }
        task.call.order = self.evacuation(wish);
        let state = self.session.drive(&mut task, |_| false).await?;
        self.observe().await?;
        let harm = readings::harm(&task.call.order, &before, &self.inventory);
        self.session.insist(Check::DataSafety, "evacuate", harm)?;

        let (verb, wanted) = if wish == Wish::Pause {
            ("pause", State::Paused)
        } else {
            ("cancel", State::Cancelled)
        };
        let (member, after) = (&self.subject.member, &self.inventory);
        let was_too_late = has_begun && state == State::Done && !self.has_data();
        let flaw = if state != wanted && !was_too_late {
            Some(format!("it answered {}", state_name(state)))
        } else if has_begun {
            readings::unrestored(member, &before, after)
        } else {
            readings::movement(&before, after)
        };
        let moment = if has_begun { "after its first write" } else { "before it began" };
        let flaw = flaw.map(|flaw| format!("asked to {verb} {moment}, {flaw}"));
        self.session.insist(check, "evacuate", flaw)
    }

    /// Removes the member and rebuilds its node. Without a way back, that is for the last round.
    async fn replace(&mut self, format: Option<&str>) -> Run {
        let old = self.subject.clone();
        let has_neighbour = self.inventory.members_on(&old.node).any(|it| it.id != old.member);
        let rebuilds = self.can(Ability::Rebuild) && !has_neighbour;
        if !self.can(Ability::Membership) || (!rebuilds && self.hardship != Hardship::Repetition) {
            return Ok(());
        }
        if self.has_data() {
            self.session.report.note("remove", "not tried, as the driver cannot empty the member");
            return Ok(());
        }
        let was = self.inventory.member(&old.member).cloned().unwrap_or_default();
        // Only a NodeDrain stops a member first. Some backends remove none that is offline.
        let ready = if self.can(Ability::Rebuild) { Order::Stop } else { Order::Close };
        self.step(ready(old.clone())).await?;
        if !rebuilds {
            if self.can(Ability::Rebuild) {
                self.session.report.note("wipe", "not tried, as the node has another member");
            }
            self.hardship = Hardship::LostReplies;
            return self.step(Order::Remove(old)).await;
        }
        self.step(Order::Remove(old.clone())).await?;
        self.step(Order::Wipe(old.clone())).await?;
        if was.cloud_drives {
            self.step(Order::ReleaseDrives(old.clone())).await?;
        }
        self.step(Order::Provision(old.clone())).await?;
        self.settle("provision").await?;

        let new = self.inventory.members_on(&old.node).next().cloned().unwrap_or_default();
        self.subject.member = new.id;
        if let (Some(wanted), Some(found)) = (format, &new.format) {
            let flaw = format!("it answered done, but a rebuilt member is {found}, not {wanted}");
            self.session.report.record(
                Check::Outcomes,
                "prepare",
                (found != wanted).then_some(flaw),
            );
        }
        let occasion = "repeated once the node was rebuilt";
        self.session.probe_guard(&Order::Wipe(old), occasion, &self.inventory).await
    }

    /// Readies a conversion if there can be one, and returns its format.
    async fn prepare(&mut self) -> Run<Option<String>> {
        if !self.can(Ability::Conversion) {
            return Ok(None);
        }
        let assessment = self.session.consult("assess", async |it| it.assess().await).await?;
        self.session.probe_assessment(&assessment).await?;
        if let Some(finding) = assessment.findings.iter().find(|it| it.verdict != Verdict::Pass) {
            let remark = format!("not tried, for {}: {}", finding.check, finding.message);
            self.session.report.note("prepare and finish", remark);
            return Ok(None);
        }
        self.step(Order::Prepare).await?;
        self.settle("prepare").await?;
        Ok(Some(assessment.format))
    }

    /// Drives an order to its end, and then repeats it. One that the driver lacks is passed over.
    async fn step(&mut self, order: Order) -> Run {
        let (ability, function, _) = order.parts();
        if !self.can(ability) {
            return Ok(());
        }
        self.say(&format!("  {function}"));
        let (before, is_first) = (self.inventory.clone(), self.probed.insert(function));
        let mut task = self.session.begin(order, self.hardship, Check::Outcomes);
        if is_first {
            self.session.probe_outages(&mut task, |state| state == State::Done).await?;
        }
        self.finish(&mut task, &before).await?;

        if task.hardship == Hardship::LostCursor {
            task.call.cursor = None;
        } else {
            task.hardship = Hardship::Repetition;
        }
        task.blame = task.hardship.check();
        self.repeat(&mut task, &before, false).await?;
        if is_first {
            self.repeat(&mut task, &before, true).await?;
            self.session.probe_outages(&mut task, |state| state != State::Done).await?;
        }
        Ok(())
    }

    /// Calls again a task that is done. It may make sure of a state, but do nothing new.
    async fn repeat(&mut self, task: &mut Task, before: &Inventory, is_restart: bool) -> Run {
        if is_restart {
            (task.call.task, task.call.cursor) = (self.session.new_id(), None);
        }
        task.writes.clear();
        self.finish(task, before).await?;
        // A restart may well leave its own id somewhere.
        let mut new = task.writes.iter().filter(|it| it.repeat.is_none()).map(|it| &it.change);
        let wrong =
            new.find(|it| !(is_restart && it.is_idempotent || self.session.is_vouched_for(it)));
        let occasion = if is_restart { ", under a new task id" } else { "" };
        let flaw = wrong.map(|change| unsafe_write(change, "after it was done", occasion));
        self.session.report.record(task.blame, task.function(), flaw);
        Ok(())
    }

    /// Drives a task until it is done, and holds that against a reading.
    async fn finish(&mut self, task: &mut Task, before: &Inventory) -> Run {
        let state = self.session.drive(task, |_| false).await?;
        self.observe().await?;
        let (order, function) = (&task.call.order, task.function());
        let shortfall = match state {
            State::Done => readings::shortfall(order, before, &self.inventory),
            _ => Some(Err("nobody had asked for that".into())),
        };
        if let Some(shortfall) = shortfall {
            let flaw =
                shortfall.err().map(|it| format!("it answered {}, but {it}", state_name(state)));
            self.session.insist(task.blame, function, flaw)?;
        }
        self.session.insist(
            Check::DataSafety,
            function,
            readings::harm(order, before, &self.inventory),
        )
    }

    async fn observe(&mut self) -> Run {
        self.inventory = self.session.read().await?;
        let flaw = readings::contradiction(&self.inventory);
        self.session.report.record(Check::Inventory, "read", flaw);
        Ok(())
    }

    async fn settle(&mut self, function: &'static str) -> Run {
        self.inventory = self.session.settle(function, self.target.inventory.voters.len()).await?;
        Ok(())
    }

    fn lacked_data(&mut self, topic: &str) {
        let remark = if self.can(Ability::Replication) {
            "not tried; put more volumes with two or more replicas on the member"
        } else {
            "not tried, as the member was empty by then"
        };
        self.session.report.note(topic, remark);
    }

    fn has_data(&self) -> bool {
        self.inventory.volumes_on(&self.subject.member).next().is_some()
    }

    fn can(&self, ability: Ability) -> bool {
        self.target.abilities.contains(&ability)
    }

    fn say(&self, line: &str) {
        (self.session.terms.narrate)(line);
    }
}
