//! `haulout run`

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::ensure;
use haulout_api::{config::suggest, labels::is_object_name, units::Duration};
use haulout_health::Destination;
use haulout_operator::{Controller, Options};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    Verdict, connect::Connection, intake::IntakeArgs, logging::Logging, policy::PolicyArgs,
    sandbox::PluginPaths, webhooks::WebhookArgs,
};

#[derive(clap::Args)]
pub struct Args {
    /// Controllers to run besides the default ones
    #[arg(long, value_delimiter = ',', value_name = "NAMES", value_parser = controller)]
    enable: Vec<Controller>,
    /// Default controllers not to run
    #[arg(long, value_delimiter = ',', value_name = "NAMES", value_parser = controller)]
    disable: Vec<Controller>,
    /// Where to serve /healthz, /readyz and /metrics [default: 0.0.0.0:8080 in a pod, else 127.0.0.1:8080]
    #[arg(long, env = "HAULOUT_HTTP_ADDR", value_name = "IP:PORT")]
    http_addr: Option<SocketAddr>,
    /// How long a standby waits for a silent leader
    #[arg(long, default_value = "15s", value_name = "DURATION")]
    lease_duration: Duration,
    #[command(flatten)]
    paths: PluginPaths,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    logging: Logging,
    #[command(flatten)]
    webhooks: WebhookArgs,
    #[command(flatten)]
    intake: IntakeArgs,
    #[command(flatten)]
    requests: RequestArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "MaintenanceRequests")]
struct RequestArgs {
    /// Publish them to the NVSentinel behind this socket, and not to our own rules. The variable `HEALTH_PUBLISH_TARGET` overrides it
    #[arg(long, value_name = "PATH")]
    platform_connector_socket: Option<PathBuf>,
    /// The token to present there
    #[arg(long, value_name = "PATH")]
    platform_connector_token_path: Option<PathBuf>,
    /// Where their claims and the janitor's locks are [default: the operator's namespace]
    #[arg(long, value_name = "NAMESPACE")]
    lease_namespace: Option<String>,
}

fn controller(name: &str) -> Result<Controller, String> {
    let known = Controller::ALL.iter().find(|(_, known, _)| *known == name);
    known
        .map(|(controller, ..)| *controller)
        .ok_or_else(|| suggest(name, &Controller::ALL.map(|c| c.1)))
}

pub async fn execute(connection: &Connection, args: Args) -> anyhow::Result<Verdict> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    ensure!(
        args.enable.iter().all(|controller| !args.disable.contains(controller)),
        "a controller is named by both --enable and --disable; remove it from one"
    );
    ensure!(
        (Duration::from_secs(1)..=Duration::from_secs(3600)).contains(&args.lease_duration),
        "--lease-duration must be from 1s to 1h"
    );
    let RequestArgs {
        platform_connector_socket: socket,
        platform_connector_token_path: token,
        lease_namespace,
    } = args.requests;
    ensure!(
        lease_namespace.as_deref().is_none_or(is_object_name),
        "--lease-namespace is not a namespace's name"
    );
    let (publish_to, intake) = (Destination::from_env(socket, token)?, args.intake.options()?);
    ensure!(
        intake.is_none() || !args.disable.contains(&Controller::Quarantine),
        "nothing would act on health events; drop --disable quarantine, or the --events flags"
    );
    args.logging.start()?;
    let direct = connection.open().await?;
    let is_on = |(controller, _, by_default): (Controller, &str, bool)| {
        let is_wanted = by_default || args.enable.contains(&controller);
        (is_wanted && !args.disable.contains(&controller)).then_some(controller)
    };
    let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    let interface = if is_in_pod { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
    let loader = args.paths.loader(Some(&direct), args.policy.policy()?)?;
    let options = Options {
        lease_namespace: lease_namespace.unwrap_or_else(|| direct.namespace.clone()),
        intake,
        publish_to,
        namespace: direct.namespace,
        controllers: Controller::ALL.into_iter().filter_map(is_on).collect(),
        plugin_dir: args.paths.plugin_dir,
        http_addr: args.http_addr.unwrap_or((interface, 8080).into()),
        webhooks: args.webhooks.options(),
        lease_duration: args.lease_duration.get(),
    };
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    Box::pin(haulout_operator::run(direct.client, loader, options, stop)).await?;
    Ok(Verdict::Yes)
}
