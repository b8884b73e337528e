//! From a seed to a history.
//!
//! Each history draws its actions from a few families only. Rare meetings are far likelier in many
//! narrow histories than in as many that mix everything evenly.

use fastrand::Rng;
use haulout_api::storage_nodes::ops;

use crate::{
    History, Millis,
    history::{Action, Condition, Edit, Fault, Flavour, Mishap, Setup, Terms, Veto, Workflow},
    world::Watch,
};

type Family = fn(&mut Author) -> Action;

const WORK: [Family; 6] = [
    Author::maintenance,
    Author::roll,
    Author::request,
    Author::fault,
    Author::validation,
    Author::cordon,
];
const STORAGE_WORK: [Family; 4] =
    [Author::rebuild, Author::operation, Author::maintenance, Author::cordon];
const TROUBLE: [Family; 8] = [
    Author::edit,
    Author::edit,
    Author::cordon,
    Author::machine,
    Author::obstacle,
    Author::configuration,
    Author::backend,
    Author::clock,
];
const INJECTIONS: [Family; 4] = [Author::trap, Author::trap, Author::stall, Author::leadership];

struct Author {
    rng: Rng,
    setup: Setup,
    /// The nodes that most actions are about.
    focus: [usize; 2],
    /// The requests that there may be by now.
    requests: Vec<(Workflow, usize)>,
    /// What would take back each action so far.
    reversals: Vec<Action>,
}

impl History {
    /// The history of a seed.
    pub fn generate(seed: u64) -> Self {
        let mut author = Author::new(seed);
        let has_storage = author.setup.storage.is_some();
        let work = [&WORK[..], if has_storage { &STORAGE_WORK } else { &[] }].concat();
        let work = [(); 3].map(|()| author.pick(&work));
        let trouble = [(); 3].map(|()| author.pick(&TROUBLE));
        let injections = [(); 2].map(|()| author.pick(&INJECTIONS));
        let steps = (0..author.rng.usize(4..16)).map(|index| {
            let action = match author.rng.u8(..10) {
                _ if index == 0 => work[0](&mut author),
                0..3 => author.pick(&work)(&mut author),
                3..6 => author.pick(&trouble)(&mut author),
                6..8 => author.pick(&injections)(&mut author),
                _ => author.reversal().unwrap_or_else(|| author.trap()),
            };
            (author.pause(), action)
        });
        Self { steps: steps.collect(), timing: seed, bug: None, setup: author.setup }
    }
}

impl Author {
    fn new(seed: u64) -> Self {
        let (rng, setup) = (Rng::with_seed(seed), Setup::default());
        let mut it = Self { rng, setup, focus: [0; 2], requests: vec![], reversals: vec![] };
        let nodes = it.rng.usize(3..=5);
        it.setup = Setup {
            nodes,
            storage: it.pick(&[None, Some(Flavour::Stopped), Some(Flavour::Voting)]),
            storageless: it.rng.usize(..=nodes - 3) * usize::from(it.one_in(2)),
            replicas: it.pick(&[2, 2, 3]),
            starts_under_cordon: !it.one_in(4),
            checks_storage: it.one_in(2),
            follows_cordons: !it.one_in(4),
            validates: it.one_in(4),
            publishes: it.one_in(4),
            guards: it.one_in(3),
            replaces: it.one_in(5),
            terms: it.terms(),
        };
        it.focus = [(); 2].map(|()| it.rng.usize(..nodes));
        it
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.rng.u8(..odds) == 0
    }

    fn node(&mut self) -> usize {
        let [first, second] = self.focus;
        let any = self.rng.usize(..self.setup.nodes);
        self.pick(&[first, first, second, any])
    }

    /// Mostly within the work that went before, and now and then past its deadlines.
    fn pause(&mut self) -> Millis {
        match self.rng.u8(..40) {
            0..10 => self.rng.u64(..60),
            10..28 => self.rng.u64(..1000),
            28..36 => self.rng.u64(..5000),
            36..39 => self.rng.u64(..40_000),
            _ => self.pick(&[25 * 60_000, 70 * 60_000, 25 * 3_600_000]),
        }
    }

    fn terms(&mut self) -> Terms {
        Terms {
            max_parallel: self.rng.u32(1..=3),
            max_unavailable: self.one_in(4).then(|| self.rng.u32(1..=2)),
            pool: self.one_in(4).then_some(1),
            one_pool: self.one_in(6),
            pauses: self.one_in(6),
            tolerance: self.rng.u32(1..=2),
            marks: self.one_in(3),
            force_delete: self.one_in(4),
            patient: self.one_in(5),
        }
    }

    fn reversal(&mut self) -> Option<Action> {
        let count = Some(self.reversals.len()).filter(|count| *count > 0)?;
        Some(self.reversals.swap_remove(self.rng.usize(..count)))
    }

    fn reversible(&mut self, action: Action, reversal: Action) -> Action {
        self.reversals.push(reversal);
        action
    }

    fn file(&mut self, kind: Workflow, action: impl FnOnce(usize) -> Action) -> Action {
        let node = self.node();
        self.requests.push((kind, node));
        self.reversible(action(node), Action::Edit(kind, node, Edit::Delete))
    }

    fn maintenance(&mut self) -> Action {
        let evacuates = self.setup.storage.is_some() && self.one_in(4);
        self.file(
            Workflow::NodeMaintenance,
            if evacuates { Action::Evacuate } else { Action::Maintain },
        )
    }

    fn request(&mut self) -> Action {
        self.file(Workflow::MaintenanceRequest, Action::Request)
    }

    fn roll(&mut self) -> Action {
        if self.one_in(2) {
            return self.file(Workflow::NodeRoll, Action::Roll);
        }
        let node = self.node();
        self.reversals.extend([Action::Power(node, false), Action::Power(node, true)]);
        self.file(Workflow::NodeRoll, |_| Action::RollReboots(node))
    }

    fn validation(&mut self) -> Action {
        let other = self.node();
        self.file(Workflow::ValidationRequest, |node| Action::Validate(node, other))
    }

    fn rebuild(&mut self) -> Action {
        match self.rng.u8(..6) {
            0 => self.file(Workflow::StorageMigration, |_| Action::Migrate),
            1 => self.file(Workflow::NodeDrain, Action::RebuildAnyway),
            _ => self.file(Workflow::NodeDrain, Action::Rebuild),
        }
    }

    fn operation(&mut self) -> Action {
        use ops::Action::{Remove, Restart, Resume, Shutdown, Suspend};
        let action = self.pick(&[Remove, Remove, Restart, Resume, Shutdown, Suspend]);
        let is_forced = action == Restart && self.one_in(2);
        self.file(Workflow::StorageNodeOps, |node| {
            if is_forced { Action::ForceRestart(node) } else { Action::Operate(node, action) }
        })
    }

    fn fault(&mut self) -> Action {
        use Fault::{Cordon, Drain, Expel, Taint};
        let (node, fault) = (self.node(), self.pick(&[Drain, Drain, Drain, Cordon, Taint, Expel]));
        self.requests.push((Workflow::QuarantineDrain, node));
        match self.rng.u8(..16) {
            0 => Action::ResetBreaker,
            1 => self.reversible(Action::BreakRules(true), Action::BreakRules(false)),
            2 => self.reversible(Action::Deadlock(node, true), Action::Deadlock(node, false)),
            _ => self.reversible(Action::Fault(node, fault), Action::Recover(node, fault)),
        }
    }

    fn cordon(&mut self) -> Action {
        let node = self.node();
        self.requests.push((Workflow::WorkerDrain, node));
        if self.setup.guards && self.one_in(2) {
            self.requests.push((Workflow::ExternalDrain, node));
            if self.one_in(3) {
                return self.reversible(Action::Disrupt(node, true), Action::Disrupt(node, false));
            }
            return self.reversible(Action::Drain(node), Action::Uncordon(node));
        }
        match self.rng.u8(..8) {
            0..3 => Action::Uncordon(node),
            3 => Action::Mark(node),
            4 | 5 => self.reversible(Action::Drain(node), Action::Uncordon(node)),
            _ => self.reversible(Action::Cordon(node), Action::Uncordon(node)),
        }
    }

    fn edit(&mut self) -> Action {
        use Edit::{Cancel, Delete, Purge, Retry, Toggle};
        let node = self.node();
        let made =
            self.pick(&[Workflow::WorkerDrain, Workflow::ValidationRequest, Workflow::NodeDrain]);
        let index = self.rng.usize(..=self.requests.len());
        let (kind, node) = self.requests.get(index).copied().unwrap_or((made, node));
        let edit = self.pick(&[Delete, Delete, Retry, Retry, Toggle, Cancel, Purge]);
        self.reversals.push(Action::Edit(kind, node, if edit == Toggle { Toggle } else { Retry }));
        Action::Edit(kind, node, edit)
    }

    fn machine(&mut self) -> Action {
        let node = self.node();
        match self.rng.u8(..5) {
            0 | 1 => Action::Replace { node, gap: self.pick(&[0, 300, 3000]) },
            2 => Action::Intrude(node),
            _ => self.reversible(Action::Power(node, false), Action::Power(node, true)),
        }
    }

    fn obstacle(&mut self) -> Action {
        let (node, veto) = (self.node(), self.pick(&[Veto::Wait, Veto::Fail, Veto::Error]));
        match self.rng.u8(..6) {
            0 => self.reversible(Action::Protect(true), Action::Protect(false)),
            1 => self.reversible(Action::FailTests(true), Action::FailTests(false)),
            2 => self.reversible(Action::Pin(true), Action::Pin(false)),
            _ => self.reversible(Action::Veto(node, Some(veto)), Action::Veto(node, None)),
        }
    }

    fn configuration(&mut self) -> Action {
        if self.one_in(5) { Action::LoseLedger } else { Action::Configure(self.terms()) }
    }

    fn backend(&mut self) -> Action {
        use Condition::{Hung, Refusing, Secretive, Unreachable, Well};
        let (node, state) = (self.node(), self.pick(&[Unreachable, Refusing, Hung, Secretive]));
        match self.rng.u8(..10) {
            _ if self.setup.storage.is_none() => self.machine(),
            0 | 1 => Action::NewVolume(node),
            2 => Action::Snapshot(node),
            3 => Action::Storage(node, true),
            4..7 => self.reversible(Action::Storage(node, false), Action::Storage(node, true)),
            _ => self.reversible(Action::Backend(state), Action::Backend(Well)),
        }
    }

    fn clock(&mut self) -> Action {
        if self.one_in(3) {
            Action::Leap(self.pick(&[2000, 25 * 60_000, 25 * 3_600_000]))
        } else {
            Action::Skew(self.rng.i64(-30_000..=30_000))
        }
    }

    fn trap(&mut self) -> Action {
        use Mishap::{Conflict, Crash, LostReply, LostRequest, Slow};
        let slow = Slow(self.rng.u64(50..3000));
        if self.one_in(5) {
            return Action::TrapRead(self.rng.u32(..30), self.pick(&[LostRequest, slow, slow]));
        }
        let mishap = self.pick(&[Crash, Crash, LostReply, LostReply, LostRequest, Conflict, slow]);
        let reach = self.pick(&[4, 12, 50]);
        Action::Trap(self.rng.u32(..reach), mishap)
    }

    fn stall(&mut self) -> Action {
        let any = self.pick(&Watch::ALL);
        let watch = self.pick(&[any, any, any, Watch::Nodes, Watch::Pods, Watch::Slots]);
        let longest = self.pick(&[1000, 5000, 30_000]);
        Action::Stall { watch, lasts: self.rng.u64(..longest), relists: self.one_in(2) }
    }

    fn leadership(&mut self) -> Action {
        if self.one_in(3) { Action::Crash } else { Action::Usurp(self.pick(&[0, 200, 2000, 2000])) }
    }
}
