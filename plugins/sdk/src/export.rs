//! What the export macros expand to.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use crate::annotation::{Ruling, Subject};
use crate::bindings::{annotation, lifecycle, preflight, quarantine};
use crate::{
    AnnotationPolicy, Context, Finding, Plugin, Preflight, QuarantineRules, Request, Result,
    settings,
};

/// Makes a [`Preflight`](crate::Preflight) the component's export.
///
/// Its name, version and description are the package's, less any `haulout-plugin-` prefix.
#[macro_export]
macro_rules! export_preflight {
    ($plugin:ty) => {
        $crate::export_plugin!($plugin, driver: false);
        $crate::export_interface!($plugin: Preflight);
    };
}

/// Makes an [`AnnotationPolicy`](crate::AnnotationPolicy) the component's export.
///
/// Its name, version and description are the package's, less any `haulout-plugin-` prefix.
#[macro_export]
macro_rules! export_annotation_policy {
    ($plugin:ty) => {
        $crate::export_plugin!($plugin, driver: false);
        $crate::export_interface!($plugin: AnnotationPolicy);
    };
}

/// Makes [`QuarantineRules`](crate::QuarantineRules) the component's export.
///
/// Its name, version and description are the package's, less any `haulout-plugin-` prefix.
#[macro_export]
macro_rules! export_quarantine_rules {
    ($plugin:ty) => {
        $crate::export_plugin!($plugin, driver: false);
        $crate::export_interface!($plugin: QuarantineRules);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_plugin {
    ($plugin:ty, driver: $is_driver:literal) => {
        impl $crate::export::Package for $plugin {
            const NAME: &str = env!("CARGO_PKG_NAME");
            const VERSION: &str = env!("CARGO_PKG_VERSION");
            const DESCRIPTION: &str = env!("CARGO_PKG_DESCRIPTION");
            const IS_DRIVER: bool = $is_driver;
        }

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type Exported = $crate::export::Component<$plugin>;
            $crate::bindings::base::export_lifecycle!(Exported with_types_in $crate::bindings::base);
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_interface {
    ($plugin:ty: driver::$name:ident) => {
        $crate::export_interface!($plugin: $crate::driver::$name, $name);
    };
    ($plugin:ty: $name:ident) => {
        $crate::export_interface!($plugin: $crate::$name, $name);
    };
    ($plugin:ty: $bound:path, $world:ident) => {
        const _: () = {
            // Natively nothing is exported, and this keeps the plugin from being dead code.
            const fn implements<P: $bound>() {}
            implements::<$plugin>();

            #[cfg(target_arch = "wasm32")]
            const _: () = {
                type Exported = $crate::export::Component<$plugin>;
                $crate::bindings::$world::export!(Exported with_types_in $crate::bindings::$world);
            };
        };
    };
}

/// The Cargo package that a plugin is exported from.
pub trait Package {
    const NAME: &str;
    const VERSION: &str;
    const DESCRIPTION: &str;
    const IS_DRIVER: bool;
}

/// Implements the WIT exports for the plugin `P`.
pub struct Component<P>(PhantomData<P>);

thread_local! {
    // A static cannot be generic. A component holds one plugin, so the type is always the same.
    static CONFIGURED: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

pub(crate) fn configured<P: Plugin, T>(call: impl FnOnce(&P) -> T) -> Result<T> {
    CONFIGURED.with_borrow(|plugin| {
        let plugin = plugin.as_ref().and_then(|plugin| plugin.downcast_ref());
        plugin.map(call).context("the plugin was asked before it was configured")
    })
}

fn ask<P: Plugin, T>(question: impl FnOnce(&P) -> Result<T>) -> Result<T, String> {
    configured(question).flatten().map_err(|error| format!("{error:#}"))
}

impl<P: Plugin + Package> lifecycle::Guest for Component<P> {
    fn describe() -> lifecycle::Descriptor {
        lifecycle::Descriptor {
            name: P::NAME.strip_prefix("haulout-plugin-").unwrap_or(P::NAME).into(),
            version: P::VERSION.into(),
            description: P::DESCRIPTION.into(),
            settings_schema: settings::published_schema::<P>(),
            needs: P::needs(),
        }
    }

    fn configure(settings: String) -> Result<(), lifecycle::SettingsError> {
        let parse = if P::IS_DRIVER { settings::parse_driver::<P> } else { settings::parse::<P> };
        CONFIGURED.set(Some(Box::new(parse(&settings)?)));
        Ok(())
    }
}

impl<P: Preflight> preflight::Guest for Component<P> {
    fn check(request: Request) -> Result<Vec<Finding>, String> {
        ask(|plugin: &P| Ok(plugin.check(&request)?.into()))
    }
}

impl<P: AnnotationPolicy> annotation::Guest for Component<P> {
    fn review(request: Request, subjects: Vec<Subject>) -> Result<Vec<Ruling>, String> {
        ask(|plugin: &P| plugin.review(&request, &subjects))
    }
}

impl<P: QuarantineRules> quarantine::Guest for Component<P> {
    fn judge(
        request: Request,
        event: quarantine::HealthEvent,
    ) -> Result<Vec<quarantine::Ruling>, String> {
        ask(|plugin: &P| plugin.judge(&request, &event))
    }
}

#[cfg(test)]
mod tests {
    use super::lifecycle::Guest;
    use super::*;

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Limit {
        limit: u8,
    }

    impl Plugin for Limit {}

    impl Package for Limit {
        const NAME: &str = "haulout-plugin-limit";
        const VERSION: &str = "1.2.3";
        const DESCRIPTION: &str = "";
        const IS_DRIVER: bool = false;
    }

    #[test]
    fn the_name_drops_the_package_prefix() {
        assert_eq!(Component::<Limit>::describe().name, "limit");
    }

    #[test]
    fn questions_go_to_the_configured_plugin() {
        let limit = || ask(|plugin: &Limit| Ok(plugin.limit));
        assert!(limit().unwrap_err().contains("before it was configured"));
        Component::<Limit>::configure(r#"{"limit": 7}"#.into()).unwrap();
        assert_eq!(limit(), Ok(7));
    }
}
