//! The configuration, and the small languages within it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{Debug, Display, Write},
    str::FromStr,
    sync::LazyLock,
};

use haulout_api::{
    config::{BackendEntry, Config, ConfigError, Document, Source, Verb},
    labels,
    template::Template,
    units::{ByteSize, Duration, Share},
};
use haulout_formats::{Dice, check, fixtures::files};
use serde_json::{Value, json};

use crate::support::assert_one_line;

/// Each section of each sample, as text and as a tree. One at a time makes for quick cases.
static SECTIONS: LazyLock<Vec<(String, Value)>> = LazyLock::new(|| {
    let mut sections = Vec::<String>::new();
    for yaml in files("config").into_values() {
        for line in String::from_utf8(yaml).unwrap().split_inclusive('\n') {
            sections.extend(line.starts_with(char::is_alphabetic).then(String::new));
            sections.last_mut().into_iter().for_each(|section| section.push_str(line));
        }
    }
    let tree = |text: &str| Document::read_yaml(text).unwrap().remove(0);
    sections.into_iter().map(|text| (text.clone(), tree(&text))).collect()
});

/// Block YAML with its keys in any order, and the line on which each part of it begins.
#[derive(Default)]
struct Yaml {
    text: String,
    count: usize,
    lines: BTreeMap<Vec<String>, usize>,
}

impl Yaml {
    fn of(tree: &Value, dice: &mut Dice) -> Self {
        let mut yaml = Self::default();
        yaml.write(tree, &[], "", dice);
        yaml
    }

    fn write(&mut self, value: &Value, path: &[String], lead: &str, dice: &mut Dice) {
        let mut children: Vec<(String, String, &Value)> = Vec::new();
        for (key, field) in value.as_object().into_iter().flatten() {
            children.push((key.clone(), format!("{}: ", scalar(&json!(key))), field));
        }
        dice.shuffle(&mut children);
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            children.push((index.to_string(), "- ".into(), item));
        }
        let indent = "  ".repeat(path.len());
        if children.is_empty() || !path.is_empty() {
            let inline = if children.is_empty() { scalar(value) } else { "# a comment".into() };
            writeln!(self.text, "{indent}{lead}{inline}").unwrap();
            self.count += 1;
        }
        // A key is found on its own line, and a collection in a list on that of its first entry.
        let is_below = !children.is_empty() && !lead.ends_with(": ");
        self.lines.insert(path.into(), self.count + usize::from(is_below));
        for (step, lead, child) in children {
            self.write(child, &[path, &[step]].concat(), &lead, dice);
        }
    }

    fn line_of(&self, path: &[String]) -> Option<usize> {
        (0..=path.len()).rev().find_map(|depth| self.lines.get(&path[..depth]).copied())
    }
}

/// As JSON, with escapes for what YAML does not take as it is.
fn scalar(value: &Value) -> String {
    let escape = |c: char| if c > '~' { format!("\\U{:08x}", u32::from(c)) } else { c.into() };
    value.to_string().chars().map(escape).collect()
}

/// What the sandbox and the workflows rely on.
fn assert_safe(config: &Config) {
    let drivers: Vec<_> = config.backends.iter().map(BackendEntry::driver).collect();
    let entries = || config.plugins.iter().chain(&drivers);
    assert_eq!(entries().map(|it| &it.name).collect::<BTreeSet<_>>().len(), entries().count());
    for entry in entries() {
        let limits = entry.limits();
        assert!((Duration::from_millis(1)..=Duration::from_secs(300)).contains(&limits.timeout));
        assert!(limits.memory <= ByteSize::mib(4096) && limits.output <= ByteSize::mib(64));
        let mut resources = entry.grants.kubernetes.iter().flat_map(|grant| &grant.resources);
        assert!(resources.all(|it| labels::is_object_name(it)));
        assert!(entry.grants.kubernetes.iter().all(|it| !it.allows(
            Verb::Get,
            "",
            "secrets",
            Some("ops")
        )));
        for path in entry.grants.files.iter().map(|grant| &grant.path) {
            assert!(!path.starts_with('/') && path.split('/').all(|part| part != ".."));
        }
    }
    let grants = config.plugins.iter().flat_map(|entry| &entry.grants.kubernetes);
    assert!(grants.flat_map(|grant| &grant.verbs).all(|verb| !verb.is_write()));
    assert!(config.backends.iter().all(|backend| backend.tolerance != Some(0)));
    for taint in config.cordon.taints.iter().chain(&config.validation.scheduling_gate.taints) {
        assert!(
            taint.effect != "NoExecute"
                && labels::is_key(&taint.key)
                && labels::is_value(&taint.value)
        );
    }
}

fn judge(outcome: Result<&Config, &ConfigError>) -> &'static str {
    match outcome {
        Ok(config) => assert_safe(config),
        Err(error) => assert_one_line(&error.to_string(), usize::MAX),
    }
    if outcome.is_ok() { "accepted" } else { "refused" }
}

#[test]
fn a_mistake_is_placed_on_its_line_and_the_order_of_keys_does_not_matter() {
    check(300, &["accepted", "refused"], |dice| {
        let mut tree = dice.pick(&SECTIONS).1;
        dice.damage(&mut tree);
        let (yaml, reordered) = (Yaml::of(&tree, dice), Yaml::of(&tree, dice));
        let [outcome, other] =
            [&yaml, &reordered].map(|it| Document::parse(&it.text).map(|it| it.config));
        if let Err(error) = &outcome {
            assert_eq!(error.line, yaml.line_of(&error.path), "{error} in\n{}", yaml.text);
        }
        let placeless = |it: Result<_, ConfigError>| it.map_err(|it| (it.path, it.message));
        assert_eq!(placeless(outcome.clone()), placeless(other), "{}", yaml.text);
        judge(outcome.as_ref())
    });
}

#[test]
fn mangled_text_is_safe_or_else_refused_with_a_line_that_it_has() {
    check(400, &["accepted", "refused"], |dice| {
        let section = dice.pick(&SECTIONS).0;
        let text = dice.mangled(&section);
        let outcome = Document::parse(&text).map(|it| it.config);
        if let Err(error) = &outcome {
            let lines = 1..=text.split(['\n', '\r']).count() + 1;
            let is_whole = error.message.contains("several YAML documents");
            assert!(error.line.map_or(is_whole, |it| lines.contains(&it)), "{error} in {text:?}");
        }
        judge(outcome.as_ref())
    });
}

#[test]
fn a_plugins_settings_reach_it_as_they_were_written() {
    check(300, &["accepted"], |dice| {
        let settings: Value =
            dice.several(3, |dice| (dice.word(), dice.value())).into_iter().collect();
        let yaml = Yaml::of(&json!({"plugins": [{"name": "storage", "settings": settings}]}), dice);
        let text = if dice.flip() {
            yaml.text
        } else {
            format!("\u{feff}{}", yaml.text.replace('\n', "\r\n"))
        };
        let config =
            Document::parse(&text).unwrap_or_else(|error| panic!("{error} in\n{text}")).config;
        assert_eq!(json!(config.plugins[0].settings), settings, "{text}");
        judge(Ok(&config))
    });
}

#[test]
fn a_unit_or_a_source_reads_back_as_it_is_shown() {
    fn round_trip<T: FromStr<Err: Debug> + Display + Debug + PartialEq>(
        text: &str,
        noun: &'static str,
    ) -> &'static str {
        let Ok(value) = text.parse::<T>() else { return "refused" };
        assert_eq!(value.to_string().parse::<T>().ok(), Some(value), "{text:?}");
        noun
    }
    fn quantity(dice: &mut Dice, units: &[&str]) -> String {
        let fraction = dice.usually(&["", "", ".5", ".001"]);
        format!("{}{fraction}{}", dice.number(), dice.usually(units))
    }
    const SOURCES: [&str; 4] = [
        "builtin:cel",
        "file:a.wasm",
        "configmap:checks/a.wasm",
        "oci://Registry.example:5000/a/b:1.0",
    ];
    check(4000, &["refused", "duration", "size", "share", "source"], |dice| match dice.below(4) {
        0 => {
            let text = dice.several(3, |dice| quantity(dice, &["ms", "s", "m", "h"])).concat();
            round_trip::<Duration>(&text, "duration")
        }
        1 => {
            round_trip::<ByteSize>(&quantity(dice, &["", "k", "Ki", "M", "Mi", "G", "Gi"]), "size")
        }
        2 => round_trip::<Share>(&quantity(dice, &["", "%"]), "share"),
        _ => {
            let source = dice.pick(&SOURCES);
            round_trip::<Source>(&dice.mangled(source), "source")
        }
    });
}

#[test]
fn an_input_of_a_template_stays_text() {
    check(500, &["rendered"], |dice| {
        let (input, other) = (dice.text(), dice.text());
        let object = |whole: &str, part: &str, label: &str| json!({"metadata": {"labels": {"why": label}}, "spec": {"whole": whole, "part": [part]}});
        let template = object("{{ .A }}", "<{{ .A }}|{{ .B | quote }}>", "{{ .A }}");
        let template: Template = serde_json::from_value(template).unwrap();
        let label = labels::to_value(&input);
        assert!(labels::is_value(&label) && labels::to_value(&label) == label, "{input:?}");
        let expected = object(&input, &format!("<{input}|{other}>"), &label);
        assert_eq!(template.render(&json!({"A": input, "B": other})), expected);
        "rendered"
    });
}
