//! Who holds a node, and what we put on it for them.
//!
//! The record lives in an annotation and changes in the same update as the cordon, so the two never
//! disagree. What the record marks as ours goes with the last hold that wants it. The rest stays.

use std::{
    cell::RefCell,
    collections::{BTreeMap, VecDeque},
    fmt,
};

use haulout_api::{
    config::{Marks, Taint},
    names::{HOLDS_ANNOTATION, LEFTOVERS_ANNOTATION, UNFIT_TAINT},
    status::ObjectMeta,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::{Node, NodeTaint, Uid},
    external_drain, maintenance, maintenance_request, node_drain, quarantine,
    versioned::{Format, Unreadable},
};

/// The kinds of work that wait, under their hold, for storage to start.
const STARTS_STORAGE: [&str; 4] =
    [maintenance::KIND, maintenance_request::KIND, node_drain::KIND, quarantine::drain::KIND];

/// The kinds of work that hold a node only while they claim its slot.
const HOLDS_WITH_SLOT: [&str; 5] = [
    external_drain::KIND,
    maintenance::KIND,
    maintenance_request::KIND,
    node_drain::KIND,
    quarantine::drain::KIND,
];

/// The object on whose behalf a node is held or has a slot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub uid: Uid,
}

impl Owner {
    /// The owner that a resource is. One in a namespace has the name `NAMESPACE/NAME`.
    pub fn of(kind: &str, meta: &ObjectMeta) -> Self {
        let parts: Vec<&str> =
            meta.namespace.iter().chain(&meta.name).map(String::as_str).collect();
        Self { kind: kind.into(), name: parts.join("/"), uid: meta.uid.clone().unwrap_or_default() }
    }

    /// Its namespace, which is empty if it has none, and its name there.
    pub fn address(&self) -> (&str, &str) {
        self.name.split_once('/').unwrap_or(("", &self.name))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// One workflow's wish that a node be out of service.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// Whose wish.
    pub owner: Owner,
    /// Why.
    pub reason: String,
    /// Since when.
    pub since: Timestamp,
    /// Whether it asks for a cordon.
    pub cordon: bool,
    /// The taints and labels that it asks for.
    #[serde(flatten)]
    pub marks: Marks,
    /// Whether someone else lifted its cordon. It then asks for one no longer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overridden: bool,
    /// Whether it asks for the node's storage to be stopped. A cordon of ours alone never does.
    #[serde(default, rename = "stopStorage", skip_serializing_if = "std::ops::Not::not")]
    pub stop_storage: bool,
}

impl Hold {
    /// Has it ask for the taint that keeps pods off a node whose storage cannot serve them.
    pub fn mark_unfit(&mut self) {
        let (key, effect) = (UNFIT_TAINT.into(), "NoSchedule".into());
        self.marks.taints.push(Taint { key, value: String::new(), effect });
    }
}

/// Whether someone else has uncordoned a node under some work's `hold`. If they have removed the
/// record too, only the work's own word that it `was_cordoned` shows that.
pub(crate) fn is_overridden(hold: Option<&Hold>, node: &Node, was_cordoned: bool) -> bool {
    hold.map_or(was_cordoned && !node.unschedulable, |hold| hold.overridden)
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Record {
    holds: Vec<Hold>,
    /// What we set, as opposed to what was there already.
    ours: Applied,
}

thread_local! {
    /// The records that were parsed last, each after its text.
    static RECENT: RefCell<VecDeque<(String, Record)>> = RefCell::default();
}

impl Record {
    /// A step asks for a node's holds many times, and to parse them each time was a third of its work.
    fn recall(json: &str) -> Result<Self, Unreadable> {
        const KEPT: usize = 8;
        RECENT.with_borrow_mut(|recent| {
            if let Some((_, record)) = recent.iter().find(|(text, _)| text == json) {
                return Ok(record.clone());
            }
            let record = Self::decode(json)?;
            recent.truncate(KEPT - 1);
            recent.push_front((json.into(), record.clone()));
            Ok(record)
        })
    }

    fn decode(json: &str) -> Result<Self, Unreadable> {
        let record: Self = Format::Holds.decode(json)?;
        record.flaw().map_or(Ok(record), |flaw| Err(Unreadable::damaged(flaw)))
    }

    /// What no write of ours leaves. The next would lift too much, or be refused.
    fn flaw(&self) -> Option<&'static str> {
        let Self { holds, ours: Applied { cordon, marks: Marks { taints, labels } } } = self;
        let asked = || holds.iter().map(|hold| &hold.marks);
        let is_asked = (!cordon || holds.iter().any(|hold| hold.cordon && !hold.overridden))
            && taints.iter().all(|taint| asked().any(|it| it.taints.contains(taint)))
            && labels
                .iter()
                .all(|(key, value)| asked().any(|it| it.labels.get(key) == Some(value)));
        if !is_asked {
            return Some("it claims a cordon, a taint or a label that no hold asks for");
        }
        let is_legal = asked().all(Marks::is_legal);
        (!is_legal).then_some("a hold asks for a taint or a label that no node can have")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Applied {
    cordon: bool,
    #[serde(flatten)]
    marks: Marks,
}

/// One update of a node. Whatever is `None` or absent stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NodeEdit {
    /// The node's name.
    pub node: String,
    /// The new value of the holds annotation, or `None` to remove it.
    pub record: Option<String>,
    /// The new `spec.unschedulable`.
    pub unschedulable: Option<bool>,
    /// The whole new list of taints.
    pub taints: Option<Vec<NodeTaint>>,
    /// Labels to set, or with `None` to remove.
    pub labels: BTreeMap<String, Option<String>>,
    /// The new value of the leftovers annotation.
    pub leftovers: Option<String>,
    /// Other annotations to set, or with `None` to remove.
    pub annotations: BTreeMap<String, Option<String>>,
}

impl NodeEdit {
    /// The edit that changes nothing.
    pub fn keeping(node: &Node) -> Self {
        let record = node.annotations.get(HOLDS_ANNOTATION).map(Into::into);
        Self { node: node.name.clone(), record, ..Self::default() }
    }

    /// Does to a node what the API server would.
    pub fn apply_to(self, node: &mut Node) {
        node.annotations.set(HOLDS_ANNOTATION, self.record.as_deref());
        if let Some(note) = &self.leftovers {
            node.annotations.set(LEFTOVERS_ANNOTATION, Some(note));
        }
        for (key, value) in &self.annotations {
            node.annotations.set(key, value.as_deref());
        }
        for (key, value) in &self.labels {
            node.labels.set(key, value.as_deref());
        }
        if let Some(cordons) = self.unschedulable.filter(|it| *it != node.unschedulable) {
            (node.unschedulable, node.cordoned_by_other) = (cordons, false);
        }
        if let Some(taints) = self.taints {
            node.taints = taints;
        }
    }
}

/// The holds on one node.
#[derive(Debug, Clone)]
pub struct Holds<'a> {
    node: &'a Node,
    record: Record,
}

impl<'a> Holds<'a> {
    /// Reads a node's holds, and gives up our claim to whatever others have changed since.
    pub fn of(node: &'a Node) -> Result<Self, Unreadable> {
        let stored = node.annotations.get(HOLDS_ANNOTATION);
        let mut record = stored.map_or(Ok(Record::default()), Record::recall)?;
        let ours = &mut record.ours;
        // Our cordon may also have been lifted and another set before we looked.
        if !node.unschedulable || (ours.cordon && node.cordoned_by_other) {
            ours.cordon = false;
            record.holds.iter_mut().for_each(|hold| hold.overridden |= hold.cordon);
        }
        ours.marks.taints.retain(|taint| node.taints.iter().any(|on_node| on_node.taint == *taint));
        ours.marks.labels.retain(|key, value| node.labels.get(key) == Some(value.as_str()));
        Ok(Self { node, record })
    }

    /// Every hold, oldest first.
    pub fn all(&self) -> &[Hold] {
        &self.record.holds
    }

    /// The hold of one owner.
    pub fn get(&self, owner: &Owner) -> Option<&Hold> {
        self.all().iter().find(|hold| hold.owner == *owner)
    }

    /// The first hold by work of this kind.
    pub fn of_kind(&self, kind: &str) -> Option<&Hold> {
        self.all().iter().find(|hold| hold.owner.kind == kind)
    }

    /// The work whose hold still counts, and shows that it has passed the checks and got a slot.
    pub fn slot_holders(&self) -> impl Iterator<Item = &Owner> {
        let owners = self.all().iter().filter(|hold| !hold.overridden).map(|hold| &hold.owner);
        owners.filter(|owner| HOLDS_WITH_SLOT.contains(&&*owner.kind))
    }

    /// Whether a hold that still counts asks for storage to be stopped.
    pub fn stop_storage(&self) -> bool {
        self.all().iter().any(|hold| hold.stop_storage && !hold.overridden)
    }

    /// Whether the node is cordoned, and the record does not say that we did it.
    pub fn has_foreign_cordon(&self) -> bool {
        self.node.unschedulable && !self.record.ours.cordon
    }

    /// Adds or replaces an owner's hold, with whatever it asks for that the node lacks. Nothing
    /// of anyone else's is overwritten.
    pub fn place(&self, hold: Hold) -> NodeEdit {
        self.put(hold, &Marks::default())
    }

    /// The same, but a taint or a label that it asked for before, and that someone has removed,
    /// stays removed.
    pub fn revise(&self, hold: Hold) -> NodeEdit {
        let before = self.get(&hold.owner).map(|it| it.marks.clone());
        self.put(hold, &before.unwrap_or_default())
    }

    fn put(&self, hold: Hold, settled: &Marks) -> NodeEdit {
        let (node, mut record, mut edit) = (self.node, self.record.clone(), NodeEdit::default());
        if hold.cordon && !node.unschedulable {
            record.ours.cordon = true;
            edit.unschedulable = Some(true);
        }
        for taint in hold.marks.taints.iter().filter(|taint| !settled.taints.contains(taint)) {
            let present = edit.taints.as_ref().unwrap_or(&node.taints);
            if !present.iter().any(|on_node| on_node.taint.collides_with(taint)) {
                record.ours.marks.taints.push(taint.clone());
                let taints = edit.taints.get_or_insert_with(|| node.taints.clone());
                taints.push(NodeTaint { taint: taint.clone(), added_at: None });
            }
        }
        for (key, value) in &hold.marks.labels {
            if !node.labels.contains_key(key) && settled.labels.get(key) != Some(value) {
                record.ours.marks.labels.insert(key.clone(), value.clone());
                edit.labels.insert(key.clone(), Some(value.clone()));
            }
        }
        match record.holds.iter_mut().find(|other| other.owner == hold.owner) {
            Some(earlier) => *earlier = hold,
            None => record.holds.push(hold),
        }
        self.without_unwanted(record, edit)
    }

    /// Whether another hold has swapped its cordon for the unfit taint, so that storage can start.
    /// A hold that does not stop storage follows suit until that one is gone.
    pub fn must_yield_cordon(&self, owner: &Owner) -> bool {
        let others = self.all().iter().filter(|hold| hold.owner != *owner && !hold.overridden);
        let mut swapped =
            others.filter(|hold| !hold.cordon && STARTS_STORAGE.contains(&&*hold.owner.kind));
        swapped.any(|hold| hold.marks.taints.iter().any(|taint| taint.key == UNFIT_TAINT))
    }

    /// Removes an owner's hold, and whatever of ours no other hold asks for.
    pub fn lift(&self, owner: &Owner) -> NodeEdit {
        let mut record = self.record.clone();
        record.holds.retain(|hold| hold.owner != *owner);
        self.without_unwanted(record, NodeEdit::default())
    }

    /// Gives up our claim to a taint that an owner asks for, so that it stays until someone removes it.
    #[must_use]
    pub fn disowning(mut self, owner: &Owner, key: &str) -> Self {
        let asked = self.get(owner).map(|hold| hold.marks.taints.clone()).unwrap_or_default();
        self.record.ours.marks.taints.retain(|taint| taint.key != key || !asked.contains(taint));
        self
    }

    fn without_unwanted(&self, mut record: Record, mut edit: NodeEdit) -> NodeEdit {
        let Record { holds, ours } = &mut record;
        if ours.cordon && !holds.iter().any(|hold| hold.cordon && !hold.overridden) {
            ours.cordon = false;
            edit.unschedulable = Some(false);
        }
        // Where holds differ on a value, the latest has its way.
        let wanted = || holds.iter().rev().map(|hold| &hold.marks);
        ours.marks.taints.retain_mut(|taint| {
            let next = wanted().flat_map(|marks| &marks.taints).find(|it| it.collides_with(taint));
            if next != Some(taint) {
                let taints = edit.taints.get_or_insert_with(|| self.node.taints.clone());
                taints.retain(|on_node| on_node.taint != *taint);
                taints.extend(next.cloned().map(|taint| NodeTaint { taint, added_at: None }));
            }
            next.map(|next| taint.clone_from(next)).is_some()
        });
        ours.marks.labels.retain(|key, value| {
            let next = wanted().find_map(|marks| marks.labels.get(key));
            if next != Some(value) {
                edit.labels.insert(key.clone(), next.cloned());
            }
            next.map(|next| value.clone_from(next)).is_some()
        });
        let record = (!record.holds.is_empty()).then(|| Format::Holds.encode(&record));
        NodeEdit { node: self.node.name.clone(), record, ..edit }
    }
}

#[cfg(test)]
mod tests;
