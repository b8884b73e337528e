//! Taking a node out for health events, whether they are faults or a MaintenanceRequest's: the steps
//! of a NodeMaintenance, with the drain rules, the state label and the repair added.

use haulout_api::{
    config::{Marks, quarantine::Repair},
    health::{HealthEvent, RecommendedAction},
    labels,
    maintenance::{Milestone, Phase},
    names::{ACTION_LABEL, STATE_LABEL},
    quarantine_drain::{QuarantineDrainStatus as Status, RepairStatus},
};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Actions;
use crate::{
    Effect, Plan, Reading,
    cluster::Node,
    drain::Patience,
    effect::after,
    maintenance::{self, Reach, Request, Terms},
    text,
    work::{Address, Filing, Notice, Observed, Step, Turn, Unsure},
};

/// What some events ask of their node.
pub(crate) struct Charge<'a> {
    /// Oldest first.
    pub events: Vec<&'a HealthEvent>,
    pub since: Timestamp,
    pub reach: Reach,
    pub actions: Actions,
    /// Whether the node is broken, as opposed to wanted for planned work.
    pub is_urgent: bool,
    /// What makes the names of its repairs its own.
    pub seed: &'a str,
    /// What to do about a failure.
    pub advice: String,
}

/// The request that the steps of a NodeMaintenance are run for.
pub(crate) fn request(
    filing: Filing,
    node: &str,
    generation: Option<i64>,
    status: Option<&Status>,
) -> Request {
    let Filing { owner, arrival, is_protected, is_withdrawn } = filing;
    Request {
        owner,
        node_name: node.into(),
        reason: String::new(),
        drain: haulout_api::drain::DrainSettings::default(),
        evacuate: false,
        generation: generation.unwrap_or_default(),
        arrival,
        is_protected,
        is_withdrawn,
        status: status.map(|status| status.drain.clone()),
        terms: Terms::default(),
    }
}

/// Takes the node one step further out.
pub(crate) fn pursue(
    mut request: Request,
    stored: Option<&Status>,
    charge: &Charge,
    seen: Observed,
    now: Timestamp,
) -> Step<Status> {
    let (settings, mut status) = (&seen.config.quarantine, stored.cloned().unwrap_or_default());
    let calls_for_repair =
        |event: &&&HealthEvent| event.recommended_action != RecommendedAction::NONE;
    status.recommended_action =
        charge.events.iter().rfind(calls_for_repair).map(|it| text::clip(&it.action(), 100));
    // A fault that has cleared since may have been the one that was repaired.
    status.tests = charge.actions.tests.iter().chain(&status.tests).cloned().collect();
    status.tests.sort();
    status.tests.dedup();
    request.drain = settings.drain.clone();
    request.terms = Terms {
        reach: charge.reach,
        marks: Some(marks(charge, &status)),
        patience: Some(Patience {
            rules: settings.drain_rules.clone(),
            since: charge.since,
            is_forced: charge
                .events
                .iter()
                .any(|it| it.drain_overrides.is_some_and(|it| it.force && !it.skip)),
            is_urgent: charge.is_urgent,
        }),
        tests: Some(Vec::new()),
        advice: Some(charge.advice.clone()),
    };
    let Step { status: next, plan } = maintenance::step(&request, seen, now);
    let Some(next) = next else { return Step { status: None, plan } };
    let stays_drained = (status.drain.phase, next.phase) == (Phase::Drained, Phase::Drained);
    status.was_drained |= next.phase == Phase::Drained;
    status.drain = next;
    let settings = request.drain.or(&seen.config.drain);
    let mut turn = Turn { plan, ..Turn::new(&request.owner, seen, now) };
    turn.brief.settings = &settings;
    let is_idle =
        turn.plan.effects.is_empty() && !seen.memory.of(&request.node_name).rulings.are_awaited();
    if let Some(site) = seen.site(&request.node_name).filter(|_| is_idle && stays_drained)
        && let Err(unsure) = repair(&mut turn, &mut status, charge, &site.node)
    {
        return Step { status: None, plan: Plan::from(unsure) };
    }
    if charge.is_urgent
        && !turn.plan.effects.iter().any(|it| matches!(it, Effect::WriteSlots(_) | Effect::Read(_)))
    {
        rest(&mut turn, &status, charge);
    }
    Step { status: Some(status), plan: turn.plan }
}

/// Takes the node one step further back. It is tested if it `has_recovered` after a drain.
pub(crate) fn withdraw(
    mut request: Request,
    stored: Option<&Status>,
    has_recovered: bool,
    seen: Observed,
    now: Timestamp,
) -> Step<Status> {
    let (config, status) = (&seen.config.validation, stored.cloned().unwrap_or_default());
    let mut tests = Vec::new();
    if let Some(site) =
        seen.site(&request.node_name).filter(|_| has_recovered && status.was_drained)
    {
        let trigger =
            config.after_repair.iter().filter(|it| it.node_selector.matches(&site.node.labels));
        tests.extend(
            trigger.flat_map(|it| config.or_default(&it.tests)).chain(&status.tests).cloned(),
        );
        tests.sort();
        tests.dedup();
    }
    request.terms.tests = Some(tests);
    let Step { status: next, plan } = maintenance::step(&request, seen, now);
    Step { status: next.map(|drain| Status { drain, ..status }), plan }
}

/// Whether `next` records an intent, and so must be stored before the step's effects.
pub(crate) fn must_store(stored: Option<&Status>, next: &Status) -> bool {
    maintenance::must_store(stored.map(|it| &it.drain), &next.drain)
        || stored.is_some_and(|it| (&it.repairs, &it.tests) != (&next.repairs, &next.tests))
}

/// The Events for a change in the stored status.
pub(crate) fn notices(before: &Status, after: &Status) -> Vec<Notice> {
    let mut notices = maintenance::notices(Some(&before.drain), &after.drain);
    for repair in after.repairs.iter().filter(|repair| !before.repairs.contains(repair)) {
        let object = format!("{} {}", repair.kind, repair.name);
        notices.extend(match &repair.error {
            Some(error) => Some(Notice::warning("RepairFailed", format!("{object}: {error}"))),
            None => repair
                .is_created
                .then(|| Notice::normal("RepairRequested", format!("created {object}"))),
        });
    }
    notices
}

fn marks(charge: &Charge, status: &Status) -> Marks {
    let mut marks = charge.actions.marks.clone();
    if charge.actions.rules.is_empty() {
        return marks;
    }
    let state = match (status.drain.phase, status.repairs.last()) {
        (Phase::Draining, _) => "draining",
        (Phase::Failed, _) => "drain-failed",
        (Phase::Drained, None) => "drain-succeeded",
        (Phase::Drained, Some(RepairStatus { is_created: true, .. })) => "remediation-succeeded",
        (Phase::Drained, Some(RepairStatus { error: Some(_), .. })) => "remediation-failed",
        (Phase::Drained, Some(_)) => "remediating",
        (Phase::Pending | Phase::Restoring | Phase::Overridden, _) => "quarantined",
    };
    marks.labels.insert(STATE_LABEL.into(), state.into());
    let action =
        status.recommended_action.as_ref().filter(|_| status.drain.phase == Phase::Drained);
    marks.labels.extend(action.map(|action| (ACTION_LABEL.into(), labels::to_value(action))));
    marks
}

/// Gives up the claim on `maxParallel` once the drain has ended, or has had its time.
fn rest(turn: &mut Turn, status: &Status, charge: &Charge) {
    let drain = &status.drain;
    let ends_at = drain.started_at.as_ref().zip(turn.brief.settings.time_allowed());
    let is_over = match drain.phase {
        Phase::Pending => charge.reach != Reach::Drain && drain.has_reached(Milestone::Cordoned),
        Phase::Draining => {
            ends_at.is_some_and(|(start, time)| turn.is_due(after(start.0, time.get())))
        }
        _ => true,
    };
    let ledger = turn.seen.ledger.ok().filter(|_| is_over).and_then(|it| it.with_rest(turn.owner));
    if let Some(ledger) = ledger {
        turn.write_slots(ledger);
    }
}

/// Creates the repairs that the events call for, one at a time.
fn repair(
    turn: &mut Turn,
    status: &mut Status,
    charge: &Charge,
    node: &Node,
) -> Result<(), Unsure> {
    let repairs = &turn.seen.config.quarantine.repairs;
    let mut wanted = charge.events.iter().filter_map(|&event| {
        Some((event, repairs.iter().find(|repair| repair.actions.contains(&event.action()))?))
    });
    let is_done =
        |repair: &Repair| status.repairs.iter().any(|it| it.repair == repair.name && it.is_created);
    let Some((event, repair)) = wanted.find(|(_, repair)| !is_done(repair)) else { return Ok(()) };
    let template = &repair.template;
    let name = text::name_with_hash(&format!("{}-{}", repair.name, node.name), charge.seed, 6);
    let resource = repair.resource.clone().unwrap_or_else(|| template.regular_plural());
    let address = Address::new(template.api_version(), &resource, template.namespace(), &name);
    let mut record = RepairStatus {
        repair: repair.name.clone(),
        kind: template.kind().into(),
        name,
        ..RepairStatus::default()
    };
    record.is_created = turn.seen.memory.objects.has_created(&address);
    if record.is_created {
        turn.plan.wake_at = Some(turn.now);
    } else {
        let mut object = template.render(&inputs(event, node));
        object["metadata"]["name"] = json!(record.name);
        record.error = turn.create(&address, object).map(|blocker| blocker.message);
        // Someone will switch the machine off on this.
        if !turn.plan.effects.is_empty() {
            turn.confirm(Reading::Everything)?;
        }
    }
    status.repairs.retain(|other| other.repair != record.repair);
    status.repairs.push(record);
    Ok(())
}

fn inputs(event: &HealthEvent, node: &Node) -> Value {
    let entity = event.entities_impacted.first();
    json!({
        "NodeName": node.name,
        "NodeUID": node.uid,
        "RecommendedActionName": event.action(),
        "HealthEventID": event.id,
        "EntityType": entity.map(|it| &it.entity_type),
        "EntityValue": entity.map(|it| &it.entity_value),
        "HealthEvent": {
            "Agent": event.agent,
            "ComponentClass": event.component_class,
            "CheckName": event.check_name,
            "Message": event.message,
            "ErrorCode": event.error_code,
            "Metadata": event.metadata,
        },
    })
}
