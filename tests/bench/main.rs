//! Measures Haulout beside its yardsticks, prints the table, and fails if a target is missed.
//!
//! Name some of `pods`, `budget`, `check`, `start`, `idle`, `failover`, `rebuild`, `inventory`,
//! `cordon`, `notice`, `rest`, `event`, `burst`, `repeats`, `guard` and `roll` to run only those.
//! `reloads` and `scale` run only when they are named.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "this is a test rig")]

mod check;
mod drain;
mod failover;
mod faults;
mod guard;
mod process;
mod roll;
mod scale;
mod storage;
#[path = "../e2e/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the end-to-end tests use the rest")]
mod support;
mod workers;

use std::{
    fmt,
    process::ExitCode,
    time::{Duration, Instant},
};

/// One line of the table.
struct Row {
    work: String,
    measured: String,
    target: &'static str,
    is_met: bool,
}

/// Repeated timings of one thing.
#[derive(Default)]
struct Samples(Vec<Duration>);

impl Samples {
    fn quantile(&self, percent: usize) -> Duration {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted[(sorted.len() - 1) * percent / 100]
    }

    fn median(&self) -> Duration {
        self.quantile(50)
    }

    /// How many times as long as `other` this takes, by their medians.
    fn over(&self, other: &Self) -> f64 {
        self.median().div_duration_f64(other.median())
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [least, median, most] = [0, 50, 100].map(|at| self.quantile(at).as_secs_f64());
        write!(f, "{median:.2} s ({least:.2} to {most:.2})")
    }
}

async fn time(work: impl Future<Output = ()>) -> Duration {
    let began = Instant::now();
    work.await;
    began.elapsed()
}

#[tokio::main]
async fn main() -> ExitCode {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|a| !a.starts_with('-')).collect();
    let runs = |name: &str| chosen.is_empty() || chosen.iter().any(|choice| choice == name);
    let mut rows = Vec::new();
    // First, while this process has done nothing else to its memory.
    if chosen.iter().any(|choice| choice == "reloads") {
        rows.push(scale::reloads::memory_stays_flat().await);
    }
    if chosen.iter().any(|choice| choice == "scale") {
        rows.splice(..0, Box::pin(scale::compare()).await);
    }
    if runs("pods") {
        rows.extend(Box::pin(drain::compare(drain::FULL_NODE)).await);
    }
    if runs("budget") {
        rows.extend(Box::pin(drain::compare(drain::BEHIND_A_BUDGET)).await);
        rows.push(drain::calls_per_pod(drain::BEHIND_A_BUDGET).await);
    }
    if runs("check") {
        rows.extend(check::compare().await);
    }
    if runs("start") {
        rows.push(process::start_to_ready().await);
    }
    if runs("idle") {
        rows.push(process::idle_writes().await);
    }
    if runs("failover") {
        rows.extend(failover::compare().await);
    }
    if runs("rebuild") {
        rows.push(storage::whole_drain().await);
    }
    if runs("inventory") {
        rows.extend(storage::inventory().await);
    }
    if runs("cordon") {
        rows.push(workers::cordon_to_shutdown().await);
    }
    if runs("notice") {
        rows.push(workers::change_noticed().await);
    }
    if runs("rest") {
        rows.push(workers::idle_reads().await);
    }
    if runs("event") {
        rows.extend(faults::event_to_cordon().await);
    }
    if runs("burst") {
        rows.push(faults::burst().await);
    }
    if runs("repeats") {
        rows.push(faults::repeats().await);
    }
    if runs("guard") {
        rows.extend(guard::overhead().await);
    }
    if runs("roll") {
        for stop_time in [0, 1].map(Duration::from_secs) {
            rows.push(Box::pin(roll::compare(stop_time)).await);
        }
    }
    println!("| Work | Measured | Target | Met |\n|---|---|---|---|");
    for Row { work, measured, target, is_met } in &rows {
        println!("| {work} | {measured} | {target} | {} |", if *is_met { "yes" } else { "**no**" });
    }
    let all_met = !rows.is_empty() && rows.iter().all(|row| row.is_met);
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
