//! A granted URL, and the client that reaches it.

use std::sync::Arc;

use haulout_api::config::{HttpGrant, SecretKey, is_loopback};
use reqwest::{Certificate, Client, ClientBuilder, redirect};
use tokio::sync::OnceCell;
use url::Url;

use super::Failure;
use crate::{
    Fault,
    capability::{BadGrant, cluster::is_object_name},
    text::{excerpt, with_causes},
    wit::imports::http::Error,
};

pub(in crate::capability) struct Endpoint {
    pub name: String,
    pub bearer_secret: Option<SecretKey>,
    pub redact: Arc<[String]>,
    base: Url,
    client: OnceCell<Client>,
}

impl Endpoint {
    pub fn new(grant: HttpGrant) -> Result<Self, BadGrant> {
        let HttpGrant { name, url, bearer_secret, ca_bundle, redact } = grant;
        let base = parse_base(&url).map_err(|message| BadGrant::new("url", message))?;
        let is_plain = |key: &SecretKey| {
            is_object_name(&key.name) && key.namespace.as_deref().is_none_or(is_object_name)
        };
        if !bearer_secret.as_ref().is_none_or(is_plain) {
            let message = "give the name alone of a Secret, and of its namespace";
            return Err(BadGrant::new("bearerSecret", message));
        }
        // Building this client is what validates the bundle. Any other waits for its first use.
        let client = (ca_bundle.map(|pem| client_trusting(&base, &pem)).transpose())
            .map_err(|message| BadGrant::new("caBundle", message))?;
        Ok(Self {
            name,
            bearer_secret,
            redact: redact.into(),
            base,
            client: OnceCell::new_with(client),
        })
    }

    /// The URL for a request, which is the granted one or lies below it.
    pub(super) fn url(&self, path: &str, query: &[(String, String)]) -> Result<Url, Failure> {
        if !stays_below(path) {
            let fix = "use plain segments without `..`, `//`, `\\`, `%`, `?` or `#`, and pass \
                       parameters as the query";
            return Err(Fault::Escape { grant: self.name.clone(), path: excerpt(path), fix }.into());
        }
        if let Some((key, _)) =
            self.base.query_pairs().find(|(key, _)| query.iter().any(|(k, _)| k == key))
        {
            return Err(Error::NotSent(format!("the parameter {key} is set by the grant")).into());
        }
        let mut url = self.base.clone();
        if !path.is_empty() {
            let (base, path) =
                (self.base.path().trim_end_matches('/'), path.trim_start_matches('/'));
            url.set_path(&format!("{base}/{path}"));
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        Ok(url)
    }

    pub(super) async fn client(&self) -> Result<&Client, String> {
        let build = || async {
            let builder = match self.base.scheme() {
                "https" => builder(&self.base),
                // Needs no roots, and an image may have none.
                _ => builder(&self.base).tls_certs_only([]),
            };
            // Loading the system's roots reads files.
            let built = tokio::task::spawn_blocking(|| builder.build()).await;
            built.map_err(|error| error.to_string())?.map_err(|error| {
                format!("cannot set up TLS: {}; give the grant a caBundle", with_causes(&error))
            })
        };
        self.client.get_or_try_init(build).await
    }
}

/// The messages do not repeat the URL, in case it holds a password.
fn parse_base(url: &str) -> Result<Url, String> {
    const EXAMPLE: &str = "write one such as https://tickets.example.com/v1";
    let url = Url::parse(url).map_err(|error| format!("not a URL ({error}); {EXAMPLE}"))?;
    if !matches!(url.scheme(), "http" | "https") {
        Err(format!("not an http or https URL; {EXAMPLE}"))
    } else if !url.username().is_empty() || url.password().is_some() {
        Err("a URL may not hold a user or a password; use bearerSecret".into())
    } else if url.fragment().is_some() {
        Err("a fragment is never sent; remove the `#` and what follows it".into())
    } else {
        Ok(url)
    }
}

/// Whether no URL parser, proxy or server could read `path` as leading upwards or elsewhere.
fn stays_below(path: &str) -> bool {
    // Some servers drop what follows a semicolon, or trailing spaces, before they resolve dots.
    let is_dots = |segment: &str| {
        let name = segment.split_once(';').map_or(segment, |(name, _)| name);
        matches!(name.trim_end(), "." | "..")
    };
    !path.contains(|c: char| c.is_control() || matches!(c, '\\' | '%' | '?' | '#'))
        && !path.contains("//")
        && !path.split('/').any(is_dots)
}

fn client_trusting(base: &Url, pem: &str) -> Result<Client, String> {
    const FIX: &str = "give the CA's certificates as PEM text, from -----BEGIN CERTIFICATE----- on";
    if base.scheme() != "https" {
        return Err("has no effect on a plain http URL; use https, or remove it".into());
    }
    let unusable =
        |error| format!("holds an unusable certificate ({}); {FIX}", with_causes(&error));
    let roots = Certificate::from_pem_bundle(pem.as_bytes()).map_err(unusable)?;
    if roots.is_empty() {
        return Err(format!("holds no certificate; {FIX}"));
    }
    builder(base).tls_certs_only(roots).build().map_err(unusable)
}

fn builder(base: &Url) -> ClientBuilder {
    // Fails only if the process already has a provider, which then serves as well.
    #[expect(
        deprecated,
        reason = "lacks post-quantum key exchange, but is what kube is built with"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder()
        .redirect(redirect::Policy::none())
        .user_agent(concat!("haulout/", env!("CARGO_PKG_VERSION")));
    if is_loopback(base) { builder.no_proxy() } else { builder }
}
