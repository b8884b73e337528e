//! The annotations that steer the simulation. Each may be changed at any time.
//!
//! A delay is written like `500ms` or `2s`, or as [`NEVER`].

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use tokio::time::Instant;

/// On a pod: the delay from binding until it is Ready. By default there is none.
pub const READY_AFTER: &str = "lab.haulout.dev/ready-after";
/// On a pod: the delay from deletion until it is gone, whatever its grace period. By default there
/// is none.
pub const STOP_AFTER: &str = "lab.haulout.dev/stop-after";
/// On a pod: the delay from binding until it has Succeeded. By default it never does.
pub const SUCCEED_AFTER: &str = "lab.haulout.dev/succeed-after";
/// On a pod: the delay from binding until it has Failed. By default it never does.
pub const FAIL_AFTER: &str = "lab.haulout.dev/fail-after";
/// On a PersistentVolume: the delay from its last pod leaving a node until it is detached there. By
/// default there is none.
pub const DETACH_AFTER: &str = "lab.haulout.dev/detach-after";
/// On a node: `ready` (the default), `not-ready` or `unreachable`. See [`Health`].
pub const HEALTH: &str = "lab.haulout.dev/health";

/// The delay that lasts until its annotation is changed or removed.
pub const NEVER: &str = "never";

/// The state of a simulated node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// `Ready=True`.
    Ready,
    /// `Ready=False`, and tainted `NoSchedule`. Its pods are unready and none starts, but
    /// terminating ones still finish.
    NotReady,
    /// `Ready=Unknown`, and tainted `NoSchedule`. Its pods are unready, and none starts or finishes.
    Unreachable,
}

impl Health {
    pub(crate) fn of(node: &impl ResourceExt) -> Self {
        let Some(text) = node.annotations().get(HEALTH) else { return Self::Ready };
        let all = [Self::Ready, Self::NotReady, Self::Unreachable];
        all.into_iter().find(|health| health.as_str() == text).unwrap_or_else(|| {
            ignore(node, HEALTH, "ready, not-ready or unreachable");
            Self::Ready
        })
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::NotReady => "not-ready",
            Self::Unreachable => "unreachable",
        }
    }
}

/// When something is to happen. Earlier sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Due {
    At(Instant),
    Never,
}

impl Due {
    /// The end of the delay in annotation `key`, counted from `start`.
    pub(crate) fn annotated(object: &impl ResourceExt, key: &str, start: Instant) -> Option<Self> {
        let text = object.annotations().get(key)?;
        if text == NEVER {
            return Some(Self::Never);
        }
        let delay = text.parse::<SignedDuration>().and_then(Duration::try_from);
        let delay =
            delay.inspect_err(|_| ignore(object, key, "a delay such as 2s, or never")).ok()?;
        Some(start.checked_add(delay).map_or(Self::Never, Self::At))
    }

    /// A time on a model's clock, which shows `now`.
    pub(crate) fn on_clock(now: Timestamp, time: Option<Timestamp>) -> Self {
        let wait = time.map(|time| now.duration_until(time).unsigned_abs());
        wait.and_then(|wait| Instant::now().checked_add(wait)).map_or(Self::Never, Self::At)
    }

    pub(crate) async fn arrives(self) {
        match self {
            Self::At(instant) => tokio::time::sleep_until(instant).await,
            Self::Never => std::future::pending().await,
        }
    }
}

pub(crate) fn format_delay(delay: Duration) -> String {
    format!("{}ms", delay.as_millis())
}

fn ignore(object: &impl ResourceExt, key: &str, expected: &str) {
    eprintln!("lab: ignoring {key} on {}: expected {expected}", object.name_any());
}
