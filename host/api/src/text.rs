//! Keeps foreign text on one line.

/// Whether a character could start a new line, or steer the terminal that shows this one.
pub fn is_disruptive(c: char) -> bool {
    // Line and paragraph separators, and the marks that reorder text.
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of about `max` bytes at most, with a space for each disruptive character.
pub fn clip(text: &str, max: usize) -> String {
    let text = text.trim();
    let kept = &text[..text.floor_char_boundary(max)];
    let ellipsis = if kept.len() < text.len() { "…" } else { "" };
    kept.replace(is_disruptive, " ") + ellipsis
}
