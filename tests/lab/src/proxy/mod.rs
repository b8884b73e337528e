//! A pass-through to the API server that records requests and injects faults.

mod relay;
mod request;
mod trap;

use std::{
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use kube::Client;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::trap::Armed;
use self::{relay::Relay, trap::Fault};
pub use self::{request::Request, trap::Trap};
use crate::{
    Identity, Lab,
    control_plane::access::{config_without_retries, write_kubeconfig},
};

impl Lab {
    /// A new proxy, whose clients act as [`Identity::Operator`].
    pub fn proxy(&self) -> Proxy {
        self.proxy_as(Identity::Operator)
    }

    /// A new proxy, whose clients act as `who`.
    pub fn proxy_as(&self, who: Identity) -> Proxy {
        Proxy::start(self, who).expect("the proxy starts")
    }
}

/// Sits between one client and the API server, in plain HTTP on loopback. Dropping it cuts that
/// client off.
///
/// A request that has been forwarded takes effect even if its client goes away.
pub struct Proxy {
    url: String,
    kubeconfig: PathBuf,
    relay: Arc<Relay>,
    _server: AbortOnDropHandle<()>,
}

impl Proxy {
    fn start(lab: &Lab, who: Identity) -> Result<Self> {
        let _entered = lab.background.handle().enter();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let url = format!("http://{address}");
        let kubeconfig = lab.dir().join(format!("proxy-{}.kubeconfig", address.port()));
        write_kubeconfig(&kubeconfig, &json!({ "server": url }), &json!({}))?;

        let relay = Arc::new(Relay::new(lab.client_as(who)));
        let server = tokio::spawn(Arc::clone(&relay).serve(listener.try_into()?));
        Ok(Self { url, kubeconfig, relay, _server: AbortOnDropHandle::new(server) })
    }

    /// A kubeconfig that leads through this proxy.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A client that goes through this proxy, and never retries.
    pub fn client(&self) -> Client {
        let config = config_without_retries(&self.url).expect("a valid URL");
        config.try_into().expect("a valid configuration")
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.relay.state().log.clone()
    }

    /// Every write so far, in order of arrival.
    pub fn writes(&self) -> Vec<Request> {
        self.relay.state().log.iter().filter(|request| request.is_write()).cloned().collect()
    }

    /// Holds back every reply from now on for this long. Events on an open watch are not delayed.
    pub fn delay_replies(&self, delay: Duration) {
        self.relay.state().delay = delay;
    }

    /// Holds the next matching request, unforwarded, until the trap is released or dropped.
    #[must_use = "dropping the trap releases the request"]
    pub fn pause_next(&self, matches: impl FnMut(&Request) -> bool + Send + 'static) -> Trap {
        self.set_trap(Fault::Pause, matches)
    }

    /// Forwards the next matching request, then closes its connection instead of replying.
    pub fn drop_next_reply(&self, matches: impl FnMut(&Request) -> bool + Send + 'static) -> Trap {
        self.set_trap(Fault::DropReply, matches)
    }

    /// Makes the next matching request the last one forwarded, loses its reply, and
    /// [partitions](Self::partition). The trap springs once every forwarded write has been answered.
    pub fn cut_after(&self, matches: impl FnMut(&Request) -> bool + Send + 'static) -> Trap {
        self.set_trap(Fault::Cut, matches)
    }

    /// [Cuts](Self::cut_after) after the `nth` write from now, counting from 1. Writes to Leases
    /// follow the clock, so they are not counted.
    pub fn cut_after_write(&self, nth: usize) -> Trap {
        assert!(nth > 0, "writes are counted from 1");
        let mut seen = 0;
        self.cut_after(move |request| {
            seen += usize::from(request.is_write() && !request.is_lease());
            seen == nth
        })
    }

    /// Holds back the events of every watch, open or future, whose path ends in `suffix`, such as
    /// `/pods`. The client's cache goes stale while its other requests work.
    pub fn freeze_watches(&self, suffix: &str) {
        self.relay.frozen.send_modify(|suffixes| suffixes.push(suffix.to_owned()));
    }

    /// Delivers the events that were held back, and lets every watch flow again.
    pub fn thaw_watches(&self) {
        self.relay.frozen.send_modify(Vec::clear);
    }

    /// Ends every open watch with 410 Gone. The events that were held back are lost.
    pub fn expire_watches(&self) {
        std::mem::take(&mut self.relay.state().watches).cancel();
    }

    /// Closes every connection, and from now on closes each one that sends a request.
    pub fn partition(&self) {
        self.relay.state().partition();
    }

    /// Ends a partition.
    pub fn heal(&self) {
        self.relay.state().partitioned = false;
    }

    fn set_trap(
        &self,
        fault: Fault,
        matches: impl FnMut(&Request) -> bool + Send + 'static,
    ) -> Trap {
        let (armed, trap) = Armed::new(fault, matches);
        self.relay.state().traps.push(armed);
        trap
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.partition();
    }
}
