//! The flags with which a person reaches a registry, and the logins that Docker keeps for them.

use std::{
    env, fs,
    io::{self, Read},
    path::PathBuf,
    process::Stdio,
};

use anyhow::{Context, anyhow, ensure};
use haulout_api::{config::Reference, units::Duration};
use haulout_registry::{Access, DockerConfig, Error, Login, Package, Pull};
use haulout_runtime::MAX_COMPONENT_BYTES;
use serde::Deserialize;
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

const MAX_PASSWORD_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
#[command(next_help_heading = "Registry")]
pub struct RegistryArgs {
    /// Log in as this user [default: the login in Docker's config.json]
    #[arg(short, long, value_name = "NAME", requires = "password_stdin")]
    username: Option<String>,
    /// Read that user's password or token from standard input
    #[arg(long, requires = "username")]
    password_stdin: bool,
    /// PEM certificates to trust besides the system's
    #[arg(long, value_name = "FILE", conflicts_with = "plain_http")]
    pub ca_file: Option<PathBuf>,
    /// Use no TLS, even for the login
    #[arg(long)]
    pub plain_http: bool,
    /// How long the registry has to finish
    #[arg(long, default_value = "5m", value_name = "DURATION")]
    timeout: Duration,
}

pub fn reference(text: &str) -> anyhow::Result<Reference> {
    text.parse().map_err(|fix| anyhow!("not a valid reference: {fix}"))
}

/// Ends an error's advice with the flag that follows it.
pub fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::LoginWanted => anyhow!("{error} with `docker login`, or --username"),
        Error::Certificate(_) => anyhow!("{error} with --ca-file"),
        Error::NoTls => anyhow!("{error} with --plain-http"),
        Error::Timeout(_) => anyhow!("{error} with --timeout"),
        _ => error.into(),
    }
}

impl RegistryArgs {
    pub async fn access(&self, reference: &Reference) -> anyhow::Result<Access> {
        let read = |path: &PathBuf| {
            fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let ca_bundle = self.ca_file.as_ref().map(read).transpose()?;
        let login = match self.username.clone() {
            Some(username) => Some((username, password_from_stdin()?)),
            None => self.docker_login(reference.host()).await?,
        };
        // Whoever passes --plain-http owns the login.
        let login =
            login.map(|(username, password)| Login { username, password, allows_plain_http: true });
        Ok(Access { login, ca_bundle, plain_http: self.plain_http, timeout: self.timeout })
    }

    /// Pulls a component, whoever signed it.
    pub async fn pull(&self, text: &str) -> anyhow::Result<Package> {
        let (reference, max_bytes) = (&reference(text)?, MAX_COMPONENT_BYTES as u64);
        let access = self.access(reference).await?;
        let pulled = Pull { reference, keys: &[], max_bytes, known: None }.run(&access).await;
        pulled.map_err(explain).with_context(|| format!("cannot pull {reference}"))
    }

    async fn docker_login(&self, host: &str) -> anyhow::Result<Option<(String, String)>> {
        let folder = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty());
        let folder = folder.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".docker")));
        let Some(path) = folder.map(|folder| folder.join("config.json")) else { return Ok(None) };
        let json = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let config = DockerConfig::parse(&json).with_context(|| {
            format!("{} is malformed; mend it, or pass --username", path.display())
        })?;
        match (config.login(host), config.helper(host)) {
            (Some(login), _) => Ok(Some((login.username, login.password))),
            (None, None) => Ok(None),
            (None, Some((helper, address))) => {
                let program = format!("docker-credential-{helper}");
                let answer = timeout(self.timeout.get(), ask_helper(&program, address)).await;
                (answer.map_err(anyhow::Error::from).flatten()).with_context(|| {
                    format!("{program} gave no login; mend it, or pass --username")
                })
            }
        }
    }
}

fn password_from_stdin() -> anyhow::Result<String> {
    let mut text = String::new();
    (io::stdin().take(MAX_PASSWORD_BYTES).read_to_string(&mut text))
        .context("cannot read the password from standard input")?;
    let password = text.trim_end_matches(['\r', '\n']);
    ensure!(!password.is_empty(), "standard input is empty; pipe the password in");
    Ok(password.into())
}

async fn ask_helper(program: &str, address: &str) -> anyhow::Result<Option<(String, String)>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    let mut command = Command::new(program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn()?;
    child.stdin.take().context("it takes no input")?.write_all(address.as_bytes()).await?;
    let output = child.wait_with_output().await?;
    if output.stdout.starts_with(b"credentials not found") {
        return Ok(None);
    }
    let answer: Answer = (serde_json::from_slice(&output.stdout).ok())
        .with_context(|| format!("it ended with {}", output.status))?;
    Ok(Some((answer.username, answer.secret)))
}
