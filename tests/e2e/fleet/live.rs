//! What the commands draw on a terminal.

use haulout_lab::until;
use k8s_openapi::api::core::v1::Node;

use super::{ONE_ZONE, zoned};
use crate::{
    drain::rig::Rig,
    support::{
        shell::haulout,
        terminal::{ROWS, Terminal},
    },
};

#[tokio::test]
async fn a_roll_redraws_one_table_with_progress_and_an_estimate_and_leaves_only_its_result() {
    let rig = zoned(&["a1", "a2", "b1"], ONE_ZONE).await;
    let patch = async |node| rig.annotate::<Node>(node, "example.com/patched", Some("yes")).await;
    let line = ["roll", "pool=main", "--name=r", "--annotation=example.com/patched"];
    let roll = Terminal::start(rig.haulout(&line));
    let header = "NODE STAGE FOR DETAIL";
    let screen = roll.shows(&["0 of 3 nodes done", header, "\na1 Acting", "\na2 Acting"]).await;
    assert!(!screen.contains("to go"), "there is no pace to go by:\n{screen}");
    let has_aged = |screen: &String| {
        let seconds = screen.split_once("a2 Acting ").and_then(|(_, rest)| rest.split_once('s'));
        seconds.is_some_and(|(it, _)| it.parse().is_ok_and(|it: u32| it >= 3))
    };
    until("its time to go on", async || roll.screen(), has_aged).await;

    patch("a1").await;
    let third = format!("[{}> ]", "=".repeat(8));
    let screen = roll.shows(&[&third, "1 of 3 nodes done", "to go", "DETAIL\na2 Acting"]).await;
    assert_eq!(screen.matches(header).count(), 1, "{screen}");

    patch("a2").await;
    roll.shows(&["2 of 3 nodes done", "\nb1 Acting"]).await;
    patch("b1").await;
    assert_eq!(roll.exits(0).await, "noderoll/r created\nCompleted: 3 of 3 nodes done");
}

#[tokio::test]
async fn a_drain_shows_what_it_waits_for_on_one_line_and_a_watch_replaces_its_report() {
    let rig = Rig::new(&["n1", "n2"], "").await;
    let watch = Terminal::start(rig.haulout(&["status", "--watch"]));
    watch.shows(&["0 cordoned"]).await;

    rig.pod("db", "n1").await;
    rig.guard("db").await;
    let drain = Terminal::start(rig.haulout(&["drain", "n1"]));
    drain.shows(&["Draining [", "0/1 pods"]).await;
    let screen = watch.shows(&["1 cordoned, 1 with a slot"]).await;
    assert!(!screen.contains("0 cordoned"), "{screen}");

    rig.unguard("db").await;
    let screen = drain.exits(0).await;
    assert!(screen.contains("node n1 is drained") && !screen.contains("/1 pods"), "{screen}");
}

#[tokio::test]
async fn a_watch_keeps_the_fleet_and_its_budgets_in_sight_when_its_report_is_taller_than_the_screen()
 {
    let rig = Rig::new(&[], "").await;
    for number in 0..ROWS {
        let node = format!("n{number}");
        rig.add_node(&node).await;
        haulout(&rig, &format!("drain {node} --no-wait")).await.exits(0);
    }
    let watch = Terminal::start(rig.haulout(&["status", "--watch"]));
    let queued = format!("2 with a slot, {} queued", ROWS - 2);
    watch.shows(&["BUDGET NODES SLOTS", "\ndefault 25 2/2", &queued]).await;
}
