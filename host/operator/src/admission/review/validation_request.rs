//! The admission of a ValidationRequest.

use haulout_api::validation::ValidationRequestSpec;
use serde::Deserialize;
use tokio::time::timeout;

use super::{PATIENCE, Request, Verdict, is_vendors, specs};
use crate::{Controller, run::Context};

pub(super) async fn vet(request: &Request, context: &Context) -> Verdict {
    // A stored request is not judged again by a configuration that has changed since.
    let (None, spec) = specs(request) else { return Ok(Vec::new()) };
    if !context.caches.serves(Controller::ValidationRequest) {
        return Ok(Vec::new());
    }
    let judge = async {
        let plugins = context.plugins.rescanned().await;
        let validation = &plugins.config().validation;
        // The controller is on by default, also beside an NVSentinel whose tests it does not know.
        if validation.tests.is_empty() && is_vendors(request, &context.caches).await {
            return None;
        }
        match ValidationRequestSpec::deserialize(spec) {
            Ok(spec) => validation.objection(&spec.tests).map(|why| format!("spec.tests: {why}")),
            Err(error) => Some(format!("spec: {error}")),
        }
    };
    timeout(PATIENCE, judge).await.ok().flatten().map_or(Ok(Vec::new()), Err)
}
