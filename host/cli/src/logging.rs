//! The operator's log.

use std::io;

use anyhow::Context;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct Logging {
    /// How to write the log, which goes to standard error
    #[arg(long, value_enum, env = "HAULOUT_LOG_FORMAT", default_value = "text")]
    log_format: Format,
    /// A level, or filters such as `info,haulout::plugin=debug`
    #[arg(long, env = "RUST_LOG", default_value = "info", value_name = "FILTER")]
    log_level: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    pub fn start(&self) -> anyhow::Result<()> {
        // kube logs any reply that it cannot parse, a Secret included. Its errors reach us anyway.
        let filter =
            EnvFilter::try_new(format!("{},kube_client=off,kube_runtime=off", self.log_level))
                .context("cannot read --log-level; use a level such as info or debug")?;
        let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
        match self.log_format {
            Format::Text => {
                logger.with_target(false).with_ansi(console::colors_enabled_stderr()).init();
            }
            Format::Json => logger.json().flatten_event(true).with_span_list(false).init(),
        }
        Ok(())
    }
}
