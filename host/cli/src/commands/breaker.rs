//! `haulout breaker`

use std::{io, sync::Arc};

use haulout_api::{config::quarantine::CircuitBreaker, names::QUARANTINE_MAP};
use haulout_core::{
    cluster::Node,
    quarantine::{self, Faults, Journal},
    text,
};
use haulout_operator::{
    api::{self, ApiError},
    observe::{Direct, StoredJournal},
    plugins,
};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::Patch};
use serde::Serialize;
use serde_json::json;

use super::follow;
use crate::{
    Verdict,
    connect::Connection,
    output::{self, Output},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show how near the breaker is to tripping, and whose faults wait. Exits with 1 if it has tripped
    Status(Output),
    /// Close a tripped breaker. The faults that have waited are acted on at once
    Reset,
}

/// How the breaker stands.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Breaker {
    enabled: bool,
    /// Whether it holds faults back.
    pub tripped: bool,
    tripped_at: Option<Timestamp>,
    /// Whether it has been reset, and no operator has followed yet.
    reset_pending: bool,
    /// How many nodes faults have cordoned within `window`.
    cordoned: usize,
    threshold: usize,
    window: String,
    /// The nodes with faults that have yet to be acted on.
    waiting: Vec<String>,
}

pub async fn execute(connection: &Connection, command: Command) -> anyhow::Result<Verdict> {
    let direct = connection.open().await?;
    let (stored, folders, nodes) =
        tokio::try_join!(stored(&direct), direct.folders(), direct.nodes())?;
    let document = plugins::last_good(&folders).unwrap_or_default();
    let breaker = Breaker::new(&stored, &document.config.quarantine.circuit_breaker, &nodes);
    match command {
        Command::Status(output) => {
            output.print(&breaker, Breaker::print)?;
            warn_if_unattended(&direct).await;
            Ok((!breaker.tripped).into())
        }
        Command::Reset => reset(&direct, &stored, &breaker).await,
    }
}

/// The breaker's record. A cluster has none until its first fault has cleared or tripped it.
pub async fn stored(direct: &Direct) -> Result<Arc<StoredJournal>, ApiError> {
    Ok(direct.journal().await?.map(|found| found.value).unwrap_or_default())
}

/// A breaker looks closed from the wrong namespace, too.
async fn warn_if_unattended(direct: &Direct) {
    if let Some(absence) = follow::missing_operator(direct).await {
        output::warning(absence);
    }
}

async fn reset(
    direct: &Direct,
    before: &StoredJournal,
    breaker: &Breaker,
) -> anyhow::Result<Verdict> {
    let tripped_at = before.journal.tripped_at;
    if !before.says_tripped && tripped_at.is_none() {
        output::line("the circuit breaker is closed already")?;
        warn_if_unattended(direct).await;
        return Ok(Verdict::Yes);
    }
    let maps: Api<ConfigMap> = Api::namespaced(direct.client.clone(), &direct.namespace);
    let closed = Patch::Merge(json!({"data": {Journal::STATUS_KEY: Journal::CLOSED}}));
    api::call(maps.patch(QUARANTINE_MAP, &api::patch_params(), &closed)).await?;

    // The faults that waited may have tripped it again by the time that this looks.
    let has_followed =
        async || Ok(tripped_at.is_none() || stored(direct).await?.journal.tripped_at != tripped_at);
    let trouble = match follow::missing_operator(direct).await {
        None if !follow::soon(has_followed).await? => Some(
            "check the operator's log, and that it runs without --disable quarantine".to_owned(),
        ),
        absence => absence,
    };
    if let Some(trouble) = trouble {
        output::line(format_args!("the reset is stored; {}", breaker.backlog("still wait")))?;
        output::warning(format_args!("no operator has confirmed the reset: {trouble}"));
        return Ok(Verdict::No);
    }
    output::line(format_args!(
        "the circuit breaker is reset; {}",
        breaker.backlog("are acted on now")
    ))?;
    if breaker.enabled && breaker.waiting.len() >= breaker.threshold {
        output::warning(format_args!(
            "it trips again once they have cordoned {}; see `haulout breaker status`",
            text::count(breaker.threshold, "node")
        ));
    }
    Ok(Verdict::Yes)
}

impl Breaker {
    pub fn new(stored: &StoredJournal, settings: &CircuitBreaker, nodes: &[Arc<Node>]) -> Self {
        let (mut journal, mut waiting) = (stored.journal.clone(), Vec::new());
        for node in nodes {
            let faults = Faults::of(node).unwrap_or_default();
            journal.absorb(&node.name, &faults);
            if faults.open.iter().any(|fault| !fault.pending.is_empty()) {
                waiting.push(node.name.clone());
            }
        }
        let tripped_at = journal.tripped_at;
        Self {
            enabled: settings.enabled,
            tripped: settings.enabled && (stored.says_tripped || tripped_at.is_some()),
            tripped_at,
            reset_pending: tripped_at.is_some() && !stored.says_tripped,
            cordoned: journal.in_window(settings, Timestamp::now()),
            threshold: quarantine::threshold(settings, nodes),
            window: settings.duration.to_string(),
            waiting,
        }
    }

    pub fn print(&self) -> io::Result<()> {
        if !self.enabled {
            return output::line(
                "The circuit breaker is off: see quarantine.circuitBreaker.enabled.",
            );
        }
        let state = match self.tripped_at {
            Some(at) => format!("tripped at {at:.0}"),
            None if self.tripped => "has been tripped by hand".into(),
            None => "is closed".into(),
        };
        let Self { threshold, window, .. } = self;
        let cordoned = text::count(self.cordoned, "node");
        output::line(format_args!(
            "The circuit breaker {state}. Faults have cordoned {cordoned} in the last {window}, and \
             it trips at {threshold}."
        ))?;
        if !self.tripped {
            return Ok(());
        }
        let until = if self.reset_pending {
            "Until an operator follows its reset"
        } else {
            "Until `haulout breaker reset`"
        };
        output::line(format_args!("{until}, new faults are only stored: {}.", self.backlog("wait")))
    }

    /// Whose faults have been held back, and their `fate`.
    fn backlog(&self, fate: &str) -> String {
        match self.waiting.len() {
            0 => "no fault is waiting".into(),
            count => {
                let (nodes, names) = (text::count(count, "node"), text::list(&self.waiting));
                format!("the faults of {nodes} {fate} ({names})")
            }
        }
    }
}
