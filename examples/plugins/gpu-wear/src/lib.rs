//! Retires worn GPUs, and resets others when that disturbs nobody.
//!
//! The second rule looks at the node's pods, which a rule set in CEL cannot.

use haulout_sdk::quarantine::{HealthEvent, Match, Ruling, action};
use haulout_sdk::{Plugin, Pod, QuarantineRules, Request, Result, target};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct GpuWear {
    /// The most memory rows that a GPU may have remapped and stay in service.
    max_remapped_rows: u32,
    /// The taint that steers new pods away from a busy node that needs a reset.
    taint: String,
}

impl Default for GpuWear {
    fn default() -> Self {
        Self { max_remapped_rows: 8, taint: "example.com/reset-pending".into() }
    }
}

impl Plugin for GpuWear {}

impl QuarantineRules for GpuWear {
    fn judge(&self, _: &Request, event: &HealthEvent) -> Result<Vec<Ruling>> {
        if event.component_class != "GPU" {
            return Ok(Vec::new());
        }
        Ok([self.worn_memory(event), self.pending_reset(event)].into_iter().flatten().collect())
    }
}

impl GpuWear {
    fn worn_memory(&self, event: &HealthEvent) -> Option<Ruling> {
        const RULE: &str = "worn memory";
        let text = event.metadata("remappedRows")?;
        let Ok(rows) = text.parse::<u32>() else {
            // Not an `Err`, which would take the other rule's answer with it.
            return Some(Ruling::failed(RULE, format!("remappedRows is {text:?}, not a count")));
        };
        let retire = Match::new(RULE).drain().label("example.com/rma", "gpu").test("gpu-memory");
        (rows > self.max_remapped_rows).then(|| retire.into())
    }

    fn pending_reset(&self, event: &HealthEvent) -> Option<Ruling> {
        if event.recommended_action != action::COMPONENT_RESET {
            return None;
        }
        let reset = Match::new("pending reset");
        Some(if target::pods().iter().any(|resident| is_work(&resident.pod)) {
            reset.taint(&self.taint, "", "PreferNoSchedule").into()
        } else {
            reset.drain().into()
        })
    }
}

fn is_work(pod: &Pod) -> bool {
    !pod.is_finished() && pod.controller.as_ref().is_none_or(|owner| owner.kind != "DaemonSet")
}

haulout_sdk::export_quarantine_rules!(GpuWear);

#[cfg(test)]
mod tests {
    use haulout_sdk::testing::{Host, fault, json, node, pod};

    use super::*;

    #[test]
    fn a_reset_drains_only_an_idle_node() {
        let event = HealthEvent {
            component_class: "GPU".into(),
            recommended_action: action::COMPONENT_RESET,
            ..fault("gpu-health-monitor", "GpuMemWatch")
        };
        let rulings =
            |mut host: Host| host.judge::<GpuWear>(json!({"taint": "a"}), &event).unwrap();
        let (idle, reset) = (Host::new(node("gpu-1")), Match::new("pending reset"));

        assert_eq!(rulings(idle.clone()), [reset.clone().drain().into()]);
        let busy = idle.pod(pod("ml", "training"));
        assert_eq!(rulings(busy), [reset.taint("a", "", "PreferNoSchedule").into()]);
    }
}
