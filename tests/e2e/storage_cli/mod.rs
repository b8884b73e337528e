//! Storage work, as the commands and the metrics show and steer it.

mod abandoning;
mod metrics;
mod migration;
mod plan;
mod steering;
mod workers;
