//! What all kinds of plugin have in common.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::SettingsError;
use crate::bindings::lifecycle::KubernetesNeed;
pub use crate::bindings::lifecycle::Need;
use crate::kubernetes::Resource;

/// A plugin, which is also its own settings.
///
/// The host's JSON is deserialized into `Self`, and a key that the schema lacks is refused. Doc
/// comments on the fields describe them in the schema. Without settings, write `struct Name {}`.
pub trait Plugin: DeserializeOwned + JsonSchema + 'static {
    /// The grants that the plugin expects. Naming one does not confer it.
    fn needs() -> Vec<Need> {
        Vec::new()
    }

    /// Refuses settings whose types are right but whose values are not.
    fn validate(&self) -> Result<(), SettingsError> {
        Ok(())
    }
}

impl Need {
    /// Reading objects by name.
    pub fn get(resource: Resource) -> Self {
        Self::kubernetes(resource, "get")
    }

    /// Listing objects.
    pub fn list(resource: Resource) -> Self {
        Self::kubernetes(resource, "list")
    }

    /// Creating objects. Only for a driver.
    pub fn create(resource: Resource) -> Self {
        Self::kubernetes(resource, "create")
    }

    /// Patching objects. Only for a driver.
    pub fn patch(resource: Resource) -> Self {
        Self::kubernetes(resource, "patch")
    }

    /// Deleting objects. Only for a driver.
    pub fn delete(resource: Resource) -> Self {
        Self::kubernetes(resource, "delete")
    }

    /// Calling the HTTP endpoint of this name.
    pub fn http(endpoint: &str) -> Self {
        Self::Http(endpoint.into())
    }

    /// Reading the directory of this name.
    pub fn files(directory: &str) -> Self {
        Self::Files(directory.into())
    }

    fn kubernetes(resource: Resource, verb: &str) -> Self {
        Self::Kubernetes(KubernetesNeed {
            api_group: crate::kubernetes::group_of(resource.api_version).into(),
            resource: resource.plural.into(),
            verbs: vec![verb.into()],
        })
    }
}
