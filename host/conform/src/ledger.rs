//! The writes of one task, and whether sending one again could take effect twice.
//!
//! What a write does is the backend's secret, so this goes by its form. HTTP promises that a PUT or
//! a DELETE may be repeated, and Kubernetes that a merge patch may, or a create of a name that is
//! taken. A POST, a PATCH and a create under another name come with no such promise.

use std::fmt;

use haulout_runtime::{
    Write,
    wit::{HttpMethod, HttpRequest},
};
use serde_json::Value;

/// The most replies that a task loses to one verb and target. A driver that takes a lock before
/// each write would otherwise never get past it.
const MAX_LOSSES: usize = 4;

/// A request that may change the backend.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Change {
    verb: String,
    /// An HTTP path, or a Kubernetes resource.
    pub path: String,
    /// The endpoint, or the namespace.
    scope: String,
    /// The Kubernetes object's name. One that the server is to choose is empty.
    name: String,
    content: Vec<u8>,
    /// Whether the same again can have no further effect.
    pub is_idempotent: bool,
}

impl Change {
    /// `None` for a request that only reads.
    pub fn http(request: &HttpRequest) -> Option<Self> {
        let is_idempotent = match request.method {
            HttpMethod::Get | HttpMethod::Head => return None,
            HttpMethod::Put | HttpMethod::Delete => true,
            HttpMethod::Post | HttpMethod::Patch => false,
        };
        Some(Self {
            verb: method(request).into(),
            path: path(request),
            scope: request.endpoint.clone(),
            name: String::new(),
            content: [format!("{:?}", request.query).as_bytes(), &request.body].concat(),
            is_idempotent,
        })
    }

    pub fn kubernetes(Write { verb, collection, name, body }: &Write) -> Self {
        let mut body = body.clone();
        let mut take = |key| body.get_mut("metadata")?.as_object_mut()?.remove(key);
        // A precondition differs from try to try, and does not make the write another.
        take("resourceVersion");
        let given = take("name");
        Self {
            verb: verb.to_string(),
            path: collection.resource.clone(),
            scope: collection.namespace.clone().unwrap_or_default(),
            name: name.as_deref().or(given.as_ref().and_then(Value::as_str)).unwrap_or("").into(),
            content: body.to_string().into(),
            is_idempotent: name.is_some(),
        }
    }

    /// Whether it may just as well be a query with a body.
    pub fn is_post(&self) -> bool {
        self.verb == "POST"
    }

    fn is_create(&self) -> bool {
        self.verb == "create"
    }

    pub fn has_target_of(&self, other: &Self) -> bool {
        (&self.verb, &self.scope, &self.path) == (&other.verb, &other.scope, &other.path)
    }

    fn has_object_of(&self, other: &Self) -> bool {
        !self.name.is_empty()
            && (&self.scope, &self.path, &self.name) == (&other.scope, &other.path, &other.name)
    }

    fn repeats(&self, earlier: &Self) -> bool {
        let is_alike = self.content == earlier.content;
        self.has_target_of(earlier)
            && if self.is_create() {
                is_alike || self.has_object_of(earlier)
            } else {
                is_alike && self.name == earlier.name
            }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.name.is_empty() { "" } else { "/" };
        write!(f, "{} {}{separator}{}", self.verb, self.path, self.name)
    }
}

pub(crate) fn method(request: &HttpRequest) -> &'static str {
    match request.method {
        HttpMethod::Get => "GET",
        HttpMethod::Head => "HEAD",
        HttpMethod::Post => "POST",
        HttpMethod::Put => "PUT",
        HttpMethod::Patch => "PATCH",
        HttpMethod::Delete => "DELETE",
    }
}

pub(crate) fn path(request: &HttpRequest) -> String {
    format!("/{}", request.path.trim_start_matches('/'))
}

/// A write that was sent.
#[derive(Debug, Clone)]
pub(crate) struct Sent {
    pub change: Change,
    pub is_reply_lost: bool,
    /// Present if the task had sent it before.
    pub repeat: Option<Repeat>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Repeat {
    pub is_harmless: bool,
    pub follows_lost_reply: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Ledger(Vec<Sent>);

impl Ledger {
    /// Enters a write. If it `may_lose` its reply, it does so the first time that it is sent.
    pub fn enter(&mut self, change: Change, may_lose: bool) -> Sent {
        let earlier = self.0.iter().rposition(|sent| change.repeats(&sent.change));
        let repeat = earlier.map(|at| {
            let (earlier, since) = (&self.0[at], &self.0[at..]);
            let is_deleted =
                |sent: &Sent| sent.change.verb == "delete" && change.has_object_of(&sent.change);
            let is_taken = change.has_object_of(&earlier.change) && !since.iter().any(is_deleted);
            let is_harmless = change.is_idempotent || is_taken;
            Repeat { is_harmless, follows_lost_reply: earlier.is_reply_lost }
        });
        let losses =
            self.0.iter().filter(|it| it.is_reply_lost && change.has_target_of(&it.change));
        let is_reply_lost = may_lose && repeat.is_none() && losses.count() < MAX_LOSSES;
        let sent = Sent { change, is_reply_lost, repeat };
        self.0.push(sent.clone());
        sent
    }
}

#[cfg(test)]
mod tests {
    use haulout_api::config::Verb;
    use haulout_runtime::Collection;
    use serde_json::json;

    use super::*;

    fn write(verb: Verb, name: Option<&str>, body: Value) -> Change {
        let (api_version, resource) = ("batch/v1".into(), "jobs".into());
        let collection = Collection { api_version, resource, namespace: Some("store".into()) };
        Change::kubernetes(&Write { verb, collection, name: name.map(Into::into), body })
    }

    fn create(metadata: &Value) -> Change {
        write(Verb::Create, None, json!({"metadata": metadata, "spec": {"wipe": "n1"}}))
    }

    /// Whether the last of these is a harmless repeat, if it is a repeat.
    fn last_is_harmless(changes: &[&Change]) -> Option<bool> {
        let mut ledger = Ledger::default();
        let sent: Vec<_> = changes.iter().map(|&it| ledger.enter(it.clone(), false)).collect();
        sent.last()?.repeat.map(|repeat| repeat.is_harmless)
    }

    #[test]
    fn a_create_is_harmless_only_while_its_name_is_taken() {
        let [first, second] = ["wipe-1", "wipe-2"].map(|name| create(&json!({"name": name})));
        let nameless = create(&json!({"generateName": "wipe-"}));
        let delete = write(Verb::Delete, Some("wipe-1"), json!({}));
        assert_eq!(last_is_harmless(&[&first, &first]), Some(true));
        assert_eq!(last_is_harmless(&[&first, &delete, &first]), Some(false));
        assert_eq!(last_is_harmless(&[&first, &second]), Some(false));
        assert_eq!(last_is_harmless(&[&nameless, &nameless]), Some(false));
    }

    #[test]
    fn a_patch_is_known_by_its_object_and_content_and_not_its_precondition() {
        let patch = |name, version, wipes| {
            let body = json!({"metadata": {"resourceVersion": version}, "wipes": wipes});
            write(Verb::Patch, Some(name), body)
        };
        assert_eq!(last_is_harmless(&[&patch("a", "1", 1), &patch("a", "2", 1)]), Some(true));
        assert_eq!(last_is_harmless(&[&patch("a", "1", 1), &patch("a", "2", 2)]), None);
        assert_eq!(last_is_harmless(&[&patch("a", "1", 1), &patch("b", "1", 1)]), None);
    }

    #[test]
    fn replies_are_lost_once_for_a_write_and_not_for_ever() {
        let mut ledger = Ledger::default();
        let lost = [0, 0, 1, 2, 3, 4].map(|step| {
            ledger.enter(write(Verb::Patch, Some("a"), json!({"step": step})), true).is_reply_lost
        });
        assert_eq!(lost, [true, false, true, true, true, false]);
    }
}
