//! Calls HTTP endpoints, granted by name. The host knows the address and adds credentials and TLS.

use std::fmt;

use anyhow::anyhow;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::wit::http::Error;
pub use crate::bindings::wit::http::{Method, Request, Response};
use crate::{Context, Result, imports, text};

/// Starts a GET of `path` below the endpoint's URL. An empty path means the URL itself.
pub fn get(endpoint: &str, path: &str) -> Request {
    Request::new(Method::Get, endpoint, path)
}

/// Starts a POST to `path` below the endpoint's URL. An empty path means the URL itself.
pub fn post(endpoint: &str, path: &str) -> Request {
    Request::new(Method::Post, endpoint, path)
}

impl Request {
    /// A request with no parameters, headers or body.
    #[must_use]
    pub fn new(method: Method, endpoint: &str, path: &str) -> Self {
        let (endpoint, path) = (endpoint.into(), path.into());
        Self { endpoint, method, path, query: Vec::new(), headers: Vec::new(), body: Vec::new() }
    }

    /// Adds a query parameter. The host encodes it.
    #[must_use]
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.query.push((name.into(), value.into()));
        self
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets a JSON body and its content type.
    pub fn json(mut self, body: &impl Serialize) -> Result<Self> {
        self.body = serde_json::to_vec(body)?;
        Ok(self.header("content-type", "application/json"))
    }

    /// Sends the request. Any status, 5xx included, is a response and not an error.
    pub fn send(&self) -> Result<Response> {
        let endpoint = &self.endpoint;
        imports::http::send(self).map_err(|error| match error {
            Error::NotSent(cause) => anyhow!("cannot reach endpoint `{endpoint}`: {cause}"),
            Error::NoReply(cause) => anyhow!("no reply from endpoint `{endpoint}`: {cause}"),
        })
    }

    /// Sends the request and decodes a JSON reply. A status other than 200 is a [`BadStatus`].
    pub fn fetch<T: DeserializeOwned>(&self) -> Result<T> {
        let (endpoint, response) = (&self.endpoint, self.send()?);
        if response.status != 200 {
            let (endpoint, status, excerpt) =
                (endpoint.clone(), response.status, response.excerpt());
            return Err(BadStatus { endpoint, status, excerpt }.into());
        }
        response.json().with_context(|| format!("endpoint `{endpoint}` gave an unexpected reply"))
    }
}

/// A status that [`Request::fetch`] did not expect. Get it with `error.downcast_ref::<BadStatus>()`.
#[derive(Debug)]
pub struct BadStatus {
    /// The name of the grant.
    pub endpoint: String,
    /// Such as 404.
    pub status: u16,
    /// The start of the body.
    pub excerpt: String,
}

impl fmt::Display for BadStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "endpoint `{}` answered {}: {}", self.endpoint, self.status, self.excerpt)
    }
}

impl std::error::Error for BadStatus {}

impl Response {
    /// The value of a header, whatever the case of its name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let header = self.headers.iter().find(|(header, _)| header.eq_ignore_ascii_case(name));
        header.map(|(_, value)| value.as_str())
    }

    /// Decodes the body.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        // Serde quotes the value that it refuses, which may be the whole body.
        serde_json::from_slice(&self.body)
            .map_err(|error| anyhow!("{}", text::clip(&error.to_string())))
    }

    /// The start of the body, for a message.
    pub fn excerpt(&self) -> String {
        match String::from_utf8_lossy(&self.body).trim() {
            "" => "no body".into(),
            body => text::clip(body).into(),
        }
    }
}
