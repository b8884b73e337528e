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
mod storage;
mod tap;
mod target;
mod wasi;
mod writes;

use std::{collections::HashSet, mem, sync::Arc};

pub use cluster::Cluster;
use haulout_api::config::{FilesGrant, KubernetesGrant, Limits};
pub use reads::{Collection, Reads};
pub use stage::{Script, Stage};
pub use tap::{Delivery, HttpFate, Tap, Write};
pub use target::Target;
use wasmtime::{
    Engine,
    component::{HasSelf, Linker},
};

use self::{http::Endpoint, log::Log, target::Question, wasi::Wasi};
use crate::{
    ConfigureError, Fault, Kind, Options, Setup,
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
    read_only: bool,
    log: log::Grant,
    storage: bool,
    kubernetes: Vec<KubernetesGrant>,
    endpoints: Vec<Endpoint>,
    directories: Vec<FilesGrant>,
    options: Arc<Options>,
    rig: Option<Rig>,
}

/// What a test has put between a plugin and the world.
pub(crate) enum Rig {
    Script(Arc<dyn Script>),
    Tap(Arc<dyn Tap>),
}

impl Access {
    pub fn new(
        kind: Kind,
        Setup { name, limits, grants, read_only, .. }: Setup,
        options: Arc<Options>,
        rig: Option<Rig>,
    ) -> Result<Self, ConfigureError> {
        unique_names("http", grants.http.iter().map(|grant| &grant.name))?;
        unique_names("files", grants.files.iter().map(|grant| &grant.name))?;
        if kind != Kind::Driver {
            grants
                .forbid_those_of_drivers()
                .map_err(|(path, message)| ConfigureError::Grant { path, message })?;
        }
        Ok(Self {
            name,
            limits,
            read_only,
            storage: grants.storage,
            log: if grants.log { log::Grant::Granted } else { log::Grant::withheld() },
            kubernetes: validate_each("kubernetes", grants.kubernetes, kubernetes::validate)?,
            endpoints: validate_each("http", grants.http, Endpoint::new)?,
            directories: validate_each("files", grants.files, files::validate)?,
            options,
            rig,
        })
    }

    /// What a component has before it is any plugin.
    pub fn none() -> Self {
        Self {
            name: String::new(),
            limits: Limits::default(),
            read_only: true,
            storage: false,
            log: log::Grant::Ungrantable,
            kubernetes: Vec::new(),
            endpoints: Vec::new(),
            directories: Vec::new(),
            options: Arc::default(),
            rig: None,
        }
    }

    fn cluster(&self) -> Result<&Cluster, Fault> {
        self.options.cluster.as_ref().ok_or(Fault::NoCluster)
    }

    fn script(&self) -> Option<&dyn Script> {
        if let Some(Rig::Script(script)) = &self.rig { Some(&**script) } else { None }
    }

    pub fn tap(&self) -> Option<&dyn Tap> {
        if let Some(Rig::Tap(tap)) = &self.rig { Some(&**tap) } else { None }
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

/// What a call is about, which decides the imports that it may use.
pub(crate) enum Scope {
    /// A question about a node.
    Node(Question),
    /// A driver's reading of its backend.
    Backend,
    /// A driver's task, which alone may write.
    Task,
}

impl Scope {
    pub fn node(node: &wit::Node, target: Arc<dyn Target>) -> Self {
        Self::Node(Question::new(node, target))
    }
}

/// The host's side of one instance.
pub(crate) struct Host {
    pub memory: Memory,
    access: Arc<Access>,
    log: Arc<Log>,
    wasi: Wasi,
    /// Absent while the instance starts, describes itself or rests in the pool.
    scope: Option<Scope>,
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
            scope: None,
            reads: Reads::default(),
        }
    }

    pub fn limits(&self) -> &Limits {
        &self.access.limits
    }

    pub fn is_read_only(&self) -> bool {
        self.access.read_only
    }

    pub fn open(&mut self, scope: Scope) {
        self.scope = Some(scope);
    }

    pub fn close(&mut self) -> Reads {
        self.scope = None;
        mem::take(&mut self.reads)
    }

    /// Ends a call into the guest: finishes its log, and explains its failure.
    pub fn conclude<T>(&self, outcome: wasmtime::Result<T>) -> Result<T, Fault> {
        let last_error = self.log.end_call();
        outcome.map_err(|error| Fault::diagnose(&error, self.limits(), last_error))
    }

    /// The call being answered, without which `interface` may not be used.
    fn scope(&self, interface: &'static str) -> Result<&Scope, Fault> {
        self.scope.as_ref().ok_or(Fault::TooEarly(interface))
    }

    /// The node in question, for an `interface` that needs one.
    fn question(&self, interface: &'static str) -> Result<&Question, Fault> {
        match self.scope(interface)? {
            Scope::Node(question) => Ok(question),
            Scope::Backend | Scope::Task => Err(Fault::NoNode(interface)),
        }
    }
}

impl wit::imports::types::Host for Host {}
impl wit::imports::backend::Host for Host {}
impl wit::imports::driver::Host for Host {}
