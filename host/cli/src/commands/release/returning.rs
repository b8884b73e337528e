//! Following a node on its way back, for as long as that needs nothing from a person.

use std::{cell::RefCell, io, time::Duration};

use haulout_api::{
    maintenance::{NodeMaintenance, NodeMaintenanceStatus, Phase},
    status::Blocker,
};
use haulout_core::{
    cluster::Node,
    holds::{Holds, Owner},
    maintenance::TESTS_FAILED,
    quarantine::{self, Faults},
    text, validation,
};
use haulout_operator::{api::ApiError, observe::Direct};
use tokio::time::sleep;

use super::{
    GOES_ON,
    holders::{self, Dismissal},
};
use crate::{
    Verdict,
    commands::follow::{self, Followed, Wait},
    output,
};

/// Waits until these requests and this quarantine have let go of a node.
pub async fn follow(
    direct: &Direct,
    wait: &Wait,
    node: &str,
    requests: &[NodeMaintenance],
    quarantine: &Dismissal,
) -> anyhow::Result<Verdict> {
    let way = Way { direct, wait, node, validations: RefCell::default() };
    for request in requests {
        if way.see_off(request, |it| it.status.as_ref()).await? == Verdict::No {
            return Ok(Verdict::No);
        }
    }
    for drain in &quarantine.drains {
        if way.see_off(drain, |it| Some(&it.status.as_ref()?.drain)).await? == Verdict::No {
            return Ok(Verdict::No);
        }
    }
    let has_settled = follow::soon(async || way.has_settled(quarantine.had_faults).await).await?;
    if !has_settled {
        output::warning(format_args!(
            "the operator has yet to lift its hold on node {node}; check its log, and that it runs \
             without --disable quarantine"
        ));
    }
    Ok(has_settled.into())
}

struct Way<'a> {
    direct: &'a Direct,
    wait: &'a Wait,
    node: &'a str,
    /// The ValidationRequests that have been waited for.
    validations: RefCell<Vec<String>>,
}

impl Way<'_> {
    /// Waits until a request is gone, unless its tests fail or cannot begin.
    async fn see_off<R: Followed>(
        &self,
        request: &R,
        status: fn(&R) -> Option<&NodeMaintenanceStatus>,
    ) -> anyhow::Result<Verdict> {
        let (shown, node) = (RefCell::new(Vec::new()), self.node);
        let on_change = |current: Option<&R>| {
            let Some(current) = current else { return Ok(Some(Verdict::Yes)) };
            let status = status(current).filter(|status| status.phase == Phase::Restoring);
            let Some(status) = status else { return Ok(None) };
            self.report(status, &shown.replace(status.blockers.clone()))
        };
        let is_testing = || shown.borrow().iter().any(|blocker| blocker.kind == validation::KIND);
        let stall = async {
            while !(is_testing() && self.is_stuck().await) {
                sleep(Duration::from_secs(1)).await;
            }
        };
        tokio::select! {
            verdict = self.wait.until(self.direct, request, GOES_ON, None, on_change) => verdict,
            () = stall => {
                output::warning(format_args!(
                    "no test runs on node {node} while it has a fault; {GOES_ON} once that has ended"
                ));
                holders::warn(self.direct, node).await?;
                Ok(Verdict::No)
            }
        }
    }

    /// Says what is new in a status, and gives a verdict if there is no use in waiting.
    fn report(
        &self,
        status: &NodeMaintenanceStatus,
        shown: &[Blocker],
    ) -> io::Result<Option<Verdict>> {
        let (node, mut validations) = (self.node, self.validations.borrow_mut());
        if let Some(due) = status.validation.as_ref().filter(|it| !validations.contains(&it.name)) {
            let tests = text::list(&due.tests);
            output::untrusted(
                0,
                format_args!("node {node} must pass {tests} before it is released"),
            )?;
            validations.push(due.name.clone());
        }
        if let Some(failure) = status.blockers.iter().find(|it| it.reason == TESTS_FAILED) {
            output::untrusted(0, format_args!("Failed: {failure}"))?;
            let waiver = holders::waiver(&failure.name);
            output::warning(text::line(&format!("node {node} is not released; {waiver}")));
            return Ok(Some(Verdict::No));
        }
        for blocker in status.blockers.iter().filter(|blocker| !shown.contains(blocker)) {
            output::untrusted(0, format_args!("waiting for {blocker}"))?;
        }
        Ok(None)
    }

    /// Whether a fault keeps tests from running, and the request from ending. Under a fault's cordon
    /// it does end, and leaves the node to the tests' own gate.
    async fn is_stuck(&self) -> bool {
        // The watch on the request reports an outage.
        let node = self.direct.get::<Node>(self.node).await.ok().flatten();
        let faults = node.and_then(|node| Faults::of(&node.value).ok());
        faults.is_some_and(|faults| faults.is_quarantined() && !faults.in_force().cordon)
    }

    /// Whether the holds are gone that outlast their cause by a moment. With a fault, they may stay.
    async fn has_settled(&self, had_faults: bool) -> Result<bool, ApiError> {
        let Some(node) = self.direct.get::<Node>(self.node).await? else { return Ok(true) };
        let is_healthy = Faults::of(&node.value).is_ok_and(|faults| faults.open.is_empty());
        let lingers = |Owner { kind, name, .. }: &Owner| match kind.as_str() {
            quarantine::KIND => had_faults,
            validation::KIND => self.validations.borrow().contains(name),
            _ => false,
        };
        let holds = Holds::of(&node.value);
        Ok(!is_healthy || !holds.iter().flat_map(Holds::all).any(|hold| lingers(&hold.owner)))
    }
}
