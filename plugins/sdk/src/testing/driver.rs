//! Runs a driver against the fake host.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use serde_json::Value;

use super::{Host, Write};
use crate::driver::{Failure, Inventory, Reading, Subject, Task};
use crate::kubernetes::Resource;
use crate::{Request, SettingsError, http, settings};

/// Builds a driver from its settings, which may have a `storageCluster` that it does not declare.
#[expect(clippy::needless_pass_by_value, reason = "callers pass a `json!` literal")]
pub fn configure_driver<D: Inventory>(settings: Value) -> Result<D, SettingsError> {
    settings::parse_driver(&settings.to_string())
}

/// A task without a cursor, at the start of 1970.
pub fn task(id: &str) -> Task {
    Task { id: id.into(), cursor: None, now: 0 }
}

/// A member on the [`node`](super::node) of this name.
pub fn subject(member: &str, node: &str) -> Subject {
    Subject { member: member.into(), node: node.into(), node_uid: format!("uid-{node}") }
}

/// An HTTP response without headers.
#[expect(clippy::needless_pass_by_value, reason = "callers pass a `json!` literal")]
pub fn response(status: u16, body: impl ToString) -> http::Response {
    http::Response { status, headers: Vec::new(), body: body.to_string().into() }
}

type Handler = dyn FnMut(&http::Request) -> Option<http::Response>;

/// What answers for an endpoint. A host's clones share it.
#[derive(Clone)]
pub(super) struct Server(pub(super) Rc<RefCell<Handler>>);

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Server")
    }
}

impl Host {
    /// Answers an endpoint's requests, but for those with a [`reply`](Self::reply). With `None`, the
    /// request arrived and its reply was lost.
    pub fn serve(
        mut self,
        endpoint: &str,
        server: impl FnMut(&http::Request) -> Option<http::Response> + 'static,
    ) -> Self {
        self.servers.insert(endpoint.into(), Server(Rc::new(RefCell::new(server))));
        self
    }

    /// Makes each write to the API server take effect and lose its reply.
    pub fn losing_write_replies(mut self) -> Self {
        self.loses_write_replies = true;
        self
    }

    /// Makes one call to a driver. What it writes to Kubernetes is there for the next call.
    pub fn drive<D: Inventory, T>(
        &mut self,
        driver: &D,
        call: impl FnOnce(&D) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.serving::<D, _>(|| call(driver))?
    }

    /// Makes a call that may not write, such as `check` or `assess`, with the request about the node.
    pub fn ask<D: Inventory, T>(
        &mut self,
        driver: &D,
        call: impl FnOnce(&D, &Request) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let request = self.request();
        let answer = self.drive(driver, |driver| call(driver, &request));
        match self.writes().first() {
            Some(write) => Err(Failure::unavailable(format!("this call may not write: {write}"))),
            None => answer,
        }
    }

    /// Reads a driver's backend.
    pub fn read(&mut self, driver: &impl Inventory) -> Result<Reading, Failure> {
        self.ask(driver, |driver, _| driver.read())
    }

    /// The writes that the last call sent to the API server, whether or not they were accepted.
    pub fn writes(&self) -> &[Write] {
        &self.trace.writes
    }

    /// An object as it is now. The namespace of a cluster-scoped one is empty.
    pub fn stored(&self, resource: Resource, namespace: &str, name: &str) -> Option<&Value> {
        let collection = resource.in_namespace(namespace).collection;
        self.position(&collection, name).map(|index| &self.objects[index].json)
    }
}
