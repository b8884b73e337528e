//! Edits the extra arguments that the operator passes to Portworx, and leaves the rest as written.

/// The argument that chooses the format of a new store.
pub const STORE: &str = "-T";
/// The argument that holds runtime options, with commas between.
pub const OPTIONS: &str = "-rt_opts";

/// Rewrites the value of each occurrence of a flag. An empty value takes the flag with it.
pub fn rewrite(arguments: &str, flag: &str, edit: impl Fn(&str) -> String) -> String {
    let mut rewritten = String::new();
    let mut rest = arguments;
    while let Some((space, word, after)) = next_word(rest) {
        rest = after;
        let (separator, value) = match word.strip_prefix(flag) {
            Some("") => {
                let (space, value, after) = next_word(rest).unwrap_or((" ", "", ""));
                rest = after;
                (space, value)
            }
            Some(joined) if joined.starts_with('=') => joined.split_at(1),
            _ => {
                rewritten.extend([space, word]);
                continue;
            }
        };
        let bare = value.trim_matches(['"', '\'']);
        match edit(bare) {
            edited if edited.is_empty() => {}
            edited if edited == bare => rewritten.extend([space, flag, separator, value]),
            edited => {
                let quote = if edited.contains(char::is_whitespace) { "\"" } else { "" };
                rewritten.extend([space, flag, separator, quote, &edited, quote]);
            }
        }
    }
    rewritten + rest
}

/// Gives a flag this value, and adds it if it is missing.
pub fn set(arguments: &str, flag: &str, value: &str) -> String {
    if rewrite(arguments, flag, |_| String::new()) == arguments {
        return format!("{} {flag} {value}", arguments.trim_end()).trim_start().into();
    }
    rewrite(arguments, flag, |old| if old.eq_ignore_ascii_case(value) { old } else { value }.into())
}

/// The space before the first word, the word, and the rest. Quotes keep a word together.
fn next_word(text: &str) -> Option<(&str, &str, &str)> {
    let (space, text) = text.split_at(text.find(|c: char| !c.is_whitespace())?);
    let mut quote = None;
    let ends_word = |c: char| {
        match quote {
            None if c == '"' || c == '\'' => quote = Some(c),
            Some(open) if c == open => quote = None,
            _ => {}
        }
        quote.is_none() && c.is_whitespace()
    };
    let (word, rest) = text.split_at(text.find(ends_word).unwrap_or(text.len()));
    Some((space, word, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_set_and_all_else_is_kept() {
        for (before, after) in [
            ("", "-T V2"),
            ("--log  'a -T b' ", "--log  'a -T b' -T V2"),
            ("-T V1\n-Tx", "-T V2\n-Tx"),
            ("-a -T=V1", "-a -T=V2"),
            (" -T \"v2\"", " -T \"v2\""),
            ("-a -T", "-a -T V2"),
        ] {
            assert_eq!(set(before, STORE, "V2"), after);
        }
    }
}
