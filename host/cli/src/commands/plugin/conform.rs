//! `haulout plugin conform`

use std::{io, path::PathBuf};

use anyhow::{Context, anyhow, bail};
use console::style;
use haulout_api::units::Duration;
use haulout_conform::{Outcome, Report, Target, Terms};
use haulout_core::text;
use haulout_operator::plugins::{Entry, PluginSet, Policy, Sources, State};
use haulout_runtime::Plugin;

use crate::{
    Verdict,
    commands::{request, trial},
    connect::Connection,
    output::{self, Output},
    sandbox::PluginPaths,
};

const DETAIL_INDENT: usize = 6;

#[derive(clap::Args)]
pub struct Args {
    /// A config.yaml with the backend's entry, or a manifest with the ConfigMap in it
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The name of that entry, if there are several
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,
    /// The member to sacrifice: its id, or the name of its node
    #[arg(long, value_name = "ID|NODE")]
    member: String,
    /// Agree that the member is wiped, and that a faulty driver may lose any data in the backend.
    /// Without it, the command only says what it would do
    #[arg(long)]
    destroy: bool,
    /// How long one step may take
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = timeout)]
    timeout: Duration,
    /// An HTTP path or a Kubernetes resource to which a write may safely be sent twice, with * for
    /// any one segment. Repeat it for several
    #[arg(long, value_name = "PATH")]
    repeatable: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    paths: PluginPaths,
}

fn timeout(text: &str) -> Result<Duration, String> {
    let duration = request::duration(text).map_err(|error| error.to_string())?;
    if duration.get().is_zero() { Err("it must be more than zero".into()) } else { Ok(duration) }
}

pub async fn execute(connection: &Connection, args: Args) -> anyhow::Result<Verdict> {
    let direct = connection.open().await?;
    let loader = args.paths.loader(Some(&direct), Policy::default())?;
    let scan = |folders| Sources::scan(args.paths.plugin_dir.as_deref(), folders);
    let set = trial::load_file(&args.config, loader, direct.folders().await?, scan).await?;
    let plugin = driver(&set, args.backend.as_deref())?;
    let backend = format!("backend {}", plugin.name());
    let target = Target::find(plugin, &args.member, &direct).await;
    let target = target.map_err(|error| anyhow!(text::line(&format!("{backend}: {error:#}"))))?;
    if !args.destroy {
        bail!(
            "this would {}; a faulty driver may lose any data in {backend}, so pass --destroy only \
             if you can afford that",
            target.fate()
        );
    }

    output::progress(&format!("In {backend}, this will {}.", target.fate()));
    let terms = Terms {
        timeout: args.timeout.get(),
        repeatable: &args.repeatable,
        narrate: &output::progress,
    };
    let report = Box::pin(target.run(terms)).await?;
    args.output.print(&report, print)?;
    match &report.error {
        Some(error) => bail!("{backend}: {error}"),
        None => Ok((report.count(Outcome::Fail) == 0).into()),
    }
}

/// The driver of the backend of this name, or of the only one.
fn driver(set: &PluginSet, name: Option<&str>) -> anyhow::Result<Plugin> {
    let all: Vec<_> = set.entries.iter().filter(|entry| entry.spec.backend.is_some()).collect();
    let names = text::list(all.iter().map(|entry| &entry.spec.name));
    let Entry { spec, state, update_error, .. } = match (&all[..], name) {
        ([], _) => bail!("the configuration has no entry under `backends`; add one for the driver"),
        ([only], None) => only,
        (_, None) => {
            bail!("the configuration has several backends; pass --backend with one of {names}")
        }
        (_, Some(name)) => {
            (all.iter().find(|entry| entry.spec.name == name)).with_context(|| {
                format!("the configuration has no backend {name:?}; it has {names}")
            })?
        }
    };
    match (state, update_error) {
        // An earlier version that stands in for this one is not what the user wants checked.
        (State::Broken(why), _) | (_, Some(why)) => bail!("{} cannot load: {why}", spec.title()),
        (State::Ready(plugin), None) => Ok(plugin.clone()),
        (State::Loading | State::Inactive(_), None) => bail!("{} did not load", spec.title()),
    }
}

fn print(report: &Report) -> io::Result<()> {
    for row in &report.checks {
        let mark = match row.result {
            Outcome::Pass => style("pass").green(),
            Outcome::Fail => style("FAIL").red(),
            Outcome::Skip => style("skip").yellow(),
        };
        let functions = match &row.functions[..] {
            [] if report.stopped.is_some() => "not reached".into(),
            [] => "nothing in this run called for it".into(),
            functions => functions.join(" "),
        };
        output::line(format_args!("{}  {:18}  {functions}", mark.bold(), row.name))?;
        row.failures.iter().try_for_each(|failure| output::untrusted(DETAIL_INDENT, failure))?;
    }
    if !report.notes.is_empty() {
        output::line("\nNotes:")?;
        report.notes.iter().try_for_each(|note| output::untrusted(2, note))?;
    }
    let [passed, failed, skipped] =
        [Outcome::Pass, Outcome::Fail, Outcome::Skip].map(|outcome| report.count(outcome));
    output::line(format_args!("\n{passed} passed, {failed} failed, {skipped} skipped"))?;
    report.stopped.iter().try_for_each(|stopped| output::untrusted(0, stopped))
}
