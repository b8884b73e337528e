//! Keeps messages short, however large the cluster.

use std::borrow::Cow;
use std::fmt::Display;

const ITEMS_SHOWN: usize = 3;
const CHARACTERS_SHOWN: usize = 500;

/// Names the first few items and counts the rest: `a, b, c and 40 more`.
pub fn list(items: impl IntoIterator<Item: Display>) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(ITEMS_SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => {}
        rest => shown.push(format!("{rest} more")),
    }
    match shown.split_last() {
        None => String::new(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    }
}

/// Cuts text that someone else wrote to 500 characters.
pub fn clip(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(CHARACTERS_SHOWN) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .iter()
        .map(|&candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|&(edits, candidate)| edits <= candidate.len().div_ceil(3))
        .min()
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_read_as_prose() {
        let lists = [0, 1, 2, 3, 43].map(|length| list(1..=length));
        assert_eq!(lists, ["", "1", "1 and 2", "1, 2 and 3", "1, 2, 3 and 40 more"]);
    }

    #[test]
    fn clipping_respects_character_boundaries() {
        assert_eq!(clip(&"é".repeat(501)), "é".repeat(500) + "…");
        assert_eq!(clip("short"), "short");
    }
}
