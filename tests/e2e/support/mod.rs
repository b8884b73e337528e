//! A lab with Haulout installed, and the operator as a process.

mod operator;
mod site;

pub use operator::Operator;
pub use site::{NAMESPACE, Site};
