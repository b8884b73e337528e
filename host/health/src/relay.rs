//! Serves a node's socket on behalf of the operator.
//!
//! It decides nothing and queues nothing. Its own token tells the operator which node the socket
//! is on, the caller's goes along beside it, and the operator's answer is the caller's.

use std::{convert::Infallible, sync::Arc};

use haulout_api::{config::intake::Intake, units::ByteSize};
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use parking_lot::Mutex;
use tonic::{Code, Status};
use tracing::{info, warn};

use crate::{
    Publisher, Socket,
    grpc::{Call, Handler},
    room::Room,
    wire::{IDEMPOTENCY_KEY, RELAYED, RELAYED_AUTHORIZATION},
};

/// Passes calls on to the operator.
#[derive(Debug, Clone)]
pub struct Relay {
    operator: Publisher,
    /// All its callers share one, as it does not know who they are.
    room: Room,
    /// Why the latest batch could not be stored, so that an outage is logged once.
    trouble: Arc<Mutex<Option<String>>>,
}

impl Relay {
    /// A relay whose own token is the one that `operator` presents.
    pub fn new(operator: Publisher) -> Self {
        Self { operator, room: Room::default(), trouble: Arc::default() }
    }

    /// Answers the callers of a socket.
    pub async fn serve(&self, socket: &Socket) -> Infallible {
        socket.serve(|| self.clone()).await
    }

    fn note(&self, outcome: &Result<(), Status>) {
        let mut trouble = self.trouble.lock();
        match outcome {
            Ok(()) if trouble.take().is_some() => info!("the operator stores events again"),
            Err(status)
                if status.code() == Code::Unavailable
                    && trouble.replace(status.message().into()).as_deref()
                        != Some(status.message()) =>
            {
                warn!(cause = status.message(), "cannot pass events on");
            }
            _ => {}
        }
    }
}

impl Handler for Relay {
    fn max_message_size(&self) -> ByteSize {
        Intake::LARGEST_MESSAGE
    }

    async fn handle(&self, mut call: Call) -> Result<(), Status> {
        let mut headers = HeaderMap::new();
        headers.insert(RELAYED, HeaderValue::from_static("true"));
        for mut credential in call.headers.get_all(AUTHORIZATION).iter().cloned() {
            credential.set_sensitive(true);
            headers.append(RELAYED_AUTHORIZATION, credential);
        }
        for key in call.headers.get_all(IDEMPOTENCY_KEY) {
            headers.append(IDEMPOTENCY_KEY, key.clone());
        }
        let outcome =
            self.operator.call(call.batch(&self.room).await?, headers).await.map_err(Status::from);
        self.note(&outcome);
        outcome
    }
}
