//! `haulout pause`, `resume`, `cancel` and `restart`

use anyhow::bail;
use haulout_api::{
    migration::StorageMigration,
    node_drain::{CANCEL_ANNOTATION, LastRestart, NodeDrain, PAUSE_ANNOTATION, Phase, Restart},
    roll::NodeRoll,
};
use haulout_core::{
    holds::Owner,
    migration, node_drain, roll,
    steering::{self, Steer, Uptake},
    text,
};
use haulout_operator::{
    api::{self, ApiError},
    cleanup,
    observe::{Direct, Request},
};
use jiff::Timestamp;
use kube::{ResourceExt, api::Patch};
use serde_json::{Value, json};

use super::follow::{self, Followed, Wait};
use crate::{Verdict, connect::Connection, output};

#[derive(clap::Args)]
pub struct Args {
    /// The request, as [KIND/][NAMESPACE/]NAME, or a node that a NodeDrain has
    request: String,
    #[command(flatten)]
    wait: Wait,
}

#[derive(clap::Args)]
pub struct RestartArgs {
    #[command(flatten)]
    pub args: Args,
    /// Why, for the request's status
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
}

/// A kind of request that can be steered.
trait Steered: Followed {
    /// The merge patch that asks for this, or why it would not be heeded.
    fn patch(&self, steer: Steer, reason: &str) -> Result<Value, String>;

    /// How a wish has fared that was made of the request as it was `before`.
    fn uptake(&self, steer: Steer, before: &Self) -> Uptake;

    /// Its phase, and what is happening.
    fn headline(&self) -> String;
}

pub async fn execute(
    connection: &Connection,
    steer: Steer,
    args: Args,
    reason: &str,
) -> anyhow::Result<Verdict> {
    let direct = connection.open().await?;
    let (drains, migrations, rolls) =
        tokio::join!(direct.drains(), direct.migrations(), direct.if_installed());
    let (migrations, rolls) = (cleanup::visible(migrations)?, cleanup::visible::<NodeRoll>(rolls)?);
    let others = migrations.iter().map(Request::owner).chain(rolls.iter().map(Request::owner));
    let owner = find(&args.request, &cleanup::visible(drains)?, others)?;
    match owner.kind.as_str() {
        roll::KIND if steer == Steer::Cancel => {
            super::roll::abort(&direct, &owner, &args.wait).await
        }
        roll::KIND => apply::<NodeRoll>(&direct, &owner, steer, reason, &args.wait).await,
        migration::KIND => {
            apply::<StorageMigration>(&direct, &owner, steer, reason, &args.wait).await
        }
        _ => apply::<NodeDrain>(&direct, &owner, steer, reason, &args.wait).await,
    }
}

/// The one request that has this name, or else the unfinished drain that has this node.
fn find(
    wanted: &str,
    drains: &[NodeDrain],
    others: impl Iterator<Item = Owner>,
) -> anyhow::Result<Owner> {
    let is_named = |owner: &Owner| {
        let ((namespace, name), kind) = (owner.address(), &owner.kind);
        let forms = [name.into(), format!("{namespace}/{name}"), format!("{kind}/{name}")];
        forms.iter().chain([&owner.to_string()]).any(|form| form.eq_ignore_ascii_case(wanted))
    };
    let node = wanted.strip_prefix("node/").unwrap_or(wanted);
    let is_meant = |drain: &&NodeDrain| {
        let request = node_drain::Request::of(drain);
        request.nodes().iter().any(|it| it == node)
            && request.status.is_some_and(|status| status.phase != Phase::Completed)
    };
    let owners = drains.iter().map(Request::owner).chain(others);
    let mut found: Vec<Owner> = owners.filter(is_named).collect();
    // An old request may be named after the node that a later one has.
    for owner in drains.iter().filter(is_meant).map(Request::owner) {
        found.extend((!found.contains(&owner)).then_some(owner));
    }
    let wanted = text::clip(wanted, 300);
    match &found[..] {
        [owner] => Ok(owner.clone()),
        [] => bail!(
            "no roll, NodeDrain or StorageMigration has the name or the node {wanted:?}; `haulout status` \
             lists them, and `haulout drain --retry` restarts a NodeMaintenance"
        ),
        _ => bail!("{wanted:?} could be {}; give one of these in full", text::list(&found)),
    }
}

async fn apply<R: Steered>(
    direct: &Direct,
    owner: &Owner,
    steer: Steer,
    reason: &str,
    wait: &Wait,
) -> anyhow::Result<Verdict> {
    let (namespace, name) = owner.address();
    let requests = R::api(direct.client.clone(), namespace);
    let outcome = cleanup::persist(async || {
        let gone = || ApiError::Refused(format!("{owner} has been deleted"));
        let before = cleanup::current::<R>(direct, owner).await?.ok_or_else(gone)?;
        let mut patch = match before.patch(steer, reason) {
            Ok(patch) => patch,
            Err(why) => return Ok(Err(why)),
        };
        patch["metadata"]["resourceVersion"] = json!(before.resource_version());
        let (params, patch) = (api::patch_params(), Patch::Merge(patch));
        api::call(requests.patch(name, &params, &patch)).await?;
        Ok(Ok(before))
    });
    let verb = format!("{steer:?}").to_lowercase();
    let refuse = |why: &str| {
        output::untrusted(0, format_args!("{owner} will not {verb}: {why}")).map(|()| Verdict::No)
    };
    let before = match outcome.await? {
        Ok(before) => before,
        Err(why) => return Ok(refuse(&why)?),
    };
    output::line(format_args!("{owner} is asked to {verb}"))?;
    if let Some(absence) = follow::missing_operator(direct).await {
        output::warning(format_args!("{absence}; nothing happens until then"));
        return Ok(wait.no_wait.into());
    }
    if wait.no_wait {
        return Ok(Verdict::Yes);
    }
    let on_change = |current: Option<&R>| {
        let Some(current) = current else { return refuse("it has been deleted").map(Some) };
        match current.uptake(steer, &before) {
            Uptake::Awaited => Ok(None),
            Uptake::Missed(why) => refuse(why).map(Some),
            Uptake::Heeded => output::untrusted(0, current.headline()).map(|()| Some(Verdict::Yes)),
        }
    };
    wait.until(direct, &before, "it is still asked to", None, on_change).await
}

/// A `spec.restart` that is higher than any so far.
fn restart(asked: Option<&Restart>, accepted: Option<&LastRestart>, reason: &str) -> Value {
    let highest = asked.map(|it| it.attempt).max(accepted.map(|it| it.attempt)).unwrap_or(0);
    let (attempt, reason) = (highest.max(0).saturating_add(1), text::line(reason));
    json!({"attempt": attempt, "reason": reason, "timestamp": format!("{:.0}", Timestamp::now())})
}

impl Steered for NodeDrain {
    fn patch(&self, steer: Steer, reason: &str) -> Result<Value, String> {
        if let Some(rival) = cleanup::rival(self) {
            return Err(format!("{rival} runs it, and Haulout leaves it alone"));
        }
        let status = self.status.clone().unwrap_or_default();
        if let Some(why) = steering::drain_objection(steer, &status) {
            return Err(why.into());
        }
        let annotate = |key: &str, value: Value| json!({"metadata": {"annotations": {key: value}}});
        Ok(match steer {
            Steer::Pause => annotate(PAUSE_ANNOTATION, json!("true")),
            Steer::Resume => annotate(PAUSE_ANNOTATION, Value::Null),
            Steer::Cancel => annotate(CANCEL_ANNOTATION, json!(status.job_id)),
            Steer::Restart => {
                // A driver may give its next job the id of the one that was cancelled.
                let mut patch = annotate(CANCEL_ANNOTATION, Value::Null);
                patch["spec"]["restart"] =
                    restart(self.spec.restart.as_ref(), status.last_restart.as_ref(), reason);
                patch
            }
        })
    }

    fn uptake(&self, steer: Steer, before: &Self) -> Uptake {
        let [before, now] = [before, self].map(|drain| drain.status.clone().unwrap_or_default());
        steering::drain_uptake(steer, &before, &now)
    }

    fn headline(&self) -> String {
        let status = self.status.clone().unwrap_or_default();
        format!("{}: {}", status.phase, status.extension.message)
    }
}

impl Steered for StorageMigration {
    fn patch(&self, steer: Steer, reason: &str) -> Result<Value, String> {
        let status = self.status.clone().unwrap_or_default();
        if let Some(why) = steering::migration_objection(steer, &status) {
            return Err(why.into());
        }
        let (asked, accepted) = (self.spec.restart.as_ref(), status.last_restart.as_ref());
        Ok(match steer {
            Steer::Restart => json!({"spec": {"restart": restart(asked, accepted, reason)}}),
            _ => json!({"spec": {"paused": steer == Steer::Pause}}),
        })
    }

    fn uptake(&self, _: Steer, _: &Self) -> Uptake {
        Uptake::of_edit(&self.metadata, self.status.as_ref().map(|it| it.observed_generation))
    }

    fn headline(&self) -> String {
        let status = self.status.clone().unwrap_or_default();
        format!("{}: {}", status.phase, status.message)
    }
}

impl Steered for NodeRoll {
    fn patch(&self, steer: Steer, reason: &str) -> Result<Value, String> {
        let status = self.status.clone().unwrap_or_default();
        let (asked, accepted) = (self.spec.restart.as_ref(), status.last_restart.as_ref());
        match steer {
            _ if status.finished_at.is_some() => Err("it has ended".into()),
            Steer::Restart
                if status.failures == 0 && status.nodes.iter().any(|it| it.has_failed) =>
            {
                Err(format!("it has been restarted since its last failure: {}", status.message))
            }
            Steer::Restart if status.failures == 0 => Err("none of its nodes has failed".into()),
            Steer::Restart => Ok(json!({"spec": {"restart": restart(asked, accepted, reason)}})),
            _ => Ok(json!({"spec": {"paused": steer == Steer::Pause}})),
        }
    }

    fn uptake(&self, _: Steer, _: &Self) -> Uptake {
        Uptake::of_edit(&self.metadata, self.status.as_ref().map(|it| it.observed_generation))
    }

    fn headline(&self) -> String {
        let status = self.status.clone().unwrap_or_default();
        format!("{}: {}", status.phase, status.message)
    }
}
