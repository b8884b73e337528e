//! The operator's log.

use std::io;

use anyhow::{Context, ensure};
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

const ADVICE: &str = "cannot read --log-level; use a level such as info or debug, or MODULE=LEVEL";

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
        // A lone word that is no level would be taken for a module, and silence all the others.
        let is_clear = |part: &str| part.contains('=') || part.parse::<LevelFilter>().is_ok();
        ensure!(self.log_level.split(',').all(is_clear), ADVICE);
        // kube logs any reply that it cannot parse, a Secret included. Its errors reach us anyway.
        let filter =
            EnvFilter::try_new(format!("{},kube_client=off,kube_runtime=off", self.log_level))
                .context(ADVICE)?;
        let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
        // Otherwise a line that cannot be written is reported with `eprintln!`, which panics.
        let logger = logger.log_internal_errors(false);
        match self.log_format {
            Format::Text => {
                logger.with_target(false).with_ansi(console::colors_enabled_stderr()).init();
            }
            Format::Json => logger.json().flatten_event(true).with_span_list(false).init(),
        }
        Ok(())
    }
}
