//! The flags and the bundled components of every command that runs plugins.

use std::path::PathBuf;

use haulout_operator::{
    observe::Direct,
    plugins::{Bundled, Loader, Policy, Registries},
};
use haulout_runtime::{Cluster, Options, Sandbox};

/// The components that `build.rs` made from `plugins/`.
pub static BUNDLED: Bundled = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

#[derive(clap::Args)]
#[command(next_help_heading = "Plugins")]
#[expect(clippy::struct_field_names, reason = "the fields name the flags")]
pub struct PluginPaths {
    /// The folder of `file:` plugins. A preflight check dropped into it runs without an entry
    #[arg(long, env = "HAULOUT_PLUGIN_DIR", value_name = "DIR")]
    pub plugin_dir: Option<PathBuf>,
    /// The folder below which plugins may be granted files
    #[arg(long, env = "HAULOUT_FILES_DIR", value_name = "DIR")]
    files_dir: Option<PathBuf>,
    /// Where to keep compiled and pulled plugins [default: ~/.cache/haulout]
    #[arg(long, env = "HAULOUT_CACHE", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl PluginPaths {
    fn cache_dir(&self) -> Option<PathBuf> {
        self.cache_dir.clone().or_else(haulout_guest_build::user_cache)
    }

    pub fn loader(&self, cluster: Option<&Direct>, policy: Policy) -> anyhow::Result<Loader> {
        let registries = Registries { cluster: cluster.cloned(), cache_dir: self.cache_dir() };
        Ok(Loader::new(self.sandbox(cluster)?, BUNDLED, policy).with_registries(registries))
    }

    pub fn sandbox(&self, cluster: Option<&Direct>) -> anyhow::Result<Sandbox> {
        Sandbox::new(Options {
            cache_dir: self.cache_dir(),
            files_dir: self.files_dir.clone(),
            cluster: cluster
                .cloned()
                .map(|Direct { client, namespace }| Cluster { client, namespace }),
        })
    }
}
