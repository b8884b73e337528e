//! The effects that a worker performs in turn, each on the version that it read.

use haulout_core::{
    Effect, Reading,
    slots::Ledger,
    work::{Address, Setback},
};

use super::{Next, Operator, Work, Worker};
use crate::{
    Bug,
    world::{Act, ApiError, ONLY},
};

impl<W: Work> Worker<W> {
    pub(super) async fn perform(
        &mut self,
        act: &Act,
        effect: Effect,
    ) -> Result<Option<Next>, ApiError> {
        match effect {
            Effect::Read(reading) => Ok(Some(Next::Step(reading))),
            Effect::Unprotect if !self.resource().is_some_and(W::has_finalizer) => {
                Ok(self.operator.traces::<W>(&self.owner).is_none().then_some(Next::Done))
            }
            write => {
                let outcome = self.write(act, write).await;
                let failure = outcome.as_ref().err().filter(|error| !error.is_stale());
                self.calls.memory.setback = failure.map(|error| Setback::Write(error.text()));
                outcome
            }
        }
    }

    async fn write(&mut self, act: &Act, effect: Effect) -> Result<Option<Next>, ApiError> {
        let operator = &self.operator;
        match (effect, self.records.request.as_ref().filter(|_| self.resource().is_some())) {
            (Effect::WriteSlots(ledger), _) => {
                let mut version = self.records.slots.as_ref().map(|slots| slots.version);
                let slots = operator.write(|world| {
                    if operator.has(Bug::OverwritesLedger) {
                        version = world.api.tables.get::<Ledger>(ONLY).map(|it| it.version);
                    }
                    world.replace_ledger(act, version, ledger)
                });
                self.records.slots = Some(slots.await?);
            }
            (Effect::WriteNode(edit), _) if let Some(node) = self.records.node(&edit.node) => {
                let mut version = node.version;
                let node = operator.write(|world| {
                    if operator.has(Bug::OverwritesNodes) {
                        version =
                            world.api.tables.nodes.get(&*edit.node).map_or(0, |it| it.version);
                    }
                    world.edit_node(act, version, edit)
                });
                let node = node.await?;
                self.records.nodes.retain(|other| other.value.name != node.value.name);
                self.records.nodes.push(node);
                self.calls.memory.confirmed_at = Some(operator.clock());
            }
            (Effect::File(drain), _) => return operator.file(*drain).await.map(|()| None),
            (Effect::Amend(it), _) => {
                return operator.write(|world| world.amend(it)).await.map(|()| None);
            }
            (Effect::Create(address, object), _) => {
                let outcome =
                    operator.write(|world| world.create_object(act, &address, object)).await;
                self.note_object(address, true, outcome);
            }
            (Effect::Delete(address, uid), _) => {
                let deletion = operator.write(|world| {
                    world.delete_object(act, &address, &uid);
                    Ok(())
                });
                let outcome = deletion.await;
                self.note_object(address, false, outcome);
            }
            (Effect::Protect, Some(request)) => {
                self.records.request =
                    Some(operator.write(|it| it.set_finalizer(request, true)).await?);
            }
            (Effect::Unprotect, Some(request)) => {
                operator.write(|world| world.set_finalizer(request, false)).await?;
                return Ok(Some(Next::Step(Reading::Records)));
            }
            _ => return Err(ApiError::Conflict),
        }
        Ok(Some(Next::Step(Reading::Cached)))
    }

    fn note_object(&mut self, address: Address, is_creation: bool, outcome: Result<(), ApiError>) {
        let failure = outcome.err().map(ApiError::text);
        self.calls.memory.objects.wrote(address, is_creation, failure, self.operator.clock());
    }
}

impl Operator {
    /// Creates a request, unless it exists.
    pub(in crate::operator) async fn file<W: Work>(&self, request: W) -> Result<(), ApiError> {
        match self.write(|world| world.create(request)).await {
            Err(ApiError::Conflict) => Ok(()),
            outcome => outcome,
        }
    }
}
