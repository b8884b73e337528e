//! What the annotation policies say of claims whose data is to move.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::Reading;
use crate::{
    Effect, Plan,
    cluster::Claim,
    drain::Obstacle,
    effect::after,
    plugin::{Answer, Question},
    text,
};

/// A request for rulings on claims.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Inquiry {
    /// The setting.
    pub question: Arc<Question>,
    /// The claims.
    pub claims: Vec<Arc<Claim>>,
    /// The ids of the members that their data is to leave.
    pub leaving: Vec<String>,
    /// Their backend, as the policies are to see it.
    pub reading: Arc<Reading>,
}

/// One policy's answer for one claim.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Route {
    /// Its data may go to any member.
    Anywhere,
    /// It must go to the member with this id.
    To(String),
    /// It must stay for now. The policy wants to be asked again after this long at the latest.
    Held(Obstacle, Option<Duration>),
}

/// The routes as one piece of work last knew them. Safe to lose: they are then asked for again.
#[derive(Debug, Default)]
pub struct Routes {
    /// With a route for each of its claims, and when those run out.
    last: Option<(Arc<Inquiry>, Vec<Route>, Timestamp)>,
    asking: bool,
}

impl Routes {
    /// Notes that an [`Effect::Route`] has begun.
    pub fn began(&mut self) {
        self.asking = true;
    }

    /// Notes its result: from each policy, one route for each claim.
    pub fn finished(&mut self, inquiry: Arc<Inquiry>, all: &[Answer<Vec<Route>>], now: Timestamp) {
        let (mut routes, mut shelf_life) = (Vec::new(), Duration::MAX);
        for index in 0..inquiry.claims.len() {
            let mut merged = Route::Anywhere;
            for answer in all {
                let route = route_at(answer, index);
                let wish = if let Route::Held(_, wish) = route { wish } else { None };
                shelf_life = shelf_life.min(answer.shelf_life(wish));
                if answer.is_binding() {
                    merged = merged.merge(route);
                }
            }
            routes.push(merged);
        }
        (self.asking, self.last) = (false, Some((inquiry, routes, after(now, shelf_life))));
    }

    /// A route for each claim as it is now, having asked again if the backend has changed since.
    pub(crate) fn consult(
        &self,
        inquiry: Inquiry,
        plan: &mut Plan,
        now: Timestamp,
    ) -> Option<&[Route]> {
        if inquiry.claims.is_empty() {
            return Some(&[]);
        }
        let known = self.last.as_ref().filter(|(asked, ..)| {
            (&asked.claims, &asked.leaving, asked.question.plugins)
                == (&inquiry.claims, &inquiry.leaving, inquiry.question.plugins)
        });
        let is_outdated = known.is_none_or(|(asked, _, expires_at)| {
            asked.reading.outcome != inquiry.reading.outcome
                || (*expires_at != Timestamp::MAX && plan.is_due(*expires_at, now))
        });
        if is_outdated && !self.asking {
            plan.effects.push(Effect::Route(Arc::new(inquiry)));
        }
        known.map(|(_, routes, _)| routes.as_slice())
    }
}

impl Route {
    /// The more cautious one wins.
    fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::To(one), Self::To(other)) if one != other => refusal(
                "PolicyBlock",
                format!("policies send it to both {one} and {other}; make them agree"),
            ),
            (held @ Self::Held(..), _) | (_, held @ Self::Held(..)) => held,
            (Self::Anywhere, route) | (route, _) => route,
        }
    }
}

fn refusal(reason: &str, message: String) -> Route {
    Route::Held(Obstacle { reason: reason.into(), message, before_cordon: true }, None)
}

fn route_at(answer: &Answer<Vec<Route>>, index: usize) -> Route {
    let why = match answer.outcome.as_ref().map(|routes| routes.get(index)) {
        Ok(Some(route)) => return route.clone(),
        Ok(None) => "it gave no ruling".into(),
        Err(silence) => text::line(&silence.to_string()),
    };
    refusal("PolicyError", format!("policy {} cannot say where it may go: {why}", answer.plugin))
}
