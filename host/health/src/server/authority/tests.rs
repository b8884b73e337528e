use super::*;

const OURS: &str = "system:serviceaccount:home:monitor";
const LISTED: &str = "system:serviceaccount:ops:analyzer";
const TENANT: &str = "system:serviceaccount:team:job";
const RELAY: &str = "system:serviceaccount:home:haulout-relay";

/// A credential, written as a user and then `@NODE`, `@` for a pod with no node, or nothing.
fn credential(text: &str) -> Credential {
    let identity = |username: &str, pod_uid: Option<&str>, node: &str| {
        let node = Some(node.to_owned()).filter(|node| !node.is_empty());
        Some(Arc::new(Identity {
            username: username.into(),
            pod_uid: pod_uid.map(Into::into),
            node,
        }))
    };
    let text = text.replace("ours", OURS).replace("listed", LISTED).replace("tenant", TENANT);
    match text.as_str() {
        "none" => Ok(None),
        "invalid" => Err(Reason::TokenInvalid.because("")),
        "outage" => Err(Reason::ValidatorUnavailable.because("")),
        "slow" => Err(Reason::ValidatorTimeout.because("")),
        "forbidden" => Err(Reason::ValidatorError.because("")),
        text => Ok(match text.split_once('@') {
            Some((user, node)) => identity(user, Some("uid"), node),
            None => identity(text, None, ""),
        }),
    }
}

/// Each row is a credential, the node that its event names, and the node that this is taken for
/// with any violation let pass, or else the violation that refuses it.
#[track_caller]
fn check(entrance: &Entrance, settings: Intake, rows: &[(&str, &str, &str)]) {
    let settings = Intake { cross_node_service_accounts: vec![LISTED.into()], ..settings };
    for &(caller, named, expected) in rows {
        let mut events = [HealthEvent { node_name: named.into(), ..HealthEvent::default() }];
        let standing = admit(entrance, &credential(caller), &settings, "home");
        let found = match standing.and_then(|mut it| it.bind(&mut events).map(|()| it)) {
            Ok(standing) => {
                let excused = standing.excused.map(|it| format!(" despite {}", it.reason.name()));
                let label = if standing.needs_label { " if labelled" } else { "" };
                format!("{}{}{label}", events[0].node_name, excused.unwrap_or_default())
            }
            Err(violation) => violation.reason.name().into(),
        };
        assert_eq!(found, expected, "{caller} naming {named:?}");
    }
}

fn socket() -> Entrance {
    Entrance::Socket { node: Some("a".into()) }
}

fn lenient() -> Intake {
    Intake { mode: Enforcement::Audit, fail_open_on_unavailable: true, ..Intake::default() }
}

#[test]
fn a_socket_binds_its_callers_to_its_node() {
    let rows = [
        ("none", "a", "a"),
        ("none", "", "a"),
        ("none", "b", "node_mismatch"),
        ("tenant@a", "", "a"),
        ("tenant", "a", "a"),
        ("tenant@", "b", "node_mismatch"),
        ("ours@a", "b", "node_mismatch"),
        ("ours@b", "a", "node_claim_mismatch"),
        ("listed@a", "b", "b"),
        ("listed@a", "", "missing_node_name"),
        ("listed@b", "b", "node_claim_mismatch"),
        ("listed", "a", "unbound_cross_node_token"),
        ("listed@", "b", "cross_node_claim_absent"),
        ("invalid", "a", "token_invalid"),
        ("outage", "a", "validator_unavailable"),
    ];
    check(&socket(), Intake::default(), &rows);
}

#[test]
fn over_tls_the_token_names_the_node_and_nothing_is_excused() {
    let rows = [
        ("none", "a", "token_missing"),
        ("ours@a", "", "a"),
        ("ours@a", "b", "node_mismatch"),
        ("ours", "a", "unbound_token"),
        ("ours@", "a", "node_claim_absent"),
        ("tenant@a", "a", "a if labelled"),
        ("listed@a", "b", "b"),
        ("listed@a", "", "missing_node_name"),
        ("listed", "b", "unbound_cross_node_token"),
        ("listed@", "b", "cross_node_claim_absent"),
        ("invalid", "a", "token_invalid"),
        ("outage", "a", "validator_unavailable"),
    ];
    check(&Entrance::Network, Intake::default(), &rows);
    check(&Entrance::Network, lenient(), &rows);
}

#[test]
fn an_audit_lets_all_pass_but_an_event_about_no_node() {
    let rows = [
        ("none", "a", "a"),
        ("none", "b", "b despite node_mismatch"),
        ("invalid", "b", "b despite token_invalid"),
        ("listed@b", "", "a despite node_claim_mismatch"),
        ("listed@a", "", "missing_node_name"),
    ];
    check(&socket(), lenient(), &rows);
}

#[test]
fn failing_open_reaches_only_the_sockets_node_and_only_in_an_outage() {
    let rows = [
        ("outage", "", "a despite validator_unavailable"),
        ("slow", "a", "a despite validator_timeout"),
        ("outage", "b", "validator_unavailable"),
        ("forbidden", "a", "validator_error"),
        ("invalid", "a", "token_invalid"),
    ];
    check(&socket(), Intake { mode: Enforcement::Enforce, ..lenient() }, &rows);
}

#[test]
fn a_socket_on_no_node_needs_a_token_unless_it_is_audited() {
    let nowhere = Entrance::Socket { node: None };
    let rows =
        [("none", "a", "token_missing"), ("tenant@a", "", "a"), ("ours@a", "b", "node_mismatch")];
    check(&nowhere, Intake::default(), &rows);
    let rows = [("none", "a", "a despite token_missing"), ("none", "", "missing_node_name")];
    check(&nowhere, lenient(), &rows);
}

#[test]
fn only_our_own_relay_speaks_for_a_socket() {
    let from = |text: &str| relayed_from(credential(text), "home").map_err(|it| it.reason);
    assert_eq!(from(&format!("{RELAY}@a")), Ok(socket()));
    assert_eq!(from(RELAY), Err(Reason::UnboundToken));
    assert_eq!(from("none"), Err(Reason::TokenMissing));
    for other in ["ours@a", "listed@a", "system:serviceaccount:team:haulout-relay@a"] {
        assert_eq!(from(other), Err(Reason::UntrustedRelay));
    }
}
