//! `haulout plan`

use std::io;

use console::style;
use haulout_api::{
    config::{Mode, Source},
    maintenance::NodeMaintenanceSpec,
    status::Blocker,
};
use haulout_core::text;
use haulout_operator::{
    plan::{self, Forecast},
    plugins::{Inventory, Sources},
};

use super::{
    request::RequestArgs,
    trial::{self, TrialArgs},
};
use crate::{
    Verdict,
    connect::{Connection, explain_for_requests},
    output::{self, Output},
    sandbox::PluginPaths,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    request: RequestArgs,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    trial: TrialArgs,
    #[command(flatten)]
    paths: PluginPaths,
}

pub async fn execute(connection: &Connection, args: Args) -> anyhow::Result<Verdict> {
    let direct = connection.open().await?;
    let folders = direct.folders().await?;
    let operator = Inventory::published(&folders).unwrap_or_default();
    // An operator on this machine has its plugins where we can read them.
    let plugin_dir = args.paths.plugin_dir.as_deref();
    let plugin_dir = plugin_dir.or(operator.plugin_dir.as_deref().filter(|dir| dir.is_dir()));

    let loader = args.paths.loader(Some(&direct), operator.policy.clone())?;
    let set = args.trial.load(loader, folders, |all| Sources::scan(plugin_dir, all)).await?;
    if let Some(error) = set.refusal.as_ref().filter(|_| set.document.is_some()) {
        output::warning(format_args!(
            "the configuration is refused, so this uses the last good one: {error}"
        ));
    }
    let spec = args.request.apply(NodeMaintenanceSpec::default());
    let forecast = plan::forecast(&direct, &set, spec).await.map_err(explain_for_requests)?;
    let mut forecast = forecast.ok_or_else(|| args.request.no_such_node())?;
    let mut missing = unreproduced(&operator, &Inventory::of(&set, None));
    missing.retain(|theirs| trial::tried(&set).is_none_or(|ours| ours.spec.name != theirs.name));
    forecast.blockers.extend(missing);
    trial::warn_if_unheard(&set, &forecast);
    args.output.print(&forecast, print)?;
    Ok(forecast.blockers.is_empty().into())
}

/// The operator's components that this plan has not run. Without them, it must not call a node clear.
fn unreproduced(operator: &Inventory, here: &Inventory) -> Vec<Blocker> {
    let enforced = operator.plugins.iter().filter(|p| p.mode == Mode::Enforce && !p.is_inactive());
    enforced
        // One with no source stands for a plugin directory that the operator cannot read.
        .filter(|theirs| {
            matches!(theirs.source, None | Some(Source::File(_) | Source::Oci(_)))
                || theirs.update_error.is_some()
        })
        .filter(|theirs| {
            !here.plugins.iter().any(|p| (&p.source, &p.sha256) == (&theirs.source, &theirs.sha256))
        })
        .map(|theirs| Blocker {
            kind: "Check".into(),
            namespace: None,
            name: theirs.name.clone(),
            reason: "NotRunHere".into(),
            message: if theirs.is_broken() {
                format!("the operator cannot load it: {}", theirs.message)
            } else if theirs.update_error.is_some() {
                "the operator runs its last good version, which is not at hand here; \
                 see `haulout plugin list`"
                    .into()
            } else if let Some(Source::Oci(_)) = theirs.source {
                "the operator does not run the version that its registry gives here, if any; \
                 see `haulout plugin list`"
                    .into()
            } else {
                "the operator runs it from a file that is missing or different here; \
                 pass --plugin-dir with a copy of the operator's plugins"
                    .into()
            },
        })
        .collect()
}

fn print(forecast: &Forecast) -> io::Result<()> {
    let checks = forecast.checks.iter().map(|check| {
        [check.name.clone(), if check.passed { "pass" } else { "no" }.into(), check.message.clone()]
    });
    output::table(["CHECK", "RESULT", "MESSAGE"], checks)?;
    if !forecast.pods.is_empty() {
        output::line("")?;
        let pods = forecast.pods.iter().map(|pod| {
            let tier = pod.tier.map_or_else(|| "-".into(), |tier| tier.to_string());
            [tier, format!("{}/{}", pod.namespace, pod.name), pod.action.into(), pod.why.clone()]
        });
        output::table(["TIER", "POD", "ACTION", "WHY"], pods)?;
    }
    output::line("")?;
    let node = &forecast.node;
    if forecast.blockers.is_empty() {
        let evicted =
            text::count(forecast.pods.iter().filter(|pod| pod.tier.is_some()).count(), "pod");
        let slot = match &forecast.budgets[..] {
            [] => String::new(),
            names => format!("take a slot in budget {}, ", names.join(" and ")),
        };
        let clear = style("clear").green().bold();
        return output::line(format_args!(
            "{node} is {clear}: a drain would {slot}cordon it and evict {evicted}."
        ));
    }
    output::line(format_args!("{node} is {} by:", style("blocked").red().bold()))?;
    forecast.blockers.iter().try_for_each(|blocker| output::untrusted(2, blocker))
}
