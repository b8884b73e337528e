//! `haulout plugin …`

mod build;
mod component;
mod configmap;
mod conform;
mod inspect;
mod list;
mod new;
mod push;
mod registry;
mod test;

use crate::{Verdict, connect::Connection};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a plugin, in a new folder
    New(new::Args),
    /// Build a plugin's folder into a component
    Build(build::Args),
    /// Run a plugin's cases in the operator's sandbox, with no cluster
    Test(test::Args),
    /// Check a driver against its contract, by taking apart a member of a disposable backend
    Conform(conform::Args),
    /// Show what a component says of itself: its kind, settings and the grants that it needs
    Inspect(inspect::Args),
    /// Upload a component to an OCI registry
    Push(push::Args),
    /// Print a ConfigMap that holds a component, for `kubectl apply -f -`
    Configmap(configmap::Args),
    /// Show the plugins that the operator runs
    List(list::Args),
}

pub async fn execute(connection: &Connection, command: Command) -> anyhow::Result<Verdict> {
    match command {
        Command::New(args) => new::execute(args),
        Command::Build(args) => build::execute(args).await,
        Command::Test(args) => test::execute(args).await,
        Command::Conform(args) => conform::execute(connection, args).await,
        Command::Inspect(args) => inspect::execute(args).await,
        Command::Push(args) => push::execute(args).await,
        Command::Configmap(args) => configmap::execute(connection, args).await,
        Command::List(args) => list::execute(connection, args).await,
    }
}
