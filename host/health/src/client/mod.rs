//! Publishing to Haulout, or to an NVSentinel platform connector.

mod connect;
mod destination;

use std::{error::Error as _, sync::Arc, time::Duration};

use connect::Connection;
pub use destination::{Destination, DestinationError, Variable};
use haulout_api::health::HealthEvent;
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION, uri::PathAndQuery};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, timeout},
};
use tonic::{Code, Extensions, Request, Status, client::Grpc, metadata::MetadataMap};
use tonic_prost::ProstCodec;

use crate::{
    grpc::with_pushback,
    wire::{Batch, IDEMPOTENCY_KEY, PATH, PUSHBACK},
};

const ATTEMPT_LIMIT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Why a batch may not have been stored. It never has a token in it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PublishError {
    /// Nothing was sent: a file is unusable, or the server is not the one to trust.
    #[error("{0}")]
    Setup(String),
    /// No answer came. The batch may have been stored all the same.
    #[error("{0}")]
    Unreachable(String),
    /// The server said no.
    #[error("{message} ({code:?})")]
    Refused {
        /// Its gRPC status.
        code: Code,
        /// Its reason, as one line.
        message: String,
        /// How long it asks to be left alone.
        pushback: Option<Duration>,
    },
}

impl PublishError {
    /// Whether the same call may succeed later, with nobody's help.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Setup(_) => false,
            Self::Unreachable(_) | Self::Refused { pushback: Some(_), .. } => true,
            Self::Refused { code, .. } => {
                matches!(code, Code::Unavailable | Code::DeadlineExceeded | Code::Aborted)
            }
        }
    }

    fn refused(status: &Status) -> Self {
        let pushback =
            status.metadata().get(PUSHBACK).and_then(|it| it.to_str().ok()?.parse().ok());
        let message = status.message().chars().take(1000);
        Self::Refused {
            code: status.code(),
            message: message.map(|c| if c.is_control() { ' ' } else { c }).collect(),
            pushback: pushback.map(Duration::from_millis),
        }
    }
}

impl From<PublishError> for Status {
    fn from(error: PublishError) -> Self {
        match error {
            PublishError::Setup(why) | PublishError::Unreachable(why) => Self::unavailable(why),
            PublishError::Refused { code, message, pushback } => {
                pushback.into_iter().fold(Self::new(code, message), with_pushback)
            }
        }
    }
}

/// A client. It connects when it has to, and its clones and concurrent calls share the connection.
#[derive(Debug, Clone)]
pub struct Publisher {
    destination: Destination,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl Publisher {
    /// Reads no file and opens no connection.
    pub fn new(destination: Destination) -> Self {
        Self { destination, connection: Arc::default() }
    }

    /// Where it publishes.
    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// Sends a batch once, within 10 s. The token is read for each call, and the CA for each
    /// connection. An empty key is left out, which only a socket allows.
    pub async fn publish(
        &self,
        events: &[HealthEvent],
        idempotency_key: &str,
    ) -> Result<(), PublishError> {
        let mut headers = HeaderMap::new();
        if !idempotency_key.is_empty() {
            let key = HeaderValue::from_str(idempotency_key).map_err(|_| {
                PublishError::Setup("the idempotency key is not printable ASCII; change it".into())
            })?;
            headers.insert(IDEMPOTENCY_KEY, key);
        }
        self.call(Batch::of(events), headers).await
    }

    /// Likewise, and again after each transient failure until the retry window has passed.
    pub async fn publish_with_retries(
        &self,
        events: &[HealthEvent],
        idempotency_key: &str,
        mut on_retry: impl FnMut(&PublishError),
    ) -> Result<(), PublishError> {
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let Err(error) = self.publish(events, idempotency_key).await else { return Ok(()) };
            let left = self.destination.retry_window.saturating_sub(start.elapsed());
            if left.is_zero() || !error.is_transient() {
                return Err(error);
            }
            on_retry(&error);
            let wait = match error {
                PublishError::Refused { pushback: Some(asked), .. } => asked,
                _ => pause,
            };
            sleep(wait.min(left)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    pub(crate) async fn call(&self, batch: Batch, headers: HeaderMap) -> Result<(), PublishError> {
        let outcome = timeout(ATTEMPT_LIMIT, Box::pin(self.attempt(batch, headers))).await;
        let outcome = outcome.unwrap_or_else(|_| {
            Err(self.destination.unreachable(format_args!("timed out after {ATTEMPT_LIMIT:?}")))
        });
        // A peer that has vanished closes nothing. If the lock is taken, a new one is being opened.
        if let Err(PublishError::Unreachable(_)) = outcome
            && let Ok(mut connection) = self.connection.try_lock()
        {
            *connection = None;
        }
        outcome
    }

    async fn attempt(&self, batch: Batch, mut headers: HeaderMap) -> Result<(), PublishError> {
        if let Some(credential) = self.destination.credential().await? {
            headers.insert(AUTHORIZATION, credential);
        }
        let Connection { mut sender, origin } = self.connection().await?;
        let service = tower::service_fn(move |request| sender.send_request(request));
        let request =
            Request::from_parts(MetadataMap::from_headers(headers), Extensions::new(), batch);
        let (path, codec) = (PathAndQuery::from_static(PATH), ProstCodec::<Batch, ()>::default());
        match Grpc::with_origin(service, origin).unary(request, path, codec).await {
            Ok(_) => Ok(()),
            // Only a status that was made on this side has a source.
            Err(status) => Err(match status.source() {
                Some(cause) => self.destination.unreachable(cause),
                None => PublishError::refused(&status),
            }),
        }
    }

    async fn connection(&self) -> Result<Connection, PublishError> {
        let mut current = self.connection.lock().await;
        match &*current {
            Some(open) if !open.sender.is_closed() => Ok(open.clone()),
            _ => Ok(current.insert(self.destination.connect().await?).clone()),
        }
    }
}
