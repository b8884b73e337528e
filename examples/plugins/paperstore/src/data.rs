//! Adds, drops and moves replicas. A move is three steps: begin a copy, finish it, drop the old one.

use haulout_sdk::driver::{
    Evacuation, Failure, Order, Outcome, Progress, Replication, Subject, Task, Wish,
};

use crate::Paperstore;
use crate::state::{State, Volume};

impl Replication for Paperstore {
    fn lower(&self, _: &Task, Subject { member, .. }: &Subject, names: &[String]) -> Outcome {
        self.step(|state| {
            state.member(member)?;
            let is_left =
                |name: &String, volume: &Volume| names.contains(name) && volume.is_on(member);
            state.change_first(is_left, |state, name, volume| {
                if !state.can_spare(volume, member) {
                    return Err(Failure::endangers_data(format!(
                        "{name} needs its replica on {member}; it must have another, and all its \
                         others must be healthy"
                    )));
                }
                volume.copying_to = None;
                volume.replicas.remove(member);
                volume.replication = size(volume.replicas.iter());
                Ok(Progress::working(format!("dropping the replica of {name} on {member}")))
            })
        })
    }

    fn raise(&self, _: &Task, subject: &Subject, names: &[String], count: u32) -> Outcome {
        self.step(|state| {
            state.member(&subject.member)?;
            let found = state.clone();
            let is_short = |name: &String, volume: &Volume| {
                let healthy = size(volume.replicas.iter().filter(|id| found.is_online(id)));
                names.contains(name) && (healthy < count || volume.replication < count)
            };
            state.change_first(is_short, |state, name, volume| {
                volume.replication = volume.replication.max(count);
                if size(volume.replicas.iter()) >= count {
                    return Ok(Progress::working(format!("{name} waits for healthy replicas")));
                }
                state.copy(name, volume, |_| true, &subject.member)
            })
        })
    }
}

impl Evacuation for Paperstore {
    fn evacuate(&self, _: &Task, Subject { member, .. }: &Subject, order: &Order) -> Outcome {
        self.step(|state| {
            let destinations = order.destinations.iter().map(|(_, destination)| destination);
            for id in order.targets.iter().chain(destinations).chain([member]) {
                state.member(id)?;
            }
            // One move is finished before the next begins, so only the first can be in flight.
            let is_left = |_: &String, volume: &Volume| volume.is_on(member);
            state.change_first(is_left, |state, name, volume| {
                let may_receive = |id: &str| id != member && order.allows(name, id);
                let is_unwanted = |id: &mut String| order.wish == Wish::Cancel || !may_receive(id);
                if let Some(target) = volume.copying_to.take_if(is_unwanted) {
                    return Ok(Progress::working(format!("dropping {name}'s copy to {target}")));
                }
                let others = size(volume.replicas.iter().filter(|id| *id != member));
                if others >= volume.replication.max(1) && volume.copying_to.is_none() {
                    if !state.can_spare(volume, member) {
                        return Ok(Progress::working(format!("{name} waits for healthy replicas")));
                    }
                    volume.replicas.remove(member);
                    return Ok(Progress::working(format!("{name} has moved")));
                }
                match order.wish {
                    Wish::Cancel => Ok(Progress::cancelled(format!("{name} stays on {member}"))),
                    Wish::Pause if volume.copying_to.is_none() => {
                        Ok(Progress::paused(format!("{name} is the next to move")))
                    }
                    Wish::Pause | Wish::Run => state.copy(name, volume, may_receive, ""),
                }
            })
        })
    }
}

impl State {
    /// Changes the first volume that is `unfinished`. With none, the work is done.
    fn change_first(
        &mut self,
        unfinished: impl Fn(&String, &Volume) -> bool,
        change: impl FnOnce(&Self, &str, &mut Volume) -> Outcome,
    ) -> Outcome {
        let first = self.volumes.iter().find(|(name, volume)| unfinished(name, volume));
        let Some((name, volume)) = first else { return Ok(Progress::done()) };
        let (name, mut volume) = (name.clone(), volume.clone());
        let progress = change(self, &name, &mut volume)?;
        self.volumes.insert(name, volume);
        Ok(progress)
    }

    /// Whether the volume has other replicas than the member's, and all of them are healthy.
    fn can_spare(&self, volume: &Volume, member: &str) -> bool {
        let mut others = volume.replicas.iter().filter(|id| *id != member).peekable();
        others.peek().is_some()
            && others.all(|id| self.is_online(id))
            && volume.copying_to.as_ref().is_none_or(|id| id == member)
    }

    /// Begins a copy on the `favourite`, or else where there is most room, or finishes one.
    fn copy(
        &self,
        name: &str,
        volume: &mut Volume,
        may_receive: impl Fn(&str) -> bool,
        favourite: &str,
    ) -> Outcome {
        if !volume.replicas.iter().any(|id| self.is_online(id)) {
            return Ok(Progress::working(format!("{name} has no healthy replica to copy")));
        }
        let target = if let Some(target) = volume.copying_to.clone() {
            if self.is_online(&target) {
                volume.replicas.extend(volume.copying_to.take());
            }
            target
        } else {
            let candidates = (self.members.keys())
                .filter(|id| self.is_online(id) && !volume.is_on(id) && may_receive(id))
                .filter_map(|id| Some((id, self.pool(id)?.room)))
                .filter(|(_, room)| *room >= volume.used);
            let best = candidates.max_by_key(|(id, room)| (*id == favourite, *room));
            let (target, _) = best.ok_or_else(|| {
                Failure::refused(format!("no member can take {name}; add one, or make room on one"))
            })?;
            volume.copying_to.insert(target.clone()).clone()
        };
        Ok(Progress::working(format!("copying {name} to {target}")))
    }
}

fn size(replicas: impl Iterator) -> u32 {
    replicas.count().try_into().unwrap_or(u32::MAX)
}
