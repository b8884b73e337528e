//! What the export macros expand to.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use crate::annotation::{Ruling, Subject};
use crate::bindings::{annotation, lifecycle, preflight};
use crate::{AnnotationPolicy, Context, Finding, Plugin, Preflight, Request, Result, settings};

/// Makes a [`Preflight`](crate::Preflight) the component's export.
///
/// Its name, version and description are the package's, less any `haulout-plugin-` prefix.
#[macro_export]
macro_rules! export_preflight {
    ($plugin:ty) => {
        $crate::export_plugin!($plugin: Preflight, check::export_check);
    };
}

/// Makes an [`AnnotationPolicy`](crate::AnnotationPolicy) the component's export.
///
/// Its name, version and description are the package's, less any `haulout-plugin-` prefix.
#[macro_export]
macro_rules! export_annotation_policy {
    ($plugin:ty) => {
        $crate::export_plugin!($plugin: AnnotationPolicy, policy::export_review);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_plugin {
    ($plugin:ty: $kind:ident, $world:ident::$export:ident) => {
        const _: () = {
            impl $crate::export::Package for $plugin {
                const NAME: &str = env!("CARGO_PKG_NAME");
                const VERSION: &str = env!("CARGO_PKG_VERSION");
                const DESCRIPTION: &str = env!("CARGO_PKG_DESCRIPTION");
            }

            // Natively nothing is exported, and this keeps the plugin from being dead code.
            const fn is_plugin<P: $crate::$kind>() {}
            is_plugin::<$plugin>();

            #[cfg(target_arch = "wasm32")]
            const _: () = {
                type Exported = $crate::export::Component<$plugin>;
                $crate::bindings::base::export_lifecycle!(Exported with_types_in $crate::bindings::base);
                $crate::bindings::$world::$export!(Exported with_types_in $crate::bindings::$world);
            };
        };
    };
}

/// The Cargo package that a plugin is exported from.
pub trait Package {
    const NAME: &str;
    const VERSION: &str;
    const DESCRIPTION: &str;
}

/// Implements the WIT exports for the plugin `P`.
pub struct Component<P>(PhantomData<P>);

thread_local! {
    // A static cannot be generic. A component holds one plugin, so the type is always the same.
    static CONFIGURED: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

fn ask<P: Plugin, T>(question: impl FnOnce(&P) -> Result<T>) -> Result<T, String> {
    CONFIGURED
        .with_borrow(|plugin| {
            let plugin = plugin.as_ref().and_then(|plugin| plugin.downcast_ref());
            question(plugin.context("the plugin was asked before it was configured")?)
        })
        .map_err(|error| format!("{error:#}"))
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
        CONFIGURED.set(Some(Box::new(settings::parse::<P>(&settings)?)));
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
        ask(|plugin: &P| crate::annotation::review(plugin, &request, &subjects))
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
