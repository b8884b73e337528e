//! Loads one plugin: reads, verifies, compiles and configures it.

use std::sync::Arc;

use haulout_api::config::{KubernetesGrant, Verb};
use haulout_core::text;
use haulout_runtime::{
    Artifact, ConfigureError, Fault, Kind, LoadError, Plugin, Sandbox, Setup, wit::Need,
};

use super::{Policy, sources::Content, spec::Recipe};

/// What came of a load. Reasons read as a sentence after the component's source.
#[derive(Clone)]
pub(super) enum Outcome {
    Ready(Plugin),
    /// The component cannot be used. That is no fault of the configuration.
    Broken(String),
    /// Likewise, but a busy machine or a failing disk may be to blame, so it is worth another try.
    Stalled(String),
    /// The entry is wrong at this path below it.
    Rejected(Vec<String>, String),
    NeedsEntry(Kind),
}

impl From<LoadError> for Outcome {
    fn from(error: LoadError) -> Self {
        match &error {
            LoadError::Unreadable(_)
            | LoadError::Describe(Fault::Timeout(_) | Fault::StartTimeout(_)) => {
                Self::Stalled(error.to_string())
            }
            _ => Self::Broken(error.to_string()),
        }
    }
}

impl From<ConfigureError> for Outcome {
    fn from(error: ConfigureError) -> Self {
        let below =
            |key: &str, path: Vec<String>| std::iter::once(key.into()).chain(path).collect();
        match error {
            ConfigureError::Settings(error) => {
                let path = error.path.iter().take(16).map(|step| text::clip(step, 64)).collect();
                Self::Rejected(below("settings", path), text::line(&error.message))
            }
            ConfigureError::Grant { path, message } => {
                Self::Rejected(below("grants", path), message)
            }
            ConfigureError::Fault(fault @ (Fault::Timeout(_) | Fault::StartTimeout(_))) => {
                Self::Stalled(fault.to_string())
            }
            ConfigureError::Fault(fault) => Self::Broken(format!("failed to start: it {fault}")),
        }
    }
}

pub(super) async fn load(sandbox: Sandbox, policy: Arc<Policy>, recipe: Recipe) -> Outcome {
    try_load(sandbox, &policy, recipe).await.map_or_else(|failure| failure, Outcome::Ready)
}

async fn try_load(sandbox: Sandbox, policy: &Policy, recipe: Recipe) -> Result<Plugin, Outcome> {
    let Recipe { name, content, is_builtin, is_dropped, pin, settings, limits, mut grants, .. } =
        recipe;
    if let Some(ceiling) = &policy.grant_ceiling {
        ceiling
            .admit(&grants)
            .map_err(|(path, message)| ConfigureError::Grant { path, message })?;
    }
    let read = tokio::task::spawn_blocking(move || match content {
        Content::Bytes(bytes) => Ok(Artifact::new(bytes)?),
        Content::File(path, _) => Ok(Artifact::read(&path)?),
        Content::Missing(why) => Err(Outcome::Broken(why)),
    });
    let artifact = read.await.map_err(|crash| LoadError::Unreadable(crash.to_string()))??;
    if let Some(pin) = pin.filter(|pin| !artifact.matches_pin(pin)) {
        let found = artifact.digest();
        return Err(Outcome::Broken(format!(
            "has the sha256 {found}, not {pin}; restore the component, or update the pin"
        )));
    }
    let compiled = sandbox.compile(&artifact).await?;
    if is_dropped && compiled.kind() != Kind::Preflight {
        return Err(Outcome::NeedsEntry(compiled.kind()));
    }
    if is_builtin {
        grants.kubernetes.extend(compiled.descriptor().needs.iter().filter_map(kubernetes_grant));
    }
    Ok(compiled.configure(Setup { name, settings, limits, grants }).await?)
}

/// A bundled plugin is trusted with the reads that it says it needs.
fn kubernetes_grant(need: &Need) -> Option<KubernetesGrant> {
    let Need::Kubernetes(need) = need else { return None };
    let verbs = [("get", Verb::Get), ("list", Verb::List)].into_iter();
    Some(KubernetesGrant {
        api_groups: vec![need.api_group.clone()],
        resources: vec![need.resource.clone()],
        verbs: verbs
            .filter(|(name, _)| need.verbs.iter().any(|v| v == name))
            .map(|(_, v)| v)
            .collect(),
        namespaces: None,
    })
}
