//! Write Haulout plugins in Rust.
//!
//! A plugin is a struct whose fields are its settings. Implement [`Plugin`] and either
//! [`Preflight`], [`AnnotationPolicy`], [`QuarantineRules`] or the traits of a [`driver`] for it,
//! and export it.
//!
//! ```
//! use haulout_sdk::{Answer, Plugin, Preflight, Request, Result, target};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct MaxPods {
//!     /// The most pods that one drain may evict.
//!     limit: usize,
//! }
//!
//! impl Plugin for MaxPods {}
//!
//! impl Preflight for MaxPods {
//!     fn check(&self, _: &Request) -> Result<Answer> {
//!         Ok(match target::leaving_pods().len() {
//!             count if count > self.limit => Answer::wait(format!("too many pods: {count}")),
//!             _ => Answer::pass(),
//!         })
//!     }
//! }
//!
//! haulout_sdk::export_preflight!(MaxPods);
//!
//! // Natively, the plugin runs against a fake host.
//! use haulout_sdk::testing::{Host, json, node, pod};
//! let mut host = Host::new(node("worker-1")).pod(pod("shop", "web"));
//! assert_eq!(host.check::<MaxPods>(json!({"limit": 0}))?, Answer::wait("too many pods: 1"));
//! # Ok::<(), haulout_sdk::Error>(())
//! ```

pub mod annotation;
pub mod backend;
#[doc(hidden)]
pub mod bindings;
pub mod driver;
#[doc(hidden)]
pub mod export;
pub mod files;
pub mod http;
pub mod kubernetes;
pub mod log;
mod plugin;
mod preflight;
pub mod quarantine;
pub mod selector;
mod settings;
pub mod storage;
pub mod target;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
pub mod text;
mod types;

pub use anyhow::{Context, Error, Result, bail, ensure};

pub use crate::annotation::AnnotationPolicy;
#[cfg(target_arch = "wasm32")]
use crate::bindings::wit as imports;
pub use crate::plugin::{Need, Plugin};
pub use crate::preflight::{Answer, Finding, Preflight, Verdict};
pub use crate::quarantine::QuarantineRules;
pub use crate::settings::SettingsError;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing::imports;
pub use crate::types::{Controller, Node, Pod, PodPhase, Request, Taint, Workflow};
