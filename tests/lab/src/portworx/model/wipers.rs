//! The node wiper.

use std::collections::BTreeMap;

use super::{Cluster, Effect, Step, Work};

/// A wiper's pod that has not finished.
pub(in crate::portworx) struct Wiper {
    pub machine: usize,
    /// Whether it was given `-r`.
    pub removes_data: bool,
    /// Whether its container outlasts the wipe or is restarted after it.
    pub lingers: bool,
    pub state: WiperState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::portworx) enum WiperState {
    Running,
    Done,
    Failed,
}

impl Cluster {
    /// Takes every wiper, by its pod's UID. Those that are already known keep their state.
    pub fn observe_wipers(&mut self, seen: BTreeMap<String, Wiper>) {
        for (uid, _) in self.wipers.extract_if(.., |uid, _| !seen.contains_key(uid)) {
            self.agenda.cancel(&Step::Wipe(uid));
        }
        for (uid, wiper) in seen {
            if self.wipers.entry(uid.clone()).or_insert(wiper).state == WiperState::Running {
                self.schedule(Step::Wipe(uid));
            }
        }
    }

    pub(super) fn rearm_wipers(&mut self, machine: usize) {
        for (uid, wiper) in &mut self.wipers {
            if wiper.machine == machine && wiper.lingers && wiper.state == WiperState::Done {
                wiper.state = WiperState::Running;
                self.agenda.add(self.now, Step::Wipe(uid.clone()));
            }
        }
    }

    pub(super) fn finish_wipe(&mut self, uid: &str) {
        let Some(wiper) = self.wipers.get_mut(uid) else { return };
        if self.failing.contains(&Work::Wipe) {
            wiper.state = WiperState::Failed;
            return;
        }
        wiper.state = WiperState::Done;
        let (machine, removes_data) = (wiper.machine, wiper.removes_data);
        let member = self.machines[machine].member;

        self.uninstall(machine);
        if !removes_data {
            return self.record(member, |node| Effect::Uninstalled { node });
        }
        if self.is_listed(member) {
            let node = self.node_of(member);
            self.ledger.violation(format!("{node} was wiped while it had a member"));
        }
        self.destroy_replicas(member, "wiped");
        self.machines[machine].is_blank = true;
        self.machines[machine].in_maintenance = false;
        self.record(member, |node| Effect::Wiped { node });
    }
}
