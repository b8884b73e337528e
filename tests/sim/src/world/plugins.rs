//! What the checks, the policies and the quarantine rules answer.

use std::time::Duration;

use haulout_api::{
    config::{Marks, Mode, OnError},
    health::{HealthEvent, RecommendedAction},
};
use haulout_core::{
    drain::{self, Obstacle, Review},
    plugin::{Answer, Silence},
    preflight::{Finding, Verdict},
    quarantine::{Match, Ruling},
    storage::{Assessment, Inquiry, Reading, Route},
};

use super::{
    NAMES, World,
    backend::NEW_FORMAT,
    index_of, is_storage_pod,
    settings::{label, taint},
};
use crate::history::{Fault, Veto};

/// The check that people open and close for each node.
pub const GATE: &str = "gate";
pub const STORAGE_CHECK: &str = "storage";

/// An event whose check is named after what its rule asks for.
pub fn health_event(node: usize, fault: Fault, is_healthy: bool) -> HealthEvent {
    HealthEvent {
        version: 1,
        agent: "monitor".into(),
        check_name: format!("{fault:?}"),
        is_fatal: !is_healthy,
        is_healthy,
        recommended_action: if fault == Fault::Drain {
            RecommendedAction::RESTART_BM
        } else {
            RecommendedAction::NONE
        },
        node_name: NAMES[node].into(),
        ..HealthEvent::default()
    }
}

fn answer<T>(plugin: &str, outcome: Result<T, Silence>) -> Answer<T> {
    let (mode, on_error) = (Mode::Enforce, OnError::Block);
    Answer { plugin: plugin.into(), is_backend: false, mode, on_error, outcome, unwatchable: true }
}

fn finding(verdict: Verdict) -> Vec<Finding> {
    vec![Finding { check: String::new(), verdict, message: String::new() }]
}

impl World {
    pub fn check(&self, node: &str, reading: Option<&Reading>) -> Vec<Answer<Vec<Finding>>> {
        let gate = match self.machines[index_of(node)].veto {
            None => Ok(finding(Verdict::Pass)),
            Some((Veto::Wait, _)) => Ok(finding(Verdict::Wait(None))),
            Some((Veto::Fail, _)) => Ok(finding(Verdict::Fail)),
            Some((Veto::Error, _)) => Err(Silence::Error("it crashed".into())),
        };
        let mut answers = vec![answer(GATE, gate)];
        match reading.map(|reading| &reading.outcome) {
            Some(Err(failure)) => {
                let silence = Err(Silence::Error(failure.message.clone()));
                answers.push(Answer { is_backend: true, ..answer("backend", silence) });
            }
            Some(Ok(inventory)) if self.setup.checks_storage => {
                let mut others = inventory
                    .members
                    .iter()
                    .filter(|it| it.label() != node && !it.pools.is_empty());
                let is_degraded = inventory.rebalancing || others.any(|it| !it.healthy);
                let verdict = if is_degraded {
                    Verdict::Wait(Some(Duration::from_millis(750)))
                } else {
                    Verdict::Pass
                };
                answers.push(answer(STORAGE_CHECK, Ok(finding(verdict))));
            }
            _ => {}
        }
        answers
    }

    pub fn review(review: &Review) -> Vec<Answer<Vec<drain::Ruling>>> {
        let rulings = review.subjects.iter().map(|pod| drain::Ruling {
            serves_storage: is_storage_pod(pod),
            ..drain::Ruling::default()
        });
        vec![Answer { unwatchable: false, ..answer("policy", Ok(rulings.collect())) }]
    }

    pub fn route(&self, inquiry: &Inquiry) -> Vec<Answer<Vec<Route>>> {
        let pin = Obstacle {
            reason: "Pinned".into(),
            message: "it is pinned".into(),
            before_cordon: true,
        };
        let route = if self.is_pinned { Route::Held(pin, None) } else { Route::Anywhere };
        vec![answer("pins", Ok(vec![route; inquiry.claims.len()]))]
    }

    pub fn assess() -> Assessment {
        Assessment { format: NEW_FORMAT.into(), ..Assessment::default() }
    }

    pub fn judge(&self, event: &HealthEvent) -> Vec<Answer<Vec<Ruling>>> {
        if self.are_rules_broken {
            return vec![answer("rules", Err(Silence::Error("it crashed".into())))];
        }
        let rule = Match { rule: event.check_name.clone(), ..Match::default() };
        let marks = |effect| Marks {
            taints: vec![taint("example.com/fault", effect)],
            labels: label("example.com/fault", "yes"),
        };
        let matched = match &*event.check_name {
            "Drain" => Match { drain: true, ..rule },
            "Taint" => Match { marks: marks("NoSchedule"), ..rule },
            "Expel" => Match { cordon: true, marks: marks("NoExecute"), ..rule },
            _ => Match { cordon: true, ..rule },
        };
        vec![answer("rules", Ok(vec![Ruling::Match(matched)]))]
    }
}
