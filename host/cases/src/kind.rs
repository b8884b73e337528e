//! All that differs between kinds of plugin: how each is asked, and the words for its answers.

use haulout_api::units::Duration;
use haulout_operator::plugins::rules::health_event;
use haulout_runtime::{
    Call, Kind, Plugin,
    wit::{self, quarantine},
};

use crate::{
    answer::{Answer, Waiver},
    question::Question,
};

/// What can come of a quarantine rule, gravest first.
const RULE_VERDICTS: [&str; 5] = ["failed", "drain", "cordon", "mark", "ignore"];

/// What the cases for a kind may say, besides what those for every kind may.
pub(crate) struct Vocabulary {
    pub verdicts: &'static [&'static str],
    /// The keys of `expect`.
    pub keys: &'static [&'static str],
    /// The keys of each item under `expect.findings` or `expect.rules`.
    pub item_keys: &'static [&'static str],
    pub has_subject: bool,
    pub has_event: bool,
}

pub(crate) fn vocabulary(kind: Kind) -> Vocabulary {
    match kind {
        Kind::Preflight | Kind::Driver => Vocabulary {
            verdicts: &["pass", "wait", "fail"],
            keys: &["retryAfter", "findings"],
            item_keys: &["check", "verdict", "message", "messageContains", "retryAfter"],
            has_subject: false,
            has_event: false,
        },
        Kind::Annotation => Vocabulary {
            verdicts: &["proceed", "skip", "wait", "block", "moveTo"],
            keys: &["retryAfter", "reason", "fix", "fixContains", "target", "order", "waivers"],
            item_keys: &[],
            has_subject: true,
            has_event: false,
        },
        Kind::Quarantine => Vocabulary {
            verdicts: &RULE_VERDICTS,
            keys: &["rules"],
            item_keys: &[
                "rule",
                "verdict",
                "priority",
                "taints",
                "labels",
                "tests",
                "message",
                "messageContains",
            ],
            has_subject: false,
            has_event: true,
        },
    }
}

pub(crate) async fn ask(plugin: &Plugin, question: &Question) -> Call<Answer> {
    let Question { request, target, subjects, event } = question;
    match plugin.compiled().kind() {
        Kind::Preflight | Kind::Driver => {
            in_words(plugin.check(request, target.clone()).await, findings)
        }
        Kind::Annotation => {
            let call = plugin.review(request, subjects, target.clone()).await;
            in_words(call, |mut rulings| rulings.pop().map(ruling).unwrap_or_default())
        }
        Kind::Quarantine => {
            let event = health_event(event);
            in_words(plugin.judge(request, &event, target.clone()).await, rules)
        }
    }
}

fn in_words<T>(call: Call<T>, convert: impl FnOnce(T) -> Answer) -> Call<Answer> {
    let Call { result, reads, elapsed, memory } = call;
    Call { result: result.map(convert), reads, elapsed, memory }
}

/// The findings, summed up by the most severe of them.
fn findings(findings: Vec<wit::Finding>) -> Answer {
    let all: Vec<Answer> = findings.into_iter().map(finding).collect();
    let with = |verdict| all.iter().filter(move |one| one.verdict.as_deref() == Some(verdict));
    let verdict =
        ["fail", "wait"].into_iter().find(|v| with(*v).next().is_some()).unwrap_or("pass");
    let messages = with(verdict).filter_map(|one| one.message.as_deref());
    let message = messages.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("; ");
    let retry_after = with(verdict).filter_map(|one| one.retry_after).min();
    Answer { retry_after, findings: Some(all), ..Answer::new(verdict, message) }
}

fn finding(wit::Finding { check, verdict, message }: wit::Finding) -> Answer {
    let (verdict, retry_after) = match verdict {
        wit::Verdict::Pass => ("pass", None),
        wit::Verdict::Wait(retry_after) => ("wait", retry_after.map(Duration::from_millis)),
        wit::Verdict::Fail => ("fail", None),
    };
    Answer { check: Some(check), retry_after, ..Answer::new(verdict, message) }
}

fn ruling(wit::Ruling { action, order, waivers }: wit::Ruling) -> Answer {
    let action = match action {
        wit::Action::Proceed => Answer::new("proceed", ""),
        wit::Action::MoveTo(target) => Answer { target: Some(target), ..Answer::new("moveTo", "") },
        wit::Action::Skip(why) => Answer::new("skip", why),
        wit::Action::Wait(wit::Delay { message, retry_after }) => Answer {
            retry_after: retry_after.map(Duration::from_millis),
            ..Answer::new("wait", message)
        },
        wit::Action::Block(wit::Refusal { reason, message, fix }) => {
            Answer { reason: Some(reason), fix: Some(fix), ..Answer::new("block", message) }
        }
    };
    let names =
        [(wit::Waivers::UNMANAGED, Waiver::Unmanaged), (wit::Waivers::EMPTY_DIR, Waiver::EmptyDir)];
    let waivers = names.into_iter().filter(|(flag, _)| waivers.contains(*flag));
    Answer { order, waivers: Some(waivers.map(|(_, name)| name).collect()), ..action }
}

/// The rulings, summed up by the gravest, so that no failure passes unnoticed.
fn rules(rulings: Vec<quarantine::Ruling>) -> Answer {
    let all: Vec<Answer> = rulings.into_iter().map(rule).collect();
    let is_given = |verdict: &&str| all.iter().any(|one| one.verdict.as_deref() == Some(verdict));
    let verdict = RULE_VERDICTS.into_iter().find(is_given).unwrap_or("ignore");
    let failures: Vec<_> = all.iter().filter_map(|one| one.message.clone()).collect();
    let message = (!failures.is_empty()).then(|| failures.join("; "));
    Answer { verdict: Some(verdict.into()), message, rules: Some(all), ..Answer::default() }
}

fn rule(ruling: quarantine::Ruling) -> Answer {
    let matched = match ruling {
        quarantine::Ruling::Matched(matched) => matched,
        quarantine::Ruling::Failed(quarantine::Failure { rule, why }) => {
            return Answer { rule: Some(rule), ..Answer::new("failed", why) };
        }
    };
    let verdict = match (matched.drain, matched.cordon) {
        (true, _) => "drain",
        (false, true) => "cordon",
        (false, false) => "mark",
    };
    let taints = matched.taints.into_iter().map(|wit::Taint { key, value, effect }| {
        if value.is_empty() { format!("{key}:{effect}") } else { format!("{key}={value}:{effect}") }
    });
    Answer {
        rule: Some(matched.rule),
        verdict: Some(verdict.into()),
        priority: Some(matched.priority),
        taints: Some(taints.collect()),
        labels: Some(matched.labels.into_iter().collect()),
        tests: Some(matched.tests),
        ..Answer::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_findings_are_summed_up_by_the_most_severe() {
        let one = |verdict, message: &str| wit::Finding {
            check: message.into(),
            verdict,
            message: message.into(),
        };
        let mut all = vec![
            one(wit::Verdict::Wait(Some(9000)), "a"),
            one(wit::Verdict::Pass, "b"),
            one(wit::Verdict::Wait(Some(2000)), "c"),
        ];
        let waiting = Answer { findings: None, ..findings(all.clone()) };
        let retry_after = Some(Duration::from_secs(2));
        assert_eq!(waiting, Answer { retry_after, ..Answer::new("wait", "a; c") });

        all.push(one(wit::Verdict::Fail, "d"));
        assert_eq!(Answer { findings: None, ..findings(all) }, Answer::new("fail", "d"));
    }
}
