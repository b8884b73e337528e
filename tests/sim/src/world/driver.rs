//! A driver that keeps the contract of `wit/driver.wit`: each call looks, and takes a short step.

use haulout_core::{
    cluster::Attachment,
    storage::{
        Call, Evacuation, Failure, FailureKind, MemberState, Order, Progress, State, Subject,
        VolumeKind, Wish,
    },
};

use super::{Act, World, backend::Drives, index_of};
use crate::history::Condition;

/// A state, and whether the call has changed anything.
type Answer = Result<(State, bool), FailureKind>;

const DONE: Answer = Ok((State::Done, false));
const WORKING: Answer = Ok((State::Working, false));
const BEGUN: Answer = Ok((State::Working, true));

impl World {
    pub fn drive(&mut self, act: &Act, call: &Call) -> Result<Progress, Failure> {
        let (_, function, subject) = call.order.parts();
        self.audit_call(act, call);
        let answer = match (self.storage.condition, subject) {
            (Condition::Unreachable, _) => Err(FailureKind::Unavailable),
            (Condition::Refusing, _) => Err(FailureKind::Refused),
            (_, Some(subject)) => self.obey(act, &call.order, subject),
            (Condition::Hung, None) => WORKING,
            (_, None) => {
                let prepares = call.order == Order::Prepare;
                Ok((
                    State::Done,
                    std::mem::replace(&mut self.storage.is_prepared, prepares) != prepares,
                ))
            }
        };
        if answer != WORKING {
            self.note(|| format!("{} calls {}: {answer:?}", act.owner, call.key()));
        }
        let (state, has_effect) =
            answer.map_err(|kind| Failure { kind, message: format!("{function} failed") })?;
        self.audit_answer(act, call, state, has_effect);
        if has_effect {
            self.storage.touch();
            self.notice_storage();
        }
        let cursor = (state == State::Working && function == "wipe").then(|| call.task.clone());
        Ok(Progress { state, cursor, ..Progress::default() })
    }

    fn obey(&mut self, act: &Act, order: &Order, subject: &Subject) -> Answer {
        let node = index_of(&subject.node);
        let has_replica = self.storage.volumes.iter().any(|it| it.is_on(node));
        let is_in_use = self.api.tables.on::<Attachment>(node).next().is_some();
        let can_start = self.can_start(node);
        let (storage, now) = (&mut self.storage, self.now);
        let bay = &mut storage.bays[node];
        let is_member = bay.member.as_ref() == Some(&subject.member);
        let set = |flag: &mut bool, to: bool| Ok((State::Done, std::mem::replace(flag, to) != to));
        match order {
            Order::CallOff(_) | Order::ReleaseDrives(_) => DONE,
            Order::Wipe(_) if bay.member.is_some() => Err(FailureKind::EndangersData),
            Order::Wipe(_) => match bay.drives {
                Drives::Blank => DONE,
                Drives::Wiping => WORKING,
                Drives::Old | Drives::New => {
                    bay.drives = Drives::Wiping;
                    BEGUN
                }
            },
            Order::Provision(_) if bay.member.is_some() => DONE,
            Order::Provision(_) if !can_start => WORKING,
            Order::Provision(_) => {
                storage.joined += 1;
                bay.member = Some(format!("m{node}-{}", storage.joined));
                bay.drives = if storage.is_prepared { Drives::New } else { Drives::Old };
                (bay.state, bay.is_stopped, bay.stopped_by) = (MemberState::Starting, false, None);
                bay.changed_at = now;
                BEGUN
            }
            Order::Raise(_, volumes, count) => self.raise(node, volumes, *count as usize),
            Order::Remove(_) if !is_member => DONE,
            _ if !is_member => Err(FailureKind::Invalid),
            Order::Remove(_) if has_replica => Err(FailureKind::EndangersData),
            Order::Remove(_) => {
                bay.turn(MemberState::Offline, now);
                (bay.member, bay.rebalancing) = (None, u8::from(bay.stores));
                bay.was_removed = act.owner.kind == "StorageNodeOps";
                BEGUN
            }
            Order::Stop(_) => match bay.state {
                MemberState::Offline => DONE,
                MemberState::Stopping => WORKING,
                _ => {
                    bay.turn(MemberState::Stopping, now);
                    (bay.is_stopped, bay.stopped_by, bay.meddled_at) =
                        (true, Some(act.owner.clone()), None);
                    BEGUN
                }
            },
            Order::Start(_) => match bay.state {
                MemberState::Online => DONE,
                MemberState::Offline if can_start => {
                    bay.turn(MemberState::Starting, now);
                    (bay.is_stopped, bay.stopped_by, bay.meddled_at) = (false, None, None);
                    bay.started_by = Some(act.owner.clone());
                    BEGUN
                }
                _ => WORKING,
            },
            Order::Detach(_) if is_in_use => WORKING,
            Order::Detach(_) => set(&mut bay.is_detached, true),
            Order::AllowAttachments(_) => set(&mut bay.is_detached, false),
            Order::Close(_) => set(&mut bay.is_closed, true),
            Order::Open(_) => set(&mut bay.is_closed, false),
            Order::Lower(_, volumes) => self.lower(node, volumes),
            Order::Evacuate(_, terms) => self.evacuate(act, node, terms),
            Order::Prepare | Order::Finish { .. } => Err(FailureKind::Invalid),
        }
    }

    pub fn can_start(&self, node: usize) -> bool {
        !self.machines[node].is_off && (self.setup.starts_under_cordon || !self.is_cordoned(node))
    }

    fn lower(&mut self, node: usize, ids: &[String]) -> Answer {
        let super::Storage { bays, volumes, .. } = &mut self.storage;
        let Some(volume) = volumes.iter_mut().find(|it| ids.contains(&it.id) && it.is_on(node))
        else {
            return DONE;
        };
        if volume.replicas.iter().any(|(on, _)| *on != node && !bays[*on].is_online()) {
            return WORKING;
        }
        volume.replicas.retain(|(on, _)| *on != node);
        volume.replication = volume.replicas.len();
        BEGUN
    }

    fn raise(&mut self, node: usize, ids: &[String], count: usize) -> Answer {
        let super::Storage { bays, volumes, .. } = &mut self.storage;
        let Some(volume) =
            volumes.iter_mut().find(|it| ids.contains(&it.id) && it.replicas.len() < count)
        else {
            return DONE;
        };
        let fits = |to: &usize| bays[*to].is_online() && bays[*to].stores && !volume.is_on(*to);
        let Some(to) = [node].into_iter().chain(0..bays.len()).find(fits) else { return WORKING };
        volume.replicas.push((to, self.now));
        volume.replication = volume.replicas.len();
        BEGUN
    }

    fn evacuate(&mut self, act: &Act, node: usize, terms: &Evacuation) -> Answer {
        let storage = &mut self.storage;
        let is_moving = storage.moves.iter().any(|(_, from, _)| *from == node);
        let mut here = storage.volumes.iter().filter(|it| it.is_on(node)).peekable();
        match terms.wish {
            Wish::Cancel => {
                storage.moves.retain(|(_, from, _)| *from != node);
                return Ok((State::Cancelled, is_moving));
            }
            _ if here.peek().is_none() => return DONE,
            Wish::Pause => return Ok((State::Paused, false)),
            Wish::Run if is_moving => return WORKING,
            Wish::Run => {}
        }
        let is_doomed = |it: &super::backend::Data| {
            it.is_on(node)
                && (terms.discard.contains(&it.id)
                    || (it.kind == VolumeKind::Snapshot && terms.delete_snapshots))
        };
        if let Some(index) = storage.volumes.iter().position(is_doomed) {
            let deleted = storage.volumes.remove(index);
            self.audit_deletion(act, &deleted.id, deleted.kind);
            return BEGUN;
        }
        if here.clone().any(|it| it.kind == VolumeKind::Snapshot) {
            return Err(FailureKind::Refused);
        }
        let takes = |to: usize| {
            let bay = &storage.bays[to];
            let id =
                bay.member.as_ref().filter(|_| bay.is_online() && bay.stores && !bay.is_closed);
            id.is_some_and(|id| {
                !terms.avoid.contains(id)
                    && (terms.targets.is_empty() || terms.targets.contains(id))
            })
        };
        let moves = here.filter(|it| !terms.keep.contains(&it.id)).filter_map(|volume| {
            let to = (0..storage.bays.len()).find(|to| takes(*to) && !volume.is_on(*to))?;
            Some((volume.id.clone(), node, to))
        });
        let moves: Vec<_> = moves.collect();
        let answer = if moves.is_empty() { WORKING } else { BEGUN };
        storage.moves.extend(moves);
        answer
    }
}
