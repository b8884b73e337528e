//! The folders that `haulout plugin new` makes.
