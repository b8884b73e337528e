//! Faults from their event to their recovery, on one node.
