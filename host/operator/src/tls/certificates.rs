//! The certificate that a replica presents. It can change between any two handshakes.

use std::{convert::Infallible, path::Path, sync::Arc, time::Duration};

use anyhow::{Context as _, anyhow};
use haulout_health::cryptography;
use jiff::Timestamp;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::{sync::watch, time::sleep};
use tracing::{error, info};

use super::Purpose;
use crate::Metrics;

/// How often a replica considers whether to serve another certificate.
pub(super) const RECHECK: Duration = Duration::from_secs(1);

/// The certificate in use, and what is wrong with its source.
#[derive(Debug)]
pub(super) struct Served {
    pub purpose: Purpose,
    state: watch::Sender<State>,
}

#[derive(Debug, Default)]
struct State {
    key: Option<Arc<CertifiedKey>>,
    trouble: Option<String>,
}

impl Served {
    pub fn new(purpose: Purpose) -> Self {
        Self { purpose, state: watch::Sender::default() }
    }

    /// Serves this certificate from now on.
    pub fn offer(&self, key: CertifiedKey, metrics: &Metrics) {
        if self.state.borrow().key.as_ref().is_some_and(|served| served.cert == key.cert) {
            return;
        }
        let leaf = key.cert.first().and_then(|der| x509_parser::parse_x509_certificate(der).ok());
        let expiry = leaf.map(|(_, leaf)| leaf.validity().not_after.timestamp());
        let expires = expiry.and_then(|at| Timestamp::from_second(at).ok()).unwrap_or_default();
        info!(%expires, "serving a new {} certificate", self.purpose.name);
        (self.purpose.note_expiry)(metrics, expires);
        self.state.send_modify(|state| state.key = Some(Arc::new(key)));
    }

    /// Notes how the latest look at the source went. The last good certificate stays in use.
    pub fn report(&self, outcome: anyhow::Result<()>) {
        let trouble = outcome.err().map(|error| format!("{error:#}"));
        if self.state.borrow().trouble != trouble {
            if let Some(trouble) = &trouble {
                error!("cannot get a {} certificate: {trouble}", self.purpose.name);
            }
            self.state.send_modify(|state| state.trouble = trouble);
        }
    }

    pub async fn ready(&self, report: impl Fn(String)) {
        let mut states = self.state.subscribe();
        let has_key = |state: &State| {
            if state.key.is_none() {
                let why = state.trouble.as_deref().unwrap_or("the log says more if this lasts");
                report(format!("waiting for a {} certificate: {why}", self.purpose.name));
            }
            state.key.is_some()
        };
        let _ = states.wait_for(has_key).await;
    }

    /// Serves what is in a folder, as a Secret of type `kubernetes.io/tls` is mounted.
    pub async fn follow(&self, dir: &Path, metrics: &Metrics) -> Infallible {
        let read = async |name: &str| {
            tokio::fs::read(dir.join(name)).await.with_context(|| format!("cannot read {name}"))
        };
        loop {
            let key = async { parse(&read("tls.crt").await?, &read("tls.key").await?) };
            let key = key
                .await
                .with_context(|| format!("in --{}-cert-dir {}", self.purpose.flags, dir.display()));
            self.report(key.map(|key| self.offer(key, metrics)));
            sleep(RECHECK).await;
        }
    }
}

impl ResolvesServerCert for Served {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.state.borrow().key.clone()
    }
}

/// Reads a chain and its key from PEM. The parser's errors may quote a key, so they are dropped.
pub(super) fn parse(chain: &[u8], key: &[u8]) -> anyhow::Result<CertifiedKey> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>().ok();
    let chain =
        chain.filter(|chain| !chain.is_empty()).context("tls.crt has no PEM certificate")?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| anyhow!("tls.key has no PEM key"))?;
    CertifiedKey::from_der(chain, key, &cryptography())
        .context("tls.key is not a usable key for tls.crt")
}
