//! What must hold for any input. Each test here is a fuzz target too.

mod answers;
mod config;
mod faults;
mod stored;
