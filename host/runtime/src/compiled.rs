//! A component that has been compiled and has described itself.

use std::{fmt, sync::Arc};

use haulout_api::config::{Grants, KubernetesGrant, Limits, Verb};

use crate::{
    ConfigureError, Kind, LoadError, Options, Plugin, Script, Stage, capability::Access,
    instance::Blueprint, wit,
};

/// A plugin's entry in the configuration, as far as the sandbox is concerned.
#[derive(Debug, Clone)]
pub struct Setup {
    /// The name on its log lines.
    pub name: String,
    /// Its settings, as a JSON object.
    pub settings: String,
    /// How much it may use.
    pub limits: Limits,
    /// What it may reach.
    pub grants: Grants,
}

/// Native code, from which any number of plugins can be configured.
#[derive(Clone)]
pub struct Compiled(pub(crate) Arc<Code>);

pub(crate) struct Code {
    blueprint: Blueprint,
    digest: String,
    descriptor: wit::Descriptor,
    options: Arc<Options>,
}

impl Compiled {
    pub(crate) async fn describe(
        blueprint: Blueprint,
        digest: &str,
        options: Arc<Options>,
    ) -> Result<Self, LoadError> {
        let descriptor = blueprint.describe().await?;
        Ok(Self(Arc::new(Code { blueprint, digest: digest.into(), descriptor, options })))
    }

    /// The question that it answers.
    pub fn kind(&self) -> Kind {
        self.0.blueprint.kind()
    }

    /// The SHA-256 of the component, in lowercase hex.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// Its account of itself, which nothing has verified.
    pub fn descriptor(&self) -> &wit::Descriptor {
        &self.0.descriptor
    }

    /// The reads that it says it needs, as grants. Only a bundled plugin is taken at its word.
    pub fn needed_reads(&self) -> impl Iterator<Item = KubernetesGrant> {
        self.descriptor().needs.iter().filter_map(|need| {
            let wit::Need::Kubernetes(need) = need else { return None };
            let verbs = [Verb::Get, Verb::List].into_iter();
            Some(KubernetesGrant {
                api_groups: vec![need.api_group.clone()],
                resources: vec![need.resource.clone()],
                verbs: verbs.filter(|verb| need.verbs.contains(&verb.to_string())).collect(),
                namespaces: None,
            })
        })
    }

    /// The names of what it imports, and of what it exports.
    pub fn imports_and_exports(&self) -> (Vec<String>, Vec<String>) {
        let component = self.blueprint().component();
        let (ty, engine) = (component.component_type(), component.engine());
        let imports = ty.imports(engine).map(|(name, _)| name.into()).collect();
        (imports, ty.exports(engine).map(|(name, _)| name.into()).collect())
    }

    /// Validates the grants, and starts a first instance to validate the settings.
    ///
    /// Touches no cluster, network or file, so what a grant names need not exist yet.
    pub async fn configure(&self, setup: Setup) -> Result<Plugin, ConfigureError> {
        self.start(setup, self.0.options.clone(), None).await
    }

    /// Like [`Self::configure`], for a plugin that reaches the stage and nothing else.
    pub async fn rehearse(&self, setup: Setup, stage: Stage) -> Result<Plugin, ConfigureError> {
        let Stage { cluster, files_dir, script } = stage;
        let (cluster, files_dir) = (Some(cluster), Some(files_dir));
        let options = Options { files_dir, cluster, ..Options::default() };
        self.start(setup, Arc::new(options), Some(script)).await
    }

    async fn start(
        &self,
        Setup { name, settings, limits, grants }: Setup,
        options: Arc<Options>,
        script: Option<Arc<dyn Script>>,
    ) -> Result<Plugin, ConfigureError> {
        let access = Arc::new(Access::new(name, limits, grants, options, script)?);
        let first = self.blueprint().start(access.clone(), &settings).await?;
        let first = first.map_err(ConfigureError::Settings)?;
        Ok(Plugin::new(self.clone(), access, settings, first))
    }

    pub(crate) fn blueprint(&self) -> &Blueprint {
        &self.0.blueprint
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Compiled").field("kind", &self.kind()).field("digest", &self.digest()))
            .finish_non_exhaustive()
    }
}
