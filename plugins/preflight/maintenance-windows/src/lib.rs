//! Holds a node outside the maintenance windows, and during a freeze.

mod freeze;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;
mod window;

use haulout_sdk::{Answer, Plugin, Preflight, Request, Result, SettingsError};
use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};

use crate::{freeze::Freeze, window::Window};

const MOST_ENTRIES: usize = 256;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Calendar {
    /// The IANA time zone of every time and date here, such as Europe/Berlin or UTC.
    #[serde(deserialize_with = "zone")]
    #[schemars(with = "String")]
    time_zone: TimeZone,
    /// When a node may begin to go. With none, at any time outside the freezes.
    #[serde(default)]
    windows: Vec<Window>,
    /// The days on which none may, whatever the windows say.
    #[serde(default)]
    freezes: Vec<Freeze>,
}

haulout_sdk::export_preflight!(Calendar);

fn zone<'de, D: Deserializer<'de>>(from: D) -> Result<TimeZone, D::Error> {
    let name = String::deserialize(from)?;
    let known = TimeZone::get(&name).ok().filter(|zone| !zone.is_unknown());
    known.ok_or_else(|| {
        let name = haulout_sdk::text::clip(&name);
        D::Error::custom(format!(
            "there is no time zone {name:?}; use an IANA name, such as Europe/Berlin or UTC"
        ))
    })
}

impl Plugin for Calendar {
    fn validate(&self) -> Result<(), SettingsError> {
        match self.windows.len() + self.freezes.len() {
            0 => Err(SettingsError::new(&[], "nothing to check: set `windows`, `freezes` or both")),
            1..=MOST_ENTRIES => Ok(()),
            _ => {
                let why = format!("at most {MOST_ENTRIES} windows and freezes are allowed in all");
                Err(SettingsError::new(&[], why))
            }
        }
    }
}

impl Preflight for Calendar {
    fn check(&self, request: &Request) -> Result<Answer> {
        let now = Timestamp::from_millisecond(request.now.try_into()?)?;
        let cause = match self.freeze_at(now) {
            Some(freeze) => freeze.to_string(),
            None => "no maintenance window is open".into(),
        };
        Ok(match self.opening(now) {
            Some(opening) if opening == now => Answer::pass(),
            Some(opening) => {
                let local = opening.to_zoned_datetime(self.time_zone.clone());
                let when = local.strftime("%a %Y-%m-%d at %H:%M %Z");
                let message = format!("{cause}; the next window opens on {when}");
                Answer::wait_for(opening.duration_since(now).unsigned_abs(), message)
            }
            None => Answer::fail(format!("{cause}, and none will open; correct the calendar")),
        })
    }
}

impl Calendar {
    fn freeze_at(&self, time: Timestamp) -> Option<&Freeze> {
        let date = self.time_zone.to_datetime(time).date();
        self.freezes.iter().find(|freeze| freeze.covers(date))
    }

    /// The first moment from `time` on at which a node may go.
    fn opening(&self, mut time: Timestamp) -> Option<Timestamp> {
        // Each round that does not return leaves a freeze behind for good.
        for _ in 0..=self.freezes.len() {
            if !self.windows.is_empty() {
                time =
                    self.windows.iter().filter_map(|it| it.opening(time, &self.time_zone)).min()?;
            }
            let Some(freeze) = self.freeze_at(time) else { return Some(time) };
            time = freeze.end(&self.time_zone)?;
        }
        None
    }
}
