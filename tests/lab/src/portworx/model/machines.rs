//! Portworx on one host: a systemd unit that the storage pod installs and steers by node label.

use std::mem;

use super::{Cluster, Effect, Format, Loss, MemberRef, Step, members::Standing};
use crate::backend::Model;

#[allow(clippy::struct_excessive_bools, reason = "they vary independently")]
pub(in crate::portworx) struct Machine {
    pub name: String,
    /// The size of each pool's drives. A storageless node has none.
    pub drives: Vec<u64>,
    /// Its latest member.
    pub member: MemberRef,
    pub host: Host,
    /// How many storage pods it has had.
    pub pods_seen: usize,
    pub is_cut_off: bool,
    /// What the storage pod's probe says, whatever the truth.
    pub forced_readiness: Option<bool>,
    pub(super) is_blank: bool,
    pub(super) is_running: bool,
    pub(super) in_maintenance: bool,
    /// The pod that installed the unit, if it is installed.
    pub(super) unit: Option<StoragePod>,
    is_wanted: bool,
    must_restart: bool,
    /// Whether the pod has yet to start the unit, as it does once unless told to stop.
    must_boot: bool,
    /// Why it is going down, or is down.
    pub(super) cause: Cause,
    pub(super) has_waited_for_pod: bool,
}

/// What Kubernetes says about a machine.
#[derive(Clone, Default, PartialEq, Eq)]
pub(in crate::portworx) struct Host {
    pub is_gone: bool,
    /// The label `px/service`.
    pub service: Option<String>,
    /// Whether `px/enabled` is `remove`.
    pub wants_uninstall: bool,
    pub may_host_kvdb: bool,
    pub pod: Option<StoragePod>,
}

#[derive(Clone, PartialEq, Eq)]
pub(in crate::portworx) struct StoragePod {
    pub uid: String,
    pub revision: String,
    pub args: Vec<String>,
}

impl StoragePod {
    fn values_of(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.args.windows(2).filter(move |pair| pair[0] == flag).flat_map(|pair| pair[1].split(','))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Request,
    Roll,
    Accident,
}

impl Machine {
    pub fn is_installed(&self) -> bool {
        self.unit.is_some()
    }

    fn has_power(&self) -> bool {
        !self.is_cut_off && !self.host.is_gone
    }

    /// Like the vendor's pod, acts on a label when it changes, and not on its removal.
    fn observe(&mut self, host: Host) {
        let before = mem::replace(&mut self.host, host.clone());
        let Some(pod) = host.pod else { return };
        let is_new = before.pod.is_none_or(|old| old.uid != pod.uid);
        if is_new {
            let has_changed = self.unit.as_ref().is_some_and(|unit| unit.revision != pod.revision);
            if has_changed && self.is_running {
                (self.must_restart, self.cause) = (true, Cause::Roll);
            }
            self.pods_seen += 1;
            (self.unit, self.must_boot, self.has_waited_for_pod) = (Some(pod), true, false);
        }
        if host.service.as_deref() != Some("stop") && mem::take(&mut self.must_boot) {
            self.is_wanted = true;
        }
        match host.service.as_deref().filter(|_| is_new || host.service != before.service) {
            Some("stop") => (self.is_wanted, self.cause) = (false, Cause::Request),
            Some("start") => self.is_wanted = true,
            Some("restart") => {
                (self.is_wanted, self.must_restart, self.cause) = (true, true, Cause::Request);
            }
            _ => {}
        }
    }
}

impl Cluster {
    /// Adds a machine on which Portworx already runs.
    pub fn add_machine(&mut self, name: String, drives: Vec<u64>, format: Format) {
        let member = self.enrol(self.machines.len(), format);
        let has_drives = !drives.is_empty();
        self.machines.push(Machine {
            name,
            drives,
            member,
            host: Host { may_host_kvdb: has_drives, ..Host::default() },
            pods_seen: 0,
            is_cut_off: false,
            forced_readiness: None,
            is_blank: false,
            is_running: true,
            in_maintenance: false,
            unit: None,
            is_wanted: true,
            must_restart: false,
            must_boot: false,
            cause: Cause::Request,
            has_waited_for_pod: false,
        });
        self.equip(member);
        if has_drives {
            self.kvdb.offer_seat(member);
        }
    }

    pub fn find_machine(&self, name: &str) -> Option<usize> {
        self.machines.iter().position(|machine| machine.name == name)
    }

    pub fn observe_host(&mut self, index: usize, host: Host) {
        let uninstalls = host.wants_uninstall && host.pod.is_some();
        self.machines[index].observe(host);
        if uninstalls && self.machines[index].is_installed() {
            self.uninstall(index);
            self.record(self.machines[index].member, |node| Effect::Uninstalled { node });
        }
    }

    /// Whether the wait for a new pod on a cordoned node is over. Asking begins it.
    pub fn await_cordoned_restart(&mut self, index: usize) -> bool {
        if !self.machines[index].has_waited_for_pod {
            self.schedule(Step::Recreate(index));
            self.advance(self.now);
        }
        self.machines[index].has_waited_for_pod
    }

    /// Whether the storage pod's readiness probe passes.
    pub fn is_settled(&self, index: usize) -> bool {
        self.is_online(self.machines[index].member) && !self.machines[index].must_restart
    }

    pub fn set_maintenance(&mut self, member: MemberRef, enter: bool) {
        let index = self[member].machine;
        match (self.machines[index].in_maintenance, enter) {
            (false, true) => self.withdraw(index, Cause::Request, |it| it.in_maintenance = true),
            (true, false) => {
                self.machines[index].in_maintenance = false;
                self.catch_up(member);
                self.record(member, |node| Effect::Started { node });
            }
            _ => {}
        }
    }

    pub(super) fn follow_machines(&mut self) {
        for index in 0..self.machines.len() {
            let machine = &mut self.machines[index];
            if !machine.is_running {
                machine.must_restart = false;
                if machine.is_wanted && machine.is_installed() && machine.has_power() {
                    self.schedule(Step::Start(index));
                } else {
                    self.agenda.cancel(&Step::Start(index));
                }
            } else if !machine.has_power() {
                self.go_down(index, Cause::Accident);
            } else if !machine.is_wanted || machine.must_restart {
                // Never called off: a later start comes after it.
                self.schedule(Step::Stop(index));
            }
        }
    }

    pub(super) fn uninstall(&mut self, index: usize) {
        self.go_down(index, Cause::Request);
        let machine = &mut self.machines[index];
        (machine.unit, machine.is_wanted, machine.must_boot) = (None, false, false);
    }

    pub(super) fn go_down(&mut self, index: usize, cause: Cause) {
        self.agenda.cancel(&Step::Stop(index));
        self.agenda.cancel(&Step::Provision(index));
        if self.machines[index].is_running {
            self.withdraw(index, cause, |it| (it.is_running, it.cause) = (false, cause));
        }
    }

    /// Takes a member out of service by `change`, and records the harm.
    fn withdraw(&mut self, index: usize, cause: Cause, change: impl FnOnce(&mut Machine)) {
        let (member, node) = (self.machines[index].member, self.machines[index].name.clone());
        let (had_quorum, had_kvdb) = (self.has_quorum(), self.has_kvdb_quorum());
        if cause == Cause::Request {
            self.record_stranded_volumes(member);
        }
        self.outdate_replicas(member);
        change(&mut self.machines[index]);

        match cause {
            Cause::Request => self.record(member, |node| Effect::Stopped { node }),
            Cause::Roll => self.record(member, |node| Effect::Rolled { node }),
            Cause::Accident => return,
        }
        if had_quorum && !self.has_quorum() {
            self.ledger.losses.push(Loss::Quorum { node: node.clone() });
        }
        if had_kvdb && !self.has_kvdb_quorum() {
            self.ledger.losses.push(Loss::KvdbQuorum { node });
        }
    }

    /// A removed member cannot start until its identity is wiped.
    pub(super) fn start(&mut self, index: usize) -> bool {
        let machine = &self.machines[index];
        if !machine.is_installed() {
            return true;
        }
        if machine.is_blank {
            self.machines[index].member = self.enrol(index, self.format_for(index));
            self.machines[index].is_blank = false;
        }
        let member = self.machines[index].member;
        match self[member].standing {
            Standing::Leaving | Standing::Removed => return false,
            Standing::Joining => self.schedule(Step::Provision(index)),
            Standing::Full => {
                self.equip(member);
                if self.machines[index].cause == Cause::Request {
                    self.record(member, |node| Effect::Started { node });
                }
            }
        }
        self.machines[index].is_running = true;
        self.catch_up(member);
        self.rearm_wipers(index);
        true
    }

    pub(super) fn provision(&mut self, index: usize) {
        let member = self.machines[index].member;
        let format = self[member].format;
        self.equip(member);
        self.record(member, |node| Effect::Joined { node, format });
    }

    fn format_for(&self, index: usize) -> Format {
        let Some(unit) = &self.machines[index].unit else { return Format::V1 };
        let asks = unit.values_of("-T").any(|store| store.eq_ignore_ascii_case("PX-StoreV2"));
        let may_mix = unit.values_of("-rt_opts").any(|option| option == "allow_mixed_mode=1");
        let is_converted = self.machines.iter().all(|it| self[it.member].format == Format::V2);
        if asks && (may_mix || is_converted) { Format::V2 } else { Format::V1 }
    }
}
