//! What readings of a backend must show. Each function returns the first flaw that it finds.

use std::collections::{BTreeMap, BTreeSet};

use haulout_core::{
    preflight::Verdict,
    storage::{Assessment, Inventory, Member, MemberState, Order, Volume, VolumeKind},
    text,
};

/// How a reading contradicts itself.
pub(crate) fn contradiction(inventory: &Inventory) -> Option<String> {
    let of_member = |member: &Member| {
        let Member { id, status, .. } = member;
        if member.healthy && member.state != MemberState::Online {
            return Some(format!("member {id} is {status} and yet healthy, which means online"));
        }
        let is_overfull = member.pools.iter().any(|pool| pool.used.max(pool.room) > pool.size);
        is_overfull.then(|| format!("a pool of member {id} has more used, or more room, than size"))
    };
    let of_volume = |volume: &Volume| {
        let name = volume.label();
        if let Some(id) = volume.attached_to.iter().find(|id| inventory.member(id).is_none()) {
            return Some(format!("volume {name} is attached to {id}, which is no member's id"));
        }
        let mut healthy = volume.replicas.iter().filter(|it| it.healthy).map(|it| &it.member);
        healthy.find_map(|id| match inventory.member(id) {
            None => Some(format!("volume {name} has a replica on {id}, which is no member's id")),
            Some(member) => (member.state == MemberState::Offline)
                .then(|| format!("volume {name} has a healthy replica on {id}, which is offline")),
        })
    };
    let of_members = inventory.members.iter().find_map(of_member);
    of_members.or_else(|| inventory.volumes.iter().find_map(of_volume))
}

/// Why a backend is not at rest.
pub(crate) fn unrest(inventory: &Inventory) -> Option<String> {
    if let Some(member) = inventory.members.iter().find(|member| !member.healthy) {
        return Some(format!("member {} is {}, and not healthy", member.id, member.status));
    }
    if let Some(voter) = inventory.voters.iter().find(|voter| !voter.healthy) {
        return Some(format!("member {} is not healthy in the metadata store", voter.member));
    }
    let is_degraded = |it: &&Volume| healthy(it) < it.replicas.len().max(it.replication as usize);
    if let Some(volume) = kept(inventory).find(is_degraded) {
        return Some(format!("volume {} lacks a healthy replica", volume.label()));
    }
    inventory.problem.clone().or_else(|| inventory.rebalancing.then(|| "it is rebalancing".into()))
}

/// What `partial` leaves out that `whole` has.
pub(crate) fn omission(whole: &Inventory, partial: &Inventory) -> Option<String> {
    if let Some(member) = whole.members.iter().find(|it| partial.member(&it.id).is_none()) {
        return Some(format!("member {}", member.id));
    }
    if partial.voters.len() < whole.voters.len() {
        return Some("a voter".into());
    }
    pairs(whole, partial).find_map(|(was, is)| {
        let is_whole = is.is_some_and(|is| was.replicas.iter().all(|it| is.is_on(&it.member)));
        (!is_whole).then(|| format!("volume {}, or a replica of it", was.label()))
    })
}

/// What `partial` allows that `whole` does not, unless it holds the conversion for another reason.
pub(crate) fn leniency(whole: &Assessment, partial: &Assessment) -> Option<String> {
    let objection = |it: &Assessment| {
        it.findings.iter().find(|it| it.verdict != Verdict::Pass).map(|it| it.check.clone())
    };
    if objection(partial).is_some() {
        return None;
    }
    let forgotten = whole.exempt.iter().find(|id| !partial.exempt.contains(id));
    let forgotten = forgotten.map(|id| format!("left out that member {id} is exempt"));
    forgotten.or_else(|| objection(whole).map(|check| format!("no longer objected in {check}")))
}

/// How the backend falls short of what an order promises. `None` if no reading could tell.
pub(crate) fn shortfall(
    order: &Order,
    before: &Inventory,
    after: &Inventory,
) -> Option<Result<(), String>> {
    let member = |id: &str, is_so: fn(&Member) -> bool, otherwise: &str| match after.member(id) {
        Some(member) => (!is_so(member)).then(|| format!("{id} is {}{otherwise}", member.status)),
        None => Some(format!("{id} is not listed")),
    };
    let volume = |is_wrong: &dyn Fn(&Volume) -> bool, flaw: String| {
        let wrong = after.volumes.iter().find(|volume| is_wrong(volume));
        wrong.map(|volume| format!("volume {} {flaw}", volume.label()))
    };
    let flaw = match order {
        Order::Stop(it) => member(&it.member, |it| it.state == MemberState::Offline, ""),
        Order::Start(it) => member(&it.member, |it| it.state == MemberState::Online, ""),
        Order::Close(it) => member(&it.member, |it| !it.open, " and open"),
        Order::Open(it) => member(&it.member, |it| it.open, " and closed"),
        Order::Detach(it) => {
            volume(&|volume| volume.attached_to.contains(&it.member), "is attached there".into())
        }
        Order::Lower(it, ids) => volume(
            &|volume| volume.is_on(&it.member) && ids.contains(&volume.id),
            "has a replica there".into(),
        ),
        Order::Raise(_, ids, count) => volume(
            &|volume| healthy(volume) < *count as usize && ids.contains(&volume.id),
            format!("has fewer than {count} healthy replicas"),
        ),
        Order::Evacuate(it, _) => {
            volume(&|volume| volume.is_on(&it.member), "has a replica there".into())
                .or_else(|| unrestored(&it.member, before, after))
        }
        Order::Remove(it) => after.member(&it.member).map(|it| format!("{} is listed", it.id)),
        Order::Provision(it) => match after.members_on(&it.node).count() {
            1 => None,
            count => Some(format!("node {} has {}", it.node, text::count(count, "member"))),
        },
        Order::Prepare | Order::Finish { .. } => (after.members.iter())
            .find(|it| it.state != MemberState::Online)
            .map(|it| format!("{} is {}", it.id, it.status)),
        Order::AllowAttachments(_)
        | Order::Wipe(_)
        | Order::CallOff(_)
        | Order::ReleaseDrives(_) => return None,
    };
    Some(flaw.map_or(Ok(()), Err))
}

/// A volume that had a replica on the member, and has not as many healthy ones as then.
pub(crate) fn unrestored(member: &str, before: &Inventory, after: &Inventory) -> Option<String> {
    pairs(before, after).filter(|(was, _)| was.is_on(member)).find_map(|(was, is)| {
        let (had, has, healthy) = (was.replicas.len(), is?.replicas.len(), healthy(is?));
        let (name, replicas) = (was.label(), text::count(has, "replica"));
        (healthy != had || has != had)
            .then(|| format!("volume {name} has {replicas}, {healthy} healthy, and had {had}"))
    })
}

/// A volume that an order has moved a replica of.
pub(crate) fn movement(before: &Inventory, after: &Inventory) -> Option<String> {
    let homes =
        |it: &Volume| it.replicas.iter().map(|it| it.member.clone()).collect::<BTreeSet<_>>();
    let mut pairs = pairs(before, after);
    let (moved, _) = pairs.find(|(was, is)| is.is_some_and(|is| homes(is) != homes(was)))?;
    Some(format!("the replicas of volume {} have changed", moved.label()))
}

/// What an order has done that it was not asked to.
pub(crate) fn harm(order: &Order, before: &Inventory, after: &Inventory) -> Option<String> {
    let to_volume = |(was, is): (&Volume, Option<&Volume>)| {
        let name = was.label();
        let Some(is) = is.filter(|is| !is.replicas.is_empty() || was.replicas.is_empty()) else {
            return Some(format!("volume {name} is lost"));
        };
        let wanted = match order {
            Order::Lower(it, ids) if was.is_on(&it.member) && ids.contains(&was.id) => {
                was.replication.saturating_sub(1)
            }
            Order::Raise(_, ids, count) if ids.contains(&was.id) => was.replication.max(*count),
            _ => was.replication,
        };
        let found = is.replication;
        (found != wanted).then(|| format!("volume {name} has replication {found}, not {wanted}"))
    };
    // A conversion is about every member, and may restart them.
    let subject = order.parts().2;
    let to_bystander = |was: &Member| match after.member(&was.id) {
        _ if subject.is_some_and(|subject| subject.member == was.id) => None,
        None => Some(format!("member {}, which it was not about, is gone", was.id)),
        Some(is) => (subject.is_some() && is.state == MemberState::Offline && was.healthy)
            .then(|| format!("member {}, which it was not about, is offline", was.id)),
    };
    let to_volumes = pairs(before, after).find_map(to_volume);
    to_volumes.or_else(|| before.members.iter().find_map(to_bystander))
}

fn healthy(volume: &Volume) -> usize {
    volume.replicas.iter().filter(|replica| replica.healthy).count()
}

/// The volumes that the backend cannot make again.
fn kept(inventory: &Inventory) -> impl Iterator<Item = &Volume> {
    inventory.volumes.iter().filter(|volume| volume.kind != VolumeKind::System)
}

/// Each kept volume as it was, and as it is.
fn pairs<'a>(
    before: &'a Inventory,
    after: &'a Inventory,
) -> impl Iterator<Item = (&'a Volume, Option<&'a Volume>)> {
    let now: BTreeMap<_, _> = after.volumes.iter().map(|volume| (&volume.id, volume)).collect();
    kept(before).map(move |was| (was, now.get(&was.id).copied()))
}

#[cfg(test)]
mod tests {
    use haulout_core::{
        preflight::Finding,
        storage::{Evacuation, Replica, Subject},
    };

    use super::*;

    /// Three members, and the volume `db` with this replication on these, attached to the first.
    fn backend(replication: u32, homes: &[&str]) -> Inventory {
        let member = |id: &str| {
            let (id, node, status) = (id.into(), Some(format!("node-{id}")), "up".into());
            Member { id, node, status, healthy: true, open: true, ..Member::default() }
        };
        let replicas = homes.iter().map(|&id| Replica { member: id.into(), healthy: true });
        let (id, replicas, attached_to) = ("db".into(), replicas.collect(), vec!["a".into()]);
        let volume = Volume { id, replication, replicas, attached_to, ..Volume::default() };
        let members = ["a", "b", "c"].map(member).into();
        Inventory { members, volumes: vec![volume], ..Inventory::default() }
    }

    fn a() -> Subject {
        Subject { member: "a".into(), node: "node-a".into(), node_uid: String::new() }
    }

    fn db() -> Vec<String> {
        vec!["db".into()]
    }

    #[test]
    fn done_is_held_against_what_each_order_promises() {
        let same = backend(2, &["a", "b"]);
        let evacuate = || Order::Evacuate(a(), Evacuation::default());
        let mut twins = same.clone();
        twins.members[1].node = Some("node-a".into());
        let untrue = [
            (Order::Stop(a()), &same, "a is up"),
            (Order::Close(a()), &same, "a is up and open"),
            (Order::Detach(a()), &same, "volume db is attached there"),
            (Order::Lower(a(), db()), &same, "volume db has a replica there"),
            (Order::Raise(a(), db(), 3), &same, "volume db has fewer than 3 healthy replicas"),
            (evacuate(), &same, "volume db has a replica there"),
            (evacuate(), &backend(2, &["b"]), "volume db has 1 replica, 1 healthy, and had 2"),
            (Order::Remove(a()), &same, "a is listed"),
            (Order::Provision(a()), &twins, "node node-a has 2 members"),
        ];
        for (order, after, flaw) in untrue {
            assert_eq!(shortfall(&order, &same, after), Some(Err(flaw.into())));
        }
        assert_eq!(shortfall(&evacuate(), &same, &backend(2, &["b", "c"])), Some(Ok(())));
    }

    #[test]
    fn an_assessment_that_lacks_an_answer_may_not_allow_more() {
        let finding =
            Finding { check: "Up".into(), verdict: Verdict::Fail, message: String::new() };
        let (clear, exempting, objecting) = (
            Assessment::default(),
            Assessment { exempt: vec!["a".into()], ..Assessment::default() },
            Assessment { findings: vec![finding], ..Assessment::default() },
        );
        assert_eq!(leniency(&exempting, &clear).unwrap(), "left out that member a is exempt");
        assert_eq!(leniency(&objecting, &clear).unwrap(), "no longer objected in Up");
        assert_eq!((leniency(&exempting, &objecting), leniency(&clear, &clear)), (None, None));
    }

    #[test]
    fn a_second_effect_or_one_on_another_member_is_harm() {
        let (before, lower) = (backend(3, &["a", "b", "c"]), Order::Lower(a(), db()));
        assert_eq!(harm(&lower, &before, &backend(2, &["b", "c"])), None);
        let twice = harm(&lower, &before, &backend(1, &["c"]));
        assert_eq!(twice.unwrap(), "volume db has replication 1, not 2");

        let mut after = before.clone();
        after.members[1].state = MemberState::Offline;
        let stray = harm(&Order::Stop(a()), &before, &after);
        assert_eq!(stray.unwrap(), "member b, which it was not about, is offline");
        assert_eq!(harm(&Order::Prepare, &before, &after), None);
    }
}
