//! The `http` interface: named endpoints, by grant.

mod credential;
mod endpoint;
mod redact;

use haulout_api::units::ByteSize;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use url::Url;

use self::credential::Credential;
pub(super) use self::endpoint::Endpoint;
use super::{Access, Delivery, Host, HttpFate, tap};
use crate::{
    Fault,
    text::{excerpt, with_causes},
    wit::imports::http::{self as interface, Error, Method, Request, Response},
};

const MAX_HEADERS: usize = 100;

/// Headers that a plugin may not set, besides those with a prefix in [`HOST_HEADER_PREFIXES`].
const HOST_HEADERS: [&str; 15] = [
    // Who is asking, and for what.
    "authorization",
    "forwarded",
    "host",
    "x-original-url",
    "x-rewrite-url",
    // Framing.
    "connection",
    "content-length",
    "expect",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    // A compressed or partial reply would carry a secret past the scrubbing.
    "accept-encoding",
    "range",
];
const HOST_HEADER_PREFIXES: [&str; 3] = ["impersonate-", "proxy-", "x-forwarded-"];

/// Why there is no response: something for the plugin to handle, or the end of its call.
enum Failure {
    Error(Error),
    Fault(Fault),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl interface::Host for Host {
    async fn send(&mut self, request: Request) -> wasmtime::Result<Result<Response, Error>> {
        self.scope("http")?;
        let endpoint = (self.access.endpoints.iter())
            .find(|endpoint| endpoint.name == request.endpoint)
            .ok_or_else(|| not_granted(&request.endpoint))?;
        self.reads.unwatchable = true;
        match exchange(&self.access, endpoint, request).await {
            Ok(response) => Ok(Ok(response)),
            Err(Failure::Error(error)) => Ok(Err(error)),
            Err(Failure::Fault(fault)) => Err(fault.into()),
        }
    }
}

async fn exchange(
    access: &Access,
    endpoint: &Endpoint,
    request: Request,
) -> Result<Response, Failure> {
    let url = endpoint.url(&request.path, &request.query)?;
    let headers = request_headers(&request.headers).map_err(Error::NotSent)?;
    let fate = match (access.script(), access.tap()) {
        (Some(script), _) => HttpFate::Canned(script.reply(&request)),
        (None, Some(tap)) => tap.http(&request),
        (None, None) => HttpFate::Sent(Delivery::Whole),
    };
    let (mut reply, credential) = match fate {
        HttpFate::Canned(reply) => (Reply::scripted(reply?, access.limits.memory)?, None),
        HttpFate::Sent(Delivery::Dropped) => return Err(Error::NoReply(tap::LOST.into()).into()),
        HttpFate::Sent(delivery) => {
            let reply = deliver(access, endpoint, url, headers, request).await?;
            if delivery == Delivery::ReplyLost {
                return Err(Error::NoReply(tap::LOST.into()).into());
            }
            reply
        }
    };
    if credential.is_none() && endpoint.redact.is_empty() {
        return Ok(reply.into());
    }
    // A reply may be large enough for the search to hold up other tasks.
    let fields = endpoint.redact.clone();
    let censor = move || reply.censor(credential.as_ref(), &fields).map(|()| reply.into());
    let censored = tokio::task::spawn_blocking(censor).await;
    Ok(censored.unwrap_or_else(|error| Err(error.to_string())).map_err(Error::NoReply)?)
}

/// Sends a request over the network. Returns the credential that went with it, too.
async fn deliver(
    access: &Access,
    endpoint: &Endpoint,
    url: Url,
    mut headers: HeaderMap,
    request: Request,
) -> Result<(Reply, Option<Credential>), Failure> {
    let credential = match &endpoint.bearer_secret {
        Some(key) => Some(Credential::read(access.cluster()?, key, &url).await?),
        None => None,
    };
    if let Some(credential) = &credential {
        headers.insert(header::AUTHORIZATION, credential.header());
    }
    let client = endpoint.client().await.map_err(Error::NotSent)?;
    let sent = client.request(request.method.into(), url).headers(headers).body(request.body);
    let reply = Reply::read(sent.send().await.map_err(undelivered)?, access.limits.memory).await?;
    Ok((reply, credential))
}

fn request_headers(pairs: &[(String, String)]) -> Result<HeaderMap, String> {
    if pairs.len() > MAX_HEADERS {
        return Err(format!("a request may have at most {MAX_HEADERS} headers"));
    }
    let parse = |(name, value): &(String, String)| {
        let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
        else {
            return Err(format!("the header {:?} has a malformed name or value", excerpt(name)));
        };
        if HOST_HEADERS.contains(&name.as_str())
            || HOST_HEADER_PREFIXES.iter().any(|prefix| name.as_str().starts_with(prefix))
        {
            return Err(format!("the header {name} belongs to the host; leave it out"));
        }
        Ok((name, value))
    };
    pairs.iter().map(parse).collect()
}

impl From<Method> for http::Method {
    fn from(method: Method) -> Self {
        match method {
            Method::Get => Self::GET,
            Method::Head => Self::HEAD,
            Method::Post => Self::POST,
            Method::Put => Self::PUT,
            Method::Patch => Self::PATCH,
            Method::Delete => Self::DELETE,
        }
    }
}

fn undelivered(error: reqwest::Error) -> Error {
    let never_left = error.is_connect() || error.is_builder();
    // The plugin knows the endpoint only by name.
    let message = with_causes(&error.without_url());
    if never_left { Error::NotSent(message) } else { Error::NoReply(message) }
}

fn not_granted(name: &str) -> Fault {
    let name = excerpt(name);
    Fault::NotGranted {
        action: format!("call the endpoint {name:?}"),
        capability: "http",
        grant: format!("{{name: {name:?}, url: URL}}"),
    }
}

/// A whole reply, which the plugin has not seen yet.
struct Reply {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Reply {
    async fn read(mut response: reqwest::Response, limit: ByteSize) -> Result<Self, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(undelivered)? {
            if body.len() + chunk.len() > limit.get() {
                return Err(Fault::Input(limit).into());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Self {
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            body,
        })
    }

    fn scripted(response: Response, limit: ByteSize) -> Result<Self, Failure> {
        let Response { status, headers, body } = response;
        if body.len() > limit.get() {
            return Err(Fault::Input(limit).into());
        }
        let head = (headers.into_iter())
            .fold(http::Response::builder(), |head, (name, value)| head.header(name, value));
        let head = head.status(status).body(());
        let (head, ()) = head.map_err(|error| Error::NoReply(error.to_string()))?.into_parts();
        Ok(Self { status: head.status, headers: head.headers, body })
    }

    /// Removes what the plugin must not see. A body that cannot be searched is withheld.
    fn censor(&mut self, credential: Option<&Credential>, fields: &[String]) -> Result<(), String> {
        if self.headers.get_all(header::CONTENT_ENCODING).iter().any(|coding| coding != "identity")
        {
            return Err("the reply is compressed, so the host cannot search it for secrets".into());
        }
        if !fields.is_empty() && !self.body.is_empty() {
            self.headers.remove(header::CONTENT_LENGTH);
            self.body = match redact::blank_fields(&self.body, fields) {
                Some(json) => json.into_bytes(),
                // A proxy's error page, most likely, whose status says enough.
                None if !self.status.is_success() => Vec::new(),
                None => return Err("the reply is not JSON, so the host cannot redact it".into()),
            };
        }
        if let Some(credential) = credential {
            credential.scrub_headers(&mut self.headers);
            credential.scrub(&mut self.body);
        }
        Ok(())
    }
}

impl From<Reply> for Response {
    fn from(reply: Reply) -> Self {
        let as_text = |(name, value): (&HeaderName, &HeaderValue)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        let headers = reply.headers.iter().map(as_text).collect();
        Self { status: reply.status.as_u16(), headers, body: reply.body }
    }
}
