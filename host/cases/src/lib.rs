//! Runs a plugin's test cases in the sandbox, with no cluster.
