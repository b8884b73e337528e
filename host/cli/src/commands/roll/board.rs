//! Shows a roll as it goes: a live table on a terminal, and a line for each change anywhere else.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use console::{Term, truncate_str};
use haulout_api::roll::{NodeRollStatus, RolledNode, Stage};
use haulout_core::roll;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::Timestamp;

use crate::output::{self, roughly, time_since};

const MOST_ROWS: usize = 20;

pub(super) struct Board {
    bar: ProgressBar,
    shown: NodeRollStatus,
}

impl Board {
    pub fn new() -> Self {
        let is_live = io::stdout().is_terminal();
        let target =
            if is_live { ProgressDrawTarget::stdout() } else { ProgressDrawTarget::hidden() };
        let bar = ProgressBar::with_draw_target(None, target);
        let template = "{spinner} {elapsed:>3} [{bar:24.cyan}] {prefix:.bold}\n{msg}";
        bar.set_style(
            ProgressStyle::with_template(template)
                .map_or(ProgressStyle::default_bar(), |it| it.progress_chars("=> ")),
        );
        bar.enable_steady_tick(Duration::from_millis(100));
        Self { bar, shown: NodeRollStatus::default() }
    }

    /// What other output must make way for.
    pub fn live(&self) -> ProgressBar {
        self.bar.clone()
    }

    pub fn show(&mut self, status: &NodeRollStatus) -> io::Result<()> {
        let is_live = !self.bar.is_hidden();
        for node in status.nodes.iter().filter(|node| is_begun(node)) {
            let is_same = |it: &RolledNode| {
                (&it.request, it.stage, &it.message) == (&node.request, node.stage, &node.message)
            };
            if (!is_live || node.has_failed) && !self.shown.nodes.iter().any(is_same) {
                let detail = if node.message.is_empty() { "" } else { ", " };
                self.print(&format!("{}: {}{detail}{}", node.name, stage(node), node.message))?;
            }
        }
        let is_under_way =
            !status.nodes.is_empty() || roll::estimate(status, Timestamp::now()).is_some();
        if !is_live && is_under_way && status.message != self.shown.message {
            self.print(&headline(status))?;
        }
        self.shown = status.clone();
        self.draw();
        Ok(())
    }

    /// Its times go on while nothing else changes, so this is to be called now and then too.
    pub fn draw(&self) {
        let status = &self.shown;
        if self.bar.is_hidden() {
            return;
        }
        let rows = status.nodes.iter().filter(|node| is_begun(node)).take(MOST_ROWS).map(|node| {
            let since = node.since.as_ref().map(|since| time_since(since.0)).unwrap_or_default();
            [node.name.clone(), stage(node), since, node.message.clone()]
        });
        let width = usize::from(Term::stdout().size().1);
        let lines = output::aligned(["NODE", "STAGE", "FOR", "DETAIL"], rows);
        let lines: Vec<_> = lines.iter().map(|line| truncate_str(line, width, "…")).collect();
        self.bar.set_length(status.total.into());
        self.bar.set_position(status.done.saturating_add(status.skipped).into());
        self.bar.set_prefix(haulout_core::text::line(&headline(status)));
        self.bar.set_message(lines.join("\n"));
    }

    /// Leaves only how the roll stands.
    pub fn conclude(&self) -> io::Result<()> {
        self.finish(&headline(&self.shown))
    }

    pub fn finish(&self, last_words: &str) -> io::Result<()> {
        self.bar.finish_and_clear();
        output::untrusted(0, last_words)
    }

    fn print(&self, line: &str) -> io::Result<()> {
        self.bar.suspend(|| output::untrusted(0, line))
    }
}

fn headline(status: &NodeRollStatus) -> String {
    let left = roll::estimate(status, Timestamp::now());
    let left = left.map(|left| format!("; about {} to go", roughly(left))).unwrap_or_default();
    format!("{}: {}{left}", status.phase, status.message)
}

fn is_begun(node: &RolledNode) -> bool {
    node.stage >= Stage::Queued || !node.message.is_empty()
}

fn stage(node: &RolledNode) -> String {
    if node.has_failed { "Failed".into() } else { node.stage.to_string() }
}
