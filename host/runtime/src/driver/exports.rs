//! Finds a driver's functions, and picks the one for a goal.

use wasmtime::{
    Store,
    component::{Instance, InstancePre},
};

use super::{Ability, Goal};
use crate::{
    Fault,
    capability::Host,
    wit::{self, exports},
};

macro_rules! optional_interfaces {
    ($($interface:ident: $ability:ident),*) => {
        /// Where a component has the interfaces of a driver.
        pub(crate) struct Indices {
            inventory: exports::inventory::GuestIndices,
            $($interface: Option<exports::$interface::GuestIndices>,)*
        }

        /// Those interfaces in one instance.
        pub(crate) struct Exports {
            pub inventory: exports::inventory::Guest,
            $($interface: Option<exports::$interface::Guest>,)*
        }

        impl Indices {
            pub fn new(pre: &InstancePre<Host>, abilities: &[Ability]) -> wasmtime::Result<Self> {
                Ok(Self {
                    inventory: exports::inventory::GuestIndices::new(pre)?,
                    $($interface: (abilities.contains(&Ability::$ability))
                        .then(|| exports::$interface::GuestIndices::new(pre))
                        .transpose()?,)*
                })
            }

            pub fn load(
                &self,
                store: &mut Store<Host>,
                instance: &Instance,
            ) -> wasmtime::Result<Exports> {
                Ok(Exports {
                    inventory: self.inventory.load(&mut *store, instance)?,
                    $($interface: (self.$interface.as_ref())
                        .map(|at| at.load(&mut *store, instance))
                        .transpose()?,)*
                })
            }
        }

        impl Exports {
            $(pub fn $interface(&self) -> Result<&exports::$interface::Guest, Fault> {
                self.$interface.as_ref().ok_or(Fault::Unable(Ability::$ability))
            })*
        }
    };
}

optional_interfaces! {
    checks: Checks,
    power: Power,
    attachments: Attachments,
    placement: Placement,
    replication: Replication,
    evacuation: Evacuation,
    membership: Membership,
    rebuild: Rebuild,
    conversion: Conversion
}

impl Exports {
    pub async fn pursue(
        &self,
        store: &mut Store<Host>,
        task: &wit::Task,
        goal: &Goal,
    ) -> wasmtime::Result<Result<wit::Progress, wit::Failure>> {
        match goal {
            Goal::Stop(subject) => self.power()?.call_stop(store, task, subject).await,
            Goal::Start(subject) => self.power()?.call_start(store, task, subject).await,
            Goal::Detach(subject) => self.attachments()?.call_detach(store, task, subject).await,
            Goal::Allow(subject) => self.attachments()?.call_allow(store, task, subject).await,
            Goal::Close(subject) => self.placement()?.call_close(store, task, subject).await,
            Goal::Open(subject) => self.placement()?.call_open(store, task, subject).await,
            Goal::Lower { subject, volumes } => {
                self.replication()?.call_lower(store, task, subject, volumes).await
            }
            Goal::Raise { subject, volumes, count } => {
                self.replication()?.call_raise(store, task, subject, volumes, *count).await
            }
            Goal::Evacuate(subject, order) => {
                self.evacuation()?.call_evacuate(store, task, subject, order).await
            }
            Goal::Remove(subject) => self.membership()?.call_remove(store, task, subject).await,
            Goal::Wipe(subject) => self.rebuild()?.call_wipe(store, task, subject).await,
            Goal::CallOff(subject) => self.rebuild()?.call_call_off(store, task, subject).await,
            Goal::ReleaseDrives(subject) => {
                self.rebuild()?.call_release_drives(store, task, subject).await
            }
            Goal::Provision(subject) => self.rebuild()?.call_provision(store, task, subject).await,
            Goal::Prepare => self.conversion()?.call_prepare(store, task).await,
            Goal::Finish { mixed } => self.conversion()?.call_finish(store, task, *mixed).await,
        }
    }
}
