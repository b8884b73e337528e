//! Where to publish, as NVSentinel's `HEALTH_PUBLISH_*` variables say.

use std::{fmt, path::PathBuf, time::Duration};

use http::uri::Authority;
use rustls::pki_types::ServerName;

/// About as long as NVSentinel's clients try a socket.
const SOCKET_RETRY_WINDOW: Duration = Duration::from_secs(15);
const RETRY_WINDOW: Duration = Duration::from_mins(5);

/// A variable of the environment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Variable {
    /// `HOST:PORT`. Setting it selects TLS in place of a socket.
    Target,
    /// The file with the token.
    TokenPath,
    /// The file with the certificates to trust.
    CaFile,
    /// The name that the server's certificate must have, if not the target's host.
    ServerName,
    /// Allows plaintext where there is no such file.
    Insecure,
    /// How long to keep trying.
    RetryWindow,
}

impl Variable {
    /// Its value in this process's environment.
    pub fn value(self) -> Option<String> {
        std::env::var_os(self.to_string()).map(|value| value.to_string_lossy().into_owned())
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self {
            Self::Target => "TARGET",
            Self::TokenPath => "TOKEN_PATH",
            Self::CaFile => "TLS_CA_FILE",
            Self::ServerName => "TLS_SERVER_NAME",
            Self::Insecure => "INSECURE",
            Self::RetryWindow => "RETRY_WINDOW",
        };
        write!(f, "HEALTH_PUBLISH_{suffix}")
    }
}

/// A variable that is missing or wrong. Its value is not quoted, in case it is a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{variable} {advice}")]
pub struct DestinationError {
    /// Which.
    pub variable: Variable,
    /// What is wrong and what to do, to follow its name.
    pub advice: &'static str,
}

/// A platform connector, and how to be let in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    pub(super) route: Route,
    pub(super) token_path: Option<PathBuf>,
    pub(super) retry_window: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Route {
    Socket(PathBuf),
    Plaintext(Authority),
    Tls { target: Authority, ca_file: PathBuf, server_name: ServerName<'static> },
}

impl Destination {
    /// The deployment that `HEALTH_PUBLISH_TARGET` names, or else the socket, if there is one.
    ///
    /// `token_path` is for the socket.
    pub fn from_env(
        socket: Option<PathBuf>,
        token_path: Option<PathBuf>,
    ) -> Result<Option<Self>, DestinationError> {
        Self::from_variables(Variable::value, socket, token_path)
    }

    /// Like [`Self::from_env`], with the variables from elsewhere.
    pub fn from_variables(
        lookup: impl Fn(Variable) -> Option<String>,
        socket: Option<PathBuf>,
        token_path: Option<PathBuf>,
    ) -> Result<Option<Self>, DestinationError> {
        let get = |name| lookup(name).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let Some(target) = get(Variable::Target) else {
            let Some(socket) = socket else { return Ok(None) };
            let retry_window = retry_window(get(Variable::RetryWindow), SOCKET_RETRY_WINDOW)?;
            return Ok(Some(Self { retry_window, ..Self::socket(socket, token_path) }));
        };
        let route = route(&target, get)?;
        let token_path = get(Variable::TokenPath)
            .ok_or(wrong(Variable::TokenPath, "is needed with a target; name the token's file"))?;
        let retry_window = retry_window(get(Variable::RetryWindow), RETRY_WINDOW)?;
        Ok(Some(Self { route, token_path: Some(token_path.into()), retry_window }))
    }

    /// A Unix socket. Without a token, it takes events about its own node.
    pub fn socket(path: PathBuf, token_path: Option<PathBuf>) -> Self {
        // gRPC's other clients are given it as a URL.
        let in_url = path.to_str().and_then(|it| it.strip_prefix("unix://")).map(PathBuf::from);
        let path = in_url.unwrap_or(path);
        Self { route: Route::Socket(path), token_path, retry_window: SOCKET_RETRY_WINDOW }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.route {
            Route::Socket(path) => path.display().fmt(f),
            Route::Plaintext(target) | Route::Tls { target, .. } => target.fmt(f),
        }
    }
}

fn wrong(variable: Variable, advice: &'static str) -> DestinationError {
    DestinationError { variable, advice }
}

fn route(
    target: &str,
    get: impl Fn(Variable) -> Option<String>,
) -> Result<Route, DestinationError> {
    let target = target.strip_prefix("dns:///").unwrap_or(target).parse::<Authority>().ok();
    let target = target
        .filter(|it| it.port_u16().is_some() && !it.host().is_empty() && !it.as_str().contains('@'))
        .ok_or(wrong(Variable::Target, "is not an address; write HOST:PORT"))?;
    let is_insecure = match get(Variable::Insecure).map(|it| it.to_ascii_lowercase()).as_deref() {
        Some("true" | "t" | "1") => true,
        Some("false" | "f" | "0") | None => false,
        Some(_) => return Err(wrong(Variable::Insecure, "is not clear; write true or false")),
    };
    let Some(ca_file) = get(Variable::CaFile) else {
        let advice = "is needed with a target; name a file with the certificates to trust";
        return is_insecure
            .then_some(Route::Plaintext(target))
            .ok_or(wrong(Variable::CaFile, advice));
    };
    let name = get(Variable::ServerName)
        .unwrap_or_else(|| target.host().trim_matches(['[', ']']).to_owned());
    let server_name = ServerName::try_from(name).map_err(|_| {
        wrong(Variable::ServerName, "must be a DNS name or an IP address; name the certificate's")
    })?;
    Ok(Route::Tls { target, ca_file: ca_file.into(), server_name })
}

fn retry_window(text: Option<String>, default: Duration) -> Result<Duration, DestinationError> {
    let Some(text) = text else { return Ok(default) };
    let window = text.parse().map(haulout_api::units::Duration::get);
    window.map_err(|_| wrong(Variable::RetryWindow, "is not a duration; write one such as 5m"))
}

#[cfg(test)]
mod tests {
    use super::{
        Variable::{CaFile, Insecure, RetryWindow, ServerName, Target, TokenPath},
        *,
    };

    const DEPLOYMENT: [(Variable, &str); 3] =
        [(Target, "connector.ops.svc:50051"), (TokenPath, "/token"), (CaFile, "/ca.crt")];

    /// What a deployment's variables give with these changes, where there is a socket too.
    fn with(changes: &[(Variable, &str)]) -> Result<Destination, Variable> {
        let lookup = |wanted| {
            let mut all = changes.iter().chain(&DEPLOYMENT);
            all.find(|(name, _)| *name == wanted).map(|(_, value)| (*value).to_owned())
        };
        let found = Destination::from_variables(lookup, Some("unix:///a.sock".into()), None);
        found.map(Option::unwrap).map_err(|error| error.variable)
    }

    fn server_name(changes: &[(Variable, &str)]) -> Option<String> {
        let Route::Tls { server_name, .. } = with(changes).unwrap().route else { return None };
        Some(server_name.to_str().into())
    }

    #[test]
    fn a_target_wins_over_the_socket_and_is_plaintext_only_on_request() {
        assert_eq!(Destination::from_variables(|_| None, None, None), Ok(None));
        assert_eq!(with(&[(Target, "")]).unwrap().route, Route::Socket("/a.sock".into()));
        assert_eq!(server_name(&[]).unwrap(), "connector.ops.svc");
        assert_eq!(server_name(&[(Target, "dns:///[::1]:1")]).unwrap(), "::1");
        assert_eq!(server_name(&[(ServerName, "other"), (Insecure, "true")]).unwrap(), "other");
        assert_eq!(server_name(&[(CaFile, ""), (Insecure, "True")]), None);
        assert_eq!(with(&[(RetryWindow, "1m30s")]).unwrap().retry_window.as_secs(), 90);
    }

    #[test]
    fn the_variable_at_fault_is_named() {
        for change in [
            (Target, "no-port"),
            (Target, "https://host:1"),
            (Target, "user:secret@host:1"),
            (TokenPath, " "),
            (CaFile, ""),
            (ServerName, "a b"),
            (Insecure, "yes"),
            (RetryWindow, "5"),
        ] {
            assert_eq!(with(&[change]), Err(change.0), "{change:?}");
        }
    }
}
