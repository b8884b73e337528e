//! Having a node tested before it is given back. It keeps its hold and its slot meanwhile, so a
//! change that breaks nodes reaches no more of them than the budgets allow.

use haulout_api::{
    maintenance::PendingValidation,
    validation::{Phase, ValidationRequest},
};
use serde::Deserialize;

use super::Work;
use crate::{
    cluster::Node,
    holds::{Hold, Holds},
    maintenance,
    quarantine::Faults,
    text, validation,
    work::{TESTING, Wait},
};

impl Work<'_> {
    pub(super) fn await_validation(&mut self, node: &Node) -> Result<(), Wait> {
        if !self.request.is_withdrawn || self.own_hold(node).is_none() {
            return Ok(());
        }
        let Some(mut pending) = self.status.validation.clone().or_else(|| self.due_tests(node))
        else {
            return Ok(());
        };
        let address = validation::address(&pending.name);
        let waits = |reason, message: &str| {
            Err(Some(text::blocker(validation::KIND, &address.name, reason, message)))
        };
        let found = self.turn.object(&address);
        pending.is_filed |= matches!(found, Ok(Some(_)));
        let pending = self.status.validation.insert(pending);
        let Some(found) = found? else {
            if pending.is_filed {
                return Ok(());
            }
            let nodes = std::slice::from_ref(&node.name);
            let request =
                validation::request(&pending.name, &self.turn.owner.kind, nodes, &pending.tests);
            return Err(self.turn.create(&address, request));
        };
        // A broken node may not be tested for days, and must not keep a slot meanwhile.
        let is_gate =
            |hold: &Hold| hold.owner.kind == validation::KIND && hold.owner.name == address.name;
        if Faults::of(node).is_ok_and(|faults| faults.in_force().cordon)
            && Holds::of(node).is_ok_and(|holds| holds.all().iter().any(is_gate))
        {
            return Ok(());
        }
        let request = ValidationRequest::deserialize(found).ok().and_then(|mut request| {
            request.restore_status().ok()?;
            request.status
        });
        match request {
            None => waits(TESTING, "the validation-request controller has yet to take it up"),
            Some(it)
                if it.phase == Phase::Succeeded || it.extension.waived.contains(&node.name) =>
            {
                Ok(())
            }
            Some(it) if it.phase == Phase::Failed => {
                waits(maintenance::TESTS_FAILED, &it.extension.message)
            }
            Some(it) => waits(TESTING, &it.extension.message),
        }
    }

    fn due_tests(&self, node: &Node) -> Option<PendingValidation> {
        let tests = self.request.terms.tests.clone().or_else(|| {
            let config = &self.turn.seen.config.validation;
            let trigger = config.before_release.as_ref()?;
            // Of several requests for one node, the last to go has it tested.
            let holds = Holds::of(node).ok()?;
            let alike = holds.all().iter().filter(|it| it.owner.kind == maintenance::KIND);
            (trigger.node_selector.matches(&node.labels) && alike.count() == 1)
                .then(|| config.or_default(&trigger.tests).to_vec())
        });
        let name =
            text::name_with_hash(&format!("{}-validation", node.name), &self.turn.owner.uid, 6);
        Some(PendingValidation { name, tests: tests.filter(|it| !it.is_empty())?, is_filed: false })
    }
}
