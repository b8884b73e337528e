//! Haulout's controllers.
