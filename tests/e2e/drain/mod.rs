//! Taking nodes out and bringing them back.

mod lifecycle;
