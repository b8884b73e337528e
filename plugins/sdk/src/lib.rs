//! Write Haulout plugins in Rust.
