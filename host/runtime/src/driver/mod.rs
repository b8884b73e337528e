//! The calls to a storage driver.
//!
//! A [`wit::Failure`] is an answer like any other: the driver worked, and its backend did not.

mod contract;
mod exports;

use std::sync::Arc;

pub(crate) use exports::{Exports, Indices};
pub use haulout_api::ability::Ability;

use crate::{Call, Fault, Plugin, Target, capability::Scope, text::tidy, wit};

/// The outcome of a call to a driver.
pub type DriverCall<T> = Call<Result<T, wit::Failure>>;

/// A state for a driver to bring about: a function of `wit/driver.wit` that takes a task, with its
/// other arguments.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named after its function, which the WIT documents")]
pub enum Goal {
    Stop(wit::DriverSubject),
    Start(wit::DriverSubject),
    Detach(wit::DriverSubject),
    Allow(wit::DriverSubject),
    Close(wit::DriverSubject),
    Open(wit::DriverSubject),
    Lower { subject: wit::DriverSubject, volumes: Vec<String> },
    Raise { subject: wit::DriverSubject, volumes: Vec<String>, count: u32 },
    Evacuate(wit::DriverSubject, wit::Order),
    Remove(wit::DriverSubject),
    Wipe(wit::DriverSubject),
    CallOff(wit::DriverSubject),
    ReleaseDrives(wit::DriverSubject),
    Provision(wit::DriverSubject),
    Prepare,
    Finish { mixed: bool },
}

impl Plugin {
    /// Has a driver read its backend. No two members of a reading share an id, nor two volumes.
    pub async fn inventory(&self) -> DriverCall<wit::Reading> {
        self.call(Scope::Backend, async |instance| {
            let (guest, entry) = instance.driver()?;
            let answer = entry.run(async |store| guest.inventory.call_read(store).await).await?;
            hold(answer, contract::reading)
        })
        .await
    }

    /// Asks a driver for its own preflight checks, of which there may be none.
    pub async fn check_backend(
        &self,
        request: &wit::Request,
        target: Arc<dyn Target>,
    ) -> DriverCall<Vec<wit::Finding>> {
        self.call(Scope::node(&request.node, target), async |instance| {
            let (guest, entry) = instance.driver()?;
            let checks = guest.checks()?;
            let answer = entry.run(async |store| checks.call_check(store, request).await).await?;
            hold(answer, |findings| contract::findings(findings))
        })
        .await
    }

    /// Asks a driver what a conversion would meet.
    pub async fn assess(&self) -> DriverCall<wit::Assessment> {
        self.call(Scope::Backend, async |instance| {
            let (guest, entry) = instance.driver()?;
            let conversion = guest.conversion()?;
            let answer = entry.run(async |store| conversion.call_assess(store).await).await?;
            hold(answer, contract::assessment)
        })
        .await
    }

    /// Asks a driver whether its backend would let a member go.
    pub async fn vet(&self, subject: &wit::DriverSubject) -> DriverCall<Vec<wit::Finding>> {
        self.call(Scope::Backend, async |instance| {
            let (guest, entry) = instance.driver()?;
            let members = guest.membership()?;
            let answer = entry.run(async |store| members.call_vet(store, subject).await).await?;
            hold(answer, |findings| contract::findings(findings))
        })
        .await
    }

    /// Has a driver take a step towards a goal. No other call may write to the Kubernetes API.
    pub async fn act(&self, task: &wit::Task, goal: &Goal) -> DriverCall<wit::Progress> {
        self.call(Scope::Task, async |instance| {
            if instance.host().is_read_only() {
                return Err(Fault::ReadOnly);
            }
            let (guest, entry) = instance.driver()?;
            let answer = entry.run(async |store| guest.pursue(store, task, goal).await).await?;
            let is_evacuation = matches!(goal, Goal::Evacuate(..));
            hold(answer, |progress| contract::progress(progress, is_evacuation))
        })
        .await
    }
}

/// Holds an answer to a `rule` of the contract.
fn hold<T>(
    mut answer: Result<T, wit::Failure>,
    rule: impl FnOnce(&mut T) -> Result<(), String>,
) -> Result<Result<T, wit::Failure>, Fault> {
    match &mut answer {
        Ok(value) => rule(value).map_err(Fault::Contract)?,
        Err(failure) => tidy(&mut failure.message),
    }
    Ok(answer)
}
