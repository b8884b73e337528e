//! The values that cross the plugin interface, as `wit/` defines and documents them.

pub(crate) use bindings::{
    AnyPlugin, exports::haulout::plugin as exports, haulout::plugin as imports,
};
pub use bindings::{
    exports::haulout::plugin::{
        annotation::{Action, Claim, Delay, Refusal, Ruling, Subject, Waivers},
        conversion::Assessment,
        evacuation::{Order, Wish},
        inventory::{PodSelector, Reading, Traits},
        lifecycle::{Descriptor, KubernetesNeed, Need, SettingsError},
        quarantine,
    },
    haulout::plugin::{
        backend::{Cluster, Member, MemberState, Pool, Replica, Volume, VolumeKind, Voter},
        driver::{Failure, FailureKind, Progress, State, Subject as DriverSubject, Task},
        http::{
            Error as HttpError, Method as HttpMethod, Request as HttpRequest,
            Response as HttpResponse,
        },
        log::Level as LogLevel,
        storage::View,
        target::Resident,
        types::{Controller, Finding, Node, Pod, PodPhase, Request, Taint, Verdict, Workflow},
    },
};

#[allow(missing_docs, clippy::pedantic, reason = "generated")]
mod bindings {
    // No plugin has this world. It yields one set of types for all kinds, whose exports are then
    // looked up interface by interface.
    wasmtime::component::bindgen!({
        path: "../../wit",
        inline: "
            package haulout:runtime;

            world any-plugin {
                include haulout:plugin/full-driver@0.1.0;
                export haulout:plugin/preflight@0.1.0;
                export haulout:plugin/annotation@0.1.0;
                export haulout:plugin/quarantine@0.1.0;
            }
        ",
        world: "haulout:runtime/any-plugin",
        imports: {
            "haulout:plugin/log.write": trappable,
            "haulout:plugin/target.pods": trappable,
            "haulout:plugin/target.departing-nodes": trappable,
            "haulout:plugin/storage.read": trappable,
            default: async | trappable,
        },
        exports: { default: async },
        additional_derives: [PartialEq, Eq],
    });
}
