//! A fake host, so that `cargo test` runs a plugin natively.
//!
//! It grants what [`Plugin::needs`] declares. Anything else makes the call an error, as it does
//! under the real host. It sets no limits on time or memory.

mod driver;
pub(crate) mod imports;
mod object;
mod quarantine;
mod query;
mod writes;

use std::collections::BTreeMap;

use anyhow::anyhow;
use serde_json::Value;
pub use serde_json::json;

use self::driver::Server;
pub use self::driver::{configure_driver, response, subject, task};
pub use self::object::{Object, node, object, pod};
pub use self::quarantine::fault;
pub use self::writes::Write;
use crate::annotation::{Claim, Ruling, Subject};
use crate::log::Level;
use crate::storage::View;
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
    /// The latest `resourceVersion`.
    version: u64,
    outage: Option<String>,
    loses_write_replies: bool,
    views: Vec<View>,
    storage_outage: Option<String>,
    servers: BTreeMap<String, Server>,
    replies: BTreeMap<(String, String), http::Response>,
    files: BTreeMap<(String, String), Vec<u8>>,
    workflow: Workflow,
    reason: String,
    now: u64,
    grants: Vec<Need>,
    /// The needs of the plugin that is being served.
    declared: Vec<Need>,
    trace: Trace,
}

/// What a plugin did in its last call.
#[derive(Debug, Clone, Default)]
struct Trace {
    reads: Vec<String>,
    storage_reads: usize,
    writes: Vec<Write>,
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
            version: 1,
            outage: None,
            loses_write_replies: false,
            views: Vec::new(),
            storage_outage: None,
            servers: BTreeMap::new(),
            replies: BTreeMap::new(),
            files: BTreeMap::new(),
            workflow: Workflow::NodeMaintenance,
            reason: String::new(),
            now: 0,
            grants: Vec::new(),
            declared: Vec::new(),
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

    /// Adds a claim for an annotation policy to rule on. Its data is to leave those of the node's
    /// members that hold the volume in its `spec.volumeName`.
    pub fn claim(self, claim: &Object) -> Self {
        self.claim_leaving(claim, &[])
    }

    /// Like [`claim`](Self::claim), but its data is to leave these members, if any are named.
    pub fn claim_leaving(mut self, claim: &Object, members: &[&str]) -> Self {
        let leaving = members.iter().map(|&id| id.into()).collect();
        self.claims.push(Claim { leaving, ..claim.to_claim() });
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

    /// Makes every call to the API server fail.
    pub fn api_outage(mut self, cause: &str) -> Self {
        self.outage = Some(cause.into());
        self
    }

    /// Adds a storage backend that has a member on the node.
    pub fn storage(mut self, view: View) -> Self {
        self.views.push(view);
        self
    }

    /// Makes the node's storage unreadable.
    pub fn storage_outage(mut self, cause: &str) -> Self {
        self.storage_outage = Some(cause.into());
        self
    }

    /// Sets the reply to requests for a path. A path without one cannot be reached.
    pub fn reply(mut self, endpoint: &str, path: &str, status: u16, body: impl ToString) -> Self {
        self.replies.insert((endpoint.into(), path.into()), response(status, body));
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
        let claims = self.claims.iter().cloned().map(|mut claim| {
            if claim.leaving.is_empty() {
                claim.leaving = self.holders(&claim.persistent_volume);
            }
            Subject::Claim(claim)
        });
        let subjects: Vec<_> = pods.chain(claims).collect();
        self.call(settings, |policy: &P, request| policy.review(request, &subjects))
    }

    /// The last call's reads from the API server, such as `get nodes` or `list pods`.
    pub fn reads(&self) -> &[String] {
        &self.trace.reads
    }

    /// How often the last call read the node's storage.
    pub fn storage_reads(&self) -> usize {
        self.trace.storage_reads
    }

    /// The last call's HTTP requests.
    pub fn requests(&self) -> &[http::Request] {
        &self.trace.requests
    }

    /// The last call's log lines.
    pub fn logs(&self) -> &[(Level, String)] {
        &self.trace.logs
    }

    /// The ids of the node's members that have a replica of a PersistentVolume.
    fn holders(&self, persistent_volume: &str) -> Vec<String> {
        let found = self.views.iter().find_map(|it| Some((it, it.volume_of(persistent_volume)?)));
        let Some((view, volume)) = found else { return Vec::new() };
        (view.cluster.members.iter())
            .filter(|member| member.is_on(self.node.name()) && volume.is_on(&member.id))
            .map(|member| member.id.clone())
            .collect()
    }

    fn call<P: Plugin, T>(
        &mut self,
        settings: Value,
        question: impl FnOnce(&P, &Request) -> Result<T>,
    ) -> Result<T> {
        let plugin: P = configure(settings).map_err(|SettingsError { path, message }| {
            anyhow!("invalid settings at `{}`: {message}", path.join("."))
        })?;
        let request = self.request();
        self.serving::<P, _>(|| question(&plugin, &request))?
    }

    fn request(&self) -> Request {
        let (workflow, reason, now) = (self.workflow, self.reason.clone(), self.now);
        Request { workflow, reason, node: self.node.to_node(), now }
    }

    fn serving<P: Plugin, T>(&mut self, call: impl FnOnce() -> T) -> Result<T> {
        (self.trace, self.declared) = (Trace::default(), P::needs());
        let answer = imports::serve(self, call);
        match &self.trace.denied {
            Some(need) => Err(anyhow!("the plugin used {need:?}, which `needs` does not declare")),
            None => Ok(answer),
        }
    }
}
