//! A real Kubernetes control plane on loopback, with simulated nodes.
//!
//! etcd, the API server, the controller manager and the scheduler are the real programs, so
//! workloads, disruption budgets, eviction and RBAC behave as in production. No container runs.
//!
//! ```no_run
//! use haulout_lab::{Lab, until};
//!
//! # async fn example() {
//! let lab = Lab::start().await;
//! lab.add_node("n1").await;
//! lab.add_node("n2").label("pool", "gpu").allocatable("nvidia.com/gpu", "8").await;
//! lab.add_deployment("web", 3).preferring("n1").await;
//! lab.add_pdb("web").max_unavailable(1).await;
//!
//! lab.kubectl(&["drain", "n1"]).await;
//! until("n1 to be empty", async || lab.pods_on("n1").await, Vec::is_empty).await;
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | create objects | the `Lab::add_…` [builders], [`Lab::apply`] |
//! | read and change them | [`Lab::get`], [`Lab::list`], [`Lab::patch`], [`Lab::delete`], [`Lab::client`] |
//! | wait, with no sleeps | [`Lab::wait_for`], [`Lab::wait_until_gone`], [`eventually`], [`until`] |
//! | slow or stall a pod or volume, break a node | [annotations], [`Lab::set_health`] |
//! | run a process that dies with the lab | [`Lab::command`] |
//! | give it a service account's rights | [`Lab::run_operator_as`] |
//! | record, delay, pause or lose its requests | [`Lab::proxy`] |
//! | add a simulated storage backend | [`Lab::add_portworx`], [portworx]; [`Lab::add_simplyblock`], [simplyblock]; [`Lab::add_longhorn`], [longhorn] |
//! | use a cluster by hand | `haulout-lab up` |
//!
//! Objects are named `NAME` in the default namespace and `NAMESPACE/NAME` elsewhere. Helpers panic
//! on failure, and every wait gives up after 90 seconds.
//!
//! # What is simulated
//!
//! Every Node, however it was created, gets a kubelet. A pod bound to it turns Running and Ready at
//! once, and is gone as soon as it is deleted. A pod that mounts a claim bound to a CSI volume gets
//! a VolumeAttachment and an entry in the node's `status.volumesAttached`, until no unfinished pod
//! there uses the volume. A pod with the image `lab/pass` succeeds at once, and one with `lab/fail`
//! fails, which is how a Job is given its outcome.
//!
//! Unlike in production, a cordon adds no `unschedulable` taint (the scheduler honours it anyway),
//! `NoExecute` taints evict nothing, a deleted node's pods stay, nothing provisions volumes or
//! default service accounts, and the API server throttles no one.
//!
//! # Programs and clean-up
//!
//! The programs come from `KUBEBUILDER_ASSETS` or `PATH` if either has all five, kubectl included.
//! Otherwise the first start fetches them from conda-forge into the user's cache.
//!
//! Each lab has its own port and temporary folder, so any number can run at once. Its processes and
//! files go when the [`Lab`] is dropped or its owner ends, even by SIGKILL. Only the API server of a
//! [recycled](Lab::start_recycled) lab stays until then, for the next one.

#![allow(
    clippy::expect_used,
    clippy::missing_panics_doc,
    clippy::panic,
    reason = "a failure in the lab is a failure of the test that uses it"
)]

pub mod annotations;
mod backend;
mod background;
pub mod builders;
mod control_plane;
mod lab;
pub mod longhorn;
mod objects;
pub mod pods;
pub mod portworx;
mod proxy;
pub mod simplyblock;
mod simulation;
mod tools;
mod wait;

pub use annotations::Health;
pub use control_plane::access::Identity;
pub use lab::{Components, Lab};
pub use objects::Object;
pub use proxy::{Proxy, Request, Trap};
pub use tools::tool;
pub use wait::{Outcome, eventually, renew_patience, until};
