//! Reads the configuration's text, and traces each fault back to its line.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser};

use super::{Config, validate};

/// A fault in a configuration: where it is, its cause and its fix.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError {
    /// The line, counted from 1.
    pub line: Option<usize>,
    /// The keys and list indexes that lead to it.
    pub path: Vec<String>,
    /// The cause and the fix.
    pub message: String,
}

impl ConfigError {
    /// A fault of the configuration as a whole.
    pub fn whole(message: impl Into<String>) -> Self {
        Self { line: None, path: Vec::new(), message: message.into() }
    }

    /// A fault at `path` in YAML text.
    pub fn at(text: &str, path: Vec<String>, message: impl Into<String>) -> Self {
        Self { line: Document::line_of(text, &path), path, message: message.into() }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        for (depth, step) in self.path.iter().enumerate() {
            match step.parse::<usize>() {
                Ok(index) => write!(f, "[{index}]")?,
                Err(_) if depth == 0 => write!(f, "{}", step.escape_debug())?,
                Err(_) => write!(f, ".{}", step.escape_debug())?,
            }
        }
        write!(f, "{}{}", if self.path.is_empty() { "" } else { ": " }, self.message)
    }
}

/// A valid configuration, with the text that it was read from.
///
/// Plugins have yet to validate their own settings; [`Document::error_at`] places their objections.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Document {
    /// The text as the user wrote it.
    pub text: String,
    /// What it says.
    pub config: Config,
}

impl Document {
    /// The most text in a configuration: half a ConfigMap, so that its last good copy fits in one
    /// beside the list of plugins.
    pub const MAX_BYTES: usize = 512 << 10;

    /// Reads and validates a configuration.
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        if text.len() > Self::MAX_BYTES {
            return Err(ConfigError::whole("it is larger than 512 KiB, the most that is read"));
        }
        let document = Self { text: text.into(), config: Self::read_as(text)? };
        validate::config(&document.config).map_err(|(path, why)| document.error_at(path, why))?;
        Ok(document)
    }

    /// Reads any one YAML document that users write, with errors like a configuration's.
    pub fn read_as<T: DeserializeOwned + Default>(text: &str) -> Result<T, ConfigError> {
        let mut documents = Self::read_yaml(text)?;
        if documents.len() > 1 {
            return Err(ConfigError::whole(
                "there are several YAML documents; merge them into one",
            ));
        }
        let Some(mut tree) = documents.pop() else { return Ok(T::default()) };
        if !tree.is_object() {
            return Err(ConfigError::at(text, vec![], "expected sections, each as `name:`"));
        }
        drop_empty_sections(&mut tree, &mut Vec::new()).map_err(|path| {
            ConfigError::at(text, path, "has no value; give it one, or remove it")
        })?;
        Self::read_tree(text, tree)
    }

    /// Gives a type to the tree that was read from `text`.
    pub fn read_tree<T: DeserializeOwned>(text: &str, tree: Value) -> Result<T, ConfigError> {
        serde_path_to_error::deserialize(tree).map_err(|error| {
            let path = error.path().iter().map_while(|step| match step {
                serde_path_to_error::Segment::Seq { index } => Some(index.to_string()),
                // A key that is itself wrong.
                serde_path_to_error::Segment::Unknown => None,
                named => Some(named.to_string()),
            });
            ConfigError::at(text, path.collect(), reword(&error.inner().to_string()))
        })
    }

    /// The text of a file.
    pub fn decode(bytes: &[u8]) -> Result<&str, ConfigError> {
        let text = std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        text.ok_or_else(|| ConfigError::whole("it is not UTF-8 text; save it as UTF-8"))
    }

    /// Reads YAML text into one tree for each document that is not empty.
    pub fn read_yaml(text: &str) -> Result<Vec<Value>, ConfigError> {
        let options = serde_saphyr::options! { strict_booleans: true };
        let trees: Vec<Value> =
            serde_saphyr::from_multiple_with_options(without_bom(text), options).map_err(
                |error| {
                    let cause = error.without_snippet();
                    let cause = cause.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                    let line = error.location().and_then(|at| usize::try_from(at.line()).ok());
                    // Text pasted from a web page has these, and no editor shows them.
                    let hint = (text.lines().position(|line| line.contains('\u{a0}')))
                        .map(|at| format!("; replace the no-break space on line {}", at + 1));
                    let message = format!("not valid YAML: {cause}{}", hint.unwrap_or_default());
                    ConfigError { line, ..ConfigError::whole(message) }
                },
            )?;
        Ok(trees.into_iter().filter(|tree| !tree.is_null()).collect())
    }

    /// An error at `path`, on the line of the deepest part of that path that the text has.
    pub fn error_at(&self, path: Vec<String>, message: impl Into<String>) -> ConfigError {
        ConfigError::at(&self.text, path, message)
    }

    /// The line of the deepest part of `path` that YAML text has.
    pub fn line_of(text: &str, path: &[String]) -> Option<usize> {
        enum Level {
            List { next: usize },
            Map { key: Option<String> },
        }
        // Each open collection, and whether `path` leads to it.
        let mut open: Vec<(Level, bool)> = Vec::new();
        let (mut line, mut deepest) = (None, 0);
        for (event, span) in Parser::new_from_str(without_bom(text)).map_while(Result::ok) {
            let (scalar, opens) = match event {
                Event::Scalar(text, ..) => (text.into_owned(), None),
                Event::Alias(_) => (String::new(), None),
                Event::SequenceStart(..) => (String::new(), Some(Level::List { next: 0 })),
                Event::MappingStart(..) => (String::new(), Some(Level::Map { key: None })),
                Event::SequenceEnd | Event::MappingEnd => {
                    open.pop();
                    continue;
                }
                _ => continue,
            };
            let depth = open.len();
            let on_path = open.last_mut().is_none_or(|(level, parent_on_path)| {
                let step = match level {
                    Level::List { next } => std::mem::replace(next, *next + 1).to_string(),
                    Level::Map { key } => key.take().unwrap_or_else(|| key.insert(scalar).clone()),
                };
                *parent_on_path && path.get(depth - 1) == Some(&step)
            });
            if on_path && (line.is_none() || depth > deepest) {
                (line, deepest) = (Some(span.start.line()), depth);
            }
            open.extend(opens.map(|level| (level, on_path)));
        }
        line
    }
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Commenting out all of a section leaves its key with no value, which is fine. Any other key
/// without a value is refused, by path: an empty `namespaces:` must not come to mean "all".
fn drop_empty_sections(tree: &mut Value, path: &mut Vec<String>) -> Result<(), Vec<String>> {
    const SECTIONS: [&str; 19] = [
        "plugins",
        "backends",
        "budgets",
        "drain",
        "cordon",
        "settings",
        "limits",
        "grants",
        "registry",
        "nodeDrain",
        "timeouts",
        "quarantine",
        "circuitBreaker",
        "drainRules",
        "nodeConditions",
        "repairs",
        "intake",
        "validation",
        "providers",
    ];
    let children: Vec<(String, &mut Value)> = match tree {
        Value::Null => return Err(path.clone()),
        Value::Array(items) => {
            items.iter_mut().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        Value::Object(map) => {
            map.retain(|key, value| !(value.is_null() && SECTIONS.contains(&key.as_str())));
            let ours = map.iter_mut().filter(|(key, _)| *key != "settings");
            ours.map(|(key, value)| (key.clone(), value)).collect()
        }
        _ => return Ok(()),
    };
    for (step, child) in children {
        path.push(step);
        drop_empty_sections(child, path)?;
        path.pop();
    }
    Ok(())
}

/// Puts serde's message in the terms of a YAML file, and suggests the nearest valid word.
fn reword(message: &str) -> String {
    let unknown = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find_map(|(prefix, noun)| Some((noun, message.strip_prefix(prefix)?.strip_prefix(" `")?)));
    if let Some((noun, rest)) = unknown
        && let Some((written, expected)) = rest.rsplit_once("`, expected ")
    {
        let valid: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
        return format!("unknown {noun} {written:?}; {}", suggest(written, &valid));
    }
    let message = message.replace("missing field", "missing key").replace("sequence", "list");
    let whole = "expected a whole number, without quotes";
    let message = message.replace("expected u32", whole).replace("expected usize", whole);
    match message.split_once("expected struct ") {
        Some((found, _)) => format!("{found}expected a map of keys and values"),
        None if message.ends_with("expected a string") && !message.contains("type: map") => {
            format!("{message}; put it in quotes")
        }
        None => message,
    }
}

/// Advice for someone who wrote `written` where one of `valid` belongs.
pub fn suggest(written: &str, valid: &[&str]) -> String {
    match nearest(written, valid) {
        Some(word) => format!("did you mean {word:?}?"),
        None => format!("use one of: {}", valid.join(", ")),
    }
}

/// The one of `valid` of which `written` may be a misspelling.
pub fn nearest<'a>(written: &str, valid: &[&'a str]) -> Option<&'a str> {
    let likeness = |word: &str| {
        strsim::normalized_damerau_levenshtein(&written.to_lowercase(), &word.to_lowercase())
    };
    let close = valid.iter().filter(|word| written.len() <= 64 && likeness(word) >= 0.6);
    close.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).copied()
}
