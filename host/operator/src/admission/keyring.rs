//! The certificates that the operator makes for itself, shared by its replicas through a Secret.
//!
//! Any replica may add one, by compare-and-swap. If only the leader could, a new replica that
//! needs another would never become ready, and so never replace the old leader.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context as _, bail};
use haulout_api::names::WEBHOOK_SECRET;
use haulout_core::{
    Unreadable,
    keyring::{Certificate, Keyring},
};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::Api;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use rustls::sign::CertifiedKey;
use tokio::time::timeout;

use super::{
    Webhooks,
    certificates::{self, RECHECK},
};
use crate::{
    api::{self, ApiError},
    observe::Single,
    run::Context,
};

const KEY: &str = "keyring.json";

/// How far behind ours the API server's clock may be.
const CLOCK_SKEW: Duration = Duration::from_hours(1);

/// Keeps a valid certificate in the Secret, and serves the one that is due.
pub(super) async fn keep(webhooks: &Webhooks, context: &Context, lifetime: Duration) -> Infallible {
    let namespace = &*context.writer.namespace;
    let secrets: Api<Secret> = Api::namespaced(context.writer.client.clone(), namespace);
    let (mut stored, host) =
        (Single::watch(secrets.clone(), WEBHOOK_SECRET), webhooks.host(namespace));
    loop {
        let secret = stored.current().await;
        let turn = async {
            let (keyring, now) = (read(secret.as_ref())?, Timestamp::now());
            if let Some(certificate) = keyring.serving(&host, now) {
                webhooks.served.offer(signer(certificate)?, &context.metrics);
                let bundle = Some(keyring.bundle());
                if *webhooks.bundle.borrow() != bundle {
                    webhooks.bundle.send_replace(bundle);
                }
            }
            if keyring.is_due(&host, lifetime, now) {
                store(&secrets, secret, &keyring.with(issue(&host, now, lifetime)?)).await?;
            }
            anyhow::Ok(())
        };
        let outcome = turn.await;
        let outcome = outcome.with_context(|| format!("in Secret {namespace}/{WEBHOOK_SECRET}"));
        webhooks.served.report(outcome);
        let _ = timeout(RECHECK, stored.changed()).await;
    }
}

/// What is usable in the Secret. A certificate is cheap to replace, so damage is simply dropped.
fn read(secret: Option<&Secret>) -> anyhow::Result<Keyring> {
    let json = secret.and_then(|secret| secret.data.as_ref()?.get(KEY));
    match json.map(|json| Keyring::decode(&String::from_utf8_lossy(&json.0))) {
        Some(Ok(mut keyring)) => {
            keyring.certificates.retain(|certificate| signer(certificate).is_ok());
            Ok(keyring)
        }
        Some(Err(newer @ Unreadable::Newer(_))) => {
            bail!("{KEY} {newer}; remove that key to get new certificates")
        }
        Some(Err(Unreadable::Damaged(_))) | None => Ok(Keyring::default()),
    }
}

async fn store(
    secrets: &Api<Secret>,
    old: Option<Secret>,
    keyring: &Keyring,
) -> anyhow::Result<()> {
    let (exists, mut secret, params) = (old.is_some(), old.unwrap_or_default(), api::post_params());
    secret.metadata.name = Some(WEBHOOK_SECRET.into());
    secret.data.get_or_insert_default().insert(KEY.into(), ByteString(keyring.encode().into()));
    let written = if exists {
        api::call(secrets.replace(WEBHOOK_SECRET, &params, &secret)).await
    } else {
        api::call(secrets.create(&params, &secret)).await
    };
    match written {
        // Another replica was quicker, and its certificate is as good.
        Ok(_) | Err(ApiError::Conflict(_)) => Ok(()),
        Err(error) if exists => Err(error).context("cannot store a new one"),
        Err(error) => Err(error).context("it does not exist; create it empty, as the chart does"),
    }
}

fn issue(host: &str, now: Timestamp, lifetime: Duration) -> anyhow::Result<Certificate> {
    // A certificate's dates are in whole seconds.
    let issued_at = Timestamp::from_second(now.as_second())?;
    let date = rcgen::date_time_ymd(1970, 1, 1) + issued_at.as_duration().unsigned_abs();
    let mut params = CertificateParams::new([host.to_owned()])?;
    (params.not_before, params.not_after) = (date - CLOCK_SKEW, date + lifetime);
    params.distinguished_name.push(DnType::CommonName, format!("Haulout webhooks {issued_at}"));
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let key = KeyPair::generate()?;
    Ok(Certificate {
        host: host.into(),
        issued_at,
        expires_at: issued_at.checked_add(lifetime)?,
        certificate: params.self_signed(&key)?.pem(),
        key: key.serialize_pem(),
    })
}

fn signer(stored: &Certificate) -> anyhow::Result<CertifiedKey> {
    certificates::parse(stored.certificate.as_bytes(), stored.key.as_bytes())
}
