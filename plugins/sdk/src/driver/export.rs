//! The WIT exports of a driver.

use super::{
    Assessment, Attachments, Checks, Conversion, Evacuation, Failure, Inventory, Membership, Order,
    Outcome, Placement, Power, Reading, Rebuild, Replication, Subject, Task, Traits,
};
use crate::bindings::{
    attachments, checks, conversion, evacuation, inventory, membership, placement, power, rebuild,
    replication,
};
use crate::export::{Component, configured};
use crate::{Finding, Plugin, Request};

/// Makes a driver the component's export: its [`Inventory`], and the other traits that are listed.
///
/// ```text
/// export_driver!(ReadOnly);
/// export_driver!(MyDriver: Power, Evacuation);
/// ```
///
/// Its name, version and description are the package's, less any `haulout-plugin-` prefix.
#[macro_export]
macro_rules! export_driver {
    ($plugin:ty $(: $($ability:ident),+ $(,)?)?) => {
        $crate::export_plugin!($plugin, driver: true);
        $crate::export_interface!($plugin: driver::Inventory);
        $($($crate::export_ability!($plugin: $ability);)+)?
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_ability {
    // Every driver exports it, listed or not.
    ($plugin:ty: Inventory) => {};
    ($plugin:ty: $ability:ident) => {
        $crate::export_interface!($plugin: driver::$ability);
    };
}

fn call<P: Plugin, T>(method: impl FnOnce(&P) -> Result<T, Failure>) -> Result<T, Failure> {
    configured(method)?
}

impl<P: Inventory> inventory::Guest for Component<P> {
    #[expect(
        clippy::expect_used,
        reason = "the function has no error, and the host configures first"
    )]
    fn describe_backend() -> Traits {
        configured(P::describe_backend).expect("a configured driver")
    }

    fn read() -> Result<Reading, Failure> {
        call(P::read)
    }
}

impl<P: Checks> checks::Guest for Component<P> {
    fn check(request: Request) -> Result<Vec<Finding>, Failure> {
        call(|driver: &P| driver.check(&request))
    }
}

/// Exports the methods that take a task, a subject and nothing else.
macro_rules! steps {
    ($interface:ident for $ability:ident: $($step:ident),+) => {
        impl<P: $ability> $interface::Guest for Component<P> {
            $(fn $step(task: Task, subject: Subject) -> Outcome {
                call(|driver: &P| driver.$step(&task, &subject))
            })+
        }
    };
}

steps!(power for Power: stop, start);
steps!(attachments for Attachments: detach, allow);
steps!(placement for Placement: close, open);
steps!(rebuild for Rebuild: wipe, call_off, release_drives, provision);

impl<P: Replication> replication::Guest for Component<P> {
    fn lower(task: Task, subject: Subject, volumes: Vec<String>) -> Outcome {
        call(|driver: &P| driver.lower(&task, &subject, &volumes))
    }

    fn raise(task: Task, subject: Subject, volumes: Vec<String>, count: u32) -> Outcome {
        call(|driver: &P| driver.raise(&task, &subject, &volumes, count))
    }
}

impl<P: Evacuation> evacuation::Guest for Component<P> {
    fn evacuate(task: Task, subject: Subject, order: Order) -> Outcome {
        call(|driver: &P| driver.evacuate(&task, &subject, &order))
    }
}

impl<P: Membership> membership::Guest for Component<P> {
    fn vet(subject: Subject) -> Result<Vec<Finding>, Failure> {
        call(|driver: &P| driver.vet(&subject))
    }

    fn remove(task: Task, subject: Subject) -> Outcome {
        call(|driver: &P| driver.remove(&task, &subject))
    }
}

impl<P: Conversion> conversion::Guest for Component<P> {
    fn assess() -> Result<Assessment, Failure> {
        call(P::assess)
    }

    fn prepare(task: Task) -> Outcome {
        call(|driver: &P| driver.prepare(&task))
    }

    fn finish(task: Task, mixed: bool) -> Outcome {
        call(|driver: &P| driver.finish(&task, mixed))
    }
}
