//! Counts what an operator does, and says when to strike.

use std::{collections::HashSet, time::Instant};

use haulout_lab::Request;
use jiff::Timestamp;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blow {
    /// The call takes effect, and the operator is killed before it hears so.
    Kill,
    /// The operator stops until another has its lease. The call is held back until then.
    Freeze,
    /// Its watches fall silent for a while, and then expire with their events lost.
    Expire,
}

/// The blow for each step, counted from 0.
pub type Plan = Box<dyn Fn(usize) -> Option<Blow> + Send>;

pub struct Fuse {
    plan: Plan,
    steps: usize,
    /// The calls since the last checkpoint. A repeat is no step, or no work could get past one.
    known: HashSet<String>,
    /// The blow under way, and when the call that set it off arrived.
    due: Option<(Blow, Instant)>,
    pub struck: Vec<Blow>,
    /// How often the lease has been renewed since the last other write.
    quiet: usize,
}

impl Fuse {
    pub fn new(plan: Plan) -> Self {
        Self { plan, steps: 0, known: HashSet::new(), due: None, struck: Vec::new(), quiet: 0 }
    }

    /// Takes note of a call to the API server. Events and reviews change nothing that work reads.
    pub fn note_api_call(&mut self, call: &Request) {
        if !call.is_write() || call.path.ends_with("reviews") {
            return;
        }
        if call.is_lease() && call.body["metadata"]["name"] == "haulout" {
            self.quiet += 1;
        } else {
            self.quiet = 0;
            if !call.path.ends_with("/events") {
                self.note_step(call);
            }
        }
    }

    pub fn note_step(&mut self, call: &Request) {
        let mut body = call.body.clone();
        forget_times(&mut body);
        if self.due.is_none() && self.known.insert(format!("{} {} {body}", call.method, call.path))
        {
            self.due = (self.plan)(self.steps).map(|blow| (blow, call.arrived_at));
            if let Some((blow, _)) = self.due {
                eprintln!("{blow:?} at step {}: {} {}", self.steps, call.method, call.path);
            }
            self.steps += 1;
        }
    }

    /// The blow that this call has set off, if any.
    pub fn blow_for(&self, call: &Request) -> Option<Blow> {
        self.due.filter(|(_, at)| *at == call.arrived_at).map(|(blow, _)| blow)
    }

    pub fn due(&self) -> Option<Blow> {
        self.due.map(|(blow, _)| blow)
    }

    pub fn end_blow(&mut self) {
        haulout_lab::renew_patience();
        self.struck.extend(self.due.take().map(|(blow, _)| blow));
        self.quiet = 0;
    }

    pub fn await_rest(&mut self) {
        self.quiet = 0;
    }

    pub fn is_at_rest(&self) -> bool {
        self.due.is_none() && self.quiet >= 3
    }

    pub fn pass_checkpoint(&mut self) {
        self.known.clear();
    }
}

fn forget_times(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, _| key != "resourceVersion" && key != "managedFields");
            fields.values_mut().for_each(forget_times);
        }
        Value::Array(items) => items.iter_mut().for_each(forget_times),
        Value::String(text) if text.parse::<Timestamp>().is_ok() => text.clear(),
        // A label holds a time as a count since 1970.
        Value::String(text) => {
            let stem = text.trim_end_matches(|it: char| it.is_ascii_digit()).len();
            if text.len() - stem >= 10 {
                text.truncate(stem);
            }
        }
        _ => {}
    }
}
