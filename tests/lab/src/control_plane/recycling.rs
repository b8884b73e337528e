//! Lends an API server to one lab after another, as starting one costs more than most tests do.
//!
//! Between two labs, every key that the first one added is deleted from etcd. A server on which
//! that would not undo everything is ended instead.

use anyhow::Result;
use parking_lot::Mutex;

use super::{
    etcd::{self, Keys},
    server::Server,
};

/// Keys that the API server keeps up to date by itself.
const ITS_OWN: [&str; 3] = [
    "/registry/apiregistration.k8s.io/",
    "/registry/flowschemas/",
    "/registry/leases/kube-system/",
];
/// Webhooks and policies, which it goes on applying for a moment after they are deleted.
const LINGERING: [&str; 2] = ["/registry/mutating", "/registry/validating"];
const CRDS: &str = "/registry/apiextensions.k8s.io/customresourcedefinitions/";

static IDLE: Mutex<Vec<Stock>> = Mutex::new(Vec::new());

struct Stock {
    server: Server,
    /// The keys that it had when it was new, if it is to be lent again.
    original: Option<Keys>,
    /// The CRDs that may stay while they are unchanged.
    kept: Mutex<Keys>,
}

/// One lab's use of an API server.
pub(crate) struct Loan(Option<Stock>);

impl Loan {
    /// A new server, which ends with the loan.
    pub(crate) async fn exclusive() -> Result<Self> {
        let server = Server::start().await?;
        Ok(Self(Some(Stock { server, original: None, kept: Mutex::default() })))
    }

    /// A server that is as good as new but for the CRDs that were kept.
    pub(crate) async fn recycled() -> Result<Self> {
        let take = || IDLE.lock().pop();
        while let Some(stock) = take() {
            if stock.wipe().await? {
                return Ok(Self(Some(stock)));
            }
        }
        let server = Server::start().await?;
        let original = Some(etcd::keys(&server.etcd_socket()).await?);
        Ok(Self(Some(Stock { server, original, kept: Mutex::default() })))
    }

    pub(crate) fn keep_crd(&self, name: &str, resource_version: String) {
        self.stock().kept.lock().insert(format!("{CRDS}{name}"), resource_version);
    }

    pub(super) fn server(&self) -> &Server {
        &self.stock().server
    }

    fn stock(&self) -> &Stock {
        self.0.as_ref().expect("taken only on drop")
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let sound = self.0.take().filter(|it| it.original.is_some() && !std::thread::panicking());
        IDLE.lock().extend(sound);
    }
}

impl Stock {
    /// Returns whether it is fit to be lent.
    async fn wipe(&self) -> Result<bool> {
        let (socket, kept) = (self.server.etcd_socket(), self.kept.lock().clone());
        let is_among = |prefixes: &[&str], key: &str| prefixes.iter().any(|it| key.starts_with(it));
        self.server.access.set_operator_token(None)?;
        // A second look finds what was being written during the first.
        loop {
            let mut keys = etcd::keys(&socket).await?;
            for (key, revision) in self.original.iter().flatten() {
                if keys.remove(key).as_ref() != Some(revision) && !is_among(&ITS_OWN, key) {
                    return Ok(false);
                }
            }
            keys.retain(|key, revision| {
                !is_among(&ITS_OWN, key) && kept.get(key) != Some(revision)
            });
            if keys.is_empty() || keys.keys().any(|key| is_among(&LINGERING, key)) {
                return Ok(keys.is_empty());
            }
            etcd::delete(&socket, &keys.into_keys().collect::<Vec<_>>()).await?;
        }
    }
}
