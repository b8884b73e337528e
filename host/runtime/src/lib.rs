//! The sandbox that Haulout's plugins run in.
