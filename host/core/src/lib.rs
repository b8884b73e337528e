//! Haulout's decisions, as pure functions.
