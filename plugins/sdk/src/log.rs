//! Writes to the operator's log. Without the `log` grant, lines are discarded.

use std::fmt::Display;

pub use crate::bindings::wit::log::Level;
use crate::imports;

/// Logs a detail that helps to debug the plugin.
pub fn debug(message: impl Display) {
    imports::log::write(Level::Debug, &message.to_string());
}

/// Logs an ordinary event.
pub fn info(message: impl Display) {
    imports::log::write(Level::Info, &message.to_string());
}

/// Logs something that may need attention.
pub fn warn(message: impl Display) {
    imports::log::write(Level::Warn, &message.to_string());
}

/// Logs a fault.
pub fn error(message: impl Display) {
    imports::log::write(Level::Error, &message.to_string());
}
