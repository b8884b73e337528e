//! `plugin test` and `plan --plugin`.
