//! The webhooks and their certificates.
