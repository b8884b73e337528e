//! The sandbox, tested through real components.
