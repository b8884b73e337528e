//! A place between a driver and its real backend, from which to test how it bears faults.

use haulout_api::config::Verb;

use super::Collection;
use crate::{
    Fault,
    wit::{HttpError, HttpRequest, HttpResponse},
};

pub(super) const LOST: &str = "the reply was lost on purpose";

/// Sees what a driver sends, once its grants have allowed it, and decides what becomes of that.
///
/// It is called on the plugin's task, and must not block. It never sees a credential.
pub trait Tap: Send + Sync {
    /// Sees an HTTP request of any method.
    fn http(&self, request: &HttpRequest) -> HttpFate;

    /// Sees a write to the Kubernetes API.
    fn kubernetes(&self, write: &Write) -> Delivery;

    /// Sees a read of the Kubernetes API. It may answer in its place, with the text of one object
    /// or with an error.
    fn kubernetes_read(&self, _: &Collection) -> Option<Result<String, String>> {
        None
    }

    /// Sees the fault that ends a call.
    fn fault(&self, _: &Fault) {}
}

/// What becomes of an HTTP request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HttpFate {
    /// It is sent.
    Sent(Delivery),
    /// It is not sent, and the driver gets this.
    Canned(Result<HttpResponse, HttpError>),
}

/// What becomes of something that is sent, and of its reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// The driver gets the reply.
    Whole,
    /// The host waits for the reply, and tells the driver that none came.
    ReplyLost,
    /// It never arrives, and the driver is told the same.
    Dropped,
}

/// A write to the Kubernetes API.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Write {
    /// Create, patch or delete.
    pub verb: Verb,
    /// Where.
    pub collection: Collection,
    /// The object's name, unless it is being created.
    pub name: Option<String>,
    /// The object, the patch or the options of the deletion.
    pub body: serde_json::Value,
}
