//! `haulout plugin configmap`

use crate::{Verdict, connect::Connection};

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_: &Connection, _: Args) -> anyhow::Result<Verdict> {
    anyhow::bail!("not written yet")
}
