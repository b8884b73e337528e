//! Faults that lie in wait for one request.

use tokio::sync::{oneshot, watch};

use super::Request;
use crate::wait::PATIENCE;

/// A fault set for one request. It stays set if this handle is dropped, but then pauses nothing.
pub struct Trap {
    caught: watch::Receiver<Option<Request>>,
    _hold: oneshot::Sender<()>,
}

impl Trap {
    /// Waits until the fault has struck, and returns the request that it struck.
    pub async fn sprung(&self) -> Request {
        let mut caught = self.caught.clone();
        let request = tokio::time::timeout(*PATIENCE, caught.wait_for(Option::is_some))
            .await
            .expect("a request springs the trap in time")
            .expect("the server outlives the trap");
        request.clone().expect("waited for one")
    }

    /// Whether the fault has struck yet.
    pub fn has_sprung(&self) -> bool {
        self.caught.borrow().is_some()
    }

    /// Lets a paused request go on.
    pub fn release(self) {}
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    Pause,
    DropReply,
    Cut,
}

/// The server's end of a [`Trap`].
pub(crate) struct Armed<F> {
    fault: F,
    matches: Box<dyn FnMut(&Request) -> bool + Send>,
    caught: watch::Sender<Option<Request>>,
    released: oneshot::Receiver<()>,
}

impl<F: PartialEq> Armed<F> {
    pub(crate) fn new(
        fault: F,
        matches: impl FnMut(&Request) -> bool + Send + 'static,
    ) -> (Self, Trap) {
        let (caught, told) = watch::channel(None);
        let (hold, released) = oneshot::channel();
        let armed = Self { fault, matches: Box::new(matches), caught, released };
        (armed, Trap { caught: told, _hold: hold })
    }

    /// Takes out the first trap of this kind that catches the request.
    pub(crate) fn take(traps: &mut Vec<Self>, fault: &F, request: &Request) -> Option<Self> {
        traps.extract_if(.., |trap| trap.fault == *fault && (trap.matches)(request)).next()
    }

    pub(crate) fn spring(&self, request: &Request) {
        self.caught.send_replace(Some(request.clone()));
    }

    pub(crate) async fn released(self) {
        let _ = self.released.await;
    }
}
