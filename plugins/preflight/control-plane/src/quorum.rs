//! The arithmetic of a majority.

use std::collections::BTreeMap;

use haulout_sdk::{Answer, text};

/// Why a member cannot be counted on, from the mildest to the gravest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Cordoned,
    Departing,
    EtcdMissing,
    EtcdNotReady,
    NotReady,
    Gone,
}

impl Loss {
    /// Whether the member has stopped serving, as opposed to being likely to stop soon.
    fn is_down(self) -> bool {
        matches!(self, Self::EtcdNotReady | Self::NotReady | Self::Gone)
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Cordoned => "is cordoned",
            Self::Departing => "is being taken out of service",
            Self::EtcdMissing => "has no etcd pod",
            Self::EtcdNotReady => "has an etcd pod that is not ready",
            Self::NotReady => "is NotReady",
            Self::Gone => "no longer exists",
        }
    }
}

/// A group that works only while most of its members do.
pub struct Quorum<'a> {
    pub name: &'static str,
    /// By node name.
    pub members: BTreeMap<&'a str, Option<Loss>>,
}

impl Quorum<'_> {
    /// Whether the group can do without `node`.
    pub fn without(&self, node: &str) -> Answer {
        let Self { name, members } = self;
        let is_live_member = members.get(node).is_some_and(|loss| !loss.is_some_and(Loss::is_down));
        let others = || members.iter().filter(|(member, _)| **member != node);
        let (size, remaining) =
            (members.len(), others().filter(|(_, loss)| loss.is_none()).count());
        let majority = size / 2 + 1;

        if !is_live_member || remaining >= majority {
            return Answer::pass();
        }
        if size <= majority {
            let role = if size == 1 { "the only member" } else { "one of only two members" };
            return Answer::fail(format!(
                "{node} is {role} of {name}, which would lose its majority: grow it to three \
                 members, or disable this check to accept the outage"
            ));
        }
        let lost =
            others().filter_map(|(member, loss)| Some(format!("{member} {}", (*loss)?.describe())));
        Answer::wait(format!(
            "without {node}, {name} would have {remaining} of {size} members and needs {majority}: \
             {}. Bring another member back first",
            text::list(lost)
        ))
    }
}
