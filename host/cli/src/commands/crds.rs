//! `haulout crds`

use serde_json::json;

use crate::{
    Verdict,
    output::{self, Format},
};

#[derive(clap::Args)]
pub struct Args {
    /// The format to print in
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

pub fn execute(args: &Args) -> anyhow::Result<Verdict> {
    let crds = haulout_api::crds();
    match args.output {
        Format::Json => {
            Format::Json.print(&json!({"apiVersion": "v1", "kind": "List", "items": crds}))?;
        }
        Format::Yaml => {
            for crd in &crds {
                output::line("---")?;
                Format::Yaml.print(crd)?;
            }
        }
    }
    Ok(Verdict::Yes)
}
