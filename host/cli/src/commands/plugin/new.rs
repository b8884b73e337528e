//! `haulout plugin new`

use crate::Verdict;

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_: Args) -> anyhow::Result<Verdict> {
    anyhow::bail!("not written yet")
}
