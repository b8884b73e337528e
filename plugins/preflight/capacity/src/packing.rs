//! Shares out the room on other nodes among the pods that need it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use haulout_sdk::text;

use crate::node::Node;
use crate::placement::Placement;
use crate::resources::Resources;

/// What a pod asks of a node. Replicas make equal demands, and are packed as one group.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Demand {
    pub requests: Resources,
    pub placement: Placement,
}

/// The pods that have no place yet.
pub struct Packing {
    /// The pods of the node in question.
    own: BTreeMap<Demand, Group>,
    /// How many pods of departing nodes make each demand. They get the first pick of every node, so
    /// they cannot be crowded out. One that fits nowhere takes no room, and holds nothing up.
    reserved: BTreeMap<Demand, usize>,
    has_reserved_room: bool,
}

#[derive(Default)]
struct Group {
    pods: Vec<String>,
    /// What was lacking on the node that came closest. `None` until a node allows these pods.
    lacking: Option<Vec<String>>,
}

impl Packing {
    pub fn new(pods: Vec<(String, Demand)>) -> Self {
        let mut own = BTreeMap::<Demand, Group>::new();
        for (name, demand) in pods {
            own.entry(demand).or_default().pods.push(name);
        }
        Self { own, reserved: BTreeMap::new(), has_reserved_room: false }
    }

    /// Adds a pod of a departing node.
    pub fn reserve(&mut self, demand: Demand) {
        *self.reserved.entry(demand).or_default() += 1;
    }

    pub fn is_done(&self) -> bool {
        self.own.is_empty()
    }

    /// Whether any pod would fit on `node` if it were empty. If not, its pods need not be read.
    pub fn could_use(&mut self, node: &Node) -> bool {
        let room = node.allocatable();
        let fits = |demand: &Demand| demand.requests.fits_in(room) && demand.placement.allows(node);
        for (demand, group) in &mut self.own {
            if demand.placement.allows(node) {
                group.note_lack(demand, room);
            }
        }
        self.own.keys().chain(self.reserved.keys()).any(fits)
    }

    /// Places as many pods as `room` on `node` will take.
    pub fn fill(&mut self, node: &Node, mut room: Resources) {
        for (demand, count) in hardest_first(&mut self.reserved, node) {
            while *count > 0 && take(&mut room, demand) {
                *count -= 1;
                self.has_reserved_room = true;
            }
        }
        for (demand, group) in hardest_first(&mut self.own, node) {
            while !group.pods.is_empty() && take(&mut room, demand) {
                group.pods.pop();
            }
            group.note_lack(demand, &room);
        }
        self.reserved.retain(|_, count| *count > 0);
        self.own.retain(|_, group| !group.pods.is_empty());
    }

    /// Says which pods are left over, and why.
    pub fn shortfall(&self, departing: &BTreeSet<String>) -> String {
        let mut by_cause = BTreeMap::<_, BTreeSet<_>>::new();
        for group in self.own.values() {
            by_cause.entry(group.cause()).or_default().extend(&group.pods);
        }
        let pods = by_cause.iter().map(|(cause, pods)| format!("{} ({cause})", text::list(pods)));
        let pods = text::list(pods);
        if self.has_reserved_room {
            let nodes = text::list(departing);
            format!(
                "once the pods of {nodes} have moved, no other node has room for {pods}: add \
                 capacity, or wait for a node to come back"
            )
        } else {
            format!("no other node has room for {pods}: add or uncordon a node, or scale down")
        }
    }
}

impl Group {
    fn note_lack(&mut self, demand: &Demand, room: &Resources) {
        let count = demand.requests.lacking_in(room).count();
        if count > 0 && self.lacking.as_ref().is_none_or(|closest| count <= closest.len()) {
            self.lacking = Some(demand.requests.lacking_in(room).map(String::from).collect());
        }
    }

    fn cause(&self) -> String {
        match &self.lacking {
            Some(resources) => format!("not enough {}", text::list(resources)),
            None => {
                "none that is Ready and schedulable fits the selectors, volumes and tolerations"
                    .into()
            }
        }
    }
}

/// The demands that `node` allows. Those with the fewest other nodes to go to come first, as far as
/// one can tell from here, and then the largest.
fn hardest_first<'a, T>(
    groups: &'a mut BTreeMap<Demand, T>,
    node: &Node,
) -> Vec<(&'a Demand, &'a mut T)> {
    let mut allowed: Vec<_> =
        groups.iter_mut().filter(|(demand, _)| demand.placement.allows(node)).collect();
    allowed.sort_by_cached_key(|(Demand { requests, placement }, _)| {
        let share = requests.share_of(node.allocatable());
        Reverse((requests.has_extended(), placement.selector_count(), share))
    });
    allowed
}

fn take(room: &mut Resources, demand: &Demand) -> bool {
    let fits = demand.requests.fits_in(room);
    if fits {
        room.subtract(&demand.requests);
    }
    fits
}
