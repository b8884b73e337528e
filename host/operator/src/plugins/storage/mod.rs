//! The backends of a set, and the calls to their drivers, in the core's terms.

mod convert;
mod driver;
mod inventories;
mod preflight;
mod routes;

use haulout_core::{
    plugin::Silence,
    preflight::Finding,
    storage::{
        Assessment, Backend, Call, Failure, FailureKind, Inventory, Look, Progress, Reading,
        Subject,
    },
};
use jiff::Timestamp;

pub(super) use self::preflight::Surroundings;
pub use self::{driver::Driver, inventories::Inventories};
use super::{Entry, PluginSet, State};
use crate::Metrics;

impl PluginSet {
    /// Every entry under `backends`, whether or not its driver can answer.
    pub fn backends(&self) -> &[Backend] {
        &self.backends
    }

    /// Reads a backend now. [`Inventories`] shares a reading among those who want one.
    pub async fn inventory(&self, backend: &str, metrics: &Metrics) -> Result<Inventory, Failure> {
        self.driver_or_failure(backend)?.read(Some(metrics)).await
    }

    /// Asks a backend's driver what a conversion would meet.
    pub async fn assess(&self, backend: &str, metrics: &Metrics) -> Result<Assessment, Failure> {
        self.driver_or_failure(backend)?.appraise(Some(metrics)).await
    }

    /// Reads a backend now, and asks that too.
    pub async fn look(&self, backend: &str, inventories: &Inventories, metrics: &Metrics) -> Look {
        let reading = inventories.read(self, backend, Timestamp::now(), metrics).await;
        let assessment = match &reading.outcome {
            Ok(_) => self.assess(backend, metrics).await,
            Err(failure) => Err(failure.clone()),
        };
        Look {
            reading: Reading { finished_at: Timestamp::now(), ..(*reading).clone() },
            assessment,
        }
    }

    /// Asks a backend's driver whether it would let a member go.
    pub async fn vet(
        &self,
        backend: &str,
        subject: &Subject,
        metrics: &Metrics,
    ) -> Result<Vec<Finding>, Failure> {
        self.driver_or_failure(backend)?.vet(subject, Some(metrics)).await
    }

    /// Has the driver of the call's backend take a step.
    pub async fn act(&self, call: &Call, metrics: &Metrics) -> Result<Progress, Failure> {
        self.driver_or_failure(&call.backend)?.pursue(call, Some(metrics)).await
    }

    fn driver(&self, backend: &str) -> Result<Driver, Silence> {
        let mut entries = self.entries.iter().filter(|entry| entry.spec.backend.is_some());
        let entry = entries.find(|entry| entry.spec.name == backend);
        let missing = || Silence::Error("it has no entry under backends; add one".into());
        entry.ok_or_else(missing)?.driver()
    }

    /// Mending the configuration brings a driver back, so work that needs it may as well retry.
    fn driver_or_failure(&self, backend: &str) -> Result<Driver, Failure> {
        self.driver(backend).map_err(|silence| Failure {
            kind: FailureKind::Unavailable,
            message: format!("the driver of backend {backend} cannot be asked: {silence}"),
        })
    }
}

impl Entry {
    /// The backend that it drives, if it is under `backends`.
    pub(super) fn backend(&self) -> Option<Backend> {
        let terms = self.spec.backend.as_ref()?;
        Some(Backend {
            name: self.spec.name.clone(),
            node_selector: self.spec.node_selector.clone(),
            manage: terms.manage,
            tolerance: terms.tolerance,
            storage_cluster: terms.storage_cluster.clone(),
            driver: self.driver().map(|driver| driver.profile()),
        })
    }

    fn driver(&self) -> Result<Driver, Silence> {
        match &self.state {
            State::Ready(plugin) => {
                Driver::new(plugin.clone()).map_err(|fault| Silence::Error(format!("it {fault}")))
            }
            State::Broken(why) => Err(Silence::Error(why.clone())),
            State::Loading | State::Inactive(_) => Err(Silence::Loading),
        }
    }
}
