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
        let request = tokio::time::timeout(PATIENCE, caught.wait_for(Option::is_some))
            .await
            .expect("a request springs the trap in time")
            .expect("the proxy and the API server outlive the trap");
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

/// The proxy's end of a [`Trap`].
pub(super) struct Armed {
    pub(super) fault: Fault,
    matches: Box<dyn FnMut(&Request) -> bool + Send>,
    caught: watch::Sender<Option<Request>>,
    released: oneshot::Receiver<()>,
}

impl Armed {
    pub(super) fn new(
        fault: Fault,
        matches: impl FnMut(&Request) -> bool + Send + 'static,
    ) -> (Self, Trap) {
        let (caught, told) = watch::channel(None);
        let (hold, released) = oneshot::channel();
        let armed = Self { fault, matches: Box::new(matches), caught, released };
        (armed, Trap { caught: told, _hold: hold })
    }

    pub(super) fn catches(&mut self, request: &Request) -> bool {
        (self.matches)(request)
    }

    pub(super) fn spring(&self, request: &Request) {
        self.caught.send_replace(Some(request.clone()));
    }

    pub(super) async fn released(self) {
        let _ = self.released.await;
    }
}
