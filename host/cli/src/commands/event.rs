//! `haulout event`

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use haulout_api::{
    config::{Document, suggest},
    health::{Entity, HealthEvent, RecommendedAction},
};
use haulout_core::text;
use haulout_health::{Destination, PublishError, Publisher, Variable};
use jiff::Timestamp;
use serde_json::Value;

use crate::{Verdict, connect::node_name, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Publish a health event, as a monitor does, and wait until it is stored
    Send(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// The node. With --filename, it replaces the one in the file
    #[arg(value_parser = node_name, required_unless_present = "filename")]
    node: Option<String>,
    /// Read the event from a YAML or JSON file, or with - from standard input
    #[arg(short, long, value_name = "FILE", conflicts_with = "Fields")]
    filename: Option<PathBuf>,
    #[command(flatten)]
    fields: Fields,
    #[command(flatten)]
    route: Route,
}

#[derive(clap::Args)]
struct Fields {
    /// The check that gave this result
    #[arg(long, value_name = "NAME", required_unless_present = "filename")]
    check: Option<String>,
    /// Who reports it. A recovery needs the agent, class and check of its fault
    #[arg(long, value_name = "NAME", default_value = "haulout")]
    agent: String,
    /// The kind of part that it is about, such as GPU
    #[arg(long, value_name = "CLASS", default_value = "Node")]
    component_class: String,
    /// The node is unfit for work
    #[arg(long, conflicts_with = "healthy")]
    fatal: bool,
    /// The check passes again
    #[arg(long)]
    healthy: bool,
    /// What happened, for people
    #[arg(long, value_name = "TEXT")]
    message: Option<String>,
    /// The repair that it calls for, such as `RESTART_BM`
    #[arg(long, value_name = "ACTION")]
    action: Option<RecommendedAction>,
    /// A repair of your own naming
    #[arg(long, value_name = "NAME", conflicts_with = "action")]
    custom_action: Option<String>,
    /// The code of an error. May be repeated
    #[arg(long, value_name = "CODE")]
    error_code: Vec<String>,
    /// A part that it is about, such as GPU=0. May be repeated
    #[arg(long, value_name = "TYPE=VALUE", value_parser = pair)]
    entity: Vec<(String, String)>,
    /// Anything else that rules may want to know. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    metadata: Vec<(String, String)>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Destination")]
struct Route {
    /// The Unix socket of an operator or a relay
    #[arg(long, value_name = "PATH", conflicts_with_all = ["target", "ca_file", "server_name"])]
    socket: Option<PathBuf>,
    /// The operator's TLS port [default: `$HEALTH_PUBLISH_TARGET`]
    #[arg(long, value_name = "HOST:PORT")]
    target: Option<String>,
    /// The certificates to trust [default: `$HEALTH_PUBLISH_TLS_CA_FILE`]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<String>,
    /// The name on its certificate, if not HOST [default: `$HEALTH_PUBLISH_TLS_SERVER_NAME`]
    #[arg(long, value_name = "NAME")]
    server_name: Option<String>,
    /// A token bound to a pod. A socket needs none for its own node [default: `$HEALTH_PUBLISH_TOKEN_PATH`]
    #[arg(long, value_name = "FILE")]
    token_file: Option<String>,
    /// How long to keep trying [default: `$HEALTH_PUBLISH_RETRY_WINDOW`, or 5m, or for a socket 15s]
    #[arg(long, value_name = "DURATION")]
    retry_window: Option<String>,
    /// Sending again with the same key changes nothing [default: a new one]
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.into(), value.into())).ok_or("write a name, = and a value")
}

pub async fn execute(Command::Send(args): Command) -> anyhow::Result<Verdict> {
    let mut event = match &args.filename {
        Some(file) => read(file).with_context(|| format!("cannot use {}", file.display()))?,
        None => args.fields.event(),
    };
    event.node_name = args.node.unwrap_or(event.node_name);
    event.generated_timestamp.get_or_insert_with(Timestamp::now);
    if let Some(flaw) = event.flaw() {
        bail!("the event is not valid: {flaw}");
    }
    let publisher = Publisher::new(args.route.destination()?);
    let key = match args.route.idempotency_key {
        Some(key) => key,
        None => format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?),
    };
    let (events, mut shown) = ([event], None);
    let on_retry = |error: &PublishError| {
        if shown.replace(error.clone()).as_ref() != Some(error) {
            output::progress(&format!("trying again: {error}"));
        }
    };
    match publisher.publish_with_retries(&events, &key, on_retry).await {
        Ok(()) => {
            let [HealthEvent { is_healthy, check_name, node_name, .. }] = &events;
            let kind = if *is_healthy { "recovery" } else { "fault" };
            let check = text::line(check_name);
            output::line(format_args!("{kind} of check {check} published for node {node_name}"))?;
            Ok(Verdict::Yes)
        }
        Err(refusal @ PublishError::Refused { .. }) if !refusal.is_transient() => {
            output::error(format_args!("the event was refused: {refusal}"));
            Ok(Verdict::No)
        }
        Err(error) => Err(error.into()),
    }
}

impl Fields {
    fn event(self) -> HealthEvent {
        let entity = |(entity_type, entity_value)| Entity { entity_type, entity_value };
        let custom = self.custom_action.as_ref().map(|_| RecommendedAction::CUSTOM);
        HealthEvent {
            version: 1,
            agent: self.agent,
            component_class: self.component_class,
            check_name: self.check.unwrap_or_default(),
            is_fatal: self.fatal,
            is_healthy: self.healthy,
            message: self.message.unwrap_or_default(),
            recommended_action: self.action.or(custom).unwrap_or_default(),
            custom_recommended_action: self.custom_action.unwrap_or_default(),
            error_code: self.error_code,
            entities_impacted: self.entity.into_iter().map(entity).collect(),
            metadata: self.metadata.into_iter().collect(),
            ..HealthEvent::default()
        }
    }
}

/// Reads an event. A misspelt field is an error here, where it can still be corrected.
fn read(file: &Path) -> anyhow::Result<HealthEvent> {
    let bytes = super::config::read(file)?;
    let text = Document::decode(&bytes)?;
    let Ok([Value::Object(mut fields)]) = <[Value; 1]>::try_from(Document::read_yaml(text)?) else {
        bail!("expected one event, with fields such as `checkName:`");
    };
    let schema = schemars::schema_for!(HealthEvent);
    let known = schema.get("properties").and_then(Value::as_object);
    let known: Vec<&str> = known.iter().flat_map(|all| all.keys()).map(String::as_str).collect();
    for name in fields.keys() {
        ensure!(
            known.contains(&name.as_str()),
            "unknown field {name:?}; {}",
            suggest(name, &known)
        );
    }
    fields.entry("version").or_insert(1.into());
    Ok(Document::read_tree(text, fields.into())?)
}

impl Route {
    /// The flag that stands for a variable, and what it was given.
    fn flag(&self, variable: Variable) -> Option<(&'static str, Option<&String>)> {
        Some(match variable {
            Variable::Target => ("--target", self.target.as_ref()),
            Variable::TokenPath => ("--token-file", self.token_file.as_ref()),
            Variable::CaFile => ("--ca-file", self.ca_file.as_ref()),
            Variable::ServerName => ("--server-name", self.server_name.as_ref()),
            Variable::RetryWindow => ("--retry-window", self.retry_window.as_ref()),
            Variable::Insecure => return None,
        })
    }

    fn destination(&self) -> anyhow::Result<Destination> {
        let lookup = |variable| match self.flag(variable) {
            Some((_, Some(given))) => Some(given.clone()),
            _ if variable == Variable::Target && self.socket.is_some() => None,
            _ => variable.value(),
        };
        let token = lookup(Variable::TokenPath).filter(|path| !path.is_empty()).map(Into::into);
        match Destination::from_variables(lookup, self.socket.clone(), token) {
            Ok(destination) => destination.context(
                "there is nowhere to send it; pass --socket, or --target with --ca-file and \
                 --token-file",
            ),
            Err(error) => Err(match self.flag(error.variable) {
                Some((flag, _)) => anyhow!("{flag}, or {}, {}", error.variable, error.advice),
                None => error.into(),
            }),
        }
    }
}
