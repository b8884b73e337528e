//! Blanks named fields in JSON.
//!
//! It works on the text. A tree of values could take thirty times the memory of the reply, and
//! would reorder keys and round numbers on the way back.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Deserializer, value::RawValue};

/// Replaces the value of every field named in `fields`, at any depth: a string with `""`, and
/// anything else with `null`. Returns `None` unless `body` is JSON.
pub(super) fn blank_fields(body: &[u8], fields: &[String]) -> Option<String> {
    let mut rest = str::from_utf8(body).ok()?;
    serde_json::from_str::<IgnoredAny>(rest).ok()?;

    let mut blanked = String::with_capacity(rest.len());
    // In valid JSON, a quote outside a string starts one, and a colon after it makes it a key.
    while let Some(quote) = rest.find('"') {
        let (string, after) = split_value(&rest[quote..])?;
        blanked.push_str(&rest[..quote + string.len()]);
        rest = after;
        if let Some(value) = after.trim_ascii_start().strip_prefix(':')
            && fields.contains(&serde_json::from_str(string).ok()?)
        {
            let (value, after) = split_value(value.trim_ascii_start())?;
            blanked.push_str(if value.starts_with('"') { r#":"""# } else { ":null" });
            rest = after;
        }
    }
    Some(blanked + rest)
}

/// Splits `text` after the value that it starts with.
fn split_value(text: &str) -> Option<(&str, &str)> {
    let value = <&RawValue>::deserialize(&mut Deserializer::from_str(text)).ok()?;
    text.split_at_checked(value.get().len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blank(json: &str) -> Option<String> {
        blank_fields(json.as_bytes(), &["secret".into()])
    }

    #[test]
    fn fields_are_blanked_at_any_depth_and_nothing_else_changes() {
        for (json, blanked) in [
            (r#"{"z":1.10,"secret":"a\"b","a":"é"}"#, r#"{"z":1.10,"secret":"","a":"é"}"#),
            (r#"[{"a":{"secret" : {"b":[1]}}}, 2]"#, r#"[{"a":{"secret":null}}, 2]"#),
            (r#"{"secret":7,"secr\u0065t":"x"}"#, r#"{"secret":null,"secr\u0065t":""}"#),
            (r#"{"a":"secret","b":"\"secret\":1"}"#, r#"{"a":"secret","b":"\"secret\":1"}"#),
        ] {
            assert_eq!(blank(json).as_deref(), Some(blanked));
        }
    }

    #[test]
    fn depth_is_no_obstacle() {
        let nested = |inner| format!("{}{inner}{}", "[".repeat(100_000), "]".repeat(100_000));
        assert_eq!(blank(&nested(r#"{"secret":"x"}"#)), Some(nested(r#"{"secret":""}"#)));
    }

    #[test]
    fn anything_but_json_is_refused() {
        for text in ["secret: x", r#"{"secret":"x""#, r#"{} {"secret":"x"}"#] {
            assert_eq!(blank(text), None, "{text}");
        }
    }
}
