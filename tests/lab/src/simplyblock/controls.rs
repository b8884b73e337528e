//! Stalling work, and breaking requests and nodes.

use super::{Call, ClusterStatus, Fault, Injected, Simplyblock, Status, Work, model::GIB};
use crate::{Trap, backend::Moment, eventually};

impl Simplyblock {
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

    /// Lets a fault strike the next `times` requests of a [`Route`](super::Route) or a [`Call`].
    pub fn fail(&self, call: impl Into<Call>, fault: Fault, times: usize) -> Injected {
        self.api.faults.inject(call.into(), fault, times)
    }

    /// Lets a fault strike every such request, until it is cleared.
    pub fn fail_always(&self, call: impl Into<Call>, fault: Fault) -> Injected {
        self.fail(call, fault, usize::MAX)
    }

    /// Makes the whole API unreachable, until that is cleared.
    pub fn cut_off(&self) -> Injected {
        self.fail_always(Call::any(), Fault::Unreachable)
    }

    /// Holds the next such request before it takes effect. Released, it goes on without its client.
    #[must_use = "dropping the trap releases the request"]
    pub fn trap_before(&self, call: impl Into<Call>) -> Trap {
        self.api.faults.trap(Moment::Before, call.into())
    }

    /// Holds the reply to the next such request, which has taken effect.
    #[must_use = "dropping the trap releases the reply"]
    pub fn trap_after(&self, call: impl Into<Call>) -> Trap {
        self.api.faults.trap(Moment::After, call.into())
    }

    /// Likewise, for the next request that a function picks.
    #[must_use = "dropping the trap releases the reply"]
    pub fn trap_after_if(
        &self,
        picks: impl FnMut(&crate::Request) -> bool + Send + 'static,
    ) -> Trap {
        self.api.faults.trap_if(Moment::After, picks)
    }

    /// Lets one more shutdown be answered with 202, and come to nothing.
    pub fn ignore_next_shutdown(&self) {
        self.shared.change(|cluster| cluster.shutdowns_to_ignore += 1);
    }

    /// Lets one more migration fail at the end of its copy.
    pub fn fail_next_migration(&self) {
        self.shared.change(|cluster| cluster.migrations_to_fail += 1);
    }

    /// Makes path checks fail, or stop doing so.
    pub fn set_path_checks_failing(&self, are_failing: bool) {
        self.shared.change(|cluster| cluster.are_path_checks_failing = are_failing);
    }

    /// Gives a node a status at once, which ends its shutdown or restart.
    pub fn set_status(&self, id: &str, status: Status) {
        self.shared.change(|cluster| cluster.set_status(cluster.node_named(id), status));
    }

    /// Forces the cluster's status. With `Active`, it follows the nodes again.
    pub fn set_cluster_status(&self, status: ClusterStatus) {
        self.shared.change(|cluster| cluster.forced_status = status);
    }

    /// Makes a node fail its health check, across restarts too, or stop doing so.
    pub fn set_healthy(&self, id: &str, is_healthy: bool) {
        self.change_node(id, |node| node.is_sound = is_healthy);
    }

    /// Keeps a node's pod from being Ready, across restarts too, or stops doing so.
    pub fn set_pod_ready(&self, id: &str, is_ready: bool) {
        self.change_node(id, |node| node.pod.is_ready = is_ready);
    }

    /// Sets a node's size in GiB. It counts as full at 90%, and zero means that it is not known.
    pub fn set_capacity(&self, id: &str, gib: u64) {
        self.change_node(id, |node| node.size = gib * GIB);
    }

    /// Sets the most volumes that a node may have.
    pub fn set_max_volumes(&self, id: &str, count: usize) {
        self.change_node(id, |node| node.max_volumes = count);
    }

    /// Has devices catch up, as after a restart. Hold [`Work::Rebalancing`] to keep the flag up.
    pub fn start_rebalancing(&self) {
        self.shared.change(|cluster| cluster.has_device_tasks = true);
    }
}
