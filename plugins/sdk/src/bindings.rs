//! Code generated from `wit/`.
//!
//! Each exported interface has a world of its own here, so that all kinds of plugin share one set
//! of Rust types. The worlds that a plugin exports are merged when it becomes a component.

#![allow(missing_docs, unsafe_code, clippy::pedantic)]

pub(crate) use base::exports::haulout::plugin::lifecycle;
pub(crate) use base::haulout::plugin as wit;
pub(crate) use check::exports::haulout::plugin::preflight;
pub(crate) use policy::exports::haulout::plugin::annotation;

pub mod base {
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "package haulout:sdk-base; world base {
            include haulout:plugin/host@0.1.0;
            export haulout:plugin/lifecycle@0.1.0;
        }",
        generate_all,
        additional_derives: [PartialEq, Eq],
        pub_export_macro: true,
        export_macro_name: "export_lifecycle",
    });
}

pub mod check {
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "package haulout:sdk-check; world check { export haulout:plugin/preflight@0.1.0; }",
        with: { "haulout:plugin/types@0.1.0": crate::bindings::wit::types },
        generate_all,
        additional_derives: [PartialEq, Eq],
        pub_export_macro: true,
        export_macro_name: "export_check",
    });
}

pub mod policy {
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "package haulout:sdk-policy; world policy { export haulout:plugin/annotation@0.1.0; }",
        with: { "haulout:plugin/types@0.1.0": crate::bindings::wit::types },
        generate_all,
        additional_derives: [PartialEq, Eq],
        pub_export_macro: true,
        export_macro_name: "export_review",
    });
}
