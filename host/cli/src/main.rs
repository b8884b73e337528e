//! The `haulout` command.

fn main() {}
