//! One case: a plugin's entry, the world around it, and the answer that it must give.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path},
    sync::Arc,
};

use haulout_api::config::{self, ConfigError, Document, PluginEntry, Workflow};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    answer::{Answer, REFUSED},
    cluster::Cluster,
    event,
    kind::Vocabulary,
    object::{self, CLAIM, Partial, VOLUME_NAME, is_a},
    question::{Occasion, Question},
    script::Canned,
    source::{self, Flaw, Source, each, require, typed},
    storage,
};

/// A case that does not set the time must still give one answer every day.
const DEFAULT_NOW: &str = "2026-01-01T12:00:00Z";
const DEFAULT_NODE: &str = "worker-1";

/// A case that is ready to run.
pub struct Case {
    pub(crate) name: String,
    pub(crate) source: Source,
    pub(crate) entry: PluginEntry,
    pub(crate) world: World,
    pub(crate) expect: Answer,
}

/// Everything that a plugin is told, or can find out.
pub(crate) struct World {
    pub question: Question,
    pub cluster: Arc<Cluster>,
    pub replies: Arc<[Canned]>,
    pub files: BTreeMap<String, String>,
}

/// A case as its author wrote it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    name: String,
    settings: Value,
    grants: Value,
    limits: Value,
    node: Partial,
    objects: Vec<Partial>,
    subject: Option<Partial>,
    event: Option<Value>,
    leaving: Option<Vec<String>>,
    http: Vec<Value>,
    files: BTreeMap<String, String>,
    workflow: Option<Workflow>,
    reason: String,
    now: Option<String>,
    departing_nodes: BTreeSet<String>,
    storage: Vec<Value>,
    storage_error: Option<String>,
    unknown_resources: Vec<String>,
    expect: Value,
    /// Never present, but known, so that a misspelling of it gets a suggestion.
    #[serde(rename = "defaults")]
    _defaults: (),
}

impl Case {
    /// What it shows.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Reads the cases in a file, for a plugin that comes from `origin`.
    pub(crate) fn read_all(
        text: &str,
        words: &Vocabulary,
        origin: &config::Source,
    ) -> Result<Vec<Self>, ConfigError> {
        let read = |(source, tree): (Source, Value)| {
            let parts = Written::read(tree).and_then(|written| {
                let (name, entry) = (written.name.clone(), written.entry(origin)?);
                let expect = written.expectation(words)?;
                Ok((name, entry, written.world()?, expect))
            });
            let (name, entry, world, expect) = parts.map_err(|flaw| source.place(flaw))?;
            Ok(Self { name, source, entry, world, expect })
        };
        source::cases(text)?.into_iter().map(read).collect()
    }
}

impl Written {
    fn read(mut tree: Value) -> Result<Self, Flaw> {
        // Commenting out all of a section leaves its key with no value.
        if let Some(sections) = tree.as_object_mut() {
            sections.retain(|_, section| !section.is_null());
        }
        let written: Self = typed(tree)?;
        require(!written.name.trim().is_empty(), "name", "give the case a name")?;
        Ok(written)
    }

    /// Has the operator's own rules judge the settings, grants and limits.
    fn entry(&self, origin: &config::Source) -> Result<PluginEntry, Flaw> {
        let Self { settings, grants, limits, .. } = self;
        let config = json!({"plugins": [{
            "name": "plugin", "source": origin, "settings": settings, "grants": grants, "limits": limits,
        }]});
        let mut document = Document::parse(&config.to_string()).map_err(|mut error| {
            error.path = error.path.into_iter().skip(2).collect();
            error
        })?;
        Ok(document.config.plugins.pop().unwrap_or_default())
    }

    fn expectation(&self, words: &Vocabulary) -> Result<Answer, Flaw> {
        let expect = Answer::expected(self.expect.clone(), words).map_err(|f| f.below("expect"))?;
        let is_asked = expect.verdict.as_deref() != Some(REFUSED);
        if words.has_event {
            let advice = "give the health event that the rules are to judge";
            require(self.event.is_some() || !is_asked, "event", advice)?;
        } else {
            require(self.event.is_none(), "event", "only quarantine rules are told of one")?;
        }
        if words.has_subject {
            let advice = "give the Pod or PersistentVolumeClaim that the policy is to rule on";
            require(self.subject.is_some() || !is_asked, "subject", advice)?;
        } else {
            let advice = "only an annotation policy has one; put a check's pods under `objects`";
            require(self.subject.is_none(), "subject", advice)?;
        }
        Ok(expect)
    }

    fn world(self) -> Result<World, Flaw> {
        let node = object::presume(self.node, "Node", DEFAULT_NODE, "");
        let node = node.map_err(|flaw| flaw.below("node"))?;
        require(is_a(&node, "Node"), "node", "expected a Node; put other kinds under `objects`")?;
        let here = object::text(&node, "/metadata/name");

        let subject = self.subject.map(|part| object::presume(part, "Pod", "subject", here));
        let subject = subject.transpose().map_err(|flaw| flaw.below("subject"))?;
        let is_subject = subject.as_ref().is_none_or(|it| is_a(it, "Pod") || is_a(it, CLAIM));
        require(is_subject, "subject", "expected a Pod or a PersistentVolumeClaim")?;

        let mut cluster = Cluster::without(self.unknown_resources);
        subject.iter().chain([&node]).try_for_each(|object| cluster.add(object.clone()))?;
        each("objects", self.objects, |part| cluster.add(object::complete(part.into(), here)?))?;

        for path in self.files.keys() {
            let descends = (Path::new(path).components())
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            require(descends, path, "write a path below --files-dir, with no leading / and no ..")
                .map_err(|flaw| flaw.below("files"))?;
        }
        let advice = "an error comes in place of the backends; remove it, or `storage`";
        require(self.storage_error.is_none() || self.storage.is_empty(), "storageError", advice)?;
        let views = each("storage", self.storage, |tree| storage::view(tree, here))?;
        let claim = subject.as_ref().filter(|it| is_a(it, CLAIM));
        let advice = "only a claim's data leaves members; make `subject` one, or remove this";
        require(self.leaving.is_none() || claim.is_some(), "leaving", advice)?;
        let holders = |claim| storage::holders(&views, here, object::text(claim, VOLUME_NAME));
        let leaving = self.leaving.or_else(|| claim.map(holders)).unwrap_or_default();
        each("leaving", &leaving, |id| storage::require_member(&views, id))?;
        let event = self.event.map(|tree| event::read(tree, here)).transpose();
        let event = event.map_err(|flaw| flaw.below("event"))?;
        let advice = "rules get the event's message as the reason; move it there";
        require(event.is_none() || self.reason.is_empty(), "reason", advice)?;
        let (usual_workflow, reason) = match &event {
            Some(event) => (Workflow::Quarantine, event.message.clone()),
            None => (Workflow::NodeMaintenance, self.reason),
        };
        let occasion = Occasion {
            workflow: self.workflow.unwrap_or(usual_workflow),
            reason,
            event,
            now: time(self.now.as_deref().unwrap_or(DEFAULT_NOW))
                .map_err(|flaw| flaw.below("now"))?,
            departing: self.departing_nodes,
            leaving,
            storage: self.storage_error.map_or(Ok(views), Err),
        };
        Ok(World {
            question: Question::new(occasion, &node, subject.as_ref(), &cluster)?,
            cluster: Arc::new(cluster),
            replies: each("http", self.http, Canned::read)?.into(),
            files: self.files,
        })
    }
}

fn time(text: &str) -> Result<Timestamp, Flaw> {
    let time = text.parse().ok().filter(|time| *time >= Timestamp::UNIX_EPOCH);
    time.ok_or_else(|| {
        Flaw::new(format!("write a time since 1970 and its zone, as in {DEFAULT_NOW}"))
    })
}

#[cfg(test)]
mod tests {
    use haulout_runtime::{Kind, wit};

    use super::*;
    use crate::kind::vocabulary;

    fn read(kind: Kind, text: &str) -> Result<Vec<Case>, String> {
        Case::read_all(text, &vocabulary(kind), &config::Source::File("a.wasm".into()))
            .map_err(|error| error.to_string())
    }

    /// Each line is the fourth of a file, and the first of its second case.
    #[test]
    fn a_faulty_case_is_refused_by_line_with_the_fix() {
        for row in [
            r#"setings: {} => setings: unknown key "setings"; did you mean "settings"?"#,
            "limits: {timeout: 1h} => limits.timeout: 1h is out of range",
            "grants: {kubernetes: [{apiGroups: [''], resources: [secrets], verbs: [get]}]} \
             => grants.kubernetes[0].resources[0]: plugins never see credentials",
            r#"node: {labels: {a: b}} => node.labels: unknown key "labels"; move it under `metadata`"#,
            r#"node: {spec: {taint: []}} => did you mean "taints"?"#,
            r#"node: {metadata: {label: {}}} => did you mean "labels"?"#,
            "node: {metadata: {labels: {gpu: true}}} => put it in quotes",
            "node: {metadata: 3} => node: an object needs `metadata.name`",
            "node: {kind: Pod} => expected a Node",
            "objects: [{kind: Pod}] => objects[0]: an object needs `apiVersion`",
            "objects: [{apiVersion: v1, kind: Node, metadata: {name: worker-1}}] => already has",
            "subject: {} => only an annotation policy has one",
            "event: {} => only quarantine rules",
            "leaving: [m] => leaving: only a claim's data",
            "files: {../a: b} => no leading / and no ..",
            r#"workflow: NodeDrian => did you mean "NodeDrain"?"#,
            "now: 2026-03-01 => now: write a time",
            "now: 1960-01-01T00:00:00Z => since 1970",
            r#"default: {} => did you mean "defaults"?"#,
            "node: {spec: {labels: {a: b}}} => node.spec.labels: move it under `metadata`",
            "node: {metadata: {namespace: a}} => a Node has none",
            r#"objects: [{apiVersion: v1, kind: pod, metadata: {name: a}}] => did you mean "Pod"?"#,
            "objects: [{apiVersion: v1, kind: Deployment, metadata: {name: a}}] => its API group",
            "objects: [{apiVersion: apps, kind: Deployment, metadata: {name: a}}] => GROUP/VERSION",
            "objects: [{apiVersion: apps/v1, kind: deployment, metadata: {name: a}}] => one word",
            "objects: [{apiVersion: v1, kind: List, items: []}] => the list's `items`",
            "expect: [a, pass] => expected a map",
            r#"http: [{endpoint: a, method: GTE}] => http[0].method: unknown value "GTE""#,
            "http: [{endpoint: a, path: '/b?c=d'}] => under `query`",
            "http: [{endpoint: a, path: }] => http[0].path: has no value",
            "http: [{endpoint: a, status: 20}] => from 100 to 599",
            "http: [{endpoint: a, json: 1, text: b}] => keep `json` or `text`",
            "http: [{endpoint: a, status: 500, error: noReply}] => in place of a reply",
            "http: [{endpoint: a, headers: {a b: c}}] => not a valid header",
            "storage: [{name: a, members: []}] => storage[0].members: a check sees only the backends",
            "storage: [{name: a, members: [{id: m, state: ofline}]}] => did you mean \"offline\"?",
            "storage: [{name: a, members: [{id: m, state: }]}] => members[0].state: has no value",
            "storage: [{name: a, members: [{id: m, state: faulty, healthy: true}]}] => only an online",
            "storage: [{name: a, members: [{id: m}, {id: m}]}] => members[1].id: another member",
            "storage: [{name: a, members: [{id: m, node: worker-1}], voters: [x]}] \
             => voters[0]: no member has the id",
            "storage: [{name: a, members: [{id: m, node: worker-1}], volumes: [{id: v, replicas: []}]}] \
             => volumes[0].replicas: a check sees only the volumes",
            "storageError: a\nstorage: [{}] => in place of the backends",
            "expect: => expect: say which `verdict` to expect: pass, wait, fail, error, refused",
            "expect: pass => expected a map",
            "expect: {messageContains: a} => say which `verdict`",
            "expect: {verdict: skip} => expect.verdict: unknown value",
            "expect: {verdict: pass, order: 1} => expect.order: unknown key",
            "expect: {verdict: pass, messageContains: } => has no value",
            "expect: {verdict: pass, messageContains: ''} => give some, or remove it",
            "expect: {verdict: pass, messageContains: 503} => put it in quotes",
            "expect: {findings: []} => at least one",
            "expect: {findings: [{check: a}]} => expect.findings[0]: say which `verdict`",
        ] {
            let (line, complaint) = row.split_once(" => ").unwrap();
            let expect = if line.starts_with("expect") { "" } else { "expect: {verdict: pass}" };
            let text =
                format!("name: a\nexpect: {{verdict: pass}}\n---\n{line}\nname: b\n{expect}");
            let error = read(Kind::Preflight, &text).err().expect(line);
            assert!(error.starts_with("line 4: ") && error.contains(complaint), "{line}: {error}");
        }
    }

    #[test]
    fn a_case_needs_a_name_and_a_policy_needs_a_subject() {
        for (text, complaint) in [
            ("expect: {verdict: skip}", "give the case a name"),
            ("{name: a, expect: {verdict: skip}}", "subject: give the Pod"),
            ("{name: a, subject: {kind: Node}, expect: {verdict: skip}}", "expected a Pod or"),
            ("- {name: a, expect: {verdict: skip}}", "a line of --- between them"),
        ] {
            let error = read(Kind::Annotation, text).err().expect(text);
            assert!(error.contains(complaint), "{text}: {error}");
        }
    }

    #[test]
    fn rules_need_an_event_that_the_operator_would_put_to_them() {
        for (line, complaint) in [
            ("", "event: give the health event"),
            ("event: {isfatal: true}", r#"did you mean "isFatal"?"#),
            ("event: {entitiesImpacted: [{entityTipe: a}]}", r#"did you mean "entityType"?"#),
            ("event: {recommendedAction: REBOOT}", "event.recommendedAction: unknown value"),
            ("event: {recommendedAction: CUSTOM}", "customRecommendedAction: it is empty"),
            ("event: {isHealthy: true}", "event.isHealthy: no rule is asked"),
            ("event: {nodeName: other}", "event.nodeName: the case's node is worker-1"),
            ("event: {}\nreason: a", "reason: rules get the event's message"),
        ] {
            let text = format!("name: a\nexpect: {{rules: []}}\n{line}");
            let error = read(Kind::Quarantine, &text).err().expect(line);
            assert!(error.contains(complaint), "{line}: {error}");
        }
    }

    #[test]
    fn a_claim_leaves_the_nodes_members_that_hold_it_unless_the_case_names_others() {
        let leaving = |line: &str| {
            let text = format!(
                "
                name: a
                subject: {{kind: PersistentVolumeClaim, spec: {{volumeName: pv}}}}
                storage:
                  - name: fast
                    members: [{{id: a, node: worker-1}}, {{id: b, node: worker-1}}, {{id: c}}]
                    volumes:
                      - {{id: other, replicas: [b]}}
                      - {{id: own, persistentVolume: pv, replicas: [a, c]}}
                expect: {{verdict: proceed}}
                {line}"
            );
            read(Kind::Annotation, &text).map(|cases| match &cases[0].world.question.subjects[0] {
                wit::Subject::Claim(claim) => claim.leaving.clone(),
                wit::Subject::Pod(_) => panic!("the subject is a pod"),
            })
        };
        assert_eq!(leaving("").unwrap(), ["a"]);
        assert_eq!(leaving("leaving: [a, b]").unwrap(), ["a", "b"]);
        let error = leaving("leaving: [a, x]").unwrap_err();
        assert!(error.contains("leaving[1]: no member has the id"), "{error}");
    }

    #[test]
    fn the_plugin_is_told_what_the_operator_would_tell_it() {
        let text = "
            name: a
            workflow: Quarantine
            node: {spec: {unschedulable: true}}
            objects:
              - {apiVersion: v1, kind: Pod, metadata: {name: web}}
              - {apiVersion: v1, kind: Pod, metadata: {name: far}, spec: {nodeName: worker-2}}
              - apiVersion: v1
                kind: Pod
                metadata:
                  name: agent
                  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: a, controller: true}]
            expect: {verdict: pass}";
        let cases = read(Kind::Preflight, text).unwrap();
        let Question { request, target, .. } = &cases[0].world.question;
        assert_eq!(request.workflow, wit::Workflow::Quarantine);
        assert_eq!(request.now, 1_767_268_800_000);
        assert!(request.node.ready && request.node.unschedulable);
        let pods: Vec<_> = target.pods().into_iter().map(|it| (it.pod.name, it.leaves)).collect();
        assert_eq!(pods, [("agent".into(), false), ("web".into(), true)]);
    }
}
