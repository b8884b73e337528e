//! What the simulated storage backends share: a model that follows the clock, and a server before it.

mod agenda;
mod exchange;
mod faults;
mod openapi;
mod pods;
mod server;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::faults::{Call, Fault, Injected};
pub(crate) use self::{
    agenda::{Agenda, Step},
    exchange::{Reply, Service, arguments, parameter, parameters},
    faults::{Faults, Moment},
    openapi::OpenApi,
    pods::{PodWrite, mounts},
    server::{Server, Tls},
};

/// A backend's state and rules.
pub(crate) trait Model {
    /// Does all that is due by `now`, and all that follows from it at once.
    fn advance(&mut self, now: Timestamp);
}

/// A model, as its servers, its reactions to Kubernetes and the test share it.
pub(crate) struct Shared<M> {
    model: Mutex<M>,
    /// Wakes the reactions.
    pub changes: watch::Sender<()>,
}

impl<M: Model> Shared<M> {
    pub fn new(model: M) -> Self {
        Self { model: Mutex::new(model), changes: watch::Sender::new(()) }
    }

    /// Lends the model as it is now.
    pub fn with<T>(&self, act: impl FnOnce(&mut M) -> T) -> T {
        self.lend(|model, _| act(model))
    }

    /// Like `with`, and then lets the consequences follow.
    pub fn change<T>(&self, act: impl FnOnce(&mut M) -> T) -> T {
        let outcome = self.lend(|model, now| {
            let outcome = act(model);
            model.advance(now);
            outcome
        });
        self.changes.send_replace(());
        outcome
    }

    fn lend<T>(&self, act: impl FnOnce(&mut M, Timestamp) -> T) -> T {
        let mut model = self.model.lock();
        let now = Timestamp::now();
        model.advance(now);
        act(&mut model, now)
    }
}

/// Makes ids that look random, and are the same in every run.
#[derive(Default)]
pub(crate) struct Dice(u64);

impl Dice {
    pub fn draw(&mut self) -> u64 {
        self.0 += 1;
        let spread = self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (spread ^ (spread >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    }

    pub fn uuid(&mut self) -> String {
        let hex = format!("{:016x}{:016x}", self.draw(), self.draw());
        format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
    }
}
