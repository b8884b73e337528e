//! Makes calls as the operator would, under a hardship, and judges each one.

use std::{sync::Arc, time::Duration};

use haulout_core::{
    storage::{Call, Failure, FailureKind, Inventory, Order, Progress, State},
    work::pause_between_calls,
};
use haulout_operator::plugins::Driver;
use haulout_runtime::{Fault, Plugin};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::{
    Check, Report,
    ledger::{Change, Sent},
    readings,
    wire::{Conditions, Trace, Wire},
    words::{Said, unsafe_write},
};

/// The most cursors that a task loses. One that holds a timer must get through in the end.
const MAX_LOST_CURSORS: usize = 8;
/// A wait is worth a word once it has lasted this long.
const LONG_WAIT: Duration = Duration::from_secs(5);

/// What the user has said of a run.
pub struct Terms<'a> {
    /// How long one task may take, or the backend to settle.
    pub timeout: Duration,
    /// The paths and Kubernetes resources to which a write may be sent twice. `*` is any segment.
    pub repeatable: &'a [String],
    /// Hears what the run is doing.
    pub narrate: &'a (dyn Fn(&str) + Sync),
}

/// What a task has to put up with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hardship {
    /// The first reply to each write is lost.
    LostReplies,
    /// Cursors are lost, and each call gets a new instance.
    LostCursor,
    /// None but being called again and again.
    Repetition,
}

impl Hardship {
    pub fn check(self) -> Check {
        match self {
            Self::LostReplies => Check::LostReplies,
            Self::LostCursor => Check::LostCursor,
            Self::Repetition => Check::RepeatedCalls,
        }
    }
}

/// Why a run cannot go on.
pub(crate) enum Stop {
    /// This function failed a check in a way that leaves the backend in no known state.
    Failed(&'static str),
    /// It is no fault of the driver's.
    Unable(String),
}

pub(crate) type Run<T = ()> = Result<T, Stop>;

/// An answer, and what was done to get it.
pub(crate) struct Exchange<T> {
    pub answer: Result<T, Failure>,
    pub trace: Trace,
}

/// A task under way.
pub(crate) struct Task {
    pub call: Call,
    pub hardship: Hardship,
    /// The check that fails if it does not end.
    pub blame: Check,
    /// Every write that it has sent.
    pub writes: Vec<Sent>,
    lost_cursors: usize,
}

impl Task {
    pub fn function(&self) -> &'static str {
        self.call.order.parts().1
    }
}

pub(crate) struct Session<'a> {
    pub report: Report,
    pub terms: Terms<'a>,
    plugin: Plugin,
    driver: Driver,
    wire: Arc<Wire>,
    began_at: Timestamp,
    ids: u32,
}

impl<'a> Session<'a> {
    pub async fn open(plugin: Plugin, terms: Terms<'a>) -> anyhow::Result<Self> {
        let wire = Arc::default();
        let (driver, report) = (instance(&plugin, &wire).await?, Report::new());
        Ok(Self { report, terms, plugin, driver, wire, began_at: Timestamp::now(), ids: 0 })
    }

    /// Records a check that the run cannot go on without.
    pub fn insist(&mut self, check: Check, function: &'static str, flaw: Option<String>) -> Run {
        let outcome = flaw.as_ref().map_or(Ok(()), |_| Err(Stop::Failed(function)));
        self.report.record(check, function, flaw);
        outcome
    }

    /// A task's id that no other has had, in this run or an earlier one.
    pub fn new_id(&mut self) -> String {
        self.ids += 1;
        format!("conform-{}-{}", self.began_at.as_millisecond(), self.ids)
    }

    pub fn begin(&mut self, order: Order, hardship: Hardship, blame: Check) -> Task {
        self.wire.forget_writes();
        let (backend, task) = (self.plugin.name().into(), self.new_id());
        let call = Call { backend, task, cursor: None, order };
        Task { call, hardship, blame, writes: Vec::new(), lost_cursors: 0 }
    }

    /// Makes one call.
    pub async fn ask<T>(
        &self,
        conditions: Conditions,
        question: impl AsyncFnOnce(&Driver) -> Result<T, Failure>,
    ) -> Run<Exchange<T>> {
        self.wire.open(conditions);
        let (answer, trace) = (question(&self.driver).await, self.wire.close());
        match &trace.fault {
            Some(fault) if is_the_entrys(fault) => Err(Stop::Unable(format!("the driver {fault}"))),
            _ => Ok(Exchange { answer, trace }),
        }
    }

    /// Calls a function that may not write until it answers.
    pub async fn consult<T>(
        &mut self,
        function: &'static str,
        question: impl AsyncFn(&Driver) -> Result<T, Failure>,
    ) -> Run<T> {
        let mut wait = Wait::new();
        loop {
            let conditions = Conditions { is_reading: true, ..Conditions::default() };
            let Exchange { answer, trace } = self.ask(conditions, &question).await?;
            let write = trace.writes.first().map(|sent| format!("it sent {}", sent.change));
            let fault = trace.fault.map(|fault| format!("it {fault}"));
            self.insist(Check::Inventory, function, fault.or(write))?;
            match answer {
                Ok(answer) => return Ok(answer),
                Err(failure) => {
                    if !failure.kind.is_transient() || !wait.pause(self, &failure.message).await {
                        return Err(Stop::Unable(format!("`{function}` fails: {failure}")));
                    }
                }
            }
        }
    }

    /// A reading that leaves no volume out.
    pub async fn read(&mut self) -> Run<Inventory> {
        let read = async |driver: &Driver| {
            let inventory = driver.inventory().await?;
            let doubt = inventory.doubt.clone();
            doubt.map_or(Ok(inventory), |message| {
                Err(Failure { kind: FailureKind::Denied, message })
            })
        };
        self.consult("read", read).await
    }

    /// Waits until the backend is at rest after `function`, with this many voters.
    pub async fn settle(&mut self, function: &'static str, voters: usize) -> Run<Inventory> {
        let mut wait = Wait::new();
        loop {
            let inventory = self.read().await?;
            let lack = (inventory.voters.len() < voters).then(|| "a voter is missing".into());
            let Some(why) = readings::unrest(&inventory).or(lack) else { return Ok(inventory) };
            if !wait.pause(self, &why).await {
                let flaw = format!("the backend did not settle within --timeout: {why}");
                self.insist(Check::Outcomes, function, Some(flaw))?;
            }
        }
    }

    /// Makes one call of a task, and judges its writes.
    pub async fn call(
        &mut self,
        task: &mut Task,
        conditions: Conditions,
    ) -> Run<Exchange<Progress>> {
        if task.hardship == Hardship::LostCursor {
            let instance = instance(&self.plugin, &self.wire).await;
            self.driver = instance.map_err(|error| Stop::Unable(format!("the driver {error}")))?;
        }
        let loses_replies = task.hardship == Hardship::LostReplies;
        let conditions = Conditions { loses_replies, ..conditions };
        let exchange = self.ask(conditions, async |driver| driver.act(&task.call).await).await?;
        for sent in &exchange.trace.writes {
            self.judge(task, sent);
        }
        task.writes.extend(exchange.trace.writes.iter().cloned());
        Ok(exchange)
    }

    fn judge(&mut self, task: &Task, Sent { change, is_reply_lost, repeat }: &Sent) {
        let function = task.function();
        if *is_reply_lost {
            self.report.record(Check::LostReplies, function, None);
        }
        let Some(repeat) = repeat.filter(|_| !self.is_vouched_for(change)) else { return };
        if repeat.is_harmless {
            // Of Kubernetes it is known. Of a backend it is only to be hoped.
            if change.path.starts_with('/') {
                let remark = format!("it sent {change} twice, which the backend must bear");
                self.report.note(function, remark);
            }
            return;
        }
        let (check, occasion) = match task.hardship {
            Hardship::LostCursor => (Check::LostCursor, " without its cursor or its memory"),
            _ if repeat.follows_lost_reply => (Check::LostReplies, " when the reply was lost"),
            _ => (Check::RepeatedCalls, ""),
        };
        self.report.record(check, function, Some(unsafe_write(change, "again", occasion)));
    }

    /// Whether the user has said that a write may be repeated.
    pub fn is_vouched_for(&self, change: &Change) -> bool {
        self.terms.repeatable.iter().any(|pattern| {
            let (pattern, path) = (pattern.split('/'), change.path.split('/'));
            pattern.clone().count() == path.clone().count()
                && pattern.zip(path).all(|(wanted, segment)| wanted == "*" || wanted == segment)
        })
    }

    /// Repeats a task's call until it is neither queued nor working, or has gone `far_enough`.
    pub async fn drive(&mut self, task: &mut Task, far_enough: fn(&Task) -> bool) -> Run<State> {
        let (function, mut wait) = (task.function(), Wait::new());
        loop {
            let Exchange { answer, trace } = self.call(task, Conditions::default()).await?;
            let word = match (answer, trace.lost_reply()) {
                (Ok(progress), _) => {
                    let is_at_risk = task.lost_cursors == 0 || !trace.writes.is_empty();
                    let is_lost = task.hardship == Hardship::LostCursor
                        && progress.cursor.is_some()
                        && is_at_risk
                        && task.lost_cursors < MAX_LOST_CURSORS;
                    task.lost_cursors += usize::from(is_lost);
                    task.call.cursor = progress.cursor.filter(|_| !is_lost);
                    if !matches!(progress.state, State::Queued | State::Working) {
                        return Ok(progress.state);
                    }
                    wait.wish = progress.retry_after;
                    progress.message
                }
                (Err(failure), Some(change)) => {
                    if trace.fault.is_some() || failure.kind != FailureKind::Unavailable {
                        let answer = Said(&Err(failure.clone()), &trace);
                        let flaw =
                            format!("with no reply to {change}, it {answer}; be unavailable");
                        self.report.record(Check::LostReplies, function, Some(flaw));
                    }
                    failure.message
                }
                (Err(failure), None) if failure.kind.is_transient() && trace.fault.is_none() => {
                    failure.message
                }
                (answer, None) => {
                    return Err(self.give_up(task, format!("it {}", Said(&answer, &trace))));
                }
            };
            if far_enough(task) {
                return Ok(State::Working);
            }
            if !wait.pause(self, &word).await {
                return Err(self.give_up(task, format!("it did not end within --timeout: {word}")));
            }
        }
    }

    /// Fails a task that will not end, and its hardship's check too if that may be why.
    fn give_up(&mut self, task: &Task, flaw: String) -> Stop {
        let has_lost_reply = task.writes.iter().any(|sent| sent.is_reply_lost);
        if has_lost_reply || task.hardship == Hardship::LostCursor {
            self.report.record(task.hardship.check(), task.function(), Some(flaw.clone()));
        }
        self.report.record(task.blame, task.function(), Some(flaw));
        Stop::Failed(task.function())
    }
}

async fn instance(plugin: &Plugin, wire: &Arc<Wire>) -> anyhow::Result<Driver> {
    Ok(Driver::new(plugin.compiled().tapped(plugin.setup().clone(), wire.clone()).await?)?)
}

/// Whether a fault is mended in the backend's entry, and not in its driver.
fn is_the_entrys(fault: &Fault) -> bool {
    matches!(
        fault,
        Fault::NotGranted { .. }
            | Fault::Credential { .. }
            | Fault::NoFilesDir
            | Fault::Directory { .. }
    )
}

/// The pauses between one call and the next.
struct Wait {
    since: Instant,
    /// The driver's `retry-after`.
    wish: Option<Duration>,
    told: String,
}

impl Wait {
    fn new() -> Self {
        Self { since: Instant::now(), wish: None, told: String::new() }
    }

    /// Pauses as the operator would, unless the time is up.
    async fn pause(&mut self, session: &Session<'_>, why: &str) -> bool {
        let waited = self.since.elapsed();
        let Some(left) = session.terms.timeout.checked_sub(waited) else { return false };
        if waited > LONG_WAIT && self.told != why {
            (session.terms.narrate)(&format!("    {why}"));
            self.told = why.into();
        }
        sleep(pause_between_calls(waited, self.wish.take()).min(left)).await;
        true
    }
}
