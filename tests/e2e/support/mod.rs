//! A lab with Haulout installed, and the operator as a process.

pub mod chart;
pub mod events;
mod operator;
pub mod shell;
mod site;
pub mod steps;
pub mod terminal;
pub mod webhooks;

pub use operator::Operator;
pub use site::{NAMESPACE, Site};
