//! Haulout's custom resources and configuration.

pub mod config;
pub mod names;
pub mod units;
