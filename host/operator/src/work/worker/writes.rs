//! The effects that a worker waits for: its writes to the API server.

use haulout_api::names::FINALIZER;
use haulout_core::{
    Effect, Reading, budgets,
    cluster::Node,
    slots::Ledger,
    text,
    work::{self, Address, Filing, Notice, Setback},
};
use jiff::Timestamp;

use super::{Next, Worker};
use crate::{
    api::ApiError,
    events::about_node,
    observe::Slots,
    run::Context,
    work::{Work, owners},
};

impl<W: Work> Worker<W> {
    /// Performs an effect that is no call. Returns what comes next, if that is not to wait.
    pub(super) async fn perform(&mut self, effect: Effect) -> Result<Option<Next>, ApiError> {
        // A finalizer that we share with a vendor is that vendor's while its controller has the request.
        let kind = &self.owner.kind;
        let is_protected = |resource: &W| {
            Filing::of(kind, resource.meta(), None).is_protected
                && (resource.rival().is_none() || work::finalizer(kind) == FINALIZER)
        };
        match effect {
            Effect::Read(reading) => Ok(Some(Next::Step(reading))),
            // While another finalizer keeps it, there may be a last status to store.
            Effect::Unprotect if !self.resource().is_some_and(is_protected) => {
                let owners = owners::<W>(&self.context.caches);
                Ok((!owners.contains_key(&self.owner.uid)).then_some(Next::Done))
            }
            write => {
                let outcome = self.write(write).await;
                let failure = outcome.as_ref().err().filter(|error| !error.is_stale());
                self.calls.memory.setback = failure.map(|error| Setback::Write(error.to_string()));
                outcome
            }
        }
    }

    async fn write(&mut self, effect: Effect) -> Result<Option<Next>, ApiError> {
        let Context { writer, events, .. } = &*self.context;
        match (effect, self.resource()) {
            (Effect::WriteSlots(ledger), _) => {
                let slots = writer.replace_ledger(self.records.slots.as_ref(), &ledger).await?;
                self.warn_of_missing_labels(&ledger);
                self.records.slots = Some(slots);
            }
            (Effect::WriteNode(edit), _) if let Some(node) = self.records.node(&edit.node) => {
                let node = writer.edit_node(node, edit).await?;
                self.records.nodes.retain(|other| other.value.name != node.value.name);
                self.records.nodes.push(node);
                self.calls.memory.confirmed_at = Some(Timestamp::now());
            }
            // The watch on NodeDrains tells of these, and until then a step would only repeat them.
            (Effect::File(drain), _) => return writer.file(&*drain).await.map(|()| None),
            (Effect::Amend(amendment), _) => return writer.amend(amendment).await.map(|()| None),
            (Effect::Create(address, object), _) => {
                let outcome = writer.create(&address, object).await;
                return Ok(Some(self.note_object(address, true, outcome)));
            }
            (Effect::Delete(address, uid), _) => {
                let outcome = writer.delete(&address, uid).await;
                return Ok(Some(self.note_object(address, false, outcome)));
            }
            (Effect::Protect, Some(resource)) => {
                self.records.request = Some(writer.set_finalizer(resource, true).await?);
            }
            (Effect::Unprotect, Some(resource)) => {
                let outcome = writer.set_finalizer(resource, false).await;
                // After a lost reply there may be no request left to tell this of.
                let has_landed = matches!(outcome, Ok(_) | Err(ApiError::Unanswered(_)));
                if has_landed
                    && !self.course.nodes().is_empty()
                    && resource.meta().deletion_timestamp.is_some()
                {
                    let nodes = text::list(self.course.nodes());
                    let message = format!("this request no longer holds node {nodes}");
                    let notice = Notice { is_warning: false, reason: "Released".into(), message };
                    events.record(resource.object_ref(&()), &notice);
                }
                return outcome.map(|_| Some(Next::Step(Reading::Records)));
            }
            (effect, _) => {
                return Err(ApiError::Conflict(format!("nothing was observed for {effect:?}")));
            }
        }
        Ok(Some(Next::Step(Reading::Cached)))
    }

    /// Says so on each node that has just got its slot in a domain of its own.
    fn warn_of_missing_labels(&self, ledger: &Ledger) {
        let (plugins, before) = (self.context.plugins.current(), self.records.slots.as_ref());
        let has_slot =
            |ledger: &Ledger, node: &Node| ledger.slots.iter().any(|it| it.uid == node.uid);
        for node in self.records.nodes.iter().map(|node| &*node.value) {
            if has_slot(ledger, node) && !Slots::ledger(before).is_ok_and(|it| has_slot(it, node)) {
                for warning in budgets::unlabelled(&plugins.config().budgets, node) {
                    let notice = Notice::warning("TopologyLabelMissing", warning);
                    self.context.events.record(about_node(node), &notice);
                }
            }
        }
    }

    /// The workflow reports such a failure itself, and says when to try again.
    fn note_object(
        &mut self,
        address: Address,
        is_creation: bool,
        outcome: Result<(), ApiError>,
    ) -> Next {
        let failure = outcome.err().map(|error| error.to_string());
        if failure.is_some() {
            self.context.metrics.api_call_failed();
        }
        self.calls.memory.objects.wrote(address, is_creation, failure, Timestamp::now());
        Next::Step(Reading::Cached)
    }
}
