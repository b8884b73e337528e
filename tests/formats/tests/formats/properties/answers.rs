//! Plugins' answers, from the sandbox's contract to what the core makes of them.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use haulout_api::{
    config::{Mode, OnError},
    drain::DrainSettings,
    health::HealthEvent,
};
use haulout_core::{
    Plan,
    cluster::{Pod, Tenancy},
    drain::{Brief, Fate, Rulings, Scene, Survey},
    plugin::{Answer, Question, Silence},
    preflight::{self, Finding, Run},
    quarantine::{Actions, Faults, Verdict},
};
use haulout_formats::{Dice, check};
use haulout_sdk::{
    backend::{Cluster, Member, MemberState, Replica, Volume, Voter},
    driver::{Progress, Reading, State},
};
use jiff::Timestamp;

use super::faults::enforce;
use crate::{
    contract, pod_rulings, quarantine,
    rulings::in_core_terms,
    support::{assert_one_line, node},
    wit::{self, quarantine as rules},
};

/// The sandbox keeps 1,000 characters, each of which may be escaped.
const EXCERPT_BYTES: usize = 8 << 10;

fn answer<T>(outcome: Result<T, Silence>) -> Answer<T> {
    let (mode, on_error) = (Mode::Enforce, OnError::Block);
    Answer {
        plugin: "plugin".into(),
        is_backend: false,
        mode,
        on_error,
        outcome,
        unwatchable: false,
    }
}

#[test]
fn a_node_is_held_by_just_the_findings_that_bind_and_do_not_pass() {
    check(600, &["held", "free"], |dice| {
        let finding = |dice: &mut Dice| {
            let wait = preflight::Verdict::Wait(Some(Duration::from_millis(dice.number())));
            let verdict = dice.pick(&[preflight::Verdict::Pass, preflight::Verdict::Fail, wait]);
            Finding { check: dice.text(), verdict, message: dice.text() }
        };
        let answers = dice.several(3, |dice| Answer {
            is_backend: dice.flip(),
            mode: dice.pick(&[Mode::Enforce, Mode::Monitor]),
            on_error: dice.pick(&[OnError::Block, OnError::Ignore]),
            ..answer(match dice.below(6) {
                0 => Err(Silence::Loading),
                1 => Err(Silence::Error(dice.text())),
                _ => Ok(dice.several(3, finding)),
            })
        });
        let enforced = answers.iter().filter(|answer| answer.mode == Mode::Enforce);
        let objections = enforced.map(|answer| match &answer.outcome {
            Ok(findings) => {
                findings.iter().filter(|it| it.verdict != preflight::Verdict::Pass).count()
            }
            Err(why) => usize::from(*why == Silence::Loading || answer.on_error == OnError::Block),
        });
        let objections: usize = objections.sum();

        let (pods, departing, reason, plugins, evacuates) = Default::default();
        let question =
            Question { node: Arc::new(node()), pods, departing, reason, plugins, evacuates };
        let (saw_departing, storage, took, finished_at) = Default::default();
        let run =
            Run { question: question.into(), answers, saw_departing, storage, took, finished_at };
        assert_eq!(run.blockers().count(), objections, "{run:?}");
        for blocker in run.blockers() {
            assert_one_line(&blocker.name, 80);
            assert_one_line(&blocker.message, 512);
        }
        if objections > 0 { "held" } else { "free" }
    });
}

fn pod_ruling(dice: &mut Dice) -> wit::Ruling {
    let action = match dice.below(8) {
        0 => wit::Action::Skip(dice.text()),
        1 => {
            let retry_after = dice.flip().then(|| dice.number());
            wit::Action::Wait(wit::Delay { message: dice.text(), retry_after })
        }
        2 => {
            let (reason, message, fix) = (dice.usually(&["Pinned"]), dice.text(), dice.text());
            wit::Action::Block(wit::Refusal { reason, message, fix })
        }
        3 => wit::Action::MoveTo(dice.text()),
        _ => wit::Action::Proceed,
    };
    let order = dice.pick(&[None, Some(0), Some(i32::MIN), Some(i32::MAX)]);
    wit::Ruling { action, order, waivers: wit::Waivers::from_bits_retain(dice.byte()) }
}

#[test]
fn a_pod_may_go_only_if_every_policy_that_binds_lets_it() {
    check(600, &["held", "stays", "goes"], |dice| {
        let given = dice.several(3, |dice| Answer {
            mode: dice.pick(&[Mode::Enforce, Mode::Enforce, Mode::Monitor]),
            ..answer(match dice.below(10) {
                0 => Err(Silence::Error(dice.text())),
                1 => Ok(None),
                _ => Ok(Some(pod_ruling(dice))),
            })
        });
        let binding = given.iter().filter(|answer| answer.mode == Mode::Enforce);
        let said = binding.map(|answer| match &answer.outcome {
            Ok(Some(wit::Ruling { action: wit::Action::Proceed, .. })) => (0, "goes"),
            Ok(Some(wit::Ruling { action: wit::Action::Skip(_), .. })) => (1, "stays"),
            _ => (2, "held"),
        });
        let (_, expected) = said.max().unwrap_or((0, "goes"));

        let answers = given.iter().map(|it| {
            let rulings = |it: Option<_>| Vec::from_iter(it.map(pod_rulings::in_core_terms));
            Answer { mode: it.mode, ..answer(it.outcome.clone().map(rulings)) }
        });
        let settings = DrainSettings { evict_unmanaged_pods: Some(true), ..Default::default() };
        let tenancy = &Tenancy { pods: vec![Pod::default().into()], ..Tenancy::default() };
        let (node, brief, now) = (&node().into(), Brief::new(&settings, ""), Timestamp::UNIX_EPOCH);
        let scene = Scene { node, tenancy, ledger: None, plugins: 0, brief };
        let (review, mut rulings) = (Survey::first_review(scene, now).unwrap(), Rulings::default());
        rulings.finished(&review, &answers.collect::<Vec<_>>(), now);
        let survey = Survey::take(scene, &rulings, &mut Plan::default(), now).unwrap();
        let (fate, words) = match &survey.fates[0].1 {
            Fate::Stays(why) => ("stays", &**why),
            Fate::Leaves(departure) => departure.obstacle.as_ref().map_or(("goes", ""), |it| {
                assert!(it.reason.len() <= 64 && it.reason.chars().all(char::is_alphanumeric));
                ("held", &*it.message)
            }),
        };
        assert_one_line(words, 1024);
        assert_eq!(fate, expected, "{given:?}");
        fate
    });
}

fn ruling(dice: &mut Dice) -> rules::Ruling {
    let (rule, cordon) = (dice.usually(&["xid", "wear"]), dice.flip());
    if dice.one_in(6) {
        return rules::Ruling::failed(rule, dice.text());
    }
    let pair =
        |dice: &mut Dice| (dice.usually(&["a", "example.com/b"]), dice.usually(&["", "x", "y"]));
    rules::Ruling::Matched(rules::Match {
        rule,
        priority: dice.pick(&[0, 1, i32::MIN, i32::MAX]),
        cordon,
        taints: dice.several(2, |dice| {
            let (key, value) = pair(dice);
            wit::Taint {
                key,
                value,
                effect: dice.usually(&["NoSchedule", "PreferNoSchedule", "NoExecute"]),
            }
        }),
        labels: dice.several(2, pair),
        drain: dice.one_in(if cordon { 2 } else { 16 }),
        tests: dice.several(1, |dice| dice.usually(&["gpu-burn"])),
    })
}

#[test]
fn rulings_that_the_sandbox_lets_through_can_be_put_on_a_node_and_taken_off() {
    check(600, &["refused", "cordoned", "not cordoned"], |dice| {
        let mut rulings = dice.several(4, ruling);
        if let Err(breach) = quarantine::hold(&mut rulings) {
            assert_one_line(&breach, EXCERPT_BYTES);
            return "refused";
        }
        let event =
            HealthEvent { is_fatal: true, node_name: node().name, ..HealthEvent::default() };
        let judge = |rulings: &[rules::Ruling]| {
            Verdict::of(&event, &[answer(Ok(rulings.iter().cloned().map(in_core_terms).collect()))])
        };
        let verdict = judge(&rulings);
        dice.shuffle(&mut rulings);
        let [asked, reordered] = [&verdict, &judge(&rulings)].map(|it| Actions::of(&it.matches));
        assert_eq!(
            (asked.cordon, asked.drain, &asked.tests),
            (reordered.cordon, reordered.drain, &reordered.tests)
        );

        let (mut held, mut faults) = (node(), Faults::default());
        faults.add(&event, verdict, 256, Timestamp::UNIX_EPOCH).unwrap();
        enforce(&mut held, &mut faults);
        assert_eq!(held.unschedulable, asked.cordon, "{rulings:?}");
        // That would evict pods before any check has passed.
        assert!(held.taints.iter().all(|it| it.taint.effect != "NoExecute"), "{rulings:?}");

        faults.clear(&event);
        enforce(&mut held, &mut faults);
        assert!(
            !held.unschedulable && held.taints.is_empty() && held.labels.is_empty(),
            "{held:?}"
        );
        if asked.cordon { "cordoned" } else { "not cordoned" }
    });
}

fn reading(dice: &mut Dice) -> Reading {
    let id = |dice: &mut Dice| dice.usually(&["a", "b", "c", "d", "e", "f", "g", "h"]);
    let maybe = |dice: &mut Dice| dice.flip().then(|| dice.text());
    let details = |dice: &mut Dice| vec![(dice.word(), dice.word()); dice.pick(&[0, 1, 40])];
    let members = dice.several(3, |dice| Member {
        status: dice.text(),
        format: maybe(dice),
        details: details(dice),
        ..Member::new(id(dice), "worker-1", MemberState::Online)
    });
    let volumes = dice.several(3, |dice| Volume {
        name: dice.text(),
        pinned: maybe(dice),
        ..Volume::new(id(dice), dice.several(2, |dice| Replica::new(id(dice), dice.flip())))
    });
    let voters = dice.several(2, |dice| Voter { member: id(dice), healthy: dice.flip() });
    let cluster =
        Cluster { problem: maybe(dice), details: details(dice), voters, ..Cluster::new(members) };
    Reading { cluster, volumes, doubt: maybe(dice) }
}

/// Takes out of a reading all that is only for people.
fn prose(Reading { cluster, volumes, doubt }: &mut Reading) -> Vec<String> {
    let mut details = std::mem::take(&mut cluster.details);
    let mut texts: Vec<&mut String> = doubt.iter_mut().chain(&mut cluster.problem).collect();
    for Member { status, format, details: own, .. } in &mut cluster.members {
        details.append(own);
        texts.extend(format.iter_mut().chain([status]));
    }
    texts.extend(volumes.iter_mut().flat_map(|it| it.pinned.iter_mut().chain([&mut it.name])));
    let details = details.into_iter().flat_map(<[String; 2]>::from);
    texts.into_iter().map(std::mem::take).chain(details).collect()
}

#[test]
fn a_reading_is_refused_for_its_ids_or_else_changed_only_in_its_prose() {
    check(400, &["refused", "taken"], |dice| {
        let mut given = reading(dice);
        let ids: [Vec<&String>; 3] = [
            given.cluster.members.iter().map(|it| &it.id).collect(),
            given.cluster.voters.iter().map(|it| &it.member).collect(),
            given.volumes.iter().map(|it| &it.id).collect(),
        ];
        let is_sound = ids.iter().all(|ids| {
            let usable = ids.iter().filter(|id| (1..=253).contains(&id.len()));
            usable.collect::<BTreeSet<_>>().len() == ids.len()
        });
        let mut taken = given.clone();
        let outcome = contract::reading(&mut taken);
        assert_eq!(outcome.is_ok(), is_sound, "{given:?}");
        if let Err(breach) = outcome {
            assert_one_line(&breach, EXCERPT_BYTES);
            return "refused";
        }
        assert!(taken.cluster.members.iter().all(|it| it.details.len() <= 32));
        for text in prose(&mut taken) {
            assert_one_line(&text, EXCERPT_BYTES);
        }
        prose(&mut given);
        assert_eq!(taken, given);
        "taken"
    });
}

#[test]
fn progress_keeps_its_state_and_its_cursor_or_is_refused() {
    check(300, &["refused", "taken"], |dice| {
        let given = Progress {
            state: dice.pick(&[
                State::Queued,
                State::Working,
                State::Paused,
                State::Cancelled,
                State::Done,
            ]),
            cursor: dice.flip().then(|| dice.text().repeat(dice.below(3))),
            job: dice.flip().then(|| dice.text()),
            ..Progress::working(dice.text())
        };
        let (mut taken, is_evacuation) = (given.clone(), dice.flip());
        if contract::progress(&mut taken, is_evacuation).is_err() {
            let is_too_long = given.cursor.is_some_and(|cursor| cursor.len() > 4096);
            assert!(
                is_too_long
                    || !is_evacuation && matches!(given.state, State::Paused | State::Cancelled)
            );
            return "refused";
        }
        assert!(taken.cursor.as_ref().is_none_or(|cursor| cursor.len() <= 4096));
        assert_eq!((taken.state, &taken.cursor), (given.state, &given.cursor));
        taken
            .job
            .iter()
            .chain([&taken.message])
            .for_each(|text| assert_one_line(text, EXCERPT_BYTES));
        "taken"
    });
}
