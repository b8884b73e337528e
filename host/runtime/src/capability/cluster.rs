//! Bounded reads from the API server, with objects kept as the JSON text that they came as.

use bytes::Bytes;
use haulout_api::units::ByteSize;
use http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde_json::value::RawValue;
use url::form_urlencoded;

use crate::{
    Fault,
    text::{excerpt, with_causes},
    wit::imports::kubernetes::{Page, Query},
};

/// The most objects in one page.
const PAGE_SIZE: u32 = 500;

/// The cluster that plugins read from, with the operator's own rights.
#[derive(Clone)]
pub struct Cluster {
    /// A client for the API server.
    pub client: kube::Client,
    /// The operator's namespace, where the Secrets of HTTP grants are.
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
        if !is_object_name(name) {
            return Err(ReadError::Failed(format!("{:?} is not an object's name", excerpt(name))));
        }
        let encoded =
            percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
        let (status, body) = self.fetch(format!("{path}/{encoded}"), limit).await?;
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

    async fn fetch(&self, uri: String, limit: ByteSize) -> Result<(StatusCode, Bytes), ReadError> {
        let no_answer = |error: &(dyn std::error::Error + 'static)| {
            ReadError::Failed(format!("the API server did not answer: {}", with_causes(error)))
        };
        let request = http::Request::get(uri)
            .header(http::header::ACCEPT, "application/json")
            .body(kube::client::Body::empty())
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
}

impl Refusal {
    fn parse(body: &[u8]) -> Self {
        serde_json::from_slice(body).unwrap_or_default()
    }

    fn into_error(self, status: StatusCode) -> ReadError {
        let message = excerpt(&self.message);
        match status {
            StatusCode::NOT_FOUND => ReadError::UnknownResource,
            StatusCode::FORBIDDEN => ReadError::Failed(format!(
                "{message}; a grant cannot exceed the operator's own rights, so add this to its role"
            )),
            _ => ReadError::Failed(format!("the API server answered {status}: {message}")),
        }
    }
}
