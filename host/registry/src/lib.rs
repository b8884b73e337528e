//! Plugins in OCI registries, and their signatures.
