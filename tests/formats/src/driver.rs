//! What holds for every bundled driver, whatever its backend replies.

use std::{collections::BTreeSet, fmt::Debug};

use haulout_sdk::{
    driver::{Cursor, Failure, FailureKind, Outcome, Progress, Reading, State, Task},
    testing::{Host, task},
};
use serde_json::{Value, json};

use crate::{
    Dice,
    fixtures::{assert_filled, assert_kept, versions},
};

/// A backend's reply to one path.
#[derive(Debug, Clone)]
pub struct Reply {
    /// The path.
    pub path: String,
    /// Its status.
    pub status: u16,
    /// Its body.
    pub body: String,
}

/// How one of a backend's replies goes wrong.
#[derive(Clone, Copy)]
pub enum Harm {
    /// In a way that shows: it is an error, cut short, or has a part of the wrong type.
    Evident,
    /// In any way, so that it may be well formed and untrue.
    Any,
}

/// Has an endpoint give these bodies by path, one of them with some `harm`, which is returned.
pub fn serve(
    host: Host,
    endpoint: &str,
    bodies: &Value,
    harm: Option<(Harm, &mut Dice)>,
) -> (Host, Option<Reply>) {
    let bodies = bodies.as_object().unwrap();
    let host = bodies.iter().fold(host, |host, (path, body)| host.reply(endpoint, path, 200, body));
    let Some((harm, dice)) = harm else { return (host, None) };
    let (path, body) = bodies.iter().nth(dice.below(bodies.len())).unwrap();
    let (status, body) = match (harm, dice.below(8)) {
        (_, 0) => (dice.pick(&[204, 302, 400, 401, 404, 429, 500, 503]), dice.text()),
        (Harm::Any, _) => (200, dice.spoil(body)),
        (Harm::Evident, 1) => {
            let json = body.to_string();
            (200, json[..json.floor_char_boundary(dice.below(json.len()))].into())
        }
        (Harm::Evident, _) => {
            let mut body = body.clone();
            dice.retype(&mut body);
            (200, body.to_string())
        }
    };
    (host.reply(endpoint, path, status, &body), Some(Reply { path: path.clone(), status, body }))
}

/// A reading in which order does not matter.
pub fn sorted(mut reading: Reading) -> Reading {
    reading.cluster.members.sort_by(|a, b| a.id.cmp(&b.id));
    reading.volumes.sort_by(|a, b| a.id.cmp(&b.id));
    for volume in &mut reading.volumes {
        volume.replicas.sort_by(|a, b| a.member.cmp(&b.member));
    }
    reading
}

/// Checks what a reading promises, and says whether there was one.
#[track_caller]
pub fn judge_reading(reading: &Result<Reading, Failure>, cause: &impl Debug) -> &'static str {
    let Reading { cluster, .. } = match reading {
        Ok(reading) => reading,
        Err(failure) => return judge_failure(failure, cause),
    };
    for pool in cluster.members.iter().flat_map(|member| &member.pools) {
        let free = pool.size.saturating_sub(pool.used);
        assert!(pool.room <= free, "{pool:?} offers more than is free, after {cause:?}");
    }
    "read"
}

/// Checks what a call promises, and that nothing in a reply has steered a request elsewhere.
#[track_caller]
pub fn judge_call(host: &Host, outcome: &Outcome, cause: &impl Debug) {
    for path in host.requests().iter().map(|request| &request.path) {
        let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.:".contains(c));
        assert!(is_plain && !path.contains("/.") && !path.contains("//"), "{path} after {cause:?}");
    }
    match outcome {
        Ok(Progress { state, message, .. }) => {
            let waits = matches!(state, State::Queued | State::Working);
            assert!(!(waits && message.is_empty()), "a wait with no name after {cause:?}");
        }
        Err(failure) => drop(judge_failure(failure, cause)),
    }
}

#[track_caller]
fn judge_failure(failure: &Failure, cause: &impl Debug) -> &'static str {
    let says_why = !failure.message.is_empty() && !failure.message.contains("does not declare");
    assert!(says_why, "{failure:?} after {cause:?}");
    "failed"
}

/// Checks a driver's cursors against the samples of each version, whose latest has every variant.
pub fn assert_cursors_load<C: Cursor + Debug>(driver: &str) {
    let recall =
        |cursor: &Value| Task { cursor: Some(cursor.to_string()), ..task("t") }.recall::<C>();
    let (earlier, latest) = versions(&format!("cursors/{driver}"), &C::VERSION.into());
    for sample in earlier.iter().chain([&latest]).flat_map(|all| all.as_array().unwrap()) {
        let note = recall(sample).unwrap().unwrap_or_else(|| panic!("{sample} is lost"));
        assert_kept(sample, &Progress::done().noting(&note).cursor.unwrap().parse().unwrap());
    }
    let latest = latest.as_array().unwrap();
    assert_filled(&latest.iter().map(|it| recall(it).unwrap()).collect::<Vec<_>>(), "[");

    // Serde names every variant when it is given none of them.
    let refusal = serde_json::from_value::<C>(json!("?")).unwrap_err().to_string();
    let variants: BTreeSet<&str> = refusal.split('`').skip(3).step_by(2).collect();
    let sampled = latest.iter().map(|it| &it["note"]).filter_map(|note| {
        note.as_str().or_else(|| note.as_object()?.keys().next().map(String::as_str))
    });
    assert_eq!(variants, sampled.collect());

    let later = recall(&json!({"version": C::VERSION + 1, "next": true})).unwrap_err();
    assert!(later.kind == FailureKind::Unavailable && later.message.contains("later release"));
    assert!(recall(&json!({"version": C::VERSION, "note": 7})).unwrap().is_none());
}
