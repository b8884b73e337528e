//! The flags that turn the intake of health events on.

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
};

use anyhow::ensure;
use haulout_api::labels::is_object_name;
use haulout_operator::intake::IntakeOptions;

#[derive(clap::Args)]
#[command(next_help_heading = "Health events")]
pub struct IntakeArgs {
    /// Where to take health events over TLS [default: nowhere]
    #[arg(id = "events_addr", long = "events-addr", value_name = "IP:PORT")]
    addr: Option<SocketAddr>,
    /// Take health events on a Unix socket at this path
    #[arg(id = "events_socket", long = "events-socket", value_name = "PATH")]
    socket: Option<PathBuf>,
    /// The node that the socket is on, which its callers may report on without a token
    #[arg(id = "events_node", long = "events-node", env = "NODE_NAME", value_name = "NAME")]
    node: Option<String>,
    /// Serve tls.crt and tls.key from this folder, instead of making certificates
    #[arg(id = "events_cert_dir", long = "events-cert-dir", value_name = "DIR")]
    #[arg(requires = "events_addr")]
    cert_dir: Option<PathBuf>,
    /// The name or IP address to make certificates for [default: haulout-events.NAMESPACE.svc]
    #[arg(id = "events_host", long = "events-host", value_name = "HOST", value_parser = host)]
    #[arg(requires = "events_addr", conflicts_with = "events_cert_dir")]
    host: Option<String>,
}

impl IntakeArgs {
    pub fn options(self) -> anyhow::Result<Option<IntakeOptions>> {
        let Self { addr, socket, node, cert_dir, host } = self;
        // The variable is a common one, and without a socket it may be meant for something else.
        let node = node.filter(|node| socket.is_some() && !node.is_empty());
        ensure!(
            node.as_deref().is_none_or(is_object_name),
            "--events-node, or NODE_NAME, is no node's name; check it with `kubectl get nodes`"
        );
        let listens = addr.is_some() || socket.is_some();
        Ok(listens.then_some(IntakeOptions { addr, socket, node, cert_dir, host }))
    }
}

fn host(text: &str) -> Result<String, &'static str> {
    let is_host = is_object_name(text) || text.parse::<IpAddr>().is_ok();
    is_host.then(|| text.into()).ok_or("write a lowercase DNS name or an IP address, with no port")
}
