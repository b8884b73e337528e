//! PromQL with a place for the node's name, which can only ever be text.

use haulout_sdk::{Error, Result, bail, ensure};
use serde::Deserialize;

const PLACEHOLDER: &str = "$node";

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<Part>);

enum Part {
    Verbatim(char),
    NodeName(Literal),
}

/// The string that a placeholder stands in.
#[derive(Clone, Copy)]
struct Literal {
    quote: char,
    /// Whether it follows `=~` or `!~`.
    is_regex: bool,
}

impl TryFrom<String> for Template {
    type Error = Error;

    fn try_from(query: String) -> Result<Self> {
        let mut parts = Vec::new();
        let mut literal: Option<Literal> = None;
        let mut last_symbol = None;
        let mut rest = query.chars();
        loop {
            if let Some(after) = strip_placeholder(rest.as_str()) {
                let Some(literal) = literal else {
                    bail!(
                        "`{PLACEHOLDER}` must be in a string, as in up{{node=\"{PLACEHOLDER}\"}}"
                    );
                };
                parts.push(Part::NodeName(literal));
                rest = after.chars();
                continue;
            }
            let Some(character) = rest.next() else { break };
            match (literal, character) {
                (None, '#') => {
                    let comment = rest.as_str();
                    rest = comment[comment.find('\n').unwrap_or(comment.len())..].chars();
                    continue;
                }
                (None, '"' | '\'' | '`') => {
                    literal =
                        Some(Literal { quote: character, is_regex: last_symbol == Some('~') });
                }
                (Some(Literal { quote, .. }), _) if character == quote => literal = None,
                _ => {}
            }
            parts.push(Part::Verbatim(character));
            if character == '\\' && literal.is_some_and(|literal| literal.quote != '`') {
                parts.extend(rest.next().map(Part::Verbatim));
            }
            if !character.is_whitespace() {
                last_symbol = Some(character);
            }
        }
        ensure!(last_symbol.is_some(), "the query is empty");
        ensure!(literal.is_none(), "a string in the query has no closing quote");
        Ok(Self(parts))
    }
}

/// What follows the placeholder, if `text` starts with it and not with a longer name.
fn strip_placeholder(text: &str) -> Option<&str> {
    let continues_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
    text.strip_prefix(PLACEHOLDER).filter(|after| !after.starts_with(continues_name))
}

impl Template {
    pub fn render(&self, node: &str) -> Result<String> {
        // Kubernetes allows nothing else in a name, so only the dot ever needs escaping.
        ensure!(
            node.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.'),
            "{node:?} is not a valid node name"
        );
        let mut query = String::new();
        for part in &self.0 {
            match *part {
                Part::Verbatim(character) => query.push(character),
                Part::NodeName(Literal { is_regex: false, .. }) => query.push_str(node),
                Part::NodeName(Literal { quote: '`', .. }) => query += &node.replace('.', r"\."),
                Part::NodeName(_) => query += &node.replace('.', r"\\."),
            }
        }
        Ok(query)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(query: &str, node: &str) -> Result<String> {
        Template::try_from(query.to_owned())?.render(node)
    }

    #[test]
    fn the_name_is_escaped_for_the_string_that_it_is_in() {
        for (query, rendered) in [
            (r#"up{a="$node",b!='$node'}"#, r#"up{a="n.1",b!='n.1'}"#),
            (r#"up{a=~ "$node:.*",b="$node"}"#, r#"up{a=~ "n\\.1:.*",b="n.1"}"#),
            ("up{a!~`$node`}", r"up{a!~`n\.1`}"),
            (r#"up{a="\"$node",b="$nodes#"}"#, r#"up{a="\"n.1",b="$nodes#"}"#),
            ("up # $node's\n== 0", "up \n== 0"),
        ] {
            assert_eq!(render(query, "n.1").unwrap(), rendered);
        }
    }

    #[test]
    fn the_name_cannot_become_code() {
        assert!(
            render("up{a=$node}", "n").unwrap_err().to_string().contains("must be in a string")
        );
        assert!(render(r#"up{a="$node"}"#, r#"n"} or vector(1)"#).is_err());
    }

    #[test]
    fn an_empty_or_unclosed_query_is_refused() {
        for query in ["", " # comment", "up{a=\"b}", "up{a='\\"] {
            assert!(render(query, "n").is_err(), "{query}");
        }
    }
}
