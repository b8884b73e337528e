//! Has Longhorn evict a node's replicas. It moves them all at once, and chooses where to.

use haulout_sdk::backend::MemberState;
use haulout_sdk::driver::{Evacuation, Failure, Order, Outcome, Progress, Subject, Task, Wish};
use haulout_sdk::text;

use crate::objects::Node;
use crate::survey::{Survey, Volume};
use crate::switches::{Change, Closer, Eviction};
use crate::{Longhorn, Result};

impl Evacuation for Longhorn {
    fn evacuate(&self, task: &Task, subject: &Subject, order: &Order) -> Outcome {
        let survey = self.survey()?;
        let node = survey.nodes.get(&subject.member).ok_or_else(|| self.no_such(subject))?;
        let source = Source { survey: &survey, node };
        // Why Longhorn must not be evicting, if it must not.
        let halt = match order.wish {
            Wish::Pause => Ok(Progress::paused(source.remark())),
            Wish::Cancel => Ok(Progress::cancelled(source.remark())),
            Wish::Run => match source.objection(order) {
                Some(objection) => objection,
                None if source.is_empty() => Ok(source.aftermath()),
                None => return self.evict(task, source),
            },
        };
        if let Some(step) = self.wind_down(task, &survey, node)? {
            return Ok(step);
        }
        if order.wish == Wish::Cancel && node.is_closed_for(Closer::Evacuation) {
            return self.change(node, Change::Reopen, halt?);
        }
        halt
    }
}

impl Longhorn {
    fn evict(&self, task: &Task, source: Source) -> Outcome {
        let (node, name) = (source.node, source.node.name());
        let change = match node.eviction() {
            Eviction::Ours | Eviction::Foreign => return Ok(Progress::working(source.wait())),
            Eviction::Overruled(id) if id == task.id => {
                let message = format!("someone turned evictionRequested off on Longhorn's {name}");
                return Ok(Progress::cancelled(message));
            }
            // Longhorn refuses to evict from a node that allows scheduling.
            _ if node.spec.allow_scheduling => Change::Close(Closer::Evacuation),
            _ => Change::Request(&task.id),
        };
        self.change(node, change, Progress::working(format!("asking Longhorn to empty {name}")))
    }

    /// Takes a step towards ending the driver's own eviction. `None` if nothing is left of it.
    ///
    /// A copy goes on when the request is withdrawn, and its volume then keeps a replica too many.
    /// So the request stands until the moves have ended, and is renewed for one that began late.
    pub(crate) fn wind_down(
        &self,
        task: &Task,
        survey: &Survey,
        node: &Node,
    ) -> Result<Option<Progress>> {
        let (source, name) = (Source { survey, node }, node.name());
        let moving = text::list(source.volumes().filter(|it| source.moves(it)).map(Volume::name));
        let progress = Progress::working(if moving.is_empty() {
            format!("ending the eviction from {name}")
        } else {
            format!("waiting for Longhorn to finish moving {moving}, which cannot be called off")
        });
        let change = match (node.eviction(), moving.is_empty()) {
            (Eviction::None | Eviction::Foreign, _) => return Ok(None),
            (Eviction::Ours, false) => return Ok(Some(progress)),
            (Eviction::Ours, true) => Change::Withdraw,
            (Eviction::Withdrawn, false) if !node.spec.allow_scheduling => {
                Change::Request(&task.id)
            }
            (Eviction::Withdrawn, true) if source.has_stale_marks() => return Ok(Some(progress)),
            (Eviction::Withdrawn | Eviction::Overruled(_), _) => Change::Forget,
        };
        self.change(node, change, progress).map(Some)
    }
}

/// The node to empty.
#[derive(Clone, Copy)]
struct Source<'a> {
    survey: &'a Survey,
    node: &'a Node,
}

impl<'a> Source<'a> {
    fn volumes(self) -> impl Iterator<Item = &'a Volume> {
        self.survey.volumes.iter().filter(move |volume| volume.is_on(self.node))
    }

    fn is_empty(self) -> bool {
        let mut disks = self.node.disks();
        self.volumes().next().is_none()
            && disks
                .all(|it| it.scheduled_replica.is_empty() && it.scheduled_backing_image.is_empty())
    }

    /// Whether the volume has begun or finished a copy that is to replace its replica here.
    fn moves(self, volume: &Volume) -> bool {
        let copies = volume.objects().filter(|replica| replica.is_unfinished()).count();
        volume.on(self.node).any(|replica| replica.is_healthy)
            && volume.healthy() + copies > volume.wanted()
    }

    /// Whether replicas are marked for eviction with no cause left, so that a copy may yet begin.
    fn has_stale_marks(self) -> bool {
        let Node { spec, status, .. } = self.node;
        let has_cause = status.auto_evicting || spec.disks.values().any(|it| it.eviction_requested);
        let mut replicas = self.volumes().flat_map(|volume| volume.on(self.node));
        self.node.is_ready() && !has_cause && replicas.any(|it| it.object.spec.eviction_requested)
    }

    /// The answer to an order that Longhorn, left to itself, might break.
    fn objection(self, order: &Order) -> Option<Outcome> {
        if let Some(doubt) = self.survey.doubt() {
            return Some(Err(Failure::refused(doubt)));
        }
        if let Some(volume) = self.volumes().find(|volume| order.keeps(&volume.id)) {
            let name = volume.name();
            let message = format!("volume {name} must stay, and Longhorn moves all or none");
            return Some(Ok(Progress::working(message)));
        }
        let mut receivers = self.survey.nodes.values().filter(|it| self.survey.receives(it));
        receivers.find_map(|node| {
            let target = node.name();
            let volume =
                self.volumes().find(|it| !it.is_on(node) && !order.allows(&it.id, target))?;
            let risk =
                format!("Longhorn chooses the targets, and may move {} to {target}", volume.name());
            Some(if order.avoid.iter().any(|id| id == target) {
                Ok(Progress::working(format!("{risk}; waiting for that node to be closed")))
            } else {
                Err(Failure::refused(format!(
                    "{risk}; name no target, or turn scheduling off there"
                )))
            })
        })
    }

    /// What an eviction that is under way waits for. Longhorn never gives one up.
    fn wait(self) -> String {
        let name = self.node.name();
        let stuck = self.volumes().find_map(|volume| {
            let why = volume.pin().map(String::from).or_else(|| {
                let words = text::clip(volume.placement_failure()?);
                Some(format!("no node can take it ({words}); add one, or lower its replica count"))
            })?;
            Some(format!("Longhorn cannot move {}: {why}", volume.name()))
        });
        let volumes = text::list(self.volumes().map(Volume::name));
        let images = text::list(self.node.disks().flat_map(|it| it.scheduled_backing_image.keys()));
        match stuck {
            Some(stuck) => stuck,
            None if self.survey.state(self.node) != MemberState::Online => {
                format!(
                    "Longhorn cannot copy from {name}, which is down; bring it back, uncordoned"
                )
            }
            None if !volumes.is_empty() => format!("waiting for Longhorn to move {volumes}"),
            None if !images.is_empty() => {
                format!("waiting for Longhorn to move the images {images}")
            }
            None => format!("waiting for Longhorn to show the disks of {name} as empty"),
        }
    }

    /// A failed replica can go before its replacement is complete, and nothing says whose it was.
    fn aftermath(self) -> Progress {
        let volumes = self.survey.volumes.iter();
        let short = volumes.filter(|it| it.is_short() && self.survey.is_rebuilding(it));
        match text::list(short.map(Volume::name)).as_str() {
            "" => Progress::done(),
            names => Progress::working(format!("waiting for Longhorn to rebuild {names}")),
        }
    }

    fn remark(self) -> &'static str {
        match self.node.eviction() {
            Eviction::Foreign => "Longhorn goes on with an eviction that someone else asked for",
            _ => "",
        }
    }
}
