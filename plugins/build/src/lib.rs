//! Builds Rust crates into WebAssembly components.
