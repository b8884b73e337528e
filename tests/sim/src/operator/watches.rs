//! Whom each change wakes. A wake-up that the operator would miss is missed here too.

use std::sync::Arc;

use haulout_api::names::HOLDS_ANNOTATION;
use haulout_core::{
    cluster::{Attachment, DisruptionBudget, Node, Pod},
    holds::Holds,
    quarantine,
    slots::Ledger,
};
use serde_json::Value;

use super::Work;
use crate::{
    topics::Topics,
    world::{Bound, Kind, NAMES, Settings, StoredJournal},
};

/// A kind of object that is watched.
pub trait Watched: Kind {
    fn topics(old: Option<&Self>, new: Option<&Self>) -> Topics;

    /// Gives it its resource version, if it shows one.
    fn stamp(&mut self, _version: u64) {}
}

impl<W: Work> Watched for W {
    fn topics(old: Option<&Self>, new: Option<&Self>) -> Topics {
        let own = old.into_iter().chain(new).map(|request| {
            let makers = request.meta().owner_references.iter().flatten();
            makers.map(|it| Topics::request(&it.uid)).collect::<Topics>()
                | Topics::request(request.uid())
                | request.followers()
        });
        own.collect::<Topics>()
            | Topics::OWNERS.when(old.map(W::uid) != new.map(W::uid))
            | Topics::FLEET.when(old.map(W::standing) != new.map(W::standing))
    }

    fn stamp(&mut self, version: u64) {
        self.meta_mut().resource_version = Some(version.to_string());
    }
}

impl Watched for Node {
    fn topics(old: Option<&Self>, new: Option<&Self>) -> Topics {
        let Some(Self { name, .. }) = old.or(new).filter(|_| old != new) else {
            return Topics::NONE;
        };
        let standing =
            [old, new].map(|node| node.map(|it| (&it.uid, &it.labels, it.is_unavailable())));
        let records = [old, new].map(|node| node?.annotations.get(HOLDS_ANNOTATION));
        let requesters = |node: &Self| {
            let holds = Holds::of(node);
            let owners = holds.iter().flat_map(Holds::all).map(|hold| hold.owner.clone());
            owners.filter(|owner| owner.kind != quarantine::KIND).collect::<Vec<_>>()
        };
        Topics::node(name)
            | Topics::health(name)
            | Topics::FLEET.when(standing[0] != standing[1])
            | Topics::OWNERS
                .when(records[0] != records[1] && old.map(requesters) != new.map(requesters))
    }
}

fn nodes_of<T>(old: Option<&Bound<T>>, new: Option<&Bound<T>>) -> Topics {
    old.into_iter().chain(new).map(|it| Topics::node(NAMES[it.node])).collect()
}

impl Watched for Bound<Pod> {
    fn topics(old: Option<&Self>, new: Option<&Self>) -> Topics {
        nodes_of(old, new)
    }

    fn stamp(&mut self, version: u64) {
        Arc::make_mut(&mut self.it).resource_version = version;
    }
}

impl Watched for Bound<Attachment> {
    fn topics(old: Option<&Self>, new: Option<&Self>) -> Topics {
        nodes_of(old, new)
    }
}

impl Watched for DisruptionBudget {
    fn topics(old: Option<&Self>, new: Option<&Self>) -> Topics {
        let topics = |budget: &Self| {
            let guarded = budget.guard.as_ref().map(|guard| Topics::node(&guard.node));
            Topics::namespace(&budget.namespace) | guarded.unwrap_or_default()
        };
        old.into_iter().chain(new).map(topics).collect()
    }

    fn stamp(&mut self, version: u64) {
        self.resource_version = version.to_string();
    }
}

macro_rules! always {
    ($($kind:ty => $topics:expr,)*) => {$(
        impl Watched for $kind {
            fn topics(_: Option<&Self>, _: Option<&Self>) -> Topics {
                $topics
            }
        }
    )*};
}

always! {
    Ledger => Topics::SLOTS | Topics::OWNERS,
    StoredJournal => Topics::JOURNAL,
    Settings => Topics::PLUGINS,
    Value => Topics::JOBS,
}
