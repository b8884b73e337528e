//! The rules are shown in `cases/`. These are what a case cannot say, or only at length.

use haulout_sdk::backend::{Cluster, Member, MemberState, Pool, Replica, Volume};
use haulout_sdk::kubernetes::PERSISTENT_VOLUME_CLAIMS;
use haulout_sdk::testing::{Host, Object, configure, json, node, object, pod};

use super::*;

const KEY: &str = "simplyblock.io/selected-storage-node";
const A: &str = "aaaaaaaa-0000-4000-8000-000000000000";
const B: &str = "bbbbbbbb-0000-4000-8000-000000000000";
const C: &str = "cccccccc-0000-4000-8000-000000000000";

fn claim(name: &str) -> Object {
    let claim = object(PERSISTENT_VOLUME_CLAIMS, name).namespace("shop");
    claim.spec(json!({"volumeName": format!("pv-{name}")}))
}

fn pinned(name: &str, value: &str) -> Object {
    claim(name).annotation(KEY, value)
}

fn member(id: &str, node: &str, rooms: &[u64]) -> Member {
    let pools = rooms.iter().map(|&room| Pool::new(room, 0)).collect();
    Member { pools, ..Member::new(id, node, MemberState::Online) }
}

fn volume(name: &str, used: u64) -> Volume {
    let persistent_volume = Some(format!("pv-{name}"));
    Volume { used, persistent_volume, ..Volume::new(name, [Replica::new(A, true)]) }
}

/// Node `a`, whose member `A` holds the volumes.
fn host(others: impl IntoIterator<Item = Member>, volumes: Vec<Volume>) -> Host {
    let cluster = Cluster::new([member(A, "a", &[100])].into_iter().chain(others));
    Host::new(node("a")).storage(View { name: "fast".into(), cluster, volumes, evacuates: true })
}

fn actions(host: &mut Host) -> Vec<Action> {
    let rulings = host.review::<PinnedVolumes>(json!({})).unwrap();
    rulings.into_iter().map(|ruling| ruling.action).collect()
}

/// The message and the fix with which the host's one claim is blocked.
fn refusal(mut host: Host) -> (String, String) {
    match actions(&mut host).remove(0) {
        Action::Block(refusal) => (refusal.message, refusal.fix),
        other => panic!("{other:?}"),
    }
}

#[test]
fn storage_is_not_read_without_a_well_formed_pin() {
    let mut host = Host::new(node("a"))
        .pod(pod("shop", "web").annotation(KEY, B))
        .claim(&claim("free"))
        .claim(&pinned("db", "worker-2"));
    let actions = actions(&mut host);
    assert!(matches!(actions[..], [Action::Proceed, Action::Proceed, Action::Block(_)]));
    assert_eq!(host.storage_reads(), 0);
}

#[test]
fn storage_is_read_once_and_each_ruling_keeps_its_place() {
    let others = [member(B, "b", &[100]), member(C, "c", &[100])];
    let mut host = host(others, vec![volume("db", 1), volume("logs", 1)])
        .pod(pod("shop", "web"))
        .claim(&pinned("db", C))
        .claim(&claim("free"))
        .claim(&pinned("logs", B));
    let [to_b, to_c] = [B, C].map(|id| Action::MoveTo(id.into()));
    assert_eq!(actions(&mut host), [Action::Proceed, to_c, Action::Proceed, to_b]);
    assert_eq!(host.storage_reads(), 1);
}

#[test]
fn only_the_hyphenated_form_is_a_uuid() {
    let near_misses = [
        B.replace('-', ""),
        B.replace('b', "g"),
        format!("{{{B}}}"),
        format!("{B}-"),
        B[1..].into(),
    ];
    for value in near_misses {
        let (message, _) = refusal(Host::new(node("a")).claim(&pinned("db", &value)));
        assert!(message.ends_with("which is not a UUID"), "{message}");
    }
}

#[test]
fn a_value_is_clipped_and_quoted_and_stays_out_of_the_fix() {
    let blocked = |value: &str| refusal(Host::new(node("a")).claim(&pinned("db", value)));
    let (message, fix) = blocked(&format!("\"\n$(reboot){}", "é".repeat(100_000)));
    let shown = format!(r#"="\"\n$(reboot){}"…, which"#, "é".repeat(37));
    assert!(message.contains(&shown), "{message}");
    assert_eq!(fix, blocked("").1);
}

#[test]
fn each_volume_of_a_group_must_fit_whole_in_a_pool() {
    for (rooms, does_fit) in [
        (&[10][..], true),
        (&[9], false),
        (&[4, 6], true),
        (&[5, 5], false),
        (&[3, 3, 6], false),
        (&[], false),
    ] {
        let grouped = |name, used| Volume { group: Some("nqn".into()), ..volume(name, used) };
        let volumes = vec![grouped("db", 4), grouped("logs", 6), volume("apart", 50)];
        let mut host = host([member(B, "b", rooms)], volumes).claim(&pinned("db", B));
        assert_eq!(actions(&mut host) == [Action::MoveTo(B.into())], does_fit, "{rooms:?}");
    }
}

#[test]
fn the_fix_names_the_soundest_member_that_fits() {
    let sound = || member(B, "b", &[10]);
    let advice = |first: Member, replicas: &[&str]| {
        let replicas = replicas.iter().map(|&id| Replica::new(id, true)).collect();
        let volumes = vec![Volume { replicas, ..volume("db", 10) }];
        refusal(host([member(C, "c", &[99]), first], volumes).claim(&pinned("db", A))).1
    };
    assert!(advice(sound(), &[A]).contains(B));
    assert!(advice(sound(), &[A, B]).contains(C));
    for worse in [
        member(B, "b", &[9]),
        member(B, "a", &[10]),
        member("b; reboot", "b", &[10]),
        Member { healthy: false, ..sound() },
        Member { open: false, ..sound() },
    ] {
        assert!(advice(worse.clone(), &[A]).contains(C), "{worse:?}");
    }
}

#[test]
fn a_member_that_is_leaving_is_no_target_although_it_has_no_replica() {
    let host = host([member(B, "a", &[100])], vec![volume("db", 1)]);
    let (message, fix) = refusal(host.claim_leaving(&pinned("db", B), &[A, B]));
    assert!(message.ends_with("which is the storage node being drained"), "{message}");
    assert!(fix.starts_with("no other storage node can take it"), "{fix}");
}

#[test]
fn a_key_that_no_annotation_can_have_is_refused() {
    for key in ["", "a b", "a/b/c", "/a", "a/", "-a", "a-", "a=b", "$(a)"] {
        let error = configure::<PinnedVolumes>(json!({"annotation": key})).err().expect(key);
        assert_eq!(error.path, ["annotation"]);
    }
}
