//! What must hold for whatever a publisher sends. Each test here is a fuzz target too.

use bytes::BytesMut;
use haulout_api::health::{Entity, HealthEvent, Overrides, ProcessingStrategy, RecommendedAction};
use haulout_formats::{Dice, check};
use jiff::Timestamp;
use prost::Message;
use tokio_util::codec::Decoder;

use crate::{lenient::Frames, wire::Batch};

fn event(dice: &mut Dice) -> HealthEvent {
    let overrides =
        |dice: &mut Dice| dice.flip().then(|| Overrides { force: dice.flip(), skip: dice.flip() });
    let time = |dice: &mut Dice| {
        let second = dice.pick(&[0, -1, 1_767_603_600, -62_135_596_800, 253_402_207_199]);
        Timestamp::new(second, dice.pick(&[0, 1, 999_999_999])).unwrap()
    };
    HealthEvent {
        version: dice.pick(&[0, 1, u32::MAX]),
        agent: dice.word(),
        component_class: dice.word(),
        check_name: dice.word(),
        is_fatal: dice.flip(),
        is_healthy: dice.flip(),
        message: dice.text(),
        recommended_action: RecommendedAction(dice.pick(&[0, 2, 27, 1, -1, i32::MIN])),
        error_code: dice.several(2, Dice::word),
        entities_impacted: dice
            .several(2, |dice| Entity { entity_type: dice.word(), entity_value: dice.word() }),
        metadata: dice.several(2, |dice| (dice.word(), dice.text())).into_iter().collect(),
        generated_timestamp: dice.flip().then(|| time(dice)),
        node_name: dice.usually(&["worker-1"]),
        quarantine_overrides: overrides(dice),
        drain_overrides: overrides(dice),
        processing_strategy: ProcessingStrategy(dice.pick(&[1, 2, 7, -1])),
        id: dice.word(),
        custom_recommended_action: dice.word(),
    }
}

/// An event is relayed as protobuf, and stored as JSON.
fn assert_survives(events: &[HealthEvent]) {
    let sent = Batch::of(events).encode_to_vec();
    assert_eq!(Batch::decode(&*sent).unwrap().open().unwrap(), events);
    let stored = serde_json::to_string(events).unwrap();
    assert_eq!(serde_json::from_str::<Vec<HealthEvent>>(&stored).unwrap(), events);
}

#[test]
fn any_event_survives_the_wire_and_the_store() {
    check(300, &["sent"], |dice| {
        assert_survives(&dice.several(2, event));
        "sent"
    });
}

#[test]
fn a_mangled_event_is_refused_by_its_place_or_else_is_within_the_limits() {
    check(1000, &["unreadable", "flawed", "taken"], |dice| {
        let mut batch = Batch::of(&[event(dice), event(dice)]);
        let place = dice.below(2);
        let mut bytes = batch.events[place].to_vec();
        dice.mangle(&mut bytes);
        batch.events[place] = bytes.into();
        let event = match batch.open() {
            Ok(mut events) => events.remove(place),
            Err(why) => {
                assert!(why.starts_with(&format!("event {place}: ")), "{why}");
                return "unreadable";
            }
        };
        assert_survives(std::slice::from_ref(&event));
        if let Some(flaw) = event.flaw() {
            let field = flaw.split_once(": ").unwrap().0;
            assert!(field.chars().all(|c| c.is_ascii_alphabetic()), "{flaw}");
            return "flawed";
        }
        assert!(haulout_api::labels::is_object_name(&event.node_name), "{event:?}");
        assert!(serde_json::to_vec(&event).unwrap().len() <= HealthEvent::MAX_BYTES);
        assert!(
            event.recommended_action != RecommendedAction::CUSTOM || !event.action().is_empty()
        );
        "taken"
    });
}

#[test]
fn frames_pass_with_only_an_authority_overwritten_however_they_are_cut() {
    const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    const HEADERS: &[u8] = b"\x83\x86\x04\x02/a\x41\x05a%2Fb\x00\x01k\x01v";
    check(1500, &["overwritten", "untouched"], |dice| {
        let (mut block, kind) = (HEADERS.to_vec(), dice.pick(&[1, 1, 0, 9]));
        dice.mangle(&mut block);
        let head = [
            0,
            0,
            block.len().try_into().unwrap(),
            kind,
            dice.pick(&[4, 4, 0x0c, 0x24]),
            0,
            0,
            0,
            1,
        ];
        let sent = [PREFACE, &head, &block].concat();
        let [whole, cut] = [sent.len(), 1 + dice.below(16)].map(|size| {
            let (mut frames, mut unread, mut passed) =
                (Frames::default(), BytesMut::new(), Vec::new());
            for chunk in sent.chunks(size) {
                unread.extend_from_slice(chunk);
                while let Some(frame) = frames.decode(&mut unread).unwrap() {
                    passed.extend(frame);
                }
            }
            passed
        });
        assert!(whole == cut && whole.len() == sent.len(), "{sent:?}");
        let changed: Vec<usize> = (0..sent.len()).filter(|at| whole[*at] != sent[*at]).collect();
        let (Some(&first), Some(&last)) = (changed.first(), changed.last()) else {
            return "untouched";
        };
        assert!(kind == 1 && first > PREFACE.len() + head.len(), "{sent:?}");
        assert!(whole[first..=last].iter().all(|byte| *byte == b'x'), "{sent:?}");
        "overwritten"
    });
}
