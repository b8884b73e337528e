//! The functions that take a task. Each answers with its act's report, or else with how it was called.

use crate::{
    Probe,
    bindings::{
        exports::haulout::plugin::{
            attachments, conversion, evacuation, membership, power, rebuild, replication,
        },
        haulout::plugin::{
            driver::{Failure, Outcome, Progress, State, Subject, Task},
            types::Finding,
        },
    },
    perform, settings,
};

fn answer(task: Task, call: String) -> Outcome {
    Ok(Progress {
        state: if settings().paused { State::Paused } else { State::Done },
        message: perform()?.unwrap_or(call),
        cursor: settings().cursor_bytes.map(|bytes| "x".repeat(bytes)).or(task.cursor),
        job: Some(task.id),
        retry_after: None,
    })
}

macro_rules! plain {
    ($($interface:ident: $($function:ident),+;)+) => {$(
        impl $interface::Guest for Probe {$(
            fn $function(task: Task, subject: Subject) -> Outcome {
                answer(task, format!("{} {}", stringify!($function), subject.member))
            }
        )+}
    )+};
}

plain! {
    power: stop, start;
    attachments: detach, allow;
    rebuild: wipe, call_off, release_drives, provision;
}

impl membership::Guest for Probe {
    fn vet(_: Subject) -> Result<Vec<Finding>, Failure> {
        perform().map(|_| Vec::new())
    }

    fn remove(task: Task, subject: Subject) -> Outcome {
        answer(task, format!("remove {}", subject.member))
    }
}

impl replication::Guest for Probe {
    fn lower(task: Task, subject: Subject, volumes: Vec<String>) -> Outcome {
        answer(task, format!("lower {} {}", subject.member, volumes.join(",")))
    }

    fn raise(task: Task, subject: Subject, volumes: Vec<String>, count: u32) -> Outcome {
        answer(task, format!("raise {} {} {count}", subject.member, volumes.join(",")))
    }
}

impl evacuation::Guest for Probe {
    fn evacuate(task: Task, subject: Subject, order: evacuation::Order) -> Outcome {
        let (targets, avoid) = (order.targets.join(","), order.avoid.join(","));
        answer(task, format!("evacuate {} to {targets} not {avoid}", subject.member))
    }
}

impl conversion::Guest for Probe {
    fn assess() -> Result<conversion::Assessment, Failure> {
        Ok(conversion::Assessment {
            format: perform()?.unwrap_or_else(|| "v2".into()),
            findings: Vec::new(),
            exempt: Vec::new(),
            chooses_targets: false,
        })
    }

    fn prepare(task: Task) -> Outcome {
        answer(task, "prepare".into())
    }

    fn finish(task: Task, mixed: bool) -> Outcome {
        answer(task, format!("finish {mixed}"))
    }
}
