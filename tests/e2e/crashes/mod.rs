//! Every workflow, with its operator killed, frozen or left with stale caches at its writes.
//!
//! Each is run undisturbed, and then again under a plan of blows. At each of its checkpoints the
//! cluster must come to rest in the same state. `HAULOUT_SOAK=1` strikes at every write and
//! backend call; without it, at a sample.

mod fuse;
mod outage;
mod snapshot;
mod sweep;
mod workflows;
