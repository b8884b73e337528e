//! The two servers, and the way of a request through traps, faults and checks.

mod auth;
mod faults;
mod gateway;
mod jobs;
mod legacy;
mod openapi;
mod render;
mod server;
mod volumes;

use std::sync::Arc;

use anyhow::{Result, bail};
use bytes::Bytes;
use http::{Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::Value;

pub use self::{
    auth::Token,
    faults::{Call, Fault, Injected},
};
pub(super) use self::{
    auth::Tokens,
    faults::{Faults, Moment},
    server::{Server, Tls},
};
use self::{gateway::Failure, openapi::OpenApi, volumes::Rendered};
use super::{Shared, model::Cluster};
use crate::Request;

/// How a cluster answers where the public sources leave it open.
#[derive(Clone, Copy, Default)]
#[allow(clippy::struct_excessive_bools, reason = "they are independent switches")]
pub(super) struct Dialect {
    pub(super) attached_on_is_ip: bool,
    pub(super) hides_snapshots: bool,
    pub(super) lacks_kvdb_route: bool,
    pub(super) lists_replicas_late: bool,
    pub(super) publishes_format: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Port {
    Gateway,
    Legacy,
}

/// What both servers share.
pub(super) struct Api {
    shared: Arc<Shared>,
    dialect: Dialect,
    /// `None` without security.
    pub(super) tokens: Option<Tokens>,
    pub(super) faults: Faults,
    pub(super) requests: Mutex<Vec<Request>>,
    openapi: Option<&'static OpenApi>,
    rendered: Mutex<Rendered>,
}

struct Reply {
    status: StatusCode,
    body: Bytes,
}

impl Reply {
    fn json(status: StatusCode, body: &Value) -> Self {
        Self { status, body: body.to_string().into() }
    }

    fn text(status: StatusCode, body: &str) -> Self {
        Self { status, body: format!("{body}\n").into() }
    }
}

impl Api {
    pub(super) fn new(shared: Arc<Shared>, dialect: Dialect, tokens: Option<Tokens>) -> Self {
        Self {
            shared,
            dialect,
            tokens,
            faults: Faults::default(),
            requests: Mutex::default(),
            openapi: OpenApi::load(),
            rendered: Mutex::default(),
        }
    }

    pub(super) fn checks_openapi(&self) -> bool {
        self.openapi.is_some()
    }

    /// An error closes the connection.
    async fn exchange(
        self: Arc<Self>,
        port: Port,
        request: http::Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>> {
        let (head, body) = request.into_parts();
        let mut request = Request::new(&head, &body.collect().await?.to_bytes());
        let position = {
            let mut requests = self.requests.lock();
            requests.push(request.clone());
            requests.len() - 1
        };

        self.faults.pass(Moment::Before, &request).await;
        let fault = self.faults.strike(&request).await;
        let reply = match fault {
            Some(Fault::Hang) => bail!("hung"),
            Some(Fault::Unauthorized) => port.refuse(&Failure::unauthenticated("Invalid token")),
            Some(Fault::ServerError) => port.refuse(&Failure::internal("Injected failure")),
            Some(Fault::Nonsense) => Reply::text(StatusCode::OK, "<html>It works!</html>"),
            Some(Fault::LostReply) | None => {
                let authorization = head.headers.get(header::AUTHORIZATION);
                let answer = |cluster: &mut Cluster| {
                    let caller = auth::identify(self.tokens.as_ref(), authorization);
                    match port {
                        Port::Gateway => self.answer(cluster, caller, &request),
                        Port::Legacy => legacy::answer(cluster, caller, &request),
                    }
                };
                self.shared.change(answer)
            }
        };
        request.status = Some(reply.status);
        self.requests.lock()[position].status = request.status;
        if matches!(fault, Some(Fault::LostReply) | None) {
            self.faults.pass(Moment::After, &request).await;
        }
        if fault == Some(Fault::LostReply) {
            bail!("reply lost");
        }

        let response = Response::builder().status(reply.status);
        let is_json = reply.body.starts_with(b"{");
        let kind = if is_json { "application/json" } else { "text/plain; charset=utf-8" };
        Ok(response.header(header::CONTENT_TYPE, kind).body(reply.body.into())?)
    }
}

impl Port {
    fn refuse(self, failure: &Failure) -> Reply {
        match self {
            Self::Gateway => Reply::json(failure.status, &failure.body()),
            Self::Legacy => Reply::text(failure.status, &failure.message),
        }
    }
}

fn parameters(request: &Request) -> impl Iterator<Item = (String, String)> {
    url::form_urlencoded::parse(request.query.as_bytes()).into_owned()
}

fn parameter(request: &Request, name: &str) -> Option<String> {
    parameters(request).find(|(key, _)| key == name).map(|(_, value)| value)
}
