//! Plugins, configuration, the command line, and the operator as a process.

mod backends;
mod bad_config;
mod bad_plugins;
mod bundled;
mod calls;
mod cli_cleanup;
mod cli_drain;
mod cli_faults;
mod cli_offline;
mod cli_plan;
mod drivers;
pub mod endpoint;
mod entries;
mod process;
mod sources;
mod startup;

use crate::support::{shell, steps};
