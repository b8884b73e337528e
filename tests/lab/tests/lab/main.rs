//! The lab does what its manual promises.

#![cfg(test)]

mod builders;
mod lifetime;
mod proxy;
mod simulation;
