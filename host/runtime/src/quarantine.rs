//! Holds quarantine rulings to what the WIT promises of them, so that the API server never refuses
//! a cordon for the sake of a label that came with it.

use haulout_api::labels::{is_key, is_object_name, is_value};

use crate::{
    text::{excerpt, tidy},
    wit::quarantine::{Failure, Match, Ruling},
};

const MAX_RULINGS: usize = 256;
const MAX_NAME_BYTES: usize = 253;
/// Of taints, of labels and of tests, in one match.
const MAX_ITEMS: usize = 16;
const EFFECTS: [&str; 3] = haulout_api::config::Taint::EFFECTS;

/// Makes their text fit for a status, or says how they break the contract.
pub(crate) fn hold(rulings: &mut [Ruling]) -> Result<(), String> {
    if rulings.len() > MAX_RULINGS {
        return Err(format!("returned {} rulings, where {MAX_RULINGS} is the most", rulings.len()));
    }
    for ruling in rulings {
        let (Ruling::Matched(Match { rule, .. }) | Ruling::Failed(Failure { rule, .. })) = ruling;
        if !(1..=MAX_NAME_BYTES).contains(&rule.len()) {
            return Err(format!("named a rule by nothing, or by over {MAX_NAME_BYTES} bytes"));
        }
        tidy(rule);
        match ruling {
            Ruling::Failed(failure) => tidy(&mut failure.why),
            Ruling::Matched(matched) => {
                if let Some(wish) = impossible_wish(matched) {
                    return Err(excerpt(&format!("asked, in rule {}, for {wish}", matched.rule)));
                }
            }
        }
    }
    Ok(())
}

fn impossible_wish(Match { cordon, taints, labels, drain, tests, .. }: &Match) -> Option<String> {
    let is_legal = |key, value| is_key(key) && is_value(value);
    Some(if [taints.len(), labels.len(), tests.len()].iter().any(|count| *count > MAX_ITEMS) {
        format!("more than {MAX_ITEMS} taints, labels or tests")
    } else if *drain && !cordon {
        "a drain without a cordon".into()
    } else if let Some((key, value)) = labels.iter().find(|(key, value)| !is_legal(key, value)) {
        format!("the label {key:?}={value:?}, which Kubernetes does not allow")
    } else if let Some(taint) = taints.iter().find(|taint| !is_legal(&taint.key, &taint.value)) {
        format!("the taint {:?}={:?}, which Kubernetes does not allow", taint.key, taint.value)
    } else if let Some(taint) = taints.iter().find(|it| !EFFECTS.contains(&it.effect.as_str())) {
        format!("the effect {:?}, which is none of {}", taint.effect, EFFECTS.join(", "))
    } else {
        let test = tests.iter().find(|test| !is_object_name(test))?;
        format!("the test {test:?}, which is not a name that a test can have")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wit::Taint;

    fn matched(change: impl FnOnce(&mut Match)) -> Ruling {
        let mut legal = Match {
            rule: "xid".into(),
            priority: 0,
            cordon: true,
            taints: vec![Taint {
                key: "a/b".into(),
                value: "c".into(),
                effect: "NoExecute".into(),
            }],
            labels: vec![("a/b".into(), String::new())],
            drain: true,
            tests: vec!["gpu-burn".into(); MAX_ITEMS],
        };
        change(&mut legal);
        Ruling::Matched(legal)
    }

    #[test]
    fn each_breach_is_named() {
        assert_eq!(hold(&mut vec![matched(|_| {}); MAX_RULINGS]), Ok(()));
        assert!(hold(&mut vec![matched(|_| {}); MAX_RULINGS + 1]).unwrap_err().contains("257"));
        for (ruling, breach) in [
            (matched(|it| it.rule.clear()), "named a rule by nothing"),
            (matched(|it| it.rule = "a".repeat(254)), "over 253 bytes"),
            (matched(|it| it.cordon = false), "in rule xid, for a drain without a cordon"),
            (matched(|it| it.labels[0].0 = "a b".into()), r#"the label "a b""#),
            (matched(|it| it.labels[0].1 = "a\nb".into()), r#"the label "a/b"="a\nb""#),
            (matched(|it| it.taints[0].value = "-".into()), r#"the taint "a/b"="-""#),
            (matched(|it| it.taints[0].effect = "Never".into()), r#"the effect "Never""#),
            (matched(|it| it.tests[3] = "Burn".into()), r#"the test "Burn""#),
            (matched(|it| it.tests.push("a".into())), "more than 16"),
        ] {
            let error = hold(&mut [ruling]).unwrap_err();
            assert!(error.contains(breach), "{breach}: {error}");
        }
    }

    #[test]
    fn text_is_kept_on_one_line() {
        let failed =
            |rule: &str, why: &str| Ruling::Failed(Failure { rule: rule.into(), why: why.into() });
        let mut rulings = [failed("a\nb", "c\x1b")];
        hold(&mut rulings).unwrap();
        assert_eq!(rulings, [failed(r"a\nb", r"c\u{1b}")]);
    }
}
