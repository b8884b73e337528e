//! What a component is, judged by the names of its imports and exports.

use std::fmt;

use wasmtime::component::Component;

use crate::{Ability, LoadError, text::excerpt};

/// The version of the WIT package that this host speaks, with any patch number.
pub(crate) const WIT_VERSION: &str = "0.1";

const OUR_IMPORTS: [&str; 10] = [
    "types",
    "backend",
    "driver",
    "log",
    "target",
    "kubernetes",
    "kubernetes-write",
    "http",
    "files",
    "storage",
];
const WASI_PACKAGES: [&str; 6] =
    ["wasi:cli", "wasi:clocks", "wasi:filesystem", "wasi:io", "wasi:random", "wasi:sockets"];

/// The question that a plugin answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// May this node go out of service now?
    Preflight,
    /// What may a drain do with this pod or claim?
    Annotation,
    /// What does this fault mean for its node?
    Quarantine,
    /// What is in this storage system? Bring about this state in it.
    Driver,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Preflight, Self::Annotation, Self::Quarantine, Self::Driver];

    fn interface(self) -> &'static str {
        match self {
            Self::Preflight => "preflight",
            Self::Annotation => "annotation",
            Self::Quarantine => "quarantine",
            Self::Driver => "inventory",
        }
    }

    /// The kind of a component and, if it is a driver, what it can do.
    pub(crate) fn of(component: &Component) -> Result<(Self, Vec<Ability>), LoadError> {
        let (ty, engine) = (component.component_type(), component.engine());
        let exports = || ty.exports(engine).map(|(name, _)| name);
        let mut names = exports().chain(ty.imports(engine).map(|(name, _)| name));
        if let Some(name) = names.find(|name| Name::parse(name).is_some_and(Name::is_other_version))
        {
            return Err(LoadError::Version(excerpt(name)));
        }
        let has = |interface| {
            (exports().filter_map(Name::parse))
                .any(|name| name.is_ours() && name.interface == interface)
        };
        let mut kinds = Self::ALL.into_iter().filter(|kind| has(kind.interface()));
        let abilities: Vec<_> = Ability::ALL.into_iter().filter(|a| has(a.interface())).collect();
        match (kinds.next(), kinds.next(), abilities.first()) {
            (Some(one), Some(other), _) => {
                Err(LoadError::TwoKinds(one.interface(), other.interface()))
            }
            (Some(kind @ Self::Driver), None, _) | (Some(kind), None, None) => {
                Ok((kind, abilities))
            }
            (Some(kind), None, Some(ability)) => {
                Err(LoadError::TwoKinds(kind.interface(), ability.interface()))
            }
            (None, _, Some(&ability)) => Err(LoadError::NoInventory(ability)),
            (None, _, None) => Err(LoadError::NoKind),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Driver { "driver" } else { self.interface() })
    }
}

/// Explains why the linker refused a component.
pub(crate) fn link_error(component: &Component, error: &wasmtime::Error) -> LoadError {
    let ty = component.component_type();
    let mut imports = ty.imports(component.engine()).map(|(name, _)| name);
    match imports.find(|name| !Name::parse(name).is_some_and(Name::is_offered)) {
        Some(name) => LoadError::UnknownImport(excerpt(name)),
        None => LoadError::mismatch(error),
    }
}

/// A name of the form `package/interface@version`.
#[derive(Clone, Copy)]
struct Name<'a> {
    package: &'a str,
    interface: &'a str,
    version: &'a str,
}

impl<'a> Name<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let (package, rest) = name.split_once('/')?;
        let (interface, version) = rest.split_once('@').unwrap_or((rest, ""));
        Some(Self { package, interface, version })
    }

    fn is_ours(self) -> bool {
        self.package == "haulout:plugin"
    }

    fn is_other_version(self) -> bool {
        self.is_ours() && !self.is_patch_of(WIT_VERSION)
    }

    fn is_offered(self) -> bool {
        if self.is_ours() {
            OUR_IMPORTS.contains(&self.interface)
        } else {
            WASI_PACKAGES.contains(&self.package) && self.is_patch_of("0.2")
        }
    }

    fn is_patch_of(self, minor: &str) -> bool {
        self.version.rsplit_once('.').is_some_and(|(prefix, _)| prefix == minor)
    }
}
