//! Lowers volumes' HA levels for a node's absence, and raises them again.

use std::collections::BTreeSet;

use haulout_sdk::driver::{Failure, Outcome, Progress, Replication, Subject, Task};

use crate::Portworx;
use crate::api::volume::{self, MAX_LEVEL, Volume};
use crate::round::Round;
use crate::survey::Survey;
use crate::targets::Targets;

impl Replication for Portworx {
    fn lower(&self, _: &Task, subject: &Subject, volumes: &[String]) -> Outcome {
        let (survey, Subject { member, node, .. }) = (self.survey()?, subject);
        survey.roster.member(subject)?;
        survey.require_all()?;
        let held: Vec<_> = named(&survey, volumes).filter(|it| it.is_on(member)).collect();
        for volume in &held {
            let name = volume.name();
            if let Some(pin) = survey.pin(volume).filter(|_| volume.is_aggregated()) {
                return Err(Failure::refused(format!("volume {name} cannot be lowered: {pin}")));
            }
            if volume.replicas().len() == 1 {
                let message = format!("the only replica of volume {name} is on {node}");
                return Err(Failure::endangers_data(message));
            }
        }

        let can_spare = |volume: &Volume| survey.roster.can_spare(volume, member);
        let mut round = Round::default();
        for listed in held {
            // The list may be behind the nodes that serve the volume.
            let is_due = can_spare(listed) && !round.is_full();
            let fresh = if is_due { volume::inspect(&listed.id)? } else { None };
            match fresh.filter(|volume| volume.is_on(member) && can_spare(volume)) {
                Some(volume) => drop(round.wrote(&volume, volume.lower(member))?),
                None => round.wait_for(listed),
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
        let survey = self.survey()?;
        survey.require_rights()?;
        let roster = &survey.roster;
        let is_short = |volume: &&Volume| {
            volume.level() < count || roster.replicas(volume).filter(|it| it.1).count() < count
        };
        let (due, busy): (Vec<_>, Vec<_>) = (named(&survey, volumes).filter(is_short))
            .partition(|volume| volume.is_settled() && volume.level() < count);

        let (mut round, mut targets) = (Round::default(), Targets::new(roster));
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

fn named<'a>(survey: &'a Survey, ids: &'a [String]) -> impl Iterator<Item = &'a Volume> {
    let ids: BTreeSet<_> = ids.iter().collect();
    survey.volumes.iter().filter(move |volume| ids.contains(&volume.id))
}
