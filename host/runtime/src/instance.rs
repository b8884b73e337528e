//! One running copy of a component. Every entry into guest code is here, and is under the limits.

use std::sync::Arc;

use haulout_api::units::Duration;
use wasmtime::{
    Store,
    component::{self, Component, InstancePre, Linker},
};

use crate::{
    Ability, Fault, Kind, LoadError,
    capability::{Access, Host},
    driver, kind,
    limit::{self, Clock},
    text::excerpt,
    wit::{
        self,
        exports::{annotation, lifecycle, preflight, quarantine},
    },
};

/// The least time allowed for starting. A component that carries an interpreter needs far longer
/// for that than for an answer.
const START_TIME: Duration = Duration::from_secs(5);

/// A component whose imports and exports have been resolved.
pub(crate) struct Blueprint {
    pre: InstancePre<Host>,
    lifecycle: lifecycle::GuestIndices,
    questions: QuestionIndices,
    abilities: Vec<Ability>,
    clock: Arc<Clock>,
}

enum QuestionIndices {
    Preflight(preflight::GuestIndices),
    Annotation(annotation::GuestIndices),
    Quarantine(quarantine::GuestIndices),
    Driver(Box<driver::Indices>),
}

enum Questions {
    Preflight(preflight::Guest),
    Annotation(annotation::Guest),
    Quarantine(quarantine::Guest),
    Driver(Box<driver::Exports>),
}

impl Blueprint {
    pub fn link(
        component: &Component,
        linker: &Linker<Host>,
        clock: Arc<Clock>,
    ) -> Result<Self, LoadError> {
        let (kind, abilities) = Kind::of(component)?;
        let pre = linker
            .instantiate_pre(component)
            .map_err(|error| kind::link_error(component, &error))?;
        Self::find_exports(pre, kind, abilities, clock).map_err(|error| LoadError::mismatch(&error))
    }

    pub fn component(&self) -> &Component {
        self.pre.component()
    }

    fn find_exports(
        pre: InstancePre<Host>,
        kind: Kind,
        abilities: Vec<Ability>,
        clock: Arc<Clock>,
    ) -> wasmtime::Result<Self> {
        let questions = match kind {
            Kind::Preflight => QuestionIndices::Preflight(preflight::GuestIndices::new(&pre)?),
            Kind::Annotation => QuestionIndices::Annotation(annotation::GuestIndices::new(&pre)?),
            Kind::Quarantine => QuestionIndices::Quarantine(quarantine::GuestIndices::new(&pre)?),
            Kind::Driver => QuestionIndices::Driver(driver::Indices::new(&pre, &abilities)?.into()),
        };
        Ok(Self {
            lifecycle: lifecycle::GuestIndices::new(&pre)?,
            questions,
            abilities,
            pre,
            clock,
        })
    }

    pub fn kind(&self) -> Kind {
        match self.questions {
            QuestionIndices::Preflight(_) => Kind::Preflight,
            QuestionIndices::Annotation(_) => Kind::Annotation,
            QuestionIndices::Quarantine(_) => Kind::Quarantine,
            QuestionIndices::Driver(_) => Kind::Driver,
        }
    }

    pub fn abilities(&self) -> &[Ability] {
        &self.abilities
    }

    /// Has a throwaway instance describe itself, which also proves the types of its exports.
    pub async fn describe(&self) -> Result<wit::Descriptor, LoadError> {
        let mut store = self.store(Arc::new(Access::none()));
        let describe = async {
            let instance = self.pre.instantiate_async(&mut store).await?;
            Ok(match self.exports(&mut store, &instance) {
                Ok((lifecycle, _)) => Ok(lifecycle.call_describe(&mut store).await?),
                Err(error) => Err(LoadError::mismatch(&error)),
            })
        };
        let outcome = self.clock.run(START_TIME, Fault::StartTimeout, describe).await;
        store.data().conclude(outcome).map_err(LoadError::Describe)?
    }

    /// Makes an instance and configures it.
    pub async fn start(
        &self,
        access: Arc<Access>,
        settings: &str,
    ) -> Result<Result<Instance, wit::SettingsError>, Fault> {
        let time = access.limits.timeout.max(START_TIME);
        let mut store = self.store(access);
        let configure = async {
            let instance = self.pre.instantiate_async(&mut store).await?;
            let (lifecycle, questions) = self.exports(&mut store, &instance)?;
            Ok(lifecycle.call_configure(&mut store, &settings.into()).await?.map(|()| questions))
        };
        let outcome = self.clock.run(time, Fault::StartTimeout, configure).await;
        Ok(store.data().conclude(outcome)?.map(|questions| {
            store.data_mut().memory.mark_started();
            Instance { store, questions, clock: self.clock.clone() }
        }))
    }

    fn store(&self, access: Arc<Access>) -> Store<Host> {
        let output = access.limits.output;
        let mut store = Store::new(self.pre.engine(), Host::new(access));
        store.limiter(|host| &mut host.memory);
        // Charged for each string and list before the host copies it out of the guest.
        store.set_hostcall_fuel(output.get());
        store.set_max_component_handles(limit::HANDLES);
        Clock::attach(&mut store);
        store
    }

    fn exports(
        &self,
        store: &mut Store<Host>,
        instance: &component::Instance,
    ) -> wasmtime::Result<(lifecycle::Guest, Questions)> {
        let lifecycle = self.lifecycle.load(&mut *store, instance)?;
        let questions = match &self.questions {
            QuestionIndices::Preflight(at) => Questions::Preflight(at.load(store, instance)?),
            QuestionIndices::Annotation(at) => Questions::Annotation(at.load(store, instance)?),
            QuestionIndices::Quarantine(at) => Questions::Quarantine(at.load(store, instance)?),
            QuestionIndices::Driver(at) => Questions::Driver(at.load(store, instance)?.into()),
        };
        Ok((lifecycle, questions))
    }
}

/// A configured instance. It must not be used again after a fault, or after a cancelled call.
pub(crate) struct Instance {
    store: Store<Host>,
    questions: Questions,
    clock: Arc<Clock>,
}

impl Instance {
    pub fn host(&mut self) -> &mut Host {
        self.store.data_mut()
    }

    pub async fn check(&mut self, request: &wit::Request) -> Result<Vec<wit::Finding>, Fault> {
        let Questions::Preflight(guest) = &self.questions else {
            return Err(Fault::WrongKind(Kind::Preflight));
        };
        let entry = Entry { store: &mut self.store, clock: &self.clock };
        let answer = entry.run(async |store| guest.call_check(store, request).await).await?;
        let findings = answer.map_err(|error| Fault::Reported(excerpt(&error)))?;
        if findings.is_empty() {
            return Err(Fault::Contract("returned no finding, where one is the least".into()));
        }
        Ok(findings)
    }

    pub async fn review(
        &mut self,
        request: &wit::Request,
        subjects: &[wit::Subject],
    ) -> Result<Vec<wit::Ruling>, Fault> {
        let Questions::Annotation(guest) = &self.questions else {
            return Err(Fault::WrongKind(Kind::Annotation));
        };
        let entry = Entry { store: &mut self.store, clock: &self.clock };
        let answer = entry.run(async |store| guest.call_review(store, request, subjects).await);
        let rulings = answer.await?.map_err(|error| Fault::Reported(excerpt(&error)))?;
        check_rulings(subjects, &rulings).map_err(Fault::Contract)?;
        Ok(rulings)
    }

    pub async fn judge(
        &mut self,
        request: &wit::Request,
        event: &quarantine::HealthEvent,
    ) -> Result<Vec<quarantine::Ruling>, Fault> {
        let Questions::Quarantine(guest) = &self.questions else {
            return Err(Fault::WrongKind(Kind::Quarantine));
        };
        let entry = Entry { store: &mut self.store, clock: &self.clock };
        let answer = entry.run(async |store| guest.call_judge(store, request, event).await).await?;
        let mut rulings = answer.map_err(|error| Fault::Reported(excerpt(&error)))?;
        crate::quarantine::hold(&mut rulings).map_err(Fault::Contract)?;
        Ok(rulings)
    }

    /// A driver's functions, and the way in to one of them.
    pub fn driver(&mut self) -> Result<(&driver::Exports, Entry<'_>), Fault> {
        let Questions::Driver(exports) = &self.questions else {
            return Err(Fault::WrongKind(Kind::Driver));
        };
        Ok((exports, Entry { store: &mut self.store, clock: &self.clock }))
    }

    /// Asks a driver how its backend must be treated. No other kind has traits.
    pub async fn traits(&mut self) -> Result<Option<wit::Traits>, Fault> {
        let Ok((guest, entry)) = self.driver() else { return Ok(None) };
        let traits =
            entry.run(async |store| guest.inventory.call_describe_backend(store).await).await?;
        // Such a selector would exempt a whole namespace from every check.
        if traits.pods.iter().any(|pods| pods.namespace.is_empty() || pods.labels.is_empty()) {
            return Err(Fault::Contract("named its pods without a namespace or a label".into()));
        }
        Ok(Some(traits))
    }
}

/// The right to call one function of an instance, under its limits.
pub(crate) struct Entry<'a> {
    store: &'a mut Store<Host>,
    clock: &'a Clock,
}

impl Entry<'_> {
    pub async fn run<T>(
        self,
        call: impl AsyncFnOnce(&mut Store<Host>) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        Clock::renew_slice(self.store);
        let time = self.store.data().limits().timeout;
        let outcome = self.clock.run(time, Fault::Timeout, call(self.store)).await;
        self.store.data().conclude(outcome)
    }
}

fn check_rulings(subjects: &[wit::Subject], rulings: &[wit::Ruling]) -> Result<(), String> {
    if rulings.len() != subjects.len() {
        return Err(format!("returned {} rulings for {} subjects", rulings.len(), subjects.len()));
    }
    subjects.iter().zip(rulings).try_for_each(|(subject, ruling)| match (subject, &ruling.action) {
        (wit::Subject::Pod(pod), wit::Action::MoveTo(_)) => Err(format!(
            "ruled move-to for the pod {}/{}, but only a claim can be moved",
            pod.namespace, pod.name
        )),
        _ => Ok(()),
    })
}
