//! Plugins from registries and ConfigMaps, and their signatures.
