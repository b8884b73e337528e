//! Plugins made with `plugin new`, and the examples, in each language.
