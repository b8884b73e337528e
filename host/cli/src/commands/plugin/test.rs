//! `haulout plugin test`

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use console::style;
use haulout_api::config::Document;
use haulout_cases::{Candidate, Case, Outcome};
use haulout_core::text;
use haulout_guest_build::Project;
use haulout_runtime::Kind;
use serde::Serialize;

use super::component;
use crate::{
    Verdict,
    output::{self, Output},
    sandbox::PluginPaths,
};

const CASES_DIR: &str = "cases";
const MAX_FILE_BYTES: u64 = 16 << 20;
const DETAIL_INDENT: usize = 6;
const NOT_FOR_DRIVERS: &str = "a case is one question, and a driver's work takes many; run its own \
    tests with `cargo test`, and check it against a backend with `haulout plugin conform`";

#[derive(clap::Args)]
pub struct Args {
    /// A .wasm file, builtin:NAME or a plugin's folder, and then case files or folders of them
    /// [default: the plugin in this folder, and its cases/]
    #[arg(value_name = "PATH")]
    targets: Vec<PathBuf>,
    /// Run only the cases with this text in their name
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Show the answer and the log of every case, not only of those that fail
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    paths: PluginPaths,
}

#[derive(Serialize)]
struct Report {
    passed: usize,
    failed: usize,
    cases: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    file: String,
    #[serde(flatten)]
    outcome: Outcome,
}

pub async fn execute(args: Args) -> anyhow::Result<Verdict> {
    let (plugin, places) = Plugin::among(&args.targets)?;
    let candidate = plugin.load(&args.paths).await?;
    let mut files = Vec::new();
    for place in &places {
        find_cases(place, &mut files)?;
    }
    let places = text::list(places.iter().map(|place| place.display()));
    ensure!(!files.is_empty(), "there are no cases in {places}; write one in a .yaml file there");

    let mut cases = Vec::new();
    for file in &files {
        let found = read_cases(&candidate, file).with_context(|| file.display().to_string())?;
        cases.extend(found.into_iter().map(|case| (file.display().to_string(), case)));
    }
    ensure!(!cases.is_empty(), "there are no cases in {places}; write one, with name and expect");
    if let Some(filter) = &args.filter {
        cases.retain(|(_, case)| case.name().contains(filter));
        ensure!(!cases.is_empty(), "no case has {filter:?} in its name; correct --filter");
    }

    let mut rows = Vec::new();
    for (file, case) in cases {
        let outcome = candidate.run(&case).await.with_context(|| file.clone())?;
        rows.push(Row { file, outcome });
    }
    let passed = rows.iter().filter(|row| row.outcome.passed).count();
    let report = Report { passed, failed: rows.len() - passed, cases: rows };
    args.output.print(&report, |report| report.print(args.verbose))?;
    Ok((report.failed == 0).into())
}

/// What is to be tested.
enum Plugin {
    Component(String),
    Project(Project),
}

impl Plugin {
    /// Tells the plugin from the places of its cases.
    fn among(targets: &[PathBuf]) -> anyhow::Result<(Self, Vec<PathBuf>)> {
        let (plugin, places) = match targets {
            [first, rest @ ..] if !first.is_dir() && !is_case_file(first) => {
                let is_bundled = first.to_string_lossy().starts_with("builtin:");
                ensure!(
                    is_bundled || first.exists(),
                    "cannot read {}: there is no such file or folder",
                    first.display()
                );
                (Self::Component(first.to_string_lossy().into()), rest)
            }
            [first, rest @ ..] if let Some(project) = project_at(first)? => {
                (Self::Project(project), rest)
            }
            _ => (Self::Project(project_around(targets.first())?), targets),
        };
        let places = match &plugin {
            _ if !places.is_empty() => places.to_vec(),
            Self::Component(_) => vec![CASES_DIR.into()],
            Self::Project(project) => vec![shortened(project.cases_dir())],
        };
        Ok((plugin, places))
    }

    async fn load(self, paths: &PluginPaths) -> anyhow::Result<Candidate> {
        let component = match self {
            Self::Component(component) => component,
            Self::Project(project) => {
                ensure!(project.kind() != Kind::Driver.to_string(), NOT_FOR_DRIVERS);
                if !project.is_fresh() {
                    project.build()?;
                }
                shortened(project.output()).to_string_lossy().into()
            }
        };
        let artifact = component::read(&component, paths)?;
        let compiled = component::compile(&component, &artifact, paths).await?;
        ensure!(compiled.kind() != Kind::Driver, NOT_FOR_DRIVERS);
        Ok(match component.strip_prefix("builtin:") {
            Some(name) => Candidate::bundled(compiled, name),
            None => Candidate::new(compiled),
        })
    }
}

/// The project whose own folder `path` is.
fn project_at(path: &Path) -> anyhow::Result<Option<Project>> {
    let path = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Project::around(&path)?.filter(|project| project.dir() == path))
}

/// The project that the cases are in, or else the one that we are in.
fn project_around(cases: Option<&PathBuf>) -> anyhow::Result<Project> {
    if let Some(project) = cases.map_or(Ok(None), |cases| Project::around(cases))? {
        return Ok(project);
    }
    Project::find(".").map_err(|error| anyhow!("{error:#}; or name a .wasm file before the cases"))
}

/// A path from the working directory, if it lies below that.
pub(super) fn shortened(path: PathBuf) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).map(Path::to_owned).unwrap_or(path)
}

fn is_case_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Adds a file, or those in and below a folder, in order of name.
fn find_cases(place: &Path, files: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    let unreadable = || format!("cannot read cases from {}", place.display());
    if !fs::metadata(place).with_context(unreadable)?.is_dir() {
        files.push(place.into());
        return Ok(());
    }
    let entries = fs::read_dir(place).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.with_context(unreadable)?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        // A symlink to a folder is not followed, as it could lead in a circle.
        if entry.file_type()?.is_dir() {
            find_cases(&entry.path(), files)?;
        } else if is_case_file(&entry.path()) {
            files.push(entry.path());
        }
    }
    Ok(())
}

fn read_cases(candidate: &Candidate, file: &Path) -> anyhow::Result<Vec<Case>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is larger than 16 MiB; split it");
    Ok(candidate.read(Document::decode(&bytes)?)?)
}

impl Report {
    fn print(&self, is_verbose: bool) -> io::Result<()> {
        for Row { file, outcome } in &self.cases {
            let mark = if outcome.passed { style("pass").green() } else { style("FAIL").red() };
            let time = outcome.time.map_or_else(|| "-".into(), milliseconds);
            let memory = outcome.memory_bytes.map_or_else(|| "-".into(), mebibytes);
            let name = text::line(&outcome.name);
            output::line(format_args!("{}  {time:>9}  {memory:>9}  {name}", mark.bold()))?;
            if is_verbose || !outcome.passed {
                print_details(file, outcome)?;
            }
        }
        output::line(format_args!("\n{} passed, {} failed", self.passed, self.failed))
    }
}

fn print_details(file: &str, outcome: &Outcome) -> io::Result<()> {
    let detail = |line: &str| output::untrusted(DETAIL_INDENT, line);
    let legend = if outcome.difference.is_empty() { "" } else { " (- expected, + answered)" };
    detail(&format!("{file}:{}{legend}", outcome.line))?;
    let answer = outcome.answer.summary();
    let answer: Vec<String> = answer.lines().map(|line| format!("  {line}")).collect();
    for line in if outcome.difference.is_empty() { &answer } else { &outcome.difference } {
        let indent = DETAIL_INDENT + line.len() - line.trim_start().len();
        let shown = style(text::clip(line, 2000));
        let shown = match line.chars().next() {
            Some('-') => shown.red(),
            Some('+') => shown.green(),
            _ => shown,
        };
        output::line(format_args!("{:indent$}{shown}", ""))?;
    }
    for request in &outcome.unanswered {
        detail(&format!("no canned reply for {request}; add one under `http`"))?;
    }
    if !outcome.log.is_empty() {
        detail("log:")?;
    }
    outcome.log.iter().try_for_each(|line| output::untrusted(DETAIL_INDENT + 2, line))
}

fn milliseconds(time: Duration) -> String {
    format!("{:.2} ms", time.as_secs_f64() * 1000.0)
}

#[expect(clippy::cast_precision_loss, reason = "only one decimal is shown")]
fn mebibytes(bytes: usize) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}
