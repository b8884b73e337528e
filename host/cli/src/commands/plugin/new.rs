//! `haulout plugin new`

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use haulout_api::config::DEFAULT_PLUGINS;
use haulout_guest_build::{KINDS, Language};
use haulout_runtime::Kind;
use haulout_scaffold::Scaffold;

use crate::{Verdict, output};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the plugin, and of its folder
    name: String,
    /// A preflight check on the node, an annotation policy on each pod, quarantine rules on a fault, or a storage driver (Rust only)
    #[arg(long, default_value = "preflight", value_parser = KINDS)]
    kind: String,
    /// The language to write it in
    #[arg(long, default_value = "rust", value_parser = language())]
    lang: Language,
}

fn language() -> impl TypedValueParser<Value = Language> {
    PossibleValuesParser::new(Language::ALL.map(Language::name)).try_map(|name| {
        Language::ALL.into_iter().find(|language| language.name() == name).ok_or("unknown")
    })
}

pub fn execute(Args { name, kind, lang }: Args) -> anyhow::Result<Verdict> {
    let scaffold = Scaffold::new(&name, &kind, lang)?;
    scaffold.write(Path::new(&name))?;
    if DEFAULT_PLUGINS.iter().any(|(default, _)| *default == name) {
        output::warning(format_args!(
            "a default plugin is called {name} too: yours runs only with an entry, in its place"
        ));
    }
    let test = if kind == Kind::Driver.to_string() { "cargo test" } else { "haulout plugin test" };
    output::line(format_args!(
        "Created {name}/. The plugin is {}, and its tests are in {}. Next:\n\n  \
         cd {name}\n  haulout plugin build\n  {test}",
        scaffold.source(),
        scaffold.tests()
    ))?;
    Ok(Verdict::Yes)
}
