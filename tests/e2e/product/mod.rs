//! Plugins, configuration, the command line, and the operator as a process.
