//! A component that has been compiled and has described itself.

use std::{fmt, sync::Arc};

use haulout_api::config::{Grants, Limits};

use crate::{
    ConfigureError, Kind, LoadError, Options, Plugin, capability::Access, instance::Blueprint, wit,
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

    /// Validates the grants, and starts a first instance to validate the settings.
    ///
    /// Touches no cluster, network or file, so what a grant names need not exist yet.
    pub async fn configure(&self, setup: Setup) -> Result<Plugin, ConfigureError> {
        let Setup { name, settings, limits, grants } = setup;
        let access = Arc::new(Access::new(name, limits, grants, self.0.options.clone())?);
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
