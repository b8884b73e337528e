//! Code generated from `wit/`.
//!
//! Each exported interface has a world of its own here, so that all kinds of plugin share one set
//! of Rust types. The worlds that a plugin exports are merged when it becomes a component.

#![allow(missing_docs, non_snake_case, unsafe_code, clippy::pedantic)]

pub(crate) use AnnotationPolicy::exports::haulout::plugin::annotation;
pub(crate) use Attachments::exports::haulout::plugin::attachments;
pub(crate) use Checks::exports::haulout::plugin::checks;
pub(crate) use Conversion::exports::haulout::plugin::conversion;
pub(crate) use Evacuation::exports::haulout::plugin::evacuation;
pub(crate) use Inventory::exports::haulout::plugin::inventory;
pub(crate) use Membership::exports::haulout::plugin::membership;
pub(crate) use Placement::exports::haulout::plugin::placement;
pub(crate) use Power::exports::haulout::plugin::power;
pub(crate) use Preflight::exports::haulout::plugin::preflight;
pub(crate) use QuarantineRules::exports::haulout::plugin::quarantine;
pub(crate) use Rebuild::exports::haulout::plugin::rebuild;
pub(crate) use Replication::exports::haulout::plugin::replication;
pub(crate) use base::exports::haulout::plugin::lifecycle;
pub(crate) use base::haulout::plugin as wit;

pub mod base {
    // A component imports only the functions that it calls.
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "package haulout:sdk-base; world base {
            include haulout:plugin/host@0.1.0;
            import haulout:plugin/kubernetes-write@0.1.0;
            import haulout:plugin/driver@0.1.0;
            export haulout:plugin/lifecycle@0.1.0;
        }",
        generate_all,
        additional_derives: [PartialEq, Eq],
        pub_export_macro: true,
        export_macro_name: "export_lifecycle",
    });
}

/// A world in a module named after its trait, which is how the export macros find it.
macro_rules! world {
    ($name:ident, $wit:tt $(, $shared:tt: $module:ident)*) => {
        pub mod $name {
            wit_bindgen::generate!({
                path: "../../wit",
                inline: $wit,
                with: {
                    "haulout:plugin/types@0.1.0": crate::bindings::wit::types,
                    $($shared: crate::bindings::wit::$module,)*
                },
                generate_all,
                additional_derives: [PartialEq, Eq],
                pub_export_macro: true,
            });
        }
    };
}

macro_rules! driver_worlds {
    ($($name:ident = $wit:tt)*) => {
        $(world!($name, $wit, "haulout:plugin/driver@0.1.0": driver);)*
    };
}

world!(Preflight, "package sdk:check; world check { export haulout:plugin/preflight@0.1.0; }");
world!(
    AnnotationPolicy,
    "package sdk:policy; world policy { export haulout:plugin/annotation@0.1.0; }"
);
world!(
    QuarantineRules,
    "package sdk:rules; world rules { export haulout:plugin/quarantine@0.1.0; }"
);
world!(
    Inventory,
    "package sdk:read; world read { export haulout:plugin/inventory@0.1.0; }",
    "haulout:plugin/backend@0.1.0": backend,
    "haulout:plugin/driver@0.1.0": driver
);
driver_worlds! {
    Checks = "package sdk:vet; world vet { export haulout:plugin/checks@0.1.0; }"
    Power = "package sdk:stop; world stop { export haulout:plugin/power@0.1.0; }"
    Attachments = "package sdk:detach; world detach { export haulout:plugin/attachments@0.1.0; }"
    Placement = "package sdk:close; world close { export haulout:plugin/placement@0.1.0; }"
    Replication = "package sdk:lower; world lower { export haulout:plugin/replication@0.1.0; }"
    Evacuation = "package sdk:empty; world empty { export haulout:plugin/evacuation@0.1.0; }"
    Membership = "package sdk:remove; world remove { export haulout:plugin/membership@0.1.0; }"
    Rebuild = "package sdk:wipe; world wipe { export haulout:plugin/rebuild@0.1.0; }"
    Conversion = "package sdk:convert; world convert { export haulout:plugin/conversion@0.1.0; }"
}
