//! A drain of member `a`, in a world that performs effects at once and whose driver never finishes.

use std::{sync::Arc, time::Duration};

use haulout_api::{
    config::Config,
    labels::Selector,
    names::FINALIZER,
    node_drain::{NodeDrain, NodeDrainSpec, NodeDrainStatus, STORE_MIGRATION, Source, Stage},
};
use jiff::Timestamp;

use crate::{
    Effect, Reading,
    budgets::Fleet,
    cluster::Node,
    fixtures::{self, drain_at, inventory},
    node_drain::{Request, step},
    slots::Ledger,
    storage::{self, Ability, Backend, Failure, Inventory, Profile, Progress},
    work::{Memory, Observed, Site, Step},
};

const TICK: Duration = Duration::from_millis(1);

pub struct World {
    drain: NodeDrain,
    pub node: Node,
    pub ledger: Ledger,
    pub inventory: Inventory,
    pub profile: Profile,
    pub is_managed: bool,
    /// What the driver's calls fail with.
    pub failure: Option<Failure>,
    /// Each reading, and the key of each call.
    pub journal: Vec<String>,
    memory: Memory,
    now: Timestamp,
}

impl World {
    /// A drain that has just begun this stage.
    pub fn at(stage: Stage) -> Self {
        let (type_, source_nodes) = (STORE_MIGRATION.into(), vec!["a".into()]);
        let mut drain =
            NodeDrain::new("a", NodeDrainSpec { type_, source_nodes, ..Default::default() });
        drain.metadata.finalizers = Some(vec![FINALIZER.into()]);
        let (node, mut status) = (fixtures::node("a"), drain_at(stage));
        // Going through the cordon again gives it its hold and its slot.
        status.conditions.retain(|it| it.type_ != Stage::K8sNodeCordoned);
        status.extension.backend = "store".into();
        status.extension.sources = vec![Source {
            member: "a".into(),
            node: node.name.clone(),
            node_uid: node.uid.clone(),
            stores_data: true,
            ..Source::default()
        }];
        drain.status = Some(status);
        let mut inventory = inventory(&["a", "b", "c", "d"], []);
        inventory.members.retain(|it| it.id != "a" || stage <= Stage::NodesRemovedFromCluster);
        let abilities =
            [Ability::Power, Ability::Evacuation, Ability::Membership, Ability::Rebuild];
        Self {
            drain,
            node,
            ledger: Ledger::default(),
            inventory,
            profile: Profile { abilities: abilities.into(), ..Profile::default() },
            is_managed: true,
            failure: None,
            journal: Vec::new(),
            memory: Memory::default(),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    pub fn status(&self) -> &NodeDrainStatus {
        self.drain.status.as_ref().unwrap()
    }

    pub fn calls(&self) -> usize {
        self.journal.iter().filter(|entry| *entry != "read").count()
    }

    pub fn run_for(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            let Step { status, plan } = self.step();
            let is_news = status.is_some() && status != self.drain.status;
            self.drain.status = status.or(self.drain.status.take());
            if plan.effects.is_empty() && !is_news {
                self.now = plan.wake_at.map_or(end, |at| at.min(end));
            }
            self.now += TICK;
            plan.effects.into_iter().for_each(|effect| self.perform(effect));
        }
    }

    fn step(&self) -> Step<NodeDrainStatus> {
        let node = Arc::new(self.node.clone());
        let backend = Backend {
            name: "store".into(),
            node_selector: Selector::default(),
            manage: self.is_managed,
            tolerance: None,
            driver: Ok(self.profile.clone()),
        };
        let seen = Observed {
            reading: Reading::Fleet,
            sites: &[Site { node: node.clone(), ..Site::default() }],
            ledger: Ok(&self.ledger),
            fleet: &Fleet { nodes: [(node.name.clone(), node)].into(), ..Fleet::default() },
            config: &Config::default(),
            backends: &[backend],
            plugins: 0,
            memory: &self.memory,
        };
        step(&Request::of(&self.drain), &[], seen, self.now)
    }

    fn perform(&mut self, effect: Effect) {
        let now = self.now;
        match effect {
            Effect::WriteSlots(ledger) => self.ledger = ledger,
            Effect::WriteNode(edit) => fixtures::apply(&mut self.node, edit),
            Effect::Inventory(backend, _) => {
                self.journal.push("read".into());
                let outcome = Ok(Arc::new(self.inventory.clone()));
                let reading =
                    storage::Reading { backend, outcome, began_at: now, finished_at: now };
                self.memory.storage.finished_reading(Arc::new(reading));
            }
            Effect::Drive(call) => {
                self.journal.push(call.key());
                let outcome = self.failure.clone().map_or(Ok(Progress::default()), Err);
                self.memory.storage.finished(call, outcome, now);
            }
            other => panic!("no test gets as far as {other:?}"),
        }
    }
}
