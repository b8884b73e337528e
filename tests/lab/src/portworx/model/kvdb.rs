//! The internal key-value store.

use std::collections::BTreeSet;

use super::{Cluster, MemberRef, Step};

const SEATS: usize = 3;

#[derive(Default)]
pub(in crate::portworx) struct Kvdb {
    pub seats: Vec<MemberRef>,
    /// Members whose KVDB is unhealthy though they are online. They keep their seats.
    pub broken: BTreeSet<MemberRef>,
}

impl Kvdb {
    pub(super) fn offer_seat(&mut self, member: MemberRef) {
        if self.seats.len() < SEATS {
            self.seats.push(member);
        }
    }
}

impl Cluster {
    pub fn is_kvdb_healthy(&self, member: MemberRef) -> bool {
        self.is_online(member) && !self.kvdb.broken.contains(&member)
    }

    pub fn has_kvdb_quorum(&self) -> bool {
        let healthy = self.kvdb.seats.iter().filter(|&&member| self.is_kvdb_healthy(member));
        healthy.count() > self.kvdb.seats.len() / 2
    }

    pub(super) fn follow_kvdb(&mut self) {
        let has_vacancy = self.kvdb.seats.len() < SEATS || self.absentee().is_some();
        if has_vacancy && self.candidate().is_some() {
            self.schedule(Step::Failover);
        } else {
            self.agenda.cancel(&Step::Failover);
        }
    }

    pub(super) fn fail_over(&mut self) -> bool {
        let Some(candidate) = self.candidate().filter(|_| self.has_kvdb_quorum()) else {
            return false;
        };
        if let Some(seat) = self.absentee() {
            self.kvdb.seats.remove(seat);
        }
        self.kvdb.offer_seat(candidate);
        true
    }

    fn absentee(&self) -> Option<usize> {
        self.kvdb.seats.iter().position(|&member| !self.is_online(member))
    }

    fn candidate(&self) -> Option<MemberRef> {
        let eligible = self.machines.iter().filter(|machine| machine.host.may_host_kvdb);
        let mut members = eligible.map(|machine| machine.member);
        members.find(|&member| self.is_online(member) && !self.kvdb.seats.contains(&member))
    }
}
