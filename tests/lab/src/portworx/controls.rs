//! Stalling work, and breaking requests and nodes.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Call, Fault, Injected, Lock, Portworx, Work, model::GIB};
use crate::{Lab, Trap, backend::Moment, eventually};

impl Portworx {
    /// From now on, work of this kind begins and does not finish.
    pub fn hold(&self, work: Work) {
        self.shared.change(|cluster| cluster.agenda.held.insert(work));
    }

    /// Lets it finish.
    pub fn release(&self, work: Work) {
        self.shared.change(|cluster| cluster.agenda.held.remove(&work));
    }

    /// Waits until work of this kind is under way. [Hold](Self::hold) it first, or it may be missed.
    pub async fn wait_for_work(&self, work: Work) {
        let has_begun = async || self.shared.with(|cluster| cluster.agenda.has_begun(work));
        eventually(&format!("{work:?} to begin"), has_begun).await;
    }

    /// Lets a fault strike the next `times` matching requests.
    pub fn fail(&self, call: Call, fault: Fault, times: usize) -> Injected {
        self.api.faults.inject(call, fault, times)
    }

    /// Lets a fault strike every matching request, until it is cleared.
    pub fn fail_always(&self, call: Call, fault: Fault) -> Injected {
        self.fail(call, fault, usize::MAX)
    }

    /// Holds the next matching request before it takes effect.
    ///
    /// Once released it goes on, even if its client is dead. To lose it instead, let a fault strike
    /// the same call once before releasing it.
    #[must_use = "dropping the trap releases the request"]
    pub fn trap_before(&self, call: Call) -> Trap {
        self.api.faults.trap(Moment::Before, call)
    }

    /// Holds the reply to the next matching request, which has taken effect.
    #[must_use = "dropping the trap releases the reply"]
    pub fn trap_after(&self, call: Call) -> Trap {
        self.api.faults.trap(Moment::After, call)
    }

    /// Likewise, for the next request that a function picks.
    #[must_use = "dropping the trap releases the reply"]
    pub fn trap_after_if(
        &self,
        picks: impl FnMut(&crate::Request) -> bool + Send + 'static,
    ) -> Trap {
        self.api.faults.trap_if(Moment::After, picks)
    }

    /// Cuts Portworx on a node off at once, or lets it start again. Kubernetes notices only its pods.
    pub fn set_offline(&self, node: &str, is_offline: bool) {
        self.shared.change(|cluster| {
            let machine = cluster.machine_named(node);
            cluster.machines[machine].is_cut_off = is_offline;
        });
    }

    /// Makes the node's member report `STATUS_STORAGE_DEGRADED`, or stop.
    pub fn set_degraded(&self, node: &str, is_degraded: bool) {
        self.shared.change(|it| it.member_mut(it.member_on(node)).is_degraded = is_degraded);
    }

    /// Makes the node's KVDB member unhealthy while it stays online and keeps its seat, or heals it.
    pub fn set_kvdb_unhealthy(&self, node: &str, is_unhealthy: bool) {
        self.shared.change(|cluster| {
            let member = cluster.member_on(node);
            include(&mut cluster.kvdb.broken, member, is_unhealthy);
        });
    }

    /// Forces the storage pod's readiness. With `None` it follows Portworx again.
    pub fn set_pod_ready(&self, node: &str, is_ready: Option<bool>) {
        self.shared.change(|cluster| {
            let machine = cluster.machine_named(node);
            cluster.machines[machine].forced_readiness = is_ready;
        });
    }

    /// Makes wipers' pods fail without wiping, or stop doing so.
    pub fn set_wipers_failing(&self, are_failing: bool) {
        self.shared.change(|cluster| include(&mut cluster.failing, Work::Wipe, are_failing));
    }

    /// Makes attachment jobs end `FAILED` without deleting pods, or stop doing so.
    pub fn set_attachment_jobs_failing(&self, are_failing: bool) {
        self.shared.change(|it| include(&mut it.failing, Work::AttachmentJob, are_failing));
    }

    /// Sets the size of each of the node's pools, in GiB, until it is rebuilt.
    ///
    /// A pool is full, and its member `STATUS_STORAGE_DOWN`, at the higher of 90% and its size less
    /// 100 GiB.
    pub fn set_pool_size(&self, node: &str, gib: u64) {
        self.shared.change(|cluster| {
            for pool in &mut cluster.member_mut(cluster.member_on(node)).pools {
                pool.size = gib * GIB;
            }
        });
    }

    /// Starts a rebalance job, as an administrator would.
    pub fn start_rebalance(&self) {
        self.shared.change(super::Cluster::rebalance);
    }

    /// From now on, deleting a snapshot is no violation.
    pub fn allow_snapshot_deletion(&self) {
        self.shared.change(|cluster| cluster.may_delete_snapshots = true);
    }

    /// Takes a lock on the cloud-drive ConfigMap that lasts an hour.
    pub async fn lock_cloud_drives(&self, lab: &Lab, lock: Lock) {
        self.set_lock(lab, Some((lock, Timestamp::now() + SignedDuration::from_hours(1)))).await;
    }

    /// Leaves a lock on it that has expired, as a node that crashed would.
    pub async fn abandon_cloud_drives_lock(&self, lab: &Lab, lock: Lock) {
        self.set_lock(lab, Some((lock, Timestamp::now() - SignedDuration::from_mins(1)))).await;
    }

    /// Removes its locks.
    pub async fn unlock_cloud_drives(&self, lab: &Lab) {
        self.set_lock(lab, None).await;
    }

    async fn set_lock(&self, lab: &Lab, lock: Option<(Lock, Timestamp)>) {
        let sets = self.drive_sets.as_ref().expect("only cloud drives have a ConfigMap");
        eventually("the lock to be set", async || sets.set_lock(lab.client(), lock).await).await;
    }
}

fn include<T: Ord>(set: &mut BTreeSet<T>, item: T, is_included: bool) {
    if is_included {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}
