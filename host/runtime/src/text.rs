//! Makes text from a plugin or a server fit for a log line or a message.

use std::{error::Error, iter};

use haulout_api::text::is_disruptive;

/// The most characters of foreign text that one message repeats.
const EXCERPT_CHARS: usize = 1000;

/// Escapes whatever could start a new line, or steer the terminal that shows this one.
pub(crate) fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if is_disruptive(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

/// Makes `text` its own [`excerpt`], with no copy if it is that already.
pub(crate) fn tidy(text: &mut String) {
    if text.len() > EXCERPT_CHARS || text.contains(is_disruptive) {
        *text = excerpt(text);
    }
}

/// The start of `text`, on one line.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS) {
        Some((end, _)) => one_line(&text[..end]) + "…",
        None => one_line(text),
    }
}

/// An error followed by its causes, leaving out those that it already repeats.
pub(crate) fn with_causes(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    excerpt(&text)
}
