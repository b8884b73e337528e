//! The flags that say, at install time, on what terms plugins load.

use std::fs;

use anyhow::anyhow;
use haulout_api::config::{Ceiling, Document};
use haulout_operator::plugins::Policy;
use haulout_registry::PublicKey;

#[derive(clap::Args)]
#[command(next_help_heading = "Policy")]
pub struct PolicyArgs {
    /// The most that a configuration may grant to plugins: a YAML file, or JSON in place
    #[arg(long, value_name = "FILE|JSON", value_parser = ceiling)]
    grant_ceiling: Option<Ceiling>,
    /// Load only components that cosign signed with this public key, bundled ones aside: a file, or
    /// PEM text in place. Repeat it to trust several
    #[arg(long, value_name = "FILE|PEM", allow_hyphen_values = true)]
    signature_key: Vec<String>,
}

impl PolicyArgs {
    pub fn policy(self) -> anyhow::Result<Policy> {
        let mut signature_keys = Vec::new();
        // Not a value parser, as clap would quote the value, and it may be a private key.
        for (index, value) in self.signature_key.iter().enumerate() {
            let keys = text_or_file(value, "-----")
                .and_then(|pem| PublicKey::parse_all(&pem).map_err(|error| error.to_string()));
            signature_keys.extend(
                keys.map_err(|why| anyhow!("--signature-key number {}: {why}", index + 1))?,
            );
        }
        Ok(Policy { grant_ceiling: self.grant_ceiling, signature_keys })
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
