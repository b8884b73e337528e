//! The decisions that no end-to-end test can stage at will.
