//! Whether storage work can be paused, resumed, cancelled or restarted now, and whether it has been.

use haulout_api::{
    migration::StorageMigrationStatus,
    node_drain::{NodeDrainStatus, Phase, Stage, Undo},
    status::ObjectMeta,
};

use crate::node_drain::is_engaged;

/// What a user wants of storage work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Steer {
    /// Start nothing further.
    Pause,
    /// Go on after a pause.
    Resume,
    /// Roll back.
    Cancel,
    /// Go on after a failure, or begin again after a cancellation.
    Restart,
}

fn undo(status: &NodeDrainStatus) -> Option<Undo> {
    status.extension.checkpoint.as_ref()?.undo
}

/// Why a drain would not heed this now.
pub fn drain_objection(steer: Steer, status: &NodeDrainStatus) -> Option<&'static str> {
    let sources = &status.extension.sources;
    let has_moved = status.has_passed(Stage::PoolDrainComplete)
        || (!sources.is_empty() && sources.iter().all(|source| !source.stores_data));
    Some(match steer {
        Steer::Resume => return None,
        _ if status.phase == Phase::Completed => "it has completed",
        Steer::Restart if status.phase.is_terminal() => return None,
        Steer::Restart => "it has neither failed nor been cancelled",
        Steer::Cancel if undo(status).is_some() => return None,
        Steer::Pause if undo(status).is_some() && !status.is_rolled_back() => "it is rolling back",
        _ if status.has_passed(Stage::PXStopped) => {
            "its storage has been stopped, so the only way is forward"
        }
        Steer::Pause if has_moved && is_engaged(status) => {
            "it pauses only while it moves data, and has none to move; deleting it rolls it back"
        }
        Steer::Cancel if has_moved || status.job_id.is_empty() => {
            "it is not moving data, so it has no job to cancel; deleting it rolls it back"
        }
        Steer::Pause | Steer::Cancel => return None,
    })
}

/// Why a migration would not heed this now.
pub fn migration_objection(steer: Steer, status: &StorageMigrationStatus) -> Option<&'static str> {
    match steer {
        Steer::Resume => None,
        _ if status.phase.is_final() => Some("it has ended"),
        Steer::Pause => None,
        Steer::Restart => status.last_error.is_none().then_some("it has not failed"),
        Steer::Cancel => Some(
            "converted nodes cannot be rolled back; pause it, or cancel its NodeDrain, which stops \
             it until it is restarted",
        ),
    }
}

/// How a wish has fared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Uptake {
    /// The work has yet to answer.
    Awaited,
    /// It has done as asked, or will before it goes on.
    Heeded,
    /// It will not, for this reason.
    Missed(&'static str),
}

impl Uptake {
    /// For a wish that is an edit of the spec, given the generation that the status has `observed`.
    pub fn of_edit(meta: &ObjectMeta, observed: Option<i64>) -> Self {
        if observed >= meta.generation { Self::Heeded } else { Self::Awaited }
    }
}

/// How a wish that was made when a drain's status was `before` has fared.
pub fn drain_uptake(steer: Steer, before: &NodeDrainStatus, now: &NodeDrainStatus) -> Uptake {
    let is_moving = !now.phase.is_terminal() && now.condition(Stage::PoolDrainComplete).is_some();
    let is_heeded = match steer {
        Steer::Restart => now.last_restart != before.last_restart,
        Steer::Resume => now.phase != Phase::Paused,
        Steer::Cancel if undo(now).is_some() && is_engaged(now) && now.last_error.is_some() => {
            return Uptake::Missed("its rollback has failed; mend the cause, and restart it");
        }
        Steer::Cancel if undo(now).is_some() => !is_engaged(now),
        _ if let Some(why) = drain_objection(steer, now) => return Uptake::Missed(why),
        Steer::Cancel if now.job_id != before.job_id => {
            return Uptake::Missed("it has begun another job meanwhile; cancel it again");
        }
        Steer::Cancel => false,
        Steer::Pause => now.phase == Phase::Paused || !is_moving,
    };
    if is_heeded { Uptake::Heeded } else { Uptake::Awaited }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::drain_at;

    fn moving(job: &str) -> NodeDrainStatus {
        let status = drain_at(Stage::PoolDrainComplete);
        NodeDrainStatus { phase: Phase::Running, job_id: job.into(), ..status }
    }

    #[test]
    fn a_pause_is_taken_until_the_data_has_moved() {
        for stage in Stage::ALL {
            let objection = drain_objection(Steer::Pause, &drain_at(stage));
            assert_eq!(objection.is_none(), stage <= Stage::PoolDrainComplete, "{stage}");
        }
    }

    #[test]
    fn a_wish_that_the_drain_overtakes_is_not_taken_for_heeded() {
        let before = moving("job-0");
        for steer in [Steer::Pause, Steer::Cancel] {
            assert_eq!(drain_uptake(steer, &before, &before), Uptake::Awaited);
            for stage in [Stage::PXStopped, Stage::NodeWipeComplete] {
                let uptake = drain_uptake(steer, &before, &drain_at(stage));
                assert!(matches!(uptake, Uptake::Missed(_)), "{steer:?} at {stage}");
            }
        }
        let uptake = drain_uptake(Steer::Cancel, &before, &moving("job-1"));
        assert!(matches!(uptake, Uptake::Missed(why) if why.contains("another job")));
    }
}
