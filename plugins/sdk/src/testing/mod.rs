//! A fake host, so that `cargo test` runs a plugin natively.
//!
//! It grants what [`Plugin::needs`] declares. Anything else makes the call an error, as it does
//! under the real host. It sets no limits on time or memory.

pub(crate) mod imports;
mod object;
mod query;

use std::collections::BTreeMap;

use anyhow::anyhow;
use serde_json::Value;
pub use serde_json::json;

pub use self::object::{Object, node, object, pod};
use crate::annotation::{self, Claim, Ruling, Subject};
use crate::log::Level;
use crate::{
    AnnotationPolicy, Answer, Need, Plugin, Preflight, Request, Result, SettingsError, Workflow,
    http, settings,
};

/// Builds a plugin from its settings, as the host does when it loads a configuration.
#[expect(clippy::needless_pass_by_value, reason = "callers pass a `json!` literal")]
pub fn configure<P: Plugin>(settings: Value) -> Result<P, SettingsError> {
    settings::parse(&settings.to_string())
}

/// A node to ask about and the world around it. Afterwards, it tells what the plugin did.
#[derive(Debug, Clone)]
#[must_use]
pub struct Host {
    node: Object,
    residents: Vec<(Object, bool)>,
    claims: Vec<Claim>,
    departing: Vec<String>,
    objects: Vec<Object>,
    outage: Option<String>,
    replies: BTreeMap<(String, String), http::Response>,
    files: BTreeMap<(String, String), Vec<u8>>,
    workflow: Workflow,
    reason: String,
    now: u64,
    grants: Vec<Need>,
    trace: Trace,
}

/// What a plugin did in its last call.
#[derive(Debug, Clone, Default)]
struct Trace {
    reads: Vec<String>,
    requests: Vec<http::Request>,
    logs: Vec<(Level, String)>,
    denied: Option<Need>,
}

impl Host {
    /// Asks about `node`, for a NodeMaintenance with no reason, at the start of 1970.
    pub fn new(node: Object) -> Self {
        Self {
            objects: vec![node.clone()],
            node,
            residents: Vec::new(),
            claims: Vec::new(),
            departing: Vec::new(),
            outage: None,
            replies: BTreeMap::new(),
            files: BTreeMap::new(),
            workflow: Workflow::NodeMaintenance,
            reason: String::new(),
            now: 0,
            grants: Vec::new(),
            trace: Trace::default(),
        }
    }

    /// Binds a pod to the node. The drain would evict it.
    pub fn pod(self, pod: Object) -> Self {
        self.resident(pod, true)
    }

    /// Binds a pod to the node. The drain would leave it in place.
    pub fn staying_pod(self, pod: Object) -> Self {
        self.resident(pod, false)
    }

    fn resident(mut self, pod: Object, leaves: bool) -> Self {
        let pod = pod.on_node(self.node.name());
        self.residents.push((pod.clone(), leaves));
        self.residents.sort_by(|(a, _), (b, _)| a.key().cmp(&b.key()));
        self.object(pod)
    }

    /// Adds a claim for an annotation policy to rule on.
    pub fn claim(mut self, claim: &Object) -> Self {
        self.claims.push(claim.to_claim());
        self
    }

    /// Gives another node a slot.
    pub fn departing(mut self, node: &str) -> Self {
        self.departing.push(node.into());
        self
    }

    /// Adds an object to the cluster. The node and its pods are there already.
    pub fn object(self, object: Object) -> Self {
        self.objects([object])
    }

    /// Adds objects to the cluster. They are listed in the order added.
    pub fn objects(mut self, objects: impl IntoIterator<Item = Object>) -> Self {
        self.objects.extend(objects);
        self
    }

    /// Makes every read from the API server fail.
    pub fn api_outage(mut self, cause: &str) -> Self {
        self.outage = Some(cause.into());
        self
    }

    /// Sets the reply to requests for a path. A path without one cannot be reached.
    #[expect(clippy::needless_pass_by_value, reason = "callers pass a `json!` literal")]
    pub fn reply(mut self, endpoint: &str, path: &str, status: u16, body: impl ToString) -> Self {
        let response =
            http::Response { status, headers: Vec::new(), body: body.to_string().into() };
        self.replies.insert((endpoint.into(), path.into()), response);
        self
    }

    /// Puts a file in a directory.
    pub fn file(mut self, directory: &str, path: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.files.insert((directory.into(), path.into()), contents.into());
        self
    }

    /// Grants something that the plugin does not declare, such as an endpoint that a setting names.
    pub fn grant(mut self, need: Need) -> Self {
        self.grants.push(need);
        self
    }

    /// Sets the workflow that asks.
    pub fn workflow(mut self, workflow: Workflow) -> Self {
        self.workflow = workflow;
        self
    }

    /// Sets the reason that the requester gave.
    pub fn reason(mut self, reason: &str) -> Self {
        self.reason = reason.into();
        self
    }

    /// Sets the clock, in milliseconds since 1970.
    pub fn now(mut self, timestamp: u64) -> Self {
        self.now = timestamp;
        self
    }

    /// Configures the check `P` and asks it about the node.
    pub fn check<P: Preflight>(&mut self, settings: Value) -> Result<Answer> {
        self.call(settings, P::check)
    }

    /// Configures the policy `P` and returns its rulings: on the pods by name, then on the claims.
    pub fn review<P: AnnotationPolicy>(&mut self, settings: Value) -> Result<Vec<Ruling>> {
        let pods = self.residents.iter().map(|(pod, _)| Subject::Pod(pod.to_pod()));
        let subjects: Vec<_> =
            pods.chain(self.claims.iter().cloned().map(Subject::Claim)).collect();
        self.call(settings, |policy: &P, request| annotation::review(policy, request, &subjects))
    }

    /// The last call's reads from the API server, such as `get nodes` or `list pods`.
    pub fn reads(&self) -> &[String] {
        &self.trace.reads
    }

    /// The last call's HTTP requests.
    pub fn requests(&self) -> &[http::Request] {
        &self.trace.requests
    }

    /// The last call's log lines.
    pub fn logs(&self) -> &[(Level, String)] {
        &self.trace.logs
    }

    fn call<P: Plugin, T>(
        &mut self,
        settings: Value,
        question: impl FnOnce(&P, &Request) -> Result<T>,
    ) -> Result<T> {
        let plugin: P = configure(settings).map_err(|SettingsError { path, message }| {
            anyhow!("invalid settings at `{}`: {message}", path.join("."))
        })?;
        let (workflow, reason, now) = (self.workflow, self.reason.clone(), self.now);
        let request = Request { workflow, reason, node: self.node.to_node(), now };

        let mut serving = Self { trace: Trace::default(), ..self.clone() };
        serving.grants.extend(P::needs());
        let answer;
        (answer, self.trace) = imports::serve(serving, || question(&plugin, &request));
        match &self.trace.denied {
            Some(need) => Err(anyhow!("the plugin used {need:?}, which `needs` does not declare")),
            None => answer,
        }
    }
}
