//! The ways in which a backend is made to seem broken, and the error that each calls for.

use haulout_core::storage::FailureKind;
use haulout_runtime::wit::{HttpError, HttpResponse};

use crate::Check;

const ON_PURPOSE: &str = "failed on purpose";

/// What requests meet in place of the backend.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Outage {
    pub check: Check,
    /// Completes "it met …".
    pub name: &'static str,
    answer: Answer,
}

#[derive(Debug, Clone, Copy)]
enum Answer {
    NoConnection,
    Http(u16, &'static str),
    /// To a read of the Kubernetes API: this for an object, or else an error.
    Kubernetes(Option<&'static str>),
}

impl Outage {
    pub const ALL: [Self; 8] = {
        use Answer::{Http, Kubernetes, NoConnection};
        use Check::{Nonsense, RefusedCredential, Unreachable};
        [
            Self::new(Unreachable, "no connection", NoConnection),
            Self::new(Unreachable, "HTTP 503", Http(503, ON_PURPOSE)),
            Self::new(Unreachable, "a silent API server", Kubernetes(None)),
            Self::new(RefusedCredential, "HTTP 401", Http(401, ON_PURPOSE)),
            Self::new(RefusedCredential, "HTTP 403", Http(403, ON_PURPOSE)),
            Self::new(Nonsense, "a web page", Http(200, "<html>It works!</html>")),
            Self::new(Nonsense, "another API's JSON", Http(200, r#"{"nonsense": true}"#)),
            Self::new(Nonsense, "a malformed object", Kubernetes(Some(r#""nonsense""#))),
        ]
    };

    const fn new(check: Check, name: &'static str, answer: Answer) -> Self {
        Self { check, name, answer }
    }

    /// The failure that a driver must make of it.
    pub fn kind(self) -> FailureKind {
        match self.check {
            Check::RefusedCredential => FailureKind::Denied,
            _ => FailureKind::Unavailable,
        }
    }

    /// What an HTTP request gets, if those are affected.
    pub fn http(self) -> Option<Result<HttpResponse, HttpError>> {
        match self.answer {
            Answer::NoConnection => Some(Err(HttpError::NotSent(ON_PURPOSE.into()))),
            Answer::Http(status, body) => {
                Some(Ok(HttpResponse { status, headers: Vec::new(), body: body.into() }))
            }
            Answer::Kubernetes(_) => None,
        }
    }

    /// What a read of the Kubernetes API gets, if those are affected.
    pub fn kubernetes(self) -> Option<Result<String, String>> {
        let Answer::Kubernetes(object) = self.answer else { return None };
        Some(object.map(Into::into).ok_or_else(|| ON_PURPOSE.into()))
    }
}
