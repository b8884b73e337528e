//! `haulout relay`

use std::{future::pending, net::SocketAddr, path::PathBuf};

use anyhow::Context;
use axum::{Router, routing::get};
use haulout_health::{Destination, Publisher, Relay, Socket, Variable};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tracing::info;

use crate::{Verdict, logging::Logging};

#[derive(clap::Args)]
#[command(after_help = "The operator is named by HEALTH_PUBLISH_TARGET (HOST:PORT), \
    HEALTH_PUBLISH_TLS_CA_FILE and HEALTH_PUBLISH_TOKEN_PATH. The token must be that of a pod on \
    this node, of the ServiceAccount haulout-relay in the operator's namespace.")]
pub struct Args {
    /// Where to make the Unix socket
    #[arg(long, value_name = "PATH", default_value = "/var/run/nvsentinel/nvsentinel.sock")]
    socket: PathBuf,
    /// Where to serve /healthz [default: nowhere]
    #[arg(long, value_name = "IP:PORT")]
    http_addr: Option<SocketAddr>,
    #[command(flatten)]
    logging: Logging,
}

pub async fn execute(args: Args) -> anyhow::Result<Verdict> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let operator = Destination::from_env(None, None)?.with_context(|| {
        format!("{} is not set; set it to the operator's HOST:PORT", Variable::Target)
    })?;
    args.logging.start()?;
    let path = args.socket.display();
    let socket =
        Socket::bind(&args.socket).await.with_context(|| format!("cannot use --socket {path}"))?;
    info!(events_socket = %path, %operator, "relaying health events");
    let relay = Relay::new(Publisher::new(operator));
    tokio::select! {
        never = relay.serve(&socket) => match never {},
        ended = answer_probes(args.http_addr) => ended?,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    Ok(Verdict::Yes)
}

/// The answer does not depend on the operator: restarting every relay would not bring that back.
async fn answer_probes(address: Option<SocketAddr>) -> anyhow::Result<()> {
    let Some(address) = address else { return pending().await };
    let listener = (TcpListener::bind(address).await)
        .with_context(|| format!("cannot listen on {address}; choose another --http-addr"))?;
    info!(address = %listener.local_addr()?, "serving /healthz");
    Ok(axum::serve(listener, Router::new().route("/healthz", get(async || "ok\n"))).await?)
}
