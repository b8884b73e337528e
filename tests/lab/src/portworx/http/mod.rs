//! The two servers.

mod auth;
mod gateway;
mod jobs;
mod legacy;
mod render;
mod volumes;

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use http::{HeaderValue, StatusCode};
use parking_lot::Mutex;

pub use self::auth::Token;
pub(super) use self::auth::Tokens;
use self::{gateway::Failure, volumes::Rendered};
use super::Shared;
use crate::{
    Request,
    backend::{Faults, OpenApi, Reply, Server, Service, Tls, parameter, parameters},
};

static OPENAPI: LazyLock<Option<OpenApi>> =
    LazyLock::new(|| OpenApi::read("openstorage-openapi.json"));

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
    openapi: Option<&'static OpenApi>,
    rendered: Mutex<Rendered>,
}

impl Api {
    pub(super) fn new(shared: Arc<Shared>, dialect: Dialect, tokens: Option<Tokens>) -> Self {
        Self {
            shared,
            dialect,
            tokens,
            faults: Faults::default(),
            openapi: OPENAPI.as_ref(),
            rendered: Mutex::default(),
        }
    }

    pub(super) fn checks_openapi(&self) -> bool {
        self.openapi.is_some()
    }

    pub(super) fn serve(self: &Arc<Self>, port: Port, tls: Option<&Tls>) -> Result<Server> {
        Server::start(Arc::new(Door { api: Arc::clone(self), port }), tls)
    }
}

/// One of the servers.
struct Door {
    api: Arc<Api>,
    port: Port,
}

impl Service for Door {
    fn faults(&self) -> &Faults {
        &self.api.faults
    }

    fn answer(&self, request: &Request, authorization: Option<&HeaderValue>) -> Reply {
        let caller = auth::identify(self.api.tokens.as_ref(), authorization);
        self.api.shared.change(|cluster| match self.port {
            Port::Gateway => self.api.answer(cluster, caller, request),
            Port::Legacy => legacy::answer(cluster, caller, request),
        })
    }

    fn refuse(&self, status: StatusCode) -> Reply {
        let mut failure = match status {
            StatusCode::UNAUTHORIZED => Failure::unauthenticated("Invalid token"),
            _ => Failure::internal("Injected failure"),
        };
        failure.status = status;
        self.port.refuse(&failure)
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
