//! What a guest can call, one module for each interface.
//!
//! An import fails in one of two ways. What the world did, such as a server that is down, is an
//! error value for the plugin to handle. What the plugin or its configuration did, such as a use
//! without a grant, is a [`Fault`] that ends the call, so that no plugin can turn it into a pass.

mod cluster;
mod files;
mod http;
mod kubernetes;
mod log;
mod reads;
mod stage;
mod target;
mod wasi;

use std::{collections::HashSet, mem, sync::Arc};

pub use cluster::Cluster;
use haulout_api::config::{FilesGrant, Grants, KubernetesGrant, Limits};
pub use reads::{Collection, Reads};
pub use stage::{Script, Stage};
pub use target::Target;
use wasmtime::{
    Engine,
    component::{HasSelf, Linker},
};

use self::{http::Endpoint, log::Log, target::Question, wasi::Wasi};
use crate::{
    ConfigureError, Fault, Options,
    limit::Memory,
    wit::{self, AnyPlugin},
};

/// Offers every import to every component. Grants are checked at each use.
pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    AnyPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
    Ok(linker)
}

/// The validated limits and grants of one plugin, which its instances share.
pub(crate) struct Access {
    pub name: String,
    pub limits: Limits,
    log: log::Grant,
    kubernetes: Vec<KubernetesGrant>,
    endpoints: Vec<Endpoint>,
    directories: Vec<FilesGrant>,
    options: Arc<Options>,
    script: Option<Arc<dyn Script>>,
}

impl Access {
    pub fn new(
        name: String,
        limits: Limits,
        grants: Grants,
        options: Arc<Options>,
        script: Option<Arc<dyn Script>>,
    ) -> Result<Self, ConfigureError> {
        unique_names("http", grants.http.iter().map(|grant| &grant.name))?;
        unique_names("files", grants.files.iter().map(|grant| &grant.name))?;
        Ok(Self {
            name,
            limits,
            log: if grants.log { log::Grant::Granted } else { log::Grant::withheld() },
            kubernetes: validate_each("kubernetes", grants.kubernetes, kubernetes::validate)?,
            endpoints: validate_each("http", grants.http, Endpoint::new)?,
            directories: validate_each("files", grants.files, files::validate)?,
            options,
            script,
        })
    }

    /// What a component has before it is any plugin.
    pub fn none() -> Self {
        Self {
            name: String::new(),
            limits: Limits::default(),
            log: log::Grant::Ungrantable,
            kubernetes: Vec::new(),
            endpoints: Vec::new(),
            directories: Vec::new(),
            options: Arc::default(),
            script: None,
        }
    }

    fn cluster(&self) -> Result<&Cluster, Fault> {
        self.options.cluster.as_ref().ok_or(Fault::NoCluster)
    }
}

/// What is wrong with one field of a grant.
struct BadGrant {
    field: &'static str,
    message: String,
}

impl BadGrant {
    fn new(field: &'static str, message: impl Into<String>) -> Self {
        Self { field, message: message.into() }
    }

    fn at(self, capability: &str, index: usize) -> ConfigureError {
        let path = vec![capability.into(), index.to_string(), self.field.into()];
        ConfigureError::Grant { path, message: self.message }
    }
}

fn validate_each<G, T>(
    capability: &str,
    grants: Vec<G>,
    validate: impl Fn(G) -> Result<T, BadGrant>,
) -> Result<Vec<T>, ConfigureError> {
    (grants.into_iter().enumerate())
        .map(|(index, grant)| validate(grant).map_err(|bad| bad.at(capability, index)))
        .collect()
}

fn unique_names<'a>(
    capability: &str,
    names: impl Iterator<Item = &'a String>,
) -> Result<(), ConfigureError> {
    let mut seen = HashSet::new();
    match names.enumerate().find(|(_, name)| !seen.insert(*name)) {
        Some((index, name)) => {
            let message = format!("{name:?} is granted twice; rename or remove one");
            Err(BadGrant::new("name", message).at(capability, index))
        }
        None => Ok(()),
    }
}

/// The host's side of one instance.
pub(crate) struct Host {
    pub memory: Memory,
    access: Arc<Access>,
    log: Arc<Log>,
    wasi: Wasi,
    /// Absent while the instance starts, describes itself or rests in the pool.
    question: Option<Question>,
    reads: Reads,
}

impl Host {
    pub fn new(access: Arc<Access>) -> Self {
        let log = Arc::new(Log::new(access.clone()));
        Self {
            memory: Memory::new(access.limits.memory),
            wasi: Wasi::new(&log),
            access,
            log,
            question: None,
            reads: Reads::default(),
        }
    }

    pub fn limits(&self) -> &Limits {
        &self.access.limits
    }

    pub fn open_question(&mut self, node: &wit::Node, target: Arc<dyn Target>) {
        self.question = Some(Question::new(node, target));
    }

    pub fn close_question(&mut self) -> Reads {
        self.question = None;
        mem::take(&mut self.reads)
    }

    /// Ends a call into the guest: finishes its log, and explains its failure.
    pub fn conclude<T>(&self, outcome: wasmtime::Result<T>) -> Result<T, Fault> {
        let last_error = self.log.end_call();
        outcome.map_err(|error| Fault::diagnose(&error, self.limits(), last_error))
    }

    /// The question being answered, without which `interface` may not be used.
    fn question(&self, interface: &'static str) -> Result<&Question, Fault> {
        self.question.as_ref().ok_or(Fault::TooEarly(interface))
    }
}

impl wit::imports::types::Host for Host {}
