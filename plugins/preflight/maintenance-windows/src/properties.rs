//! What must hold for any calendar. This is a fuzz target too.

use haulout_formats::{Dice, check};
use haulout_sdk::testing::{configure, json};
use jiff::SignedDuration;
use serde_json::Value;

use super::*;

/// Their clocks change at night, at midnight, by half an hour, and never.
const ZONES: [&str; 4] = ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "UTC"];
/// Days on which they do.
const DAYS: [&str; 6] =
    ["2026-03-29", "2026-04-04", "2026-04-05", "2026-09-06", "2026-10-04", "2026-10-25"];

fn window(dice: &mut Dice) -> Value {
    if dice.flip() {
        let days = [dice.usually(&["Sun", "Sat-Sun", "Fri-Mon", "wednesday"])];
        let [from, to] =
            [(); 2].map(|()| dice.usually(&["00:00", "01:45", "02:15", "03:00", "23:30"]));
        return json!({"days": days, "from": from, "to": to});
    }
    let fields: [&[&str]; 5] = [
        &["0", "45", "*/20"],
        &["0", "1-3", "2", "23", "*"],
        &["*", "*", "29", "L"],
        &["*", "*", "2"],
        &["*", "SUN", "6"],
    ];
    let cron = fields.map(|usual| dice.usually(usual)).join(" ");
    json!({"cron": cron, "duration": dice.usually(&["1m", "30m", "4h", "744h"])})
}

#[test]
fn a_node_may_go_at_the_time_that_it_is_told_and_not_before() {
    check(1500, &["refused", "open", "closed"], |dice| {
        let windows = dice.several(2, window);
        let freezes = dice.several(2, |dice| json!({"from": dice.usually(&DAYS)}));
        let settings =
            json!({"timeZone": dice.usually(&ZONES), "windows": windows, "freezes": freezes});
        let Ok(calendar) = configure::<Calendar>(settings.clone()) else { return "refused" };
        let midnight: Timestamp = format!("{}T00:00Z", dice.pick(&DAYS)).parse().unwrap();
        let now = midnight + SignedDuration::from_mins(5 * (i64::from(dice.byte()) - 150));
        let Some(opening) = calendar.opening(now) else { return "never" };
        assert!(opening >= now && calendar.freeze_at(opening).is_none(), "{now}: {settings}");
        assert_eq!(calendar.opening(opening), Some(opening), "{now}: {settings}");
        if opening == now {
            return "open";
        }
        let second = SignedDuration::from_secs(1);
        for between in [now + opening.duration_since(now) / 2, opening - second] {
            assert_eq!(calendar.opening(between), Some(opening), "{now}, {between}: {settings}");
        }
        "closed"
    });
}
