//! Finds the Kubernetes programs, or fetches them.

use std::{env, path::PathBuf, sync::OnceLock};

use anyhow::{Context, Result, anyhow};

use crate::tools;

const PROGRAMS: [&str; 5] =
    ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];
const PACKAGES: [&str; 3] = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd"];

/// Folders that together hold every program.
pub(super) struct Binaries(Vec<PathBuf>);

impl Binaries {
    /// Looks once per process, however many labs start.
    pub(super) async fn locate() -> Result<&'static Self> {
        static FOUND: OnceLock<Result<Binaries>> = OnceLock::new();
        let found = || FOUND.get_or_init(|| Self::installed().map_or_else(Self::fetch, Ok));
        tokio::task::spawn_blocking(found).await?.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    pub(super) fn path(&self, program: &str) -> Result<PathBuf> {
        let found = self.0.iter().map(|dir| dir.join(program)).find(|path| path.is_file());
        Ok(std::path::absolute(
            found.with_context(|| format!("{program} is not in {:?}", self.0))?,
        )?)
    }

    fn installed() -> Option<Self> {
        ["KUBEBUILDER_ASSETS", "PATH"]
            .into_iter()
            .filter_map(env::var_os)
            .map(|dirs| Self(env::split_paths(&dirs).collect()))
            .find(|found| PROGRAMS.iter().all(|program| found.path(program).is_ok()))
    }

    fn fetch() -> Result<Self> {
        let bin = tools::fetch(&PACKAGES).with_context(|| {
            format!("to use your own, put {} in KUBEBUILDER_ASSETS or on PATH", PROGRAMS.join(", "))
        })?;
        Ok(Self(vec![bin]))
    }
}
