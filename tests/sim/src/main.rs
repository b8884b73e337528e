//! Runs a range of seeds on all cores, or replays one history.

use std::{
    fs,
    io::{self, Write},
    num::NonZeroUsize,
    path::PathBuf,
    process::ExitCode,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::Instant,
};

use anyhow::{Context, anyhow};
use clap::Parser;
use haulout_sim::{Bug, Coverage, History, Violation};

/// A quarter of a history's time goes to the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs Haulout's workflows against a model of a cluster, under injected faults.
#[derive(Parser)]
enum Command {
    /// Runs the history of each seed in a range, and reports what was reached.
    Run {
        /// The first seed.
        #[arg(long, default_value_t = 0)]
        from: u64,
        /// How many.
        #[arg(long, default_value_t = 10_000)]
        count: u64,
        /// How many run at once. By default, one for each core.
        #[arg(long)]
        threads: Option<NonZeroUsize>,
        /// A deliberate bug to give the operator.
        #[arg(long)]
        bug: Option<Bug>,
    },
    /// Shows all that happens in a seed's history, having shrunk it if it fails.
    Replay {
        seed: u64,
        /// A deliberate bug to give the operator.
        #[arg(long)]
        bug: Option<Bug>,
    },
    /// Shows all that happens in the history in a file.
    Play { file: PathBuf },
}

#[derive(Default)]
struct Tally {
    steps: u64,
    coverage: Coverage,
    failures: Vec<u64>,
}

fn main() -> anyhow::Result<ExitCode> {
    let has_passed = match Command::parse() {
        Command::Run { from, count, threads, bug } => {
            let threads = threads.or(thread::available_parallelism().ok()).map_or(1, usize::from);
            run(from, count, threads, bug)?
        }
        Command::Replay { seed, bug } => show(&shrunk(history(seed, bug))),
        Command::Play { file } => {
            let read = || Ok::<_, anyhow::Error>(History::parse(&fs::read_to_string(&file)?)?);
            show(
                &read()
                    .with_context(|| format!("cannot read a history from {}", file.display()))?,
            )
        }
    };
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn history(seed: u64, bug: Option<Bug>) -> History {
    let mut history = History::generate(seed);
    history.bug = bug;
    history
}

fn shrunk(history: History) -> History {
    match history.run().violation {
        Some(violation) => history.shrink(&violation),
        None => history,
    }
}

fn show(history: &History) -> bool {
    let outcome = history.trace();
    let verdict = outcome.violation.as_ref().map_or("It passes.".into(), Violation::to_string);
    // A reader such as `head` may have had enough.
    writeln!(io::stdout(), "{}\n\n{history}# {verdict}", outcome.trace.join("\n")).ok();
    outcome.violation.is_none()
}

fn run(from: u64, count: u64, threads: usize, bug: Option<Bug>) -> anyhow::Result<bool> {
    let (taken, began) = (AtomicU64::new(0), Instant::now());
    let work = || {
        let mut tally = Tally::default();
        let seeds =
            std::iter::repeat_with(|| taken.fetch_add(1, Relaxed)).take_while(|it| *it < count);
        for seed in seeds.map(|offset| from.wrapping_add(offset)) {
            let outcome = history(seed, bug).run();
            tally.steps += outcome.steps;
            tally.coverage.add(outcome.coverage);
            if let Some(violation) = outcome.violation {
                println!("Seed {seed} fails. {violation}");
                tally.failures.push(seed);
            }
        }
        tally
    };
    let tallies: Result<Vec<Tally>, _> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(thread::ScopedJoinHandle::join).collect()
    });
    let mut all = Tally::default();
    for tally in tallies.map_err(|_| anyhow!("a thread panicked"))? {
        all.steps += tally.steps;
        all.coverage.add(tally.coverage);
        all.failures.extend(tally.failures);
    }
    let (took, failed) = (began.elapsed(), all.failures.len());
    print!("{}", all.coverage);
    if let Some(seed) = all.failures.iter().min() {
        println!("`haulout-sim replay {seed}` shrinks the first, and shows what happens in it.");
    }
    println!(
        "{count} histories, {} steps, {failed} failed, in {took:.1?} on {threads} threads",
        all.steps
    );
    Ok(failed == 0)
}
