//! The `backends` section as users write it, well and badly.

use haulout_api::{
    config::{Ceiling, Document},
    units::{ByteSize, Duration},
};
use serde_json::json;

const SAMPLE: &str = "\
plugins: [{name: tickets, source: 'file:tickets.wasm'}]
backends:
  - name: fast
    source: file:store.wasm
    storageCluster: {namespace: store, name: main}
    tolerance: 2
    limits: {timeout: 5s}
    settings: {zone: a}
    grants:
      kubernetes: [{apiGroups: [''], resources: [nodes], verbs: [get, patch]}]
      http:
        - name: api
          url: https://store.example
          bearerSecret: {namespace: store, name: admin, key: token}
";

#[test]
fn a_backend_is_loaded_as_a_plugin_with_room_and_its_cluster() {
    let backend = Document::parse(SAMPLE).unwrap().config.backends.remove(0);
    assert!(backend.manage);
    let driver = backend.driver();
    let cluster = json!({"namespace": "store", "name": "main"});
    assert_eq!(json!(driver.settings), json!({"zone": "a", "storageCluster": cluster}));
    let limits = driver.limits();
    assert_eq!((limits.timeout, limits.output), (Duration::from_secs(5), ByteSize::mib(32)));
}

#[test]
fn each_fault_of_a_backend_is_named_with_its_line_and_fix() {
    for (from, to, expected) in [
        ("name: fast", "name: tickets", r#"line 3: backends[0].name: "tickets" is a plugin's"#),
        ("name: fast", "name: capacity", r#"line 3: backends[0].name: "capacity" is a plugin's"#),
        ("    source: file:store.wasm\n", "", "line 3: backends[0]: missing key `source`"),
        ("name: main", "name: Main", r#"line 5: backends[0].storageCluster.name: "Main" is not"#),
        ("tolerance: 2", "tolerance: 0", "line 6: backends[0].tolerance: 0 would let no node"),
        (
            "tolerance: 2",
            "managed: false",
            r#"line 6: backends[0].managed: unknown key "managed"; did"#,
        ),
        (
            "tolerance: 2",
            "tolerance: '2'",
            r#"line 6: backends[0].tolerance: invalid type: string "2", expected a whole"#,
        ),
        ("timeout: 5s", "timeout: 1h", "line 7: backends[0].limits.timeout: 1h is out of range"),
        ("zone: a", "storageCluster: a", "line 8: backends[0].settings.storageCluster: the host"),
        ("get, patch", "delete", "line 10: backends[0].grants.kubernetes[0].verbs: delete nodes"),
        (
            "namespace: store, name: admin",
            "namespace: a/b, name: admin",
            "line 14: backends[0].grants.http[0].bearerSecret.namespace: is not a namespace",
        ),
    ] {
        let error = Document::parse(&SAMPLE.replace(from, to)).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_ceiling_lists_each_write_and_a_foreign_secret_with_its_namespace() {
    let grants = Document::parse(SAMPLE).unwrap().config.backends.remove(0).grants;
    let excess = |verbs: &str, secret: &str| {
        let rule = format!("{{apiGroups: [''], resources: [nodes], verbs: [{verbs}]}}");
        let ceiling = format!("{{kubernetes: [{rule}], http: ['*'], secrets: [{secret}]}}");
        let (_, why) = Ceiling::parse(&ceiling).unwrap().admit(&grants).err()?;
        why.split_once(" is beyond").map(|(what, _)| what.to_owned())
    };
    assert_eq!(excess("get, patch", "store/admin"), None);
    assert_eq!(excess("get", "store/admin").unwrap(), "patch nodes across the cluster");
    for other in ["admin", "other/admin"] {
        assert_eq!(excess("get, patch", other).unwrap(), "Secret store/admin");
    }
}

#[test]
fn a_wrong_limit_of_a_rebuild_is_named() {
    for (section, words) in [
        ("{migrationTimeout: 0}", "nodeDrain.migrationTimeout: 0 is out of range"),
        ("{timeouts: {PoolDrain: 1h}}", "nodeDrain.timeouts: unknown value \"PoolDrain\""),
    ] {
        let error = Document::parse(&format!("nodeDrain: {section}")).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
