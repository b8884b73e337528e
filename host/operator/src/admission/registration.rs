//! The `ValidatingWebhookConfiguration`: where the API server finds us, and what it trusts.
//!
//! The chart installs it, and the operator fills in only the certificates. Outside the cluster
//! there may be no chart, so an operator with a URL makes the whole object if it is missing.

use std::time::Duration;

use haulout_api::{
    maintenance::NodeMaintenance,
    names::{MANAGER, WEBHOOK_CONFIGURATION},
};
use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{
        MatchCondition, RuleWithOperations, ValidatingWebhook,
        ValidatingWebhookConfiguration as Configuration,
    },
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, ObjectMeta},
};
use tokio::time::sleep;
use tracing::{info, warn};
use url::Url;

use super::{Certificates, Webhooks, review};
use crate::{
    api::{self, ApiError},
    observe::Single,
    run::Context,
};

const WEBHOOK: &str = "nodemaintenances.haulout.dev";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// Between writes, so that a fight with another writer stays slow.
const PAUSE: Duration = Duration::from_secs(1);

pub(super) async fn keep(webhooks: &Webhooks, context: &Context) {
    let url = webhooks.options.url.as_ref();
    let has_own_certificates = matches!(webhooks.options.certificates, Certificates::Own(_));
    if !has_own_certificates && url.is_none() {
        return;
    }
    let api: Api<Configuration> = Api::all(context.writer.client.clone());
    let mut stored = Single::watch(api.clone(), WEBHOOK_CONFIGURATION);
    let (mut bundles, mut reported) = (webhooks.bundle.subscribe(), None);
    let _ = bundles.wait_for(|bundle| bundle.is_some() || !has_own_certificates).await;
    loop {
        let current = stored.current().await;
        let bundle = bundles.borrow_and_update().clone();
        let wanted = wanted(current.as_ref(), url, bundle.as_deref());
        let Some(wanted) = wanted.filter(|wanted| Some(wanted) != current.as_ref()) else {
            if current.is_none() {
                warn!(
                    "nothing calls the webhooks: there is no ValidatingWebhookConfiguration \
                     {WEBHOOK_CONFIGURATION}; install the chart, or pass --webhook-url"
                );
            }
            tokio::select! {
                () = stored.changed() => continue,
                _ = bundles.changed() => continue,
            }
        };
        let (writer, params) = (&context.writer, api::post_params());
        let written = match current {
            Some(_) => writer.send(api.replace(WEBHOOK_CONFIGURATION, &params, &wanted)).await,
            None => writer.send(api.create(&params, &wanted)).await,
        };
        match &written {
            Ok(_) => info!("registered the webhooks"),
            Err(error) if error.is_stale() || reported.as_ref() == Some(error) => {}
            Err(error) => warn!(%error, "cannot register the webhooks, and will try again"),
        }
        reported = written.err();
        sleep(PAUSE).await;
    }
}

fn wanted(
    current: Option<&Configuration>,
    url: Option<&Url>,
    bundle: Option<&str>,
) -> Option<Configuration> {
    let mut wanted = current.cloned().or_else(|| url.map(|_| unaddressed()))?;
    for webhook in wanted.webhooks.iter_mut().flatten().filter(|webhook| webhook.name == WEBHOOK) {
        let client = &mut webhook.client_config;
        if let Some(url) = url {
            let base = url.as_str().trim_end_matches('/');
            (client.url, client.service) = (Some(format!("{base}{}", review::PATH)), None);
        }
        if let Some(bundle) = bundle {
            client.ca_bundle = Some(ByteString(bundle.into()));
        }
    }
    Some(wanted)
}

fn unaddressed() -> Configuration {
    let rule = RuleWithOperations {
        api_groups: Some(vec![NodeMaintenance::group(&()).into()]),
        api_versions: Some(vec![NodeMaintenance::version(&()).into()]),
        resources: Some(vec![NodeMaintenance::plural(&()).into()]),
        operations: Some(vec!["CREATE".into(), "UPDATE".into()]),
        scope: Some("Cluster".into()),
    };
    // The operator's own writes to a request then never wait on the operator.
    let condition = MatchCondition {
        name: "spec-changes".into(),
        expression: "oldObject == null || object.spec != oldObject.spec".into(),
    };
    let webhook = ValidatingWebhook {
        name: WEBHOOK.into(),
        rules: Some(vec![rule]),
        match_conditions: Some(vec![condition]),
        admission_review_versions: vec!["v1".into()],
        side_effects: "None".into(),
        failure_policy: Some("Ignore".into()),
        timeout_seconds: Some(5),
        ..ValidatingWebhook::default()
    };
    let metadata = ObjectMeta {
        name: Some(WEBHOOK_CONFIGURATION.into()),
        labels: Some([(MANAGED_BY.into(), MANAGER.into())].into()),
        ..ObjectMeta::default()
    };
    Configuration { metadata, webhooks: Some(vec![webhook]) }
}

/// Whether there is a configuration that an operator made, and that no uninstall will remove.
pub async fn is_registered_by_operator(client: &Client) -> Result<bool, ApiError> {
    let api: Api<Configuration> = Api::all(client.clone());
    let found = api::call(api.get_metadata_opt(WEBHOOK_CONFIGURATION)).await?;
    Ok(found.is_some_and(|it| it.labels().get(MANAGED_BY).is_some_and(|by| by == MANAGER)))
}

/// Deletes the configuration.
pub async fn unregister(client: &Client) -> Result<(), ApiError> {
    let api: Api<Configuration> = Api::all(client.clone());
    match api::call(api.delete(WEBHOOK_CONFIGURATION, &DeleteParams::default())).await {
        Ok(_) | Err(ApiError::NotFound(_)) => Ok(()),
        Err(error) => Err(error),
    }
}
