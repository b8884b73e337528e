//! Taking nodes out and bringing them back.

mod annotations;
mod budgets;
mod checks;
mod cordons;
mod evictions;
mod failover;
mod lifecycle;
mod nodes;
mod order;
mod resource;
pub mod rig;
mod rules;
mod volumes;
