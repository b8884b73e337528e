//! `haulout manual`, from which docs/commands.md is made.

use clap_markdown::{MarkdownOptions, help_markdown_custom};

use crate::{Cli, Verdict, output};

pub fn execute() -> anyhow::Result<Verdict> {
    let options = MarkdownOptions::new().title("Commands".into()).show_footer(false);
    output::line("<!-- Generated from the code by `make generate`. -->")?;
    output::line(help_markdown_custom::<Cli>(&options).trim_end())?;
    Ok(Verdict::Yes)
}
