//! A background task for each wanted plugin, and the latest word from each.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{
    follow::{LONGEST_PAUSE, Outcome, follow},
    last_good::LastGood,
    load::{Failure, Workshop},
    spec::Recipe,
};

pub(super) struct Loads {
    all: Vec<Load>,
    next_id: u64,
    sender: mpsc::UnboundedSender<(u64, Outcome)>,
    reports: mpsc::UnboundedReceiver<(u64, Outcome)>,
}

struct Load {
    id: u64,
    recipe: Recipe,
    outcome: Option<Outcome>,
    _task: AbortOnDropHandle<()>,
}

impl Default for Loads {
    fn default() -> Self {
        let (sender, reports) = mpsc::unbounded_channel();
        Self { all: Vec::new(), next_id: 0, sender, reports }
    }
}

impl Loads {
    /// Starts the tasks that are missing, and ends those that are no longer wanted.
    pub fn keep_only(&mut self, recipes: &[&Recipe], workshop: &Workshop, last_good: &LastGood) {
        self.all.retain(|load| recipes.contains(&&load.recipe));
        for &recipe in recipes {
            if self.all.iter().all(|load| load.recipe != *recipe) {
                self.start(recipe.clone(), workshop.clone(), last_good);
            }
        }
    }

    fn start(&mut self, recipe: Recipe, workshop: Workshop, last_good: &LastGood) {
        let (id, sender, own) = (self.next_id, self.sender.clone(), recipe.clone());
        let mut earlier = recipe.lineage.as_ref().and_then(|lineage| last_good.get(lineage));
        let task = tokio::spawn(async move {
            let report = move |outcome| drop(sender.send((id, outcome)));
            loop {
                let following = follow(&workshop, &own, earlier.take(), &report);
                if AssertUnwindSafe(following).catch_unwind().await.is_ok() {
                    return;
                }
                let failure = Some(Failure::Stalled("crashed its loader; see the log".into()));
                report(Outcome { failure, ..Outcome::default() });
                tokio::time::sleep(LONGEST_PAUSE).await;
            }
        });
        self.all.push(Load { id, recipe, outcome: None, _task: AbortOnDropHandle::new(task) });
        self.next_id += 1;
    }

    /// Returns once a wanted plugin's outcome has changed. Safe to cancel.
    pub async fn changed(&mut self) {
        while let Some((id, outcome)) = self.reports.recv().await {
            if let Some(load) = self.all.iter_mut().find(|load| load.id == id) {
                load.outcome = Some(outcome);
                return;
            }
        }
    }

    pub fn outcome(&self, recipe: &Recipe) -> Option<&Outcome> {
        self.all.iter().find(|load| load.recipe == *recipe)?.outcome.as_ref()
    }

    /// Whether each has an outcome, and one that satisfies `holds`.
    pub fn have_all(&self, holds: impl Fn(&Outcome) -> bool) -> bool {
        self.all.iter().all(|load| load.outcome.as_ref().is_some_and(&holds))
    }
}
