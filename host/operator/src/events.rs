//! Records Kubernetes Events, without making any work wait for them.

use std::time::Duration;

use haulout_api::names::MANAGER;
use haulout_core::{text, work::Notice};
use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, api::ObjectMeta};
use tokio_util::task::TaskTracker;
use tracing::{info, warn};

use crate::{
    api::{self, ApiError},
    effects::Writer,
};

/// Writes each notice to the log, and as an Event of its own.
// kube's recorder folds Events of one reason into a series, which keeps only the first message.
#[derive(Clone)]
pub(crate) struct Events {
    writer: Writer,
    identity: String,
    pending: TaskTracker,
}

impl Events {
    pub fn new(writer: Writer, identity: String) -> Self {
        Self { writer, identity, pending: TaskTracker::new() }
    }

    pub fn record(&self, regarding: ObjectReference, notice: &Notice) {
        let (reason, note) = (text::clip(&notice.reason, 100), text::clip(&notice.message, 1000));
        let name = regarding.name.as_deref().unwrap_or_default();
        let object = format!("{}/{name}", regarding.kind.as_deref().unwrap_or_default());
        if notice.is_warning {
            warn!(object, reason, "{note}");
        } else {
            info!(object, reason, "{note}");
        }
        let (writer, now) = (self.writer.clone(), Timestamp::now());
        // The API accepts an Event about a cluster-scoped object only here.
        let namespace = regarding.namespace.as_deref().unwrap_or("default");
        let events: Api<Event> = Api::namespaced(writer.client.clone(), namespace);
        let stem = name[..name.floor_char_boundary(200)].trim_end_matches(['-', '.']);
        let event = Event {
            metadata: ObjectMeta {
                name: Some(format!("{stem}.{:x}", now.as_nanosecond())),
                ..ObjectMeta::default()
            },
            event_time: Some(MicroTime(now)),
            type_: Some(if notice.is_warning { "Warning" } else { "Normal" }.into()),
            action: Some("Reconcile".into()),
            reason: Some(reason),
            note: Some(note),
            reporting_controller: Some(MANAGER.into()),
            reporting_instance: Some(text::clip(&self.identity, 120)),
            regarding: Some(regarding),
            ..Event::default()
        };
        self.pending.spawn(async move {
            for pause in [1, 4, 0].map(Duration::from_secs) {
                match writer.send(events.create(&api::post_params(), &event)).await {
                    Ok(_) | Err(ApiError::Conflict(_) | ApiError::NotLeader) => return,
                    Err(error) => warn!(object, %error, "cannot record an Event"),
                }
                tokio::time::sleep(pause).await;
            }
        });
    }

    /// Gives Events that are on their way a moment to arrive.
    pub async fn flush(&self) {
        self.pending.close();
        let _ = tokio::time::timeout(Duration::from_secs(1), self.pending.wait()).await;
    }
}
