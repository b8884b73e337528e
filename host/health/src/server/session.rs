//! The way of a call, from its credentials to its answer.

use std::{sync::Arc, time::Instant};

use haulout_api::{config::intake::Intake, units::ByteSize};
use http::HeaderMap;
use tonic::{Code, Status};
use tracing::warn;

use super::{
    Cluster, Connector, Refusal,
    authority::{self, Credential, Entrance, Identity, Standing, Violation},
    limits::Rate,
    tokens::Turn,
};
use crate::{
    PUBLISHER_LABEL,
    grpc::{Call, Handler, with_pushback},
    metrics::{Outcome, Reason},
    wire::{IDEMPOTENCY_KEY, RELAYED, RELAYED_AUTHORIZATION},
};

/// One connection.
pub struct Session<C> {
    connector: Arc<Connector<C>>,
    entrance: Entrance,
    turn: Turn,
}

/// Who a call is from. A relay is seen through.
struct Caller {
    entrance: Entrance,
    credential: Credential,
}

impl Caller {
    fn identity(&self) -> Option<&Identity> {
        self.credential.as_ref().ok()?.as_deref()
    }

    /// What its rate and its receipts go by: the same on every replica, and with every token.
    fn name(&self) -> String {
        match (self.identity(), &self.entrance) {
            (Some(Identity { username, pod_uid: Some(pod), .. }), _) => format!("{username}/{pod}"),
            (_, Entrance::Socket { node: Some(node) }) => format!("socket:{node}"),
            _ => "unknown".into(),
        }
    }
}

/// A refusal, and how it is counted.
struct Rejection {
    outcome: Outcome,
    reason: Option<Reason>,
    status: Status,
}

impl Outcome {
    fn with(self, status: Status) -> Rejection {
        Rejection { outcome: self, reason: None, status }
    }
}

fn invalid(message: impl Into<String>) -> Rejection {
    Outcome::Invalid.with(Status::invalid_argument(message))
}

impl From<Violation> for Rejection {
    fn from(Violation { reason, message }: Violation) -> Self {
        let outcome = match reason.code() {
            Code::Unavailable => Outcome::Unavailable,
            Code::InvalidArgument => Outcome::Invalid,
            _ => Outcome::Unauthorized,
        };
        Self { outcome, reason: Some(reason), status: Status::new(reason.code(), message) }
    }
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::UnknownNode(why) => Outcome::UnknownNode.with(Status::invalid_argument(why)),
            Refusal::Full(why) => Outcome::Full.with(Status::resource_exhausted(why)),
            Refusal::Unavailable(why) => Outcome::Unavailable.with(Status::unavailable(why)),
        }
    }
}

impl<C: Cluster> Handler for Session<C> {
    fn max_message_size(&self) -> ByteSize {
        self.connector.cluster.settings().max_message_size
    }

    async fn handle(&self, call: Call) -> Result<(), Status> {
        let settings = self.connector.cluster.settings();
        let (publisher, result) = match self.caller(&call.headers, &settings).await {
            Ok(caller) => (caller.name(), self.serve(&caller, call, &settings).await),
            Err(rejection) => ("a relay".into(), Err(rejection)),
        };
        let metrics = self.connector.cluster.metrics();
        metrics.answered(result.as_ref().map_or_else(|it| it.outcome, |()| Outcome::Stored));
        let Err(Rejection { outcome, reason, status }) = result else { return Ok(()) };
        if let Some(reason) = reason {
            metrics.violated(reason);
        }
        let reason = reason.map_or(outcome.name(), Reason::name);
        if self.connector.may_log(reason) {
            warn!(publisher, reason, cause = status.message(), "refused a batch of health events");
        }
        Err(status)
    }
}

impl<C: Cluster> Session<C> {
    pub fn new(connector: Arc<Connector<C>>, entrance: Entrance) -> Self {
        Self { connector, entrance, turn: Turn::default() }
    }

    async fn caller(&self, headers: &HeaderMap, settings: &Intake) -> Result<Caller, Rejection> {
        let Connector { cluster, tokens, .. } = &*self.connector;
        let identify = |name: &'static str| {
            tokens.identify(cluster, headers.get_all(name), &settings.audience, &self.turn)
        };
        let credential = identify("authorization").await;
        if self.entrance != Entrance::Network || !headers.contains_key(RELAYED) {
            return Ok(Caller { entrance: self.entrance.clone(), credential });
        }
        let entrance = authority::relayed_from(credential, cluster.namespace()).map_err(|it| {
            // The monitor behind it has done nothing wrong, and must keep its events.
            let status = Status::unavailable(format!("the relay is refused: {}", it.message));
            Rejection { status, ..it.into() }
        })?;
        Ok(Caller { entrance, credential: identify(RELAYED_AUTHORIZATION).await })
    }

    async fn serve(&self, caller: &Caller, call: Call, settings: &Intake) -> Result<(), Rejection> {
        let cluster = &self.connector.cluster;
        let Caller { entrance, credential } = caller;
        let mut standing = authority::admit(entrance, credential, settings, cluster.namespace())?;
        if let Some(identity) = caller.identity().filter(|_| standing.needs_label) {
            self.require_label(identity).await?;
        }
        cluster.metrics().admitted(standing.reach, standing.claim);
        let result = self.take(caller, &mut standing, call, settings).await;
        if let Some(Violation { reason, message }) = standing.excused {
            cluster.metrics().violated(reason);
            if self.connector.may_log(reason.name()) {
                let (publisher, reason) = (caller.name(), reason.name());
                warn!(publisher, reason, cause = message, "let a publisher break a rule");
            }
        }
        result
    }

    async fn require_label(&self, identity: &Identity) -> Result<(), Rejection> {
        let (user, (key, value)) = (&identity.username, PUBLISHER_LABEL);
        match self.connector.cluster.is_labelled(identity).await {
            Some(true) => Ok(()),
            Some(false) => Err(Reason::PublisherLabelAbsent
                .because(format!(
                    "{user} is outside the operator's namespace; label its pod {key}={value}"
                ))
                .into()),
            None => {
                let why = format!("the pod of {user} is not known, or not yet; try again");
                Err(Refusal::Unavailable(why).into())
            }
        }
    }

    /// Checks the whole of a batch before any of it is stored.
    async fn take(
        &self,
        caller: &Caller,
        standing: &mut Standing,
        mut call: Call,
        settings: &Intake,
    ) -> Result<(), Rejection> {
        let (publisher, key) = (caller.name(), idempotency_key(&call.headers, &caller.entrance)?);
        let receipt = key.map(|key| format!("{publisher}/{key}"));
        let batch =
            call.batch(&self.connector.room_of(&publisher)).await.map_err(|status| match status
                .code()
            {
                Code::ResourceExhausted => Outcome::TooLarge.with(status),
                Code::Unavailable => Outcome::RateLimited.with(status),
                _ => Outcome::Invalid.with(status),
            })?;
        let (count, most) = (batch.events.len(), settings.max_events_per_batch);
        if count > most {
            return Err(Outcome::TooLarge.with(Status::invalid_argument(format!(
                "the batch has {count} events, and {most} is the most (maxEventsPerBatch); split it"
            ))));
        }
        self.charge(caller, count.max(1), settings)?;
        let mut events = batch.open().map_err(invalid)?;
        standing.bind(&mut events)?;
        if let Some((index, flaw)) =
            events.iter().enumerate().find_map(|(i, it)| Some((i, it.flaw()?)))
        {
            return Err(invalid(format!("event {index}: {flaw}")));
        }
        if events.is_empty() {
            return Ok(());
        }
        Ok(self.connector.cluster.store(events, receipt).await?)
    }

    fn charge(&self, caller: &Caller, events: usize, settings: &Intake) -> Result<(), Rejection> {
        let rate = Rate { per_second: settings.events_per_second, burst: settings.burst };
        let taken = self.connector.rates.lock().take(&caller.name(), events, rate, Instant::now());
        taken.map_err(|wait| {
            // NVSentinel's socket clients drop a batch on any other code.
            let code = if caller.entrance == Entrance::Network {
                Code::ResourceExhausted
            } else {
                Code::Unavailable
            };
            let status = Status::new(
                code,
                format!(
                    "the publisher is past its rate of {} a second; send fewer events, or raise \
                 quarantine.intake.eventsPerSecond",
                    rate.per_second
                ),
            );
            Outcome::RateLimited.with(with_pushback(status, wait))
        })
    }
}

/// Over a network a reply can be lost, so there a batch must be told from its repeat.
fn idempotency_key<'a>(
    headers: &'a HeaderMap,
    entrance: &Entrance,
) -> Result<Option<&'a str>, Rejection> {
    let is_key = |key: &&str| {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._:-".contains(&byte);
        (1..=128).contains(&key.len()) && key.bytes().all(is_allowed)
    };
    let mut keys =
        headers.get_all(IDEMPOTENCY_KEY).iter().map(|it| it.to_str().ok().filter(is_key));
    match (keys.next(), keys.next()) {
        (None, _) if *entrance != Entrance::Network => Ok(None),
        (Some(Some(key)), None) => Ok(Some(key)),
        _ => Err(invalid(format!(
            "{IDEMPOTENCY_KEY} is missing or malformed; send one, of up to 128 letters, digits \
             and . _ : -, that is new for each batch and the same when it is sent again"
        ))),
    }
}
