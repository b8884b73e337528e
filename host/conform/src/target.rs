//! The member to sacrifice, and whether its backend is fit for a run. Nothing here writes.

use std::collections::BTreeSet;

use anyhow::{Context, anyhow, bail, ensure};
use haulout_core::{
    cluster::Node,
    storage::{Ability, Exodus, Inventory, Member, Subject},
    text,
};
use haulout_operator::{observe::Direct, plugins::Driver};
use haulout_runtime::Plugin;

use crate::readings;

/// A driver, and the member of its backend that a run takes apart.
pub struct Target {
    pub(crate) plugin: Plugin,
    pub(crate) abilities: BTreeSet<Ability>,
    pub(crate) subject: Subject,
    pub(crate) inventory: Inventory,
}

impl Target {
    /// Finds a member by its id or its node's name, in a backend that is whole and at rest.
    pub async fn find(plugin: Plugin, member: &str, cluster: &Direct) -> anyhow::Result<Self> {
        let driver = Driver::new(plugin.clone())?;
        ensure!(!plugin.setup().read_only, "its entry says `manage: false`; set that to true");
        let inventory = driver.inventory().await.context("it cannot be read")?;
        if let Some(doubt) = &inventory.doubt {
            bail!("it may have volumes that it does not list: {doubt}");
        }
        let Member { id, node, .. } = choose(&inventory, member)?;
        let node = node.clone().with_context(|| format!("member {id} names no Kubernetes node"))?;
        let uid = cluster.get::<Node>(&node).await?.map(|node| node.value.uid.clone());
        let node_uid = uid.with_context(|| {
            format!("member {id} is on node {node}, which this cluster lacks; check --context")
        })?;
        if let Some(why) = readings::unrest(&inventory) {
            bail!("it is not at rest: {why}; repair it, or wait");
        }
        let abilities = driver.profile().abilities;
        let sources = [id.clone()];
        let exodus = exodus(&inventory, &sources);
        let lowers = abilities.contains(&Ability::Replication) && exodus.lowers_replication();
        if abilities.contains(&Ability::Evacuation)
            && let Some(obstacle) = exodus.obstacle(lowers)
        {
            bail!("member {id} cannot be emptied: {}", obstacle.message);
        }
        let subject = Subject { member: id.clone(), node, node_uid };
        Ok(Self { plugin, abilities, subject, inventory })
    }

    /// What a run would do, as a clause that begins with a verb.
    pub fn fate(&self) -> String {
        let Subject { member, node, .. } = &self.subject;
        let deeds = [
            (Ability::Attachments, "detach"),
            (Ability::Placement, "close"),
            (Ability::Replication, "drop replicas from"),
            (Ability::Evacuation, "empty"),
            (Ability::Power, "stop"),
            (Ability::Membership, "remove"),
            (Ability::Rebuild, "wipe"),
        ];
        let deeds = deeds.iter().filter(|(ability, _)| self.abilities.contains(ability));
        let deeds = match &deeds.map(|(_, deed)| *deed).collect::<Vec<_>>()[..] {
            [] => "read".into(),
            [only] => (*only).into(),
            [first @ .., last] => format!("{} and {last}", first.join(", ")),
        };
        let volumes = text::count(self.inventory.volumes_on(member).count(), "volume");
        let converts = self.abilities.contains(&Ability::Conversion);
        text::line(&format!(
            "{deeds} member {member} on node {node}, which holds {volumes}{}",
            if converts { ", and ready the whole backend for a new format" } else { "" }
        ))
    }
}

pub(crate) fn exodus<'a>(inventory: &'a Inventory, sources: &'a [String]) -> Exodus<'a> {
    Exodus::of(inventory, sources)
}

fn choose<'a>(inventory: &'a Inventory, name: &'a str) -> anyhow::Result<&'a Member> {
    if let Some(member) = inventory.member(name) {
        return Ok(member);
    }
    let list = |members: &[&Member]| {
        text::list(members.iter().map(|member| format!("{} on {}", member.id, member.label())))
    };
    match &inventory.members_on(name).collect::<Vec<_>>()[..] {
        [member] => Ok(member),
        [] if inventory.members.is_empty() => Err(anyhow!("it has no members")),
        [] => {
            let all = list(&inventory.members.iter().collect::<Vec<_>>());
            Err(anyhow!("it has no member {name:?}, nor one on such a node; it has {all}"))
        }
        several => Err(anyhow!("node {name} has several members; name one of {}", list(several))),
    }
}
