//! The flags that say, at install time, on what terms plugins load.

use std::fs;

use haulout_api::config::{Ceiling, Document};
use haulout_operator::plugins::Policy;

#[derive(clap::Args)]
#[command(next_help_heading = "Policy")]
pub struct PolicyArgs {
    /// The most that a configuration may grant to plugins: a YAML file, or JSON in place
    #[arg(long, value_name = "FILE|JSON", value_parser = ceiling)]
    grant_ceiling: Option<Ceiling>,
}

impl PolicyArgs {
    pub fn policy(self) -> Policy {
        Policy { grant_ceiling: self.grant_ceiling }
    }
}

fn ceiling(value: &str) -> Result<Ceiling, String> {
    Ceiling::parse(&text_or_file(value, "{")?).map_err(|error| error.to_string())
}

/// The value itself if it begins with `opening`, and otherwise the text of the file that it names.
fn text_or_file(value: &str, opening: &str) -> Result<String, String> {
    if value.trim_start().starts_with(opening) {
        return Ok(value.into());
    }
    let bytes = fs::read(value).map_err(|error| format!("cannot read that file: {error}"))?;
    Ok(Document::decode(&bytes).map_err(|error| error.to_string())?.into())
}
