//! Moves a node's replicas away by changing HA levels.
//!
//! Portworx's own pool drain cannot be given a source over REST. A move instead adds a replica and
//! drops the node's. Before either, the volume is labelled with its own level, so that any later call
//! can finish the move from what the volume shows.

mod mover;
mod step;

use std::collections::{BTreeMap, BTreeSet};

use haulout_sdk::driver::{
    Evacuation, Failure, Order, Outcome, Progress, State, Subject, Task, Wish,
};
use haulout_sdk::text;

use self::mover::{Mover, Start};
use self::step::is_in_flight;
use crate::api::volume::Volume;
use crate::note::Note;
use crate::round::{IDLE, MAX_VOLUMES, Round};
use crate::survey::Survey;
use crate::targets::Targets;
use crate::{Portworx, Result};

impl Evacuation for Portworx {
    fn evacuate(&self, task: &Task, subject: &Subject, order: &Order) -> Outcome {
        let (survey, source) = (self.survey()?, subject.member.as_str());
        survey.roster.member(subject)?;
        survey.require_rights()?;
        let note = task.recall()?;

        let is_ours = |volume: &Volume| volume.intent().is_some_and(|it| it.source == source);
        let concerned = survey.volumes.iter().filter(|it| it.is_on(source) || is_ours(it));
        let (snapshots, mut data): (Vec<_>, Vec<_>) =
            concerned.partition(|volume| survey.is_snapshot(volume));
        // The largest are the hardest to place. One that was labelled and did not begin may have been
        // refused, and must not keep the rest waiting.
        data.sort_by_cached_key(|volume| {
            let is_begun = is_in_flight(volume, source) || !volume.is_on(source);
            (!is_begun, is_ours(volume), u64::MAX - volume.usage)
        });

        if order.wish == Wish::Run
            && data.is_empty()
            && snapshots.is_empty()
            && let Some(surplus) = survey.surplus(source)
        {
            return Ok(Progress::working(surplus).with_retry_after(IDLE));
        }

        let objection = match order.wish {
            Wish::Run => permit(&survey, subject, order, &snapshots, &data).err(),
            Wish::Pause | Wish::Cancel => None,
        };
        let start = if order.wish != Wish::Run || objection.is_some() {
            Start::None
        } else if note.is_none() && !data.iter().any(|volume| is_ours(volume)) {
            Start::LabelsOnly
        } else {
            Start::Moves
        };
        let mut mover = Mover {
            roster: &survey.roster,
            source,
            order,
            start,
            targets: Targets::new(&survey.roster),
            promised: BTreeMap::new(),
            round: Round::default(),
            entrusted: recall(note, &data),
        };
        let mut in_flight = 0;
        for volume in &data {
            let may_go = in_flight < self.max_moves || is_ours(volume) && start == Start::None;
            if !mover.round.is_full() && (may_go || is_in_flight(volume, source)) {
                in_flight += usize::from(mover.advance(volume)?);
            }
        }

        let Mover { mut round, entrusted, .. } = mover;
        if let Some(objection) = objection {
            round.meet(objection);
        } else if order.wish == Wish::Run && data.is_empty() {
            // Last, so that an evacuation that fails or is cancelled has cost no snapshot.
            for snapshot in snapshots.iter().take(MAX_VOLUMES) {
                round.wrote(snapshot, snapshot.delete())?;
            }
        }

        let doing = match start {
            Start::None => "finishing the moves that have begun".into(),
            _ => format!("moving replicas off {}", subject.node),
        };
        let mut progress = match (round.outcome(&doing), order.wish) {
            (Some(outcome), _) => outcome?,
            (None, Wish::Cancel) => Progress::cancelled("every volume is at its own HA level"),
            (None, Wish::Pause) => Progress::paused("no move is in flight"),
            (None, Wish::Run) if data.is_empty() => return Ok(Progress::done()),
            (None, Wish::Run) => Progress::working(doing),
        };
        if start == Start::LabelsOnly {
            progress.state = State::Queued;
        }
        let entrusted = entrusted.into_iter().take(MAX_VOLUMES).collect();
        Ok(progress.noting(&Note::Moving { entrusted }))
    }
}

/// Fails if the node cannot be emptied, which is better known before any data has moved.
fn permit(
    survey: &Survey,
    subject: &Subject,
    order: &Order,
    snapshots: &[&Volume],
    data: &[&Volume],
) -> Result<()> {
    survey.require_all()?;
    let node = &subject.node;
    if !snapshots.is_empty() && !order.delete_snapshots {
        let names = text::list(snapshots.iter().map(|snapshot| snapshot.name()));
        return Err(Failure::refused(format!(
            "snapshots cannot be moved, and {node} has a replica of {names}; delete them, or \
             agree to their loss"
        )));
    }
    let obstacle = |volume: &Volume| {
        let other = volume.intent().map(|intent| intent.source);
        let stale =
            other.filter(|id| *id != subject.member && !order.avoid.iter().any(|it| it == id));
        survey.pin(volume).or(stale.map(|id| {
            format!(
                "its labels are from an unfinished move off {id}; bring it to its \
                 haulout.dev/ha-level, and remove them"
            )
        }))
    };
    match data.iter().find_map(|volume| Some((volume.name(), obstacle(volume)?))) {
        Some((name, pin)) => {
            Err(Failure::refused(format!("volume {name} cannot leave {node}: {pin}")))
        }
        None => Ok(()),
    }
}

/// The cursor holds [`Mover::entrusted`]. Its loss costs one more copy of such a volume.
fn recall(note: Option<Note>, data: &[&Volume]) -> BTreeSet<String> {
    let Some(Note::Moving { mut entrusted }) = note else { return BTreeSet::new() };
    entrusted.retain(|id| data.iter().any(|volume| volume.id == *id));
    entrusted
}
