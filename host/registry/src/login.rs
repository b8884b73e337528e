//! Logins, as Docker's `config.json` and Kubernetes pull secrets hold them.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;

/// A user and a password for one registry. It has no `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub struct Login {
    /// The user.
    pub username: String,
    /// The password, or an access token.
    pub password: String,
    /// Whether its owner has agreed to its being sent without TLS.
    pub allows_plain_http: bool,
}

/// Docker's `config.json`, which is also what a pull secret holds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DockerConfig {
    auths: BTreeMap<String, Stored>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    auth: String,
    username: String,
    password: String,
}

impl DockerConfig {
    /// `None` if it is malformed. The parser's own message could quote a password.
    pub fn parse(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok()
    }

    /// The login that is stored under this very host and port.
    pub fn login(&self, host: &str) -> Option<Login> {
        let named = self.auths.iter().filter(|(address, _)| names(address, host));
        let logins = named.filter_map(|(address, stored)| {
            let (username, password) = stored.user_and_password()?;
            Some(Login { username, password, allows_plain_http: address.starts_with("http://") })
        });
        logins.max_by_key(|login| login.allows_plain_http)
    }

    /// The credential helper that keeps this host's login, and the address to ask it for.
    pub fn helper(&self, host: &str) -> Option<(&str, &str)> {
        let own = self.cred_helpers.iter().find(|(address, _)| names(address, host));
        own.map(|(address, helper)| (helper.as_str(), address.as_str())).or_else(|| {
            let address = self.auths.keys().find(|address| names(address, host))?;
            (!self.creds_store.is_empty()).then_some((&self.creds_store, address))
        })
    }
}

impl Stored {
    fn user_and_password(&self) -> Option<(String, String)> {
        if self.auth.is_empty() {
            return (!self.password.is_empty())
                .then(|| (self.username.clone(), self.password.clone()));
        }
        let joined = String::from_utf8(BASE64_STANDARD.decode(&self.auth).ok()?).ok()?;
        joined.split_once(':').map(|(user, password)| (user.into(), password.into()))
    }
}

/// Whether an address, which may be a whole URL, is that of `host`.
fn names(address: &str, host: &str) -> bool {
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let named = address.split_once('/').map_or(address, |(named, _)| named);
    api_host(named).eq_ignore_ascii_case(api_host(host))
}

/// Where a registry serves its API. One of them goes by other names too.
pub(crate) fn api_host(host: &str) -> &str {
    match host {
        "docker.io" | "index.docker.io" => "registry-1.docker.io",
        host => host,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &[u8] = br#"{
        "auths": {
            "https://a.example/v1/": {"auth": "YW5uOnA6cQ=="},
            "http://b.example:5000": {"username": "bob", "password": "r"},
            "c.example": {}
        },
        "credsStore": "desktop",
        "credHelpers": {"d.example": "cloud"}
    }"#;

    #[test]
    fn a_login_belongs_to_one_host_and_port() {
        let config = DockerConfig::parse(CONFIG).unwrap();
        let login = |host| {
            let Login { username, password, allows_plain_http } = config.login(host)?;
            Some(format!("{username} {password} {allows_plain_http}"))
        };
        assert_eq!(login("a.example").unwrap(), "ann p:q false");
        assert_eq!(login("b.example:5000").unwrap(), "bob r true");
        for other in ["a.example:5000", "a.example.org", "x.a.example", "b.example", "c.example"] {
            assert_eq!(login(other), None, "{other}");
        }
    }

    #[test]
    fn a_helper_is_asked_only_about_hosts_that_were_logged_in_to() {
        let config = DockerConfig::parse(CONFIG).unwrap();
        assert_eq!(config.helper("c.example"), Some(("desktop", "c.example")));
        assert_eq!(config.helper("d.example"), Some(("cloud", "d.example")));
        assert_eq!(config.helper("e.example"), None);
    }
}
