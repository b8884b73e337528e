//! Loads plugins in the background, and decides which configuration is in force.

use std::{path::PathBuf, sync::Arc, time::Duration};

use haulout_api::{
    config::{Config, ConfigError, Document, Mode, Source},
    names::CONFIG_MAP,
};
use haulout_core::text;
use haulout_runtime::{Kind, Sandbox};
use tokio::task::{AbortHandle, JoinSet};

use super::{
    Bundled, Entry, PluginSet, Policy, Sources, Spec, State,
    load::{Outcome, load},
    sources::{Content, unknown_builtin},
    spec::{Recipe, add_trial, resolve},
};

/// The name under which work waits while no configuration has ever been valid.
const CONFIGURATION: &str = "config.yaml";
/// The pause before a stalled load is tried again doubles up to this.
const LONGEST_PAUSE: Duration = Duration::from_mins(5);

/// Turns each configuration and set of sources into a [`PluginSet`].
///
/// A configuration takes effect whole, once each of its plugins has accepted its settings or failed
/// to load. Until then its predecessor still applies, and the new one's added checks hold work.
pub struct Loader {
    sandbox: Sandbox,
    bundled: Bundled,
    trial: Option<PathBuf>,
    loads: Vec<Load>,
    tasks: JoinSet<Outcome>,
    set: Arc<PluginSet>,
    /// Whether a load has ended since the set was made.
    has_news: bool,
}

struct Load {
    recipe: Recipe,
    task: AbortHandle,
    outcome: Option<Outcome>,
    pause: Duration,
}

impl Loader {
    /// A loader with nothing in force.
    pub fn new(sandbox: Sandbox, bundled: Bundled, policy: Policy) -> Self {
        Self {
            sandbox,
            bundled,
            trial: None,
            loads: Vec::new(),
            tasks: JoinSet::new(),
            set: Arc::new(PluginSet { policy: Arc::new(policy), ..PluginSet::default() }),
            has_news: false,
        }
    }

    /// Also runs this file, whatever its kind, and asks for no signature or pin of it.
    ///
    /// It is named after its stem. If a configured or dropped plugin has that name, the file takes
    /// its place, on that plugin's terms. [`Spec::is_trial`] tells it from the others.
    #[must_use]
    pub fn with_trial(self, path: impl Into<PathBuf>) -> Self {
        Self { trial: Some(path.into()), ..self }
    }

    /// Starts from a configuration that was accepted earlier.
    pub fn resume(&mut self, last_good: Option<Arc<Document>>) {
        Arc::make_mut(&mut self.set).document = last_good;
    }

    /// Updates until nothing is left to load.
    pub async fn settle(
        &mut self,
        wanted: &Result<Arc<Document>, ConfigError>,
        sources: &Sources,
    ) -> Arc<PluginSet> {
        loop {
            let set = self.update(wanted, sources);
            if set.is_settled {
                return set;
            }
            self.loaded().await;
        }
    }

    /// Returns once another plugin has loaded or failed to. Safe to cancel.
    pub(super) async fn loaded(&mut self) {
        let (id, outcome) = match self.tasks.join_next_with_id().await {
            Some(Ok(finished)) => finished,
            Some(Err(error)) => {
                (error.id(), Outcome::Stalled(format!("crashed its loader: {error}")))
            }
            None => std::future::pending().await,
        };
        let Some(ended) = self.loads.iter_mut().find(|load| load.task.id() == id) else { return };
        if matches!(outcome, Outcome::Stalled(_)) {
            let (pause, again) = (
                ended.pause,
                load(self.sandbox.clone(), self.set.policy.clone(), ended.recipe.clone()),
            );
            ended.pause = (pause * 2).min(LONGEST_PAUSE);
            ended.task = self.tasks.spawn(async move {
                tokio::time::sleep(pause).await;
                again.await
            });
        }
        (ended.outcome, self.has_news) = (Some(outcome), true);
    }

    /// Starts loading whatever is new, and returns the set as it stands.
    pub(super) fn update(
        &mut self,
        wanted: &Result<Arc<Document>, ConfigError>,
        sources: &Sources,
    ) -> Arc<PluginSet> {
        let specs_of = |document: &Arc<Document>| {
            let mut specs = resolve(&document.config, sources, self.bundled);
            if let Some(path) = &self.trial {
                add_trial(&mut specs, path);
            }
            specs
        };
        let (mut document, mut refusal) =
            (self.set.document.clone(), wanted.as_ref().err().cloned());
        let mut current = document.as_ref().map(specs_of).unwrap_or_default();
        let candidate = wanted.as_ref().ok().filter(|wanted| Some(*wanted) != document.as_ref());
        let mut proposed = candidate.map(specs_of).unwrap_or_default();
        self.load_only(current.iter().chain(&proposed));

        if let Some(candidate) = candidate {
            refusal = proposed.iter().find_map(|spec| self.objection(spec, candidate));
            let is_loading =
                |spec: &Spec| spec.mode != Mode::Disabled && self.outcome(spec).is_none();
            if refusal.is_some() {
                proposed.clear();
            } else if !proposed.iter().any(|spec| spec.entry.is_some() && is_loading(spec)) {
                (document, current) = (Some(candidate.clone()), std::mem::take(&mut proposed));
            }
        }
        let mut entries: Vec<Entry> = current.into_iter().map(|spec| self.entry(spec)).collect();
        for spec in proposed.into_iter().filter(|spec| spec.mode != Mode::Disabled) {
            let is_active =
                |e: &Entry| e.spec.name == spec.name && !matches!(e.state, State::Inactive(_));
            if !entries.iter().any(is_active) {
                entries.retain(|entry| entry.spec.name != spec.name);
                entries.push(Entry { kind: self.known_kind(&spec), spec, state: State::Loading });
            }
        }
        if document.is_none() {
            let state = refusal.as_ref().map_or(State::Loading, |error| {
                State::Broken(format!(
                    "it is refused, and no earlier one was valid; \
                     correct it in ConfigMap {CONFIG_MAP}: {error}"
                ))
            });
            entries.push(Entry {
                spec: Spec::stand_in(CONFIGURATION, String::new()),
                kind: None,
                state,
            });
        }
        let is_settled = self.loads.iter().all(|load| load.outcome.is_some());
        let is_same = !std::mem::take(&mut self.has_news)
            && (&document, &refusal) == (&self.set.document, &self.set.refusal)
            && entries.iter().map(|e| &e.spec).eq(self.set.entries.iter().map(|e| &e.spec));
        let revision = self.set.revision + u64::from(!is_same);
        let (policy, defaults) = (self.set.policy.clone(), Config::default());
        self.set = Arc::new(PluginSet {
            revision,
            document,
            refusal,
            is_settled,
            entries,
            policy,
            defaults,
        });
        self.set.clone()
    }

    /// Makes the loads match `specs`.
    fn load_only<'a>(&mut self, specs: impl Iterator<Item = &'a Spec>) {
        let recipes: Vec<&Recipe> =
            specs.filter(|s| s.mode != Mode::Disabled).map(|s| &s.recipe).collect();
        for unwanted in self.loads.extract_if(.., |load| !recipes.contains(&&load.recipe)) {
            unwanted.task.abort();
        }
        for recipe in recipes {
            if self.loads.iter().all(|load| load.recipe != *recipe) {
                let task = self.tasks.spawn(load(
                    self.sandbox.clone(),
                    self.set.policy.clone(),
                    recipe.clone(),
                ));
                let (recipe, pause) = (recipe.clone(), Duration::from_secs(1));
                self.loads.push(Load { recipe, task, outcome: None, pause });
            }
        }
    }

    fn outcome(&self, spec: &Spec) -> Option<&Outcome> {
        self.loads.iter().find(|load| load.recipe == spec.recipe)?.outcome.as_ref()
    }

    /// What is wrong with a plugin's entry, as far as can be told yet.
    fn objection(&self, spec: &Spec, document: &Document) -> Option<ConfigError> {
        let entry = ["plugins".into(), spec.entry?.to_string()];
        let (path, message) = match (&spec.source, &spec.recipe.content, self.outcome(spec)) {
            (Some(Source::Builtin(name)), Content::Missing(_), _) => {
                (vec!["source".into()], unknown_builtin(name, self.bundled))
            }
            (.., Some(Outcome::Rejected(path, message))) if spec.mode != Mode::Disabled => {
                (path.clone(), format!("plugin {}: {message}", spec.name))
            }
            _ => return None,
        };
        Some(document.error_at(entry.into_iter().chain(path).collect(), message))
    }

    fn entry(&self, spec: Spec) -> Entry {
        let from = spec.source.as_ref().map(|source| format!("{source} ")).unwrap_or_default();
        let broken = |why: &str| State::Broken(text::line(&format!("{from}{why}")));
        let (kind, state) = match self.outcome(&spec) {
            _ if spec.mode == Mode::Disabled => (None, State::Inactive("its mode is disabled")),
            Some(Outcome::Ready(plugin)) => {
                (Some(plugin.compiled().kind()), State::Ready(plugin.clone()))
            }
            Some(Outcome::NeedsEntry(kind)) => (
                Some(*kind),
                State::Inactive("only a preflight check runs without an entry; add one"),
            ),
            Some(Outcome::Broken(why) | Outcome::Stalled(why)) => (None, broken(why)),
            Some(Outcome::Rejected(path, why)) => {
                (None, broken(&format!("refuses its entry at {}: {why}", path.join("."))))
            }
            // The version before answers until this one is compiled.
            None => match self.previous(&spec).map(|previous| &previous.state) {
                Some(ready @ State::Ready(_)) => (None, ready.clone()),
                _ => (None, State::Loading),
            },
        };
        Entry { kind: kind.or_else(|| self.known_kind(&spec)), spec, state }
    }

    fn previous(&self, spec: &Spec) -> Option<&Entry> {
        self.set
            .entries
            .iter()
            .find(|entry| entry.spec.name == spec.name && entry.spec.source == spec.source)
    }

    fn known_kind(&self, spec: &Spec) -> Option<Kind> {
        match (self.outcome(spec), self.previous(spec)) {
            (Some(Outcome::Ready(plugin)), _) => Some(plugin.compiled().kind()),
            _ if spec.recipe.is_dropped => Some(Kind::Preflight),
            (_, previous) => previous?.kind,
        }
    }
}
