//! Requests to one repository: TLS, logging in, and reading no more than a limit.
//!
//! This is not left to the crate `oci-client`, because that reads manifests, tokens and errors of any
//! size, and a registry must not be able to exhaust the operator's memory.

use std::{future::pending, panic::resume_unwind};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use haulout_api::{
    config::{Reference, is_loopback},
    units::Duration,
};
use reqwest::{
    Certificate, Client, Method, RequestBuilder, Response, StatusCode,
    header::{AUTHORIZATION, HeaderValue, LOCATION, WWW_AUTHENTICATE},
    redirect,
};
use serde::Deserialize;
use tokio::task::JoinError;
use url::Url;

use crate::{Error, Login, login::api_host};

/// The most that is read of a token or of an error.
const MAX_NOTE_BYTES: u64 = 64 << 10;
const MAX_REDIRECTS: usize = 10;

/// How to reach a registry.
#[derive(Clone)]
pub struct Access {
    /// Who to be, if the registry asks.
    pub login: Option<Login>,
    /// PEM certificates to trust besides the system's.
    pub ca_bundle: Option<String>,
    /// Whether the registry has no TLS.
    pub plain_http: bool,
    /// The time for a whole pull or push.
    pub timeout: Duration,
}

impl Access {
    pub(crate) async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let timed = tokio::time::timeout(self.timeout.get(), Box::pin(work));
        timed.await.unwrap_or(Err(Error::Timeout(self.timeout)))
    }
}

pub(crate) struct Session {
    client: Client,
    /// `…/v2/REPOSITORY/`
    base: Url,
    scope: String,
    login: Option<Login>,
    authorization: Option<HeaderValue>,
}

impl Session {
    /// `actions` are what a token must allow, such as `pull,push`.
    pub async fn open(
        reference: &Reference,
        access: &Access,
        actions: &str,
    ) -> Result<Self, Error> {
        let scheme = if access.plain_http { "http" } else { "https" };
        let (host, repository) = (api_host(reference.host()), reference.repository());
        let base = Url::parse(&format!("{scheme}://{host}/v2/{repository}/"))
            .map_err(|error| Error::Unreachable(error.to_string()))?;
        let roots = access.ca_bundle.as_deref().map(certificates).transpose()?.unwrap_or_default();
        // Loading the system's roots reads files.
        let url = base.clone();
        let client = blocking(move || client(&url, roots)).await?;
        let scope = format!("repository:{repository}:{actions}");
        Ok(Self { client, base, scope, login: access.login.clone(), authorization: None })
    }

    /// A request for a path below the repository, or for a location that the registry gave.
    pub fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Error> {
        let url = self.base.join(path).map_err(|_| Error::Malformed("address for an upload"))?;
        Ok(self.client.request(method, url))
    }

    /// Sends a request, and logs in if the registry asks. `what` names the thing asked for.
    pub async fn send(
        &mut self,
        request: RequestBuilder,
        what: &'static str,
    ) -> Result<Response, Error> {
        let again = request.try_clone();
        let mut response = self.send_once(request).await?;
        if let Some(again) = again
            && response.status() == StatusCode::UNAUTHORIZED
            && response.url().origin() == self.base.origin()
        {
            self.authorization = Some(self.answer_challenge(&response).await?);
            response = self.send_once(again).await?;
        }
        self.accept(response, what).await
    }

    async fn send_once(&self, request: RequestBuilder) -> Result<Response, Error> {
        self.follow(request, &self.base, self.authorization.as_ref()).await
    }

    /// Follows redirects, and shows the credential only to the origin of `trusted`.
    ///
    /// reqwest would leave it off the hop to another host, but put it back on the next.
    async fn follow(
        &self,
        request: RequestBuilder,
        trusted: &Url,
        credential: Option<&HeaderValue>,
    ) -> Result<Response, Error> {
        let mut next = request.build()?;
        for _ in 0..=MAX_REDIRECTS {
            let mut request = next.try_clone().ok_or(Error::Malformed("redirect"))?;
            if request.url().origin() == trusted.origin() {
                request.headers_mut().extend(credential.map(|it| (AUTHORIZATION, it.clone())));
            }
            let response = self.client.execute(request).await?;
            match location(&response).filter(|_| response.status().is_redirection()) {
                Some(url) => *next.url_mut() = url,
                None => return Ok(response),
            }
        }
        Err(Error::Malformed("chain of redirects"))
    }

    async fn accept(&self, response: Response, what: &'static str) -> Result<Response, Error> {
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if self.login.is_some() => {
                Err(Error::LoginRefused)
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Error::LoginWanted),
            StatusCode::NOT_FOUND => Err(Error::NotFound(what)),
            status => {
                let body = read(response, "error", MAX_NOTE_BYTES).await.unwrap_or_default();
                let code = error_code(&body).map(|code| format!(" ({code})")).unwrap_or_default();
                Err(Error::Status(format!("{status}{code}")))
            }
        }
    }

    async fn answer_challenge(&self, refusal: &Response) -> Result<HeaderValue, Error> {
        let bearer = (refusal.headers().get_all(WWW_AUTHENTICATE).iter())
            .filter_map(|header| http_auth::parse_challenges(header.to_str().ok()?).ok())
            .flatten()
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        let Some(bearer) = bearer else {
            return self.basic(&self.base)?.ok_or(Error::LoginWanted);
        };
        let parameter = |name: &str| {
            let found = bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let mut realm = realm.ok_or(Error::Malformed("challenge to log in"))?;
        (realm.query_pairs_mut().append_pair("scope", &self.scope))
            .extend_pairs(parameter("service").map(|service| ("service", service)));
        self.token(realm).await
    }

    /// Trades the login, if there is one, for a token from the service that the registry named.
    async fn token(&self, realm: Url) -> Result<HeaderValue, Error> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let (request, login) = (self.client.get(realm.clone()), self.basic(&realm)?);
        let response = self.follow(request, &realm, login.as_ref()).await?;
        let response = self.accept(response, "token service").await?;
        let grant = serde_json::from_slice(&read(response, "token", MAX_NOTE_BYTES).await?).ok();
        let token = grant.and_then(|grant: Grant| grant.token.or(grant.access_token));
        token.and_then(|token| secret("Bearer", &token)).ok_or(Error::Malformed("token"))
    }

    /// The login, if there is one, as a header for a request to `url`.
    fn basic(&self, url: &Url) -> Result<Option<HeaderValue>, Error> {
        let Some(login) = &self.login else { return Ok(None) };
        if !may_travel(login, &self.base, url) {
            return Err(Error::LoginInClear);
        }
        let joined = format!("{}:{}", login.username, login.password);
        Ok(secret("Basic", &BASE64_STANDARD.encode(joined)))
    }
}

/// Where a reply points.
pub(crate) fn location(response: &Response) -> Option<Url> {
    response.url().join(response.headers().get(LOCATION)?.to_str().ok()?).ok()
}

/// Reads a reply of up to `limit` bytes.
pub(crate) async fn read(
    mut response: Response,
    what: &'static str,
    limit: u64,
) -> Result<Bytes, Error> {
    let too_large = Err(Error::TooLarge { what, limit });
    if response.content_length().is_some_and(|length| length > limit) {
        return too_large;
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|_| Error::Truncated(what))? {
        if (body.len() + chunk.len()) as u64 > limit {
            return too_large;
        }
        body.extend_from_slice(&chunk);
    }
    body.shrink_to_fit();
    Ok(body.into())
}

/// Does slow work away from the caller's threads. A panic in it is the caller's.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => pending().await,
    }
}

/// The certificates in PEM text, of which there must be one at least.
pub fn certificates(pem: &str) -> Result<Vec<Certificate>, Error> {
    match Certificate::from_pem_bundle(pem.as_bytes()) {
        Ok(roots) if roots.is_empty() => Err(Error::CaBundle("holds no certificate")),
        roots => roots.map_err(|_| Error::CaBundle("is damaged")),
    }
}

fn client(base: &Url, roots: Vec<Certificate>) -> Result<Client, Error> {
    // Fails only if the process already has a provider, which then serves as well.
    #[expect(
        deprecated,
        reason = "lacks post-quantum key exchange, but is what kube is built with"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = || {
        let builder = Client::builder()
            .https_only(base.scheme() == "https")
            .redirect(redirect::Policy::none())
            .user_agent(concat!("haulout/", env!("CARGO_PKG_VERSION")));
        if is_loopback(base) { builder.no_proxy() } else { builder }
    };
    // Blobs are often served from a public store, so the system's roots stay, if it has any.
    (builder().tls_certs_merge(roots.clone()).build())
        .or_else(|_| builder().tls_certs_only(roots).build())
        .map_err(|_| Error::CaBundle("holds an unusable certificate"))
}

/// Without TLS, anyone on the way could read the login, or name a token service of their own.
fn may_travel(login: &Login, registry: &Url, to: &Url) -> bool {
    match (registry.scheme(), to.scheme()) {
        ("https", scheme) => scheme == "https",
        (_, scheme) => {
            (login.allows_plain_http || is_loopback(registry))
                && (scheme == "https" || to.host() == registry.host())
        }
    }
}

fn secret(scheme: &str, value: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::try_from(format!("{scheme} {value}")).ok()?;
    header.set_sensitive(true);
    Some(header)
}

/// The one part of an error that cannot be an echo of a credential, such as `MANIFEST_INVALID`.
fn error_code(body: &[u8]) -> Option<String> {
    let envelope: serde_json::Value = serde_json::from_slice(body).ok()?;
    let code = envelope["errors"][0]["code"].as_str()?;
    (code.len() <= 32 && code.chars().all(|c| c.is_ascii_uppercase() || c == '_'))
        .then(|| code.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_travels_unencrypted_only_by_consent_or_on_loopback() {
        for (registry, to, allows_plain_http, may) in [
            ("https://r.example", "https://r.example", false, true),
            ("https://r.example", "https://auth.example", false, true),
            ("https://r.example", "http://r.example", true, false),
            ("http://r.example", "http://r.example", false, false),
            ("http://r.example", "https://auth.example", false, false),
            ("http://r.example", "http://r.example:5001", true, true),
            ("http://r.example", "http://auth.example", true, false),
            ("http://127.0.0.1:5000", "http://127.0.0.1:5000", false, true),
        ] {
            let login = Login { username: "u".into(), password: "p".into(), allows_plain_http };
            let found = may_travel(&login, &registry.parse().unwrap(), &to.parse().unwrap());
            assert_eq!(found, may, "{registry} to {to}");
        }
    }
}
