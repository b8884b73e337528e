//! A stand-in for the world, so that a plugin can be tested under its real limits and grants.

use std::{path::PathBuf, sync::Arc};

use super::Cluster;
use crate::wit::{HttpError, HttpRequest, HttpResponse, LogLevel};

/// What a rehearsed plugin reaches in place of the sandbox's own [`Options`](crate::Options).
pub struct Stage {
    /// Serves its reads from the Kubernetes API.
    pub cluster: Cluster,
    /// The directory that the paths of its files grants are relative to.
    pub files_dir: PathBuf,
    /// Takes the place of the network and of the operator's log.
    pub script: Arc<dyn Script>,
}

/// Hears what a rehearsed plugin sends out. It is called on the plugin's task, and must not block.
pub trait Script: Send + Sync {
    /// Answers a request that the grants allow.
    fn reply(&self, request: &HttpRequest) -> Result<HttpResponse, HttpError>;

    /// Takes a line of its log, whether or not it has the `log` grant.
    fn log(&self, level: LogLevel, line: String);
}
