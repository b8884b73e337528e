//! Canned HTTP replies, and the record of what a plugin sent out during a case.

use std::{collections::BTreeMap, mem, sync::Arc};

use haulout_api::config::suggest;
use haulout_core::text;
use haulout_runtime::wit::{HttpError, HttpRequest, HttpResponse, LogLevel};
use http::{HeaderName, HeaderValue, Method};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    answer::pieces,
    source::{Flaw, require, require_values, typed},
};

const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];

/// A plugin that retries without end must not fill the screen.
const MAX_UNANSWERED: usize = 10;

/// A reply, and the requests that it is for.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Canned {
    endpoint: String,
    method: Option<String>,
    path: Option<String>,
    #[serde(default)]
    query: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "pieces")]
    body_contains: Vec<String>,
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    json: Option<Value>,
    text: Option<String>,
    error: Option<Failure>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Failure {
    NotSent,
    NoReply,
}

impl Canned {
    pub fn read(tree: Value) -> Result<Self, Flaw> {
        require_values(&tree)?;
        let canned: Self = typed(tree)?;
        if let Some(method) = &canned.method {
            let is_known = METHODS.iter().any(|known| known.eq_ignore_ascii_case(method));
            let message = format!("unknown value {method:?}; {}", suggest(method, &METHODS));
            require(is_known, "method", message)?;
        }
        let is_plain = canned.path.as_ref().is_none_or(|path| !path.contains('?'));
        require(is_plain, "path", "move what follows the `?` under `query`")?;
        let is_status = canned.status.is_none_or(|status| (100..600).contains(&status));
        require(is_status, "status", "use an HTTP status, from 100 to 599")?;
        for (name, value) in &canned.headers {
            let is_valid =
                HeaderName::try_from(name).is_ok() && HeaderValue::try_from(value).is_ok();
            require(is_valid, name, "is not a valid header").map_err(|f| f.below("headers"))?;
        }
        let bodies = usize::from(canned.json.is_some()) + usize::from(canned.text.is_some());
        require(bodies < 2, "text", "a reply has one body; keep `json` or `text`")?;
        let has_reply = bodies > 0 || canned.status.is_some() || !canned.headers.is_empty();
        let advice = "an error comes in place of a reply; remove it, or the reply's keys";
        require(canned.error.is_none() || !has_reply, "error", advice)?;
        Ok(canned)
    }

    fn is_for(&self, request: &HttpRequest) -> bool {
        let (method, body) = (Method::from(request.method), String::from_utf8_lossy(&request.body));
        let path = request.path.trim_start_matches('/');
        self.endpoint == request.endpoint
            && self.method.as_ref().is_none_or(|ours| ours.eq_ignore_ascii_case(method.as_str()))
            && self.path.as_ref().is_none_or(|ours| ours.trim_start_matches('/') == path)
            && self.query.iter().all(|ours| request.query.iter().any(|(k, v)| (k, v) == ours))
            && self.body_contains.iter().all(|piece| body.contains(piece))
    }

    fn response(&self) -> Result<HttpResponse, HttpError> {
        match self.error {
            Some(Failure::NotSent) => return Err(HttpError::NotSent("connection refused".into())),
            Some(Failure::NoReply) => return Err(HttpError::NoReply("connection reset".into())),
            None => {}
        }
        let mut headers: Vec<_> = self.headers.clone().into_iter().collect();
        let is_typed = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        if self.json.is_some() && !is_typed {
            headers.push(("content-type".into(), "application/json".into()));
        }
        let body = self.json.as_ref().map(Value::to_string).or_else(|| self.text.clone());
        let (status, body) = (self.status.unwrap_or(200), body.unwrap_or_default().into_bytes());
        Ok(HttpResponse { status, headers, body })
    }
}

/// Plays the network and the operator's log for one run of a case.
pub(crate) struct Script {
    replies: Arc<[Canned]>,
    transcript: Mutex<Transcript>,
}

#[derive(Default)]
pub(crate) struct Transcript {
    pub log: Vec<String>,
    /// The requests for which there was no reply.
    pub unanswered: Vec<String>,
}

impl Script {
    pub fn new(replies: Arc<[Canned]>) -> Self {
        Self { replies, transcript: Mutex::default() }
    }

    pub fn take_transcript(&self) -> Transcript {
        mem::take(&mut self.transcript.lock())
    }
}

impl haulout_runtime::Script for Script {
    fn reply(&self, request: &HttpRequest) -> Result<HttpResponse, HttpError> {
        if let Some(canned) = self.replies.iter().find(|canned| canned.is_for(request)) {
            return canned.response();
        }
        let (request, unanswered) = (describe(request), &mut self.transcript.lock().unanswered);
        if unanswered.len() < MAX_UNANSWERED && !unanswered.contains(&request) {
            unanswered.push(request);
        }
        Err(HttpError::NotSent("the case has no reply for this request".into()))
    }

    fn log(&self, level: LogLevel, line: String) {
        let level = match level {
            LogLevel::Debug => "debug",
            LogLevel::Info => "info",
            LogLevel::Warn => "warn",
            LogLevel::Error => "error",
        };
        self.transcript.lock().log.push(format!("{level}: {line}"));
    }
}

/// A request in the form of an item under `http` that would match it.
fn describe(request: &HttpRequest) -> String {
    let HttpRequest { endpoint, method, path, query, body, .. } = request;
    let method = Method::from(*method);
    let mut keys = vec![format!("endpoint: {endpoint}, method: {method}, path: {path:?}")];
    if !query.is_empty() {
        let pairs: Vec<_> = query.iter().map(|(key, value)| format!("{key}: {value:?}")).collect();
        keys.push(format!("query: {{{}}}", pairs.join(", ")));
    }
    if !body.is_empty() {
        keys.push(format!("bodyContains: {:?}", text::line(&String::from_utf8_lossy(body))));
    }
    text::clip(&format!("{{{}}}", keys.join(", ")), 1500)
}
