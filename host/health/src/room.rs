//! Bounds the bytes that one publisher's calls keep in memory together.

use std::{
    error::Error,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Status;

/// Room for several of the largest batches.
#[derive(Debug, Clone)]
pub struct Room(Arc<Semaphore>);

impl Default for Room {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(16 << 20)))
    }
}

/// The part of a room that one call has taken, until the call ends.
#[derive(Clone, Default)]
pub struct Share(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

impl Share {
    /// Says which room the call's bytes go into.
    pub fn enter(&self, room: &Room) {
        *self.0.lock() = room.0.clone().try_acquire_many_owned(0).ok();
    }

    fn grow(&self, bytes: usize) -> Option<()> {
        let mut taken = self.0.lock();
        let Some(taken) = taken.as_mut() else { return Some(()) };
        taken.merge(taken.semaphore().clone().try_acquire_many_owned(bytes.try_into().ok()?).ok()?);
        Some(())
    }
}

/// A call's body, which fails with `Unavailable` once its room is full.
pub struct Metered(pub Incoming, pub Share);

impl Body for Metered {
    type Data = Bytes;
    type Error = Box<dyn Error + Send + Sync>;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let frame = ready!(Pin::new(&mut self.0).poll_frame(cx));
        Poll::Ready(frame.map(|frame| {
            let frame = frame?;
            self.1.grow(frame.data_ref().map_or(0, Bytes::len)).ok_or_else(|| {
                Status::unavailable(
                    "the publisher has 16 MiB of batches under way; send fewer at once",
                )
            })?;
            Ok(frame)
        }))
    }
}
