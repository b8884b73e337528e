//! Lowers volumes' HA levels for a node's absence, and raises them again.

use std::collections::BTreeSet;

use haulout_sdk::driver::{Failure, Outcome, Progress, Replication, Subject, Task};

use crate::api::volume::{self, Intent, MAX_LEVEL, Volume};
use crate::roster::Roster;
use crate::round::{MAX_VOLUMES, Round};
use crate::survey::Survey;
use crate::targets::Targets;
use crate::{Portworx, Result};

impl Replication for Portworx {
    fn lower(&self, _: &Task, subject: &Subject, volumes: &[String]) -> Outcome {
        let (mut survey, Subject { member, node, .. }) = (self.survey()?, subject);
        survey.roster.member(subject)?;
        survey.include(volumes)?;
        survey.require_all()?;
        for volume in named(&survey, volumes).filter(|it| it.is_on(member)) {
            let name = volume.name();
            if let Some(pin) = survey.pin(volume) {
                return Err(Failure::refused(format!("volume {name} cannot be lowered: {pin}")));
            }
            if volume.replicas().len() == 1 {
                let message = format!("the only replica of volume {name} is on {node}");
                return Err(Failure::endangers_data(message));
            }
        }

        let mut round = Round::default();
        for listed in named(&survey, volumes).filter(|it| it.is_on(member) || is_marked(it, member))
        {
            if round.is_full() {
                round.wait_for(listed);
            } else {
                give_up(&mut round, &survey.roster, listed, member)?;
            }
        }
        round.outcome(&format!("dropping replicas from {node}")).unwrap_or(Ok(Progress::done()))
    }

    fn raise(&self, _: &Task, subject: &Subject, volumes: &[String], count: u32) -> Outcome {
        let Some(count) = usize::try_from(count).ok().filter(|&count| count <= MAX_LEVEL) else {
            let message =
                format!("a Portworx volume has at most {MAX_LEVEL} replicas, not {count}");
            return Err(Failure::invalid(message));
        };
        let mut survey = self.survey()?;
        survey.require_rights()?;
        survey.include(volumes)?;
        let roster = &survey.roster;
        let (mut round, mut targets) = (Round::default(), Targets::new(roster));

        // A drop that has yet to show would land after its volume had been found whole.
        let (marked, unmarked): (Vec<_>, Vec<_>) =
            named(&survey, volumes).partition(|volume| is_marked(volume, &subject.member));
        for volume in marked.into_iter().take(MAX_VOLUMES) {
            round.wait_for(volume);
            give_up(&mut round, roster, volume, &subject.member)?;
        }
        let is_short = |volume: &&Volume| {
            volume.level() < count || roster.replicas(volume).filter(|it| it.1).count() < count
        };
        let (due, busy): (Vec<_>, Vec<_>) = (unmarked.into_iter().filter(is_short))
            .partition(|volume| volume.is_settled() && volume.level() < count);

        let mut free = self.max_moves.saturating_sub(busy.len());
        for volume in busy {
            targets.count_copies(volume);
            round.wait_for(volume);
        }
        // After a rebuild the node has a member of another id.
        let is_first_choice = |id: &str| roster.on(&subject.node).any(|node| node.id == id);
        for volume in due {
            if free == 0 || round.is_full() {
                break;
            }
            let choose =
                |permits: &dyn Fn(&str) -> bool| targets.choose(volume, &subject.member, permits);
            let Some(target) = choose(&is_first_choice).or_else(|| choose(&|_| true)) else {
                round.meet(targets.shortage(volume, |_| true));
                continue;
            };
            if round.wrote(volume, volume.raise(Some(target)))? {
                targets.reserve(target, volume);
                // A copy that is over at once leaves its place to the next.
                let level = volume.level() + 1;
                let fresh = volume::inspect(&volume.id)?;
                free -= usize::from(fresh.is_some_and(|it| !it.is_settled() || it.level() < level));
            }
        }
        round.outcome("adding replicas").unwrap_or(Ok(Progress::done()))
    }
}

/// Takes a volume as far as it can go towards having no replica on the member: it is marked, the
/// replica is dropped, and once that shows the mark is removed.
fn give_up(round: &mut Round, roster: &Roster, listed: &Volume, member: &str) -> Result<()> {
    let (mut has_marked, mut has_dropped) = (false, false);
    // The list may be behind the nodes that serve the volume.
    while let Some(volume) = volume::inspect(&listed.id)? {
        match (is_marked(&volume, member), volume.is_on(member)) {
            (false, false) => break,
            (true, false) => return round.wrote(&volume, volume.record(None)).map(drop),
            (true, true) if !has_dropped => {
                has_dropped = round.drop_marked(roster, &volume, has_marked)?;
                if !has_dropped {
                    break;
                }
            }
            (false, true) if !has_marked && roster.can_spare(&volume, member) => {
                let intent = Intent { level: volume.level(), source: member, is_dropping: true };
                has_marked = round.wrote(&volume, volume.record(Some(intent)))?;
                if !has_marked {
                    break;
                }
            }
            (_, true) => {
                round.wait_for(&volume);
                break;
            }
        }
    }
    Ok(())
}

fn is_marked(volume: &Volume, member: &str) -> bool {
    volume.intent().is_some_and(|intent| intent.is_dropping && intent.source == member)
}

fn named<'a>(survey: &'a Survey, ids: &'a [String]) -> impl Iterator<Item = &'a Volume> {
    let ids: BTreeSet<_> = ids.iter().collect();
    survey.volumes.iter().filter(move |volume| ids.contains(&volume.id))
}
