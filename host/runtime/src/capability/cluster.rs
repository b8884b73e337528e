//! Bounded requests to the API server, with objects kept as the JSON text that they came as.

use bytes::Bytes;
use haulout_api::{config::Verb, units::ByteSize};
use http::{Method, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use url::form_urlencoded;

use crate::{
    Fault,
    text::{excerpt, with_causes},
    wit::imports::{
        kubernetes::{Page, Query},
        kubernetes_write::Error as WriteError,
    },
};

/// The most objects in one page.
const PAGE_SIZE: u32 = 500;
const JSON: &str = "application/json";

/// The cluster that plugins read from, with the operator's own rights.
#[derive(Clone)]
pub struct Cluster {
    /// A client for the API server.
    pub client: kube::Client,
    /// The operator's namespace, where the Secrets of HTTP grants are unless they name another.
    pub namespace: String,
}

pub(super) enum ReadError {
    UnknownResource,
    Failed(String),
    /// The reply would not fit in this much memory.
    TooLarge(ByteSize),
}

impl ReadError {
    /// The message for the plugin, unless this is a fault.
    pub fn into_message(self) -> Result<String, Fault> {
        match self {
            Self::UnknownResource => Ok("the API server does not serve the resource".into()),
            Self::Failed(message) => Ok(message),
            Self::TooLarge(limit) => Err(Fault::Input(limit)),
        }
    }
}

impl From<serde_json::Error> for ReadError {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("the API server's reply is malformed: {error}"))
    }
}

impl Cluster {
    /// Reads the object called `name` from the collection at `path`.
    pub(super) async fn get(
        &self,
        path: &str,
        name: &str,
        limit: ByteSize,
    ) -> Result<Option<String>, ReadError> {
        let (status, body) = self.fetch(object_path(path, name)?, limit).await?;
        if status.is_success() {
            return Ok(Some(without_managed_fields(serde_json::from_slice(&body)?)?));
        }
        // A resource that is not served is a 404 too, but one that names no object.
        let refusal = Refusal::parse(&body);
        if status == StatusCode::NOT_FOUND && refusal.details.name == name {
            return Ok(None);
        }
        Err(refusal.into_error(status))
    }

    /// Reads one page of the collection at `path`.
    pub(super) async fn list(
        &self,
        path: &str,
        query: &Query,
        limit: ByteSize,
    ) -> Result<Page, ReadError> {
        #[derive(Deserialize)]
        struct List<'a> {
            metadata: ListMetadata,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        #[derive(Deserialize)]
        struct ListMetadata {
            r#continue: Option<String>,
        }

        let (status, body) = self.fetch(format!("{path}?{}", encode(query)), limit).await?;
        if !status.is_success() {
            return Err(Refusal::parse(&body).into_error(status));
        }
        let List { metadata, items } = serde_json::from_slice(&body)?;
        Ok(Page {
            items: items
                .into_iter()
                .flatten()
                .map(without_managed_fields)
                .collect::<Result<_, _>>()?,
            next: metadata.r#continue.filter(|cursor| !cursor.is_empty()),
        })
    }

    /// Makes a write. The outer error is a reply that could not be read.
    pub(super) async fn write(
        &self,
        verb: Verb,
        uri: String,
        body: &Value,
        limit: ByteSize,
    ) -> Result<Result<String, WriteError>, ReadError> {
        let (method, format) = match verb {
            Verb::Get | Verb::List => (Method::GET, JSON),
            Verb::Create => (Method::POST, JSON),
            Verb::Patch => (Method::PATCH, "application/merge-patch+json"),
            Verb::Delete => (Method::DELETE, JSON),
        };
        let head = http::Request::builder().method(method).header(header::CONTENT_TYPE, format);
        let (status, reply) = self.send(head.uri(uri), serde_json::to_vec(body)?, limit).await?;
        if status.is_success() {
            return Ok(Ok(without_managed_fields(serde_json::from_slice(&reply)?)?));
        }
        let refusal = Refusal::parse(&reply);
        // The API server takes another UID in a patch for an attempt to change that field.
        let is_namesake = refusal.details.causes.iter().any(|cause| cause.field == "metadata.uid");
        Ok(Err(match status {
            StatusCode::NOT_FOUND => WriteError::NotFound,
            _ if status == StatusCode::CONFLICT || is_namesake => WriteError::Conflict,
            _ if status.is_client_error() => WriteError::Refused(refusal.explain(status)),
            _ => WriteError::NoReply(refusal.explain(status)),
        }))
    }

    async fn fetch(&self, uri: String, limit: ByteSize) -> Result<(StatusCode, Bytes), ReadError> {
        self.send(http::Request::get(uri), Vec::new(), limit).await
    }

    async fn send(
        &self,
        head: http::request::Builder,
        body: Vec<u8>,
        limit: ByteSize,
    ) -> Result<(StatusCode, Bytes), ReadError> {
        let no_answer = |error: &(dyn std::error::Error + 'static)| {
            ReadError::Failed(format!("the API server did not answer: {}", with_causes(error)))
        };
        let request = head
            .header(header::ACCEPT, JSON)
            .body(body.into())
            .map_err(|error| ReadError::Failed(format!("the request is malformed: {error}")))?;
        let response = self.client.send(request).await.map_err(|error| no_answer(&error))?;
        let status = response.status();
        match Limited::new(response.into_body(), limit.get()).collect().await {
            Ok(body) => Ok((status, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => Err(ReadError::TooLarge(limit)),
            Err(error) => Err(no_answer(&*error)),
        }
    }
}

/// The path of the object called `name` in the collection at `path`.
pub(super) fn object_path(path: &str, name: &str) -> Result<String, ReadError> {
    if !is_object_name(name) {
        return Err(ReadError::Failed(format!("{:?} is not an object's name", excerpt(name))));
    }
    let encoded = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
    Ok(format!("{path}/{encoded}"))
}

/// Whether `name` can only ever be one segment of a path.
pub(super) fn is_object_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%', '?', '#'])
}

fn encode(query: &Query) -> String {
    // To the API server, a limit of zero means none.
    let limit = query.limit.filter(|&limit| limit > 0).map_or(PAGE_SIZE, |n| n.min(PAGE_SIZE));
    let optional = [
        ("labelSelector", &query.label_selector),
        ("fieldSelector", &query.field_selector),
        ("continue", &query.cursor),
    ];
    form_urlencoded::Serializer::new(format!("limit={limit}"))
        .extend_pairs(optional.into_iter().filter_map(|(key, value)| Some((key, value.as_ref()?))))
        .finish()
}

/// Copies an object with `metadata.managedFields` emptied. That is often half of its text, and
/// the host skips it far faster than a guest would.
fn without_managed_fields(object: &RawValue) -> serde_json::Result<String> {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow)]
        metadata: Option<Metadata<'a>>,
    }
    #[derive(Deserialize)]
    struct Metadata<'a> {
        #[serde(borrow, rename = "managedFields")]
        managed_fields: Option<&'a RawValue>,
    }

    let text = object.get();
    let Object { metadata } = serde_json::from_str(text)?;
    let Some(fields) = metadata.and_then(|metadata| metadata.managed_fields) else {
        return Ok(text.into());
    };
    // `fields` borrows from `text`, so its address gives its place there.
    let start = fields.get().as_ptr().addr() - text.as_ptr().addr();
    Ok([&text[..start], "[]", &text[start + fields.get().len()..]].concat())
}

/// The parts of a failure's `Status` that matter here. Not every failure has one.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    field: String,
}

impl Refusal {
    fn parse(body: &[u8]) -> Self {
        serde_json::from_slice(body).unwrap_or_default()
    }

    fn into_error(self, status: StatusCode) -> ReadError {
        match status {
            StatusCode::NOT_FOUND => ReadError::UnknownResource,
            _ => ReadError::Failed(self.explain(status)),
        }
    }

    fn explain(&self, status: StatusCode) -> String {
        let message = excerpt(&self.message);
        match status {
            StatusCode::FORBIDDEN => format!(
                "{message}; a grant cannot exceed the operator's own rights, so add this to its role"
            ),
            _ => format!("the API server answered {status}: {message}"),
        }
    }
}
