//! Runs a case, and judges the answer.

use std::{fs, io, path::PathBuf, sync::Arc, time::Duration};

use haulout_api::config::{ConfigError, Source};
use haulout_runtime::{Compiled, ConfigureError, Fault, Setup, Stage};
use serde::{Serialize, Serializer};
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    Answer, Case,
    answer::{ERROR, REFUSED},
    kind,
    script::{Script, Transcript},
    source::Flaw,
};

/// A plugin under test.
pub struct Candidate {
    compiled: Compiled,
    /// The source in its entry, on which its default limits and grants depend.
    origin: Source,
}

/// What came of a case.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// The case's name.
    pub name: String,
    /// The line on which the case begins.
    pub line: usize,
    /// Whether the answer was as expected, and every HTTP request had a reply.
    pub passed: bool,
    /// How long the question took. `None` if the plugin did not start.
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Duration>,
    /// The most memory that the plugin held. `None` if it did not start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<usize>,
    /// What it answered.
    pub answer: Answer,
    /// If that is not as expected, its lines: `-` marks what was expected, and `+` what came.
    pub difference: Vec<String>,
    /// The HTTP requests for which the case has no reply.
    pub unanswered: Vec<String>,
    /// What the plugin logged or printed.
    pub log: Vec<String>,
}

impl Candidate {
    /// A component of the user's own.
    pub fn new(compiled: Compiled) -> Self {
        Self { compiled, origin: Source::File("plugin.wasm".into()) }
    }

    /// A bundled plugin, which gets the limits and grants that the operator gives it.
    pub fn bundled(compiled: Compiled, name: &str) -> Self {
        Self { compiled, origin: Source::Builtin(name.into()) }
    }

    /// Reads the cases in a file's text.
    pub fn read(&self, text: &str) -> Result<Vec<Case>, ConfigError> {
        Case::read_all(text, &kind::vocabulary(self.compiled.kind()), &self.origin)
    }

    /// Runs a case on a new instance. An error is a fault of the case, not of the plugin.
    pub async fn run(&self, case: &Case) -> Result<Outcome, ConfigError> {
        let files = write_files(case).map_err(|flaw| case.source.place(flaw.below("files")))?;
        let script = Arc::new(Script::new(case.world.replies.clone()));
        let stage = Stage {
            cluster: case.world.cluster.clone().connect(),
            files_dir: files.path().into(),
            script: script.clone(),
        };
        let (answer, cost) = match self.compiled.rehearse(self.setup(case), stage).await {
            Ok(plugin) => {
                let call = kind::ask(&plugin, &case.world.question).await;
                (call.result.unwrap_or_else(no_answer), Some((call.elapsed, call.memory)))
            }
            Err(ConfigureError::Fault(fault)) => (no_answer(fault), None),
            Err(ConfigureError::Settings(refusal)) => {
                let path = Some(refusal.path.join("."));
                (Answer { path, ..Answer::new(REFUSED, refusal.message) }, None)
            }
            Err(ConfigureError::Grant { path, message }) => {
                let flaw = Flaw::from(ConfigError { line: None, path, message });
                return Err(case.source.place(flaw.below("grants")));
            }
        };
        let Transcript { log, unanswered } = script.take_transcript();
        let (difference, (time, memory_bytes)) =
            (case.expect.difference(&answer, &log), cost.unzip());
        let (name, line) = (case.name.clone(), case.source.line);
        let passed = difference.is_empty() && unanswered.is_empty();
        Ok(Outcome { name, line, passed, time, memory_bytes, answer, difference, unanswered, log })
    }

    fn setup(&self, Case { entry, .. }: &Case) -> Setup {
        let mut grants = entry.grants.clone();
        if matches!(self.origin, Source::Builtin(_)) {
            self.compiled.grant_needs(&mut grants);
        }
        let settings = Value::Object(entry.settings.clone().unwrap_or_default()).to_string();
        Setup {
            name: entry.name.clone(),
            settings,
            limits: entry.limits(),
            grants,
            read_only: false,
        }
    }
}

fn no_answer(fault: Fault) -> Answer {
    let label = Some(fault.label().into());
    let message = match fault {
        Fault::Reported(why) => why,
        fault => format!("it {fault}"),
    };
    Answer { fault: label, ..Answer::new(ERROR, message) }
}

/// Makes a folder with the case's files in it, and every directory that it grants.
fn write_files(case: &Case) -> Result<TempDir, Flaw> {
    let flaw = |error: io::Error| Flaw::new(format!("cannot be written for the case: {error}"));
    let root = TempDir::new().map_err(flaw)?;
    for grant in &case.entry.grants.files {
        // Collected afresh, because `create_dir_all` fails on a path that ends in a dot.
        let path: PathBuf = root.path().join(&grant.path).components().collect();
        fs::create_dir_all(path).map_err(flaw)?;
    }
    for (name, text) in &case.world.files {
        let path = root.path().join(name);
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        folder.and_then(|()| fs::write(path, text)).map_err(|error| flaw(error).below(name))?;
    }
    Ok(root)
}

#[expect(clippy::ref_option, reason = "serde passes the field by reference")]
fn as_seconds<S: Serializer>(time: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(|time| time.as_secs_f64()).serialize(serializer)
}
