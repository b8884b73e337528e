//! Finding the cluster, the way kubectl does.

use std::{path::PathBuf, sync::OnceLock};

use anyhow::{Context, anyhow};
use haulout_api::{labels::is_object_name, names::DEFAULT_NAMESPACE};
use haulout_operator::{
    api::{self, ApiError},
    observe::Direct,
};
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The operator's namespace
    #[arg(short, long, global = true, env = "HAULOUT_NAMESPACE")]
    #[arg(default_value = DEFAULT_NAMESPACE, value_parser = object_name)]
    namespace: String,
    /// The API server's host and port, once they are known.
    #[arg(skip)]
    server: OnceLock<String>,
}

impl Connection {
    pub async fn open(&self) -> anyhow::Result<Direct> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        // Without these checks, a broken kubeconfig would fall through to the in-cluster account.
        let is_chosen =
            self.context.is_some() || std::env::var_os("KUBECONFIG").is_some_and(|v| !v.is_empty());
        let config = match &self.kubeconfig {
            Some(path) => match Kubeconfig::read_from(path) {
                Ok(file) => Config::from_custom_kubeconfig(file, &options).await,
                Err(error) => Err(error),
            },
            None if !is_chosen && let Ok(config) = Config::incluster() => Ok(config),
            None => Config::from_kubeconfig(&options).await,
        };
        // A parser's error quotes the text around the fault, which here may be a token.
        let config = config.map_err(|error| {
            let cause = match error {
                kube::config::KubeconfigError::Parse(_) => {
                    "it is not valid YAML for a kubeconfig".into()
                }
                other => other.to_string(),
            };
            anyhow!(
                "cannot load the kubeconfig: {cause}; check KUBECONFIG, --kubeconfig and --context"
            )
        })?;
        // What comes before an `@` is a credential.
        let authority = config.cluster_url.authority().and_then(|a| a.as_str().rsplit('@').next());
        let server = self.server.get_or_init(|| authority.unwrap_or_default().into());
        tracing::info!(server, namespace = self.namespace, "connecting to the API server");
        let client = api::client(config).context("cannot use the kubeconfig's credentials")?;
        Ok(Direct { client, namespace: self.namespace.clone() })
    }

    /// The operator's namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Adds the server and the fix to an error that came of not reaching it.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match (error.downcast_ref(), self.server.get()) {
            (Some(ApiError::Unanswered(cause)), Some(server)) => anyhow!(
                "no answer from the API server at {server}: {cause}; \
                 check the kubeconfig and the network"
            ),
            _ => error,
        }
    }
}

/// Explains a failed call on NodeMaintenances in which only a missing CRD gives a 404.
pub fn explain_for_requests(error: ApiError) -> anyhow::Error {
    match error {
        ApiError::NotFound(_) => anyhow!(api::crd_missing("NodeMaintenance")),
        other => other.into(),
    }
}

/// Parses the name of a node or another object.
pub fn object_name(text: &str) -> Result<String, &'static str> {
    is_object_name(text)
        .then(|| text.into())
        .ok_or("use lowercase letters and digits, with - or . between them")
}

/// Parses a node's name, with or without the `node/` that `kubectl get -o name` puts before it.
pub fn node_name(text: &str) -> Result<String, &'static str> {
    object_name(text.strip_prefix("node/").unwrap_or(text))
}
