//! The way of a request through traps and faults.

use std::sync::Arc;

use anyhow::{Result, bail};
use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use serde_json::Value;

use super::{Fault, Faults, Moment};
use crate::Request;

/// A backend's API.
pub(crate) trait Service: Send + Sync {
    fn faults(&self) -> &Faults;

    /// Lets a request take effect.
    fn answer(&self, request: &Request, authorization: Option<&HeaderValue>) -> Reply;

    /// An injected error, in the backend's manner.
    fn refuse(&self, status: StatusCode) -> Reply;
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub body: Bytes,
    pub location: Option<String>,
}

impl Reply {
    pub fn new(status: StatusCode, body: impl Into<Bytes>) -> Self {
        Self { status, body: body.into(), location: None }
    }

    pub fn json(status: StatusCode, body: &Value) -> Self {
        Self::new(status, body.to_string())
    }

    pub fn text(status: StatusCode, body: &str) -> Self {
        Self::new(status, format!("{body}\n"))
    }
}

/// An error closes the connection.
pub(super) async fn exchange(
    service: Arc<dyn Service>,
    request: http::Request<Incoming>,
) -> Result<Response<Full<Bytes>>> {
    let (faults, (head, body)) = (service.faults(), request.into_parts());
    let mut request = Request::new(&head, &body.collect().await?.to_bytes());
    let position = {
        let mut requests = faults.requests.lock();
        requests.push(request.clone());
        requests.len() - 1
    };

    faults.pass(Moment::Before, &request).await;
    let fault = faults.strike(&request).await;
    let reply = match fault {
        Some(Fault::Hang | Fault::Unreachable) => bail!("no answer"),
        Some(Fault::Unauthorized) => service.refuse(StatusCode::UNAUTHORIZED),
        Some(Fault::ServerError) => service.refuse(StatusCode::INTERNAL_SERVER_ERROR),
        Some(Fault::Status(code)) => service.refuse(code.try_into()?),
        Some(Fault::Nonsense) => Reply::text(StatusCode::OK, "<html>It works!</html>"),
        Some(Fault::LostReply) | None => {
            service.answer(&request, head.headers.get(header::AUTHORIZATION))
        }
    };
    request.status = Some(reply.status);
    faults.requests.lock()[position].status = request.status;
    if matches!(fault, Some(Fault::LostReply) | None) {
        faults.pass(Moment::After, &request).await;
    }
    if fault == Some(Fault::LostReply) {
        bail!("reply lost");
    }

    let is_json = matches!(reply.body.first(), Some(b'{' | b'['));
    let kind = if is_json { "application/json" } else { "text/plain; charset=utf-8" };
    let mut response = Response::builder().status(reply.status).header(header::CONTENT_TYPE, kind);
    if let Some(location) = reply.location {
        response = response.header(header::LOCATION, location);
    }
    Ok(response.body(reply.body.into())?)
}

pub(crate) fn parameters(request: &Request) -> impl Iterator<Item = (String, String)> {
    url::form_urlencoded::parse(request.query.as_bytes()).into_owned()
}

pub(crate) fn parameter(request: &Request, name: &str) -> Option<String> {
    parameters(request).find(|(key, _)| key == name).map(|(_, value)| value)
}

/// The segments of a path that stand where its template has a `{name}`, if it fits the template.
pub(crate) fn arguments<'a>(template: &str, path: &'a str) -> Option<Vec<&'a str>> {
    let pairs = template.split('/').zip(path.split('/'));
    let (open, fixed): (Vec<_>, Vec<_>) = pairs.partition(|(wanted, _)| wanted.starts_with('{'));
    let fits = template.split('/').count() == path.split('/').count()
        && fixed.iter().all(|(wanted, given)| wanted == given);
    fits.then(|| open.into_iter().map(|(_, given)| given).collect())
}
