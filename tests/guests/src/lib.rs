//! Components that the tests load.
