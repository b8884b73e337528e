//! The gateway's calls about attachments and jobs.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    gateway::{Answer, Context, Failure, reply},
    parameter, parameters,
    render::int64,
};
use crate::portworx::model::{Cluster, Job, JobKind, JobState, MemberRef};

const DRAIN: &str = "DRAIN_ATTACHMENTS";

/// An unknown node is a 404 when it is inspected, and a 500 here.
fn member(call: &Context) -> Result<MemberRef, Failure> {
    call.member().map_err(|failure| Failure::internal(failure.message))
}

pub(super) fn disable(call: &mut Context) -> Answer {
    call.cluster.accept_attachments(member(call)?, false);
    reply(json!({}))
}

pub(super) fn enable(call: &mut Context) -> Answer {
    call.cluster.accept_attachments(member(call)?, true);
    reply(json!({}))
}

pub(super) fn drain(call: &mut Context) -> Answer {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Drain {
        issuer: String,
        only_sharedv4: bool,
        selector: Vec<Value>,
    }
    let Drain { issuer, only_sharedv4, selector } = call.body()?;
    if !selector.is_empty() {
        return Err(Failure::internal("Not Supported"));
    }
    let job = call.cluster.drain_attachments(member(call)?, issuer, only_sharedv4);
    reply(json!({ "job": render(call.cluster, &call.cluster.jobs[job]) }))
}

pub(super) fn list(call: &mut Context) -> Answer {
    let is_ours = parameter(call.request, "type").is_none_or(|kind| kind == DRAIN);
    let jobs = call.cluster.jobs.iter().filter(|job| is_ours && !is_rebalance(job));
    reply(json!({ "jobs": jobs.map(|job| render(call.cluster, job)).collect::<Vec<_>>() }))
}

pub(super) fn status(call: &mut Context) -> Answer {
    let job = &call.cluster.jobs[find_drain(call, parameter(call.request, "type").as_deref())?];
    let total = if let JobKind::Attachments { volumes, .. } = job.kind { volumes } else { 0 };
    let pending = call.cluster.volumes_left(job);
    let work = json!({ "drain_attachments_summary": {
        "num_volumes_total": int64(total),
        "num_volumes_done": int64(total - pending),
        "num_volumes_pending": int64(pending),
    }});
    let summary = json!({ "id": job.id, "work_summaries": [work] });
    reply(json!({ "job": render(call.cluster, job), "summary": summary }))
}

pub(super) fn update(call: &mut Context) -> Answer {
    let body = &call.request.body;
    steer(call, find_drain(call, body["type"].as_str())?, body["state"].as_str())
}

/// The body is never read, so whatever was meant, an ordinary rebalance of everything begins.
pub(super) fn rebalance(call: &mut Context) -> Answer {
    call.cluster.ledger.violation("a rebalance was submitted over REST".into());
    if parameters(call.request).any(|(name, _)| name.contains("pool_selector")) {
        return Err(Failure::invalid("unexpected repeated field in pool_selector"));
    }
    let job = call.cluster.rebalance();
    reply(json!({ "job": render(call.cluster, &call.cluster.jobs[job]) }))
}

pub(super) fn rebalances(call: &mut Context) -> Answer {
    let jobs = call.cluster.jobs.iter().filter(|job| is_rebalance(job));
    reply(json!({ "jobs": jobs.map(|job| render(call.cluster, job)).collect::<Vec<_>>() }))
}

pub(super) fn rebalance_status(call: &mut Context) -> Answer {
    let job = &call.cluster.jobs[find(call, true)?];
    reply(json!({ "job": render(call.cluster, job), "summary": {} }))
}

pub(super) fn steer_rebalance(call: &mut Context) -> Answer {
    steer(call, find(call, true)?, parameter(call.request, "state").as_deref())
}

fn steer(call: &mut Context, job: usize, state: Option<&str>) -> Answer {
    let state = match state {
        Some("RUNNING") => JobState::Running,
        Some("PAUSED") => JobState::Paused,
        Some("CANCELLED") => JobState::Cancelled,
        _ => return Err(Failure::invalid("State must be RUNNING, PAUSED or CANCELLED")),
    };
    call.cluster.set_job_state(job, state).map_err(Failure::internal)?;
    reply(json!({}))
}

fn find_drain(call: &Context, kind: Option<&str>) -> Result<usize, Failure> {
    if kind != Some(DRAIN) {
        return Err(Failure::invalid("Must supply the job's type"));
    }
    find(call, false)
}

fn find(call: &Context, rebalance: bool) -> Result<usize, Failure> {
    let mut jobs = call.cluster.jobs.iter();
    let found = jobs.position(|job| job.id == call.id && is_rebalance(job) == rebalance);
    found.ok_or_else(|| Failure::not_found(format!("Job {} not found", call.id)))
}

fn is_rebalance(job: &Job) -> bool {
    matches!(job.kind, JobKind::Rebalance)
}

fn render(cluster: &Cluster, job: &Job) -> Value {
    let state = format!("{:?}", job.state).to_uppercase();
    let mut rendered = json!({ "id": job.id, "state": state, "create_time": job.created });
    match &job.kind {
        JobKind::Attachments { member, issuer, .. } => {
            let failure = (job.state == JobState::Failed).then_some("Timed out detaching volumes");
            rendered["type"] = json!(DRAIN);
            rendered["drain_attachments"] =
                json!({ "node_id": cluster[*member].id, "issuer": issuer, "Status": failure });
        }
        // Here `PENDING` is the zero value.
        JobKind::Rebalance if job.state == JobState::Pending => rendered["state"] = Value::Null,
        JobKind::Rebalance => {}
    }
    rendered
}
