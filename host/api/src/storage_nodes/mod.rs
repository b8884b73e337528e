//! The kinds of the group `storage.simplyblock.io`. Their fields and values are their vendor's.
//!
//! Haulout provisions no storage. Of each spec it reads a few fields, and the rest are kept as they
//! are. The first three kinds mirror a backend; the fourth asks for work.

mod cluster;
mod node;
pub mod ops;
mod set;

pub use cluster::{StorageCluster, StorageClusterSpec, StorageClusterStatus};
pub use node::{Ports, Resources, StorageNode, StorageNodeSpec, StorageNodeStatus};
pub use ops::StorageNodeOps;
pub use set::{DrainEntry, NodeEntry, StorageNodeSet, StorageNodeSetSpec, StorageNodeSetStatus};

/// Their API group.
pub const GROUP: &str = "storage.simplyblock.io";
