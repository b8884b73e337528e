//! Stands between the driver and its backend: fails requests, loses replies, and sees what is sent.

use std::mem;

use haulout_runtime::{Collection, Delivery, Fault, HttpFate, Tap, Write, wit::HttpRequest};
use parking_lot::Mutex;

use crate::{
    ledger::{self, Change, Ledger, Sent},
    outage::Outage,
};

/// What one call meets.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Conditions {
    /// Under one, no write arrives, so that a probe leaves the backend as it was.
    pub outage: Option<Outage>,
    /// Of the requests that the outage could affect, the only one that it does.
    pub only: Option<usize>,
    pub loses_replies: bool,
    /// Whether the function may not write, which shows its POSTs to be queries.
    pub is_reading: bool,
}

/// What one call did.
#[derive(Debug, Default)]
pub(crate) struct Trace {
    /// How many requests it made, writes to the Kubernetes API aside.
    pub requests: usize,
    /// How many of those the outage could have affected.
    pub exposed: usize,
    /// The first that it did.
    pub struck: Option<String>,
    /// Whether a write was kept from arriving.
    pub has_dropped: bool,
    /// The writes that did arrive.
    pub writes: Vec<Sent>,
    pub fault: Option<Fault>,
}

impl Trace {
    pub fn lost_reply(&self) -> Option<&Change> {
        self.writes.iter().find(|sent| sent.is_reply_lost).map(|sent| &sent.change)
    }
}

/// Calls are made one at a time, each between [`Self::open`] and [`Self::close`].
#[derive(Default)]
pub(crate) struct Wire(Mutex<State>);

#[derive(Default)]
struct State {
    conditions: Conditions,
    trace: Trace,
    ledger: Ledger,
    queries: Vec<Change>,
}

impl Wire {
    /// Begins a task, to which no earlier write counts as known.
    pub fn forget_writes(&self) {
        self.0.lock().ledger = Ledger::default();
    }

    pub fn open(&self, conditions: Conditions) {
        self.0.lock().conditions = conditions;
    }

    pub fn close(&self) -> Trace {
        mem::take(&mut self.0.lock().trace)
    }
}

impl State {
    /// The outage's answer to a request, if it strikes this one.
    fn strike<T>(&mut self, answer: fn(Outage) -> Option<T>, request: String) -> Option<T> {
        self.trace.requests += 1;
        let answer = answer(self.conditions.outage?)?;
        self.trace.exposed += 1;
        self.conditions.only.is_none_or(|only| only + 1 == self.trace.exposed).then(|| {
            self.trace.struck.get_or_insert(request);
            answer
        })
    }

    fn send(&mut self, change: Change) -> Delivery {
        if self.queries.iter().any(|query| change.has_target_of(query)) {
            return Delivery::Whole;
        }
        if self.conditions.is_reading && change.is_post() {
            self.queries.push(change);
            return Delivery::Whole;
        }
        if self.conditions.outage.is_some() {
            self.trace.has_dropped = true;
            return Delivery::Dropped;
        }
        let sent = self.ledger.enter(change, self.conditions.loses_replies);
        let delivery = if sent.is_reply_lost { Delivery::ReplyLost } else { Delivery::Whole };
        self.trace.writes.push(sent);
        delivery
    }
}

impl Tap for Wire {
    fn http(&self, request: &HttpRequest) -> HttpFate {
        let mut state = self.0.lock();
        let name = format!("{} {}", ledger::method(request), ledger::path(request));
        match state.strike(Outage::http, name) {
            Some(answer) => HttpFate::Canned(answer),
            None => {
                HttpFate::Sent(Change::http(request).map_or(Delivery::Whole, |it| state.send(it)))
            }
        }
    }

    fn kubernetes(&self, write: &Write) -> Delivery {
        self.0.lock().send(Change::kubernetes(write))
    }

    fn kubernetes_read(&self, collection: &Collection) -> Option<Result<String, String>> {
        self.0.lock().strike(Outage::kubernetes, format!("a read of {}", collection.resource))
    }

    fn fault(&self, fault: &Fault) {
        self.0.lock().trace.fault = Some(fault.clone());
    }
}
