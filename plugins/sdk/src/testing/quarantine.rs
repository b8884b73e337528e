//! Faults for quarantine rules to judge.

use serde_json::Value;

use super::Host;
use crate::quarantine::{HealthEvent, Ruling, action};
use crate::{QuarantineRules, Request, Result, Workflow};

/// A fatal event with nothing else to say. Change its fields with `..fault(agent, check)`.
pub fn fault(agent: &str, check: &str) -> HealthEvent {
    HealthEvent {
        version: 1,
        agent: agent.into(),
        component_class: String::new(),
        check_name: check.into(),
        is_fatal: true,
        is_healthy: false,
        message: String::new(),
        recommended_action: action::NONE,
        error_code: Vec::new(),
        entities_impacted: Vec::new(),
        metadata: Vec::new(),
        generated_timestamp: None,
        node_name: String::new(),
        quarantine_overrides: None,
        drain_overrides: None,
        processing_strategy: 1,
        id: String::new(),
        custom_recommended_action: String::new(),
    }
}

impl Host {
    /// Configures the rules `P` and puts an event on the node to them.
    ///
    /// The workflow is `Quarantine`, unless it was set to `MaintenanceRequest`.
    pub fn judge<P: QuarantineRules>(
        &mut self,
        settings: Value,
        event: &HealthEvent,
    ) -> Result<Vec<Ruling>> {
        self.call(settings, |rules: &P, request| {
            let workflow = match request.workflow {
                Workflow::MaintenanceRequest => Workflow::MaintenanceRequest,
                _ => Workflow::Quarantine,
            };
            let request = Request { workflow, reason: event.message.clone(), ..request.clone() };
            rules.judge(
                &request,
                &HealthEvent { node_name: request.node.name.clone(), ..event.clone() },
            )
        })
    }
}
