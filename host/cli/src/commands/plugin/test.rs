//! `haulout plugin test`

use crate::Verdict;

#[derive(clap::Args)]
pub struct Args {}

pub async fn execute(_: Args) -> anyhow::Result<Verdict> {
    anyhow::bail!("not written yet")
}
