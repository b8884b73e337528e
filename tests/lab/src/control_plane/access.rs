//! Who may talk to the API server, and with what.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use k8s_openapi::ByteString;
use kube::{Client, Config};
use parking_lot::Mutex;
use serde_json::{Value, json};

/// A user of the lab's API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    /// The test or the person at the keyboard. May do anything.
    Admin,
    /// The operator under test. Has no rights until it is [given an account](crate::Lab::run_operator_as).
    Operator,
    /// Has no rights until a test binds a role to [its user name](Self::user).
    Unprivileged,
    /// The controller manager, the scheduler and the simulation.
    System,
}

impl Identity {
    const ALL: [Self; 4] = [Self::Admin, Self::Operator, Self::Unprivileged, Self::System];

    /// The name by which RBAC and admission know this identity.
    pub fn user(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Operator => "operator",
            Self::Unprivileged => "unprivileged",
            Self::System => "system",
        }
    }

    fn group(self) -> &'static str {
        match self {
            Self::Admin | Self::System => "system:masters",
            Self::Operator | Self::Unprivileged => "users",
        }
    }
}

/// One API server's keys and tokens. No other accepts them, so a client cannot reach the wrong one.
pub(crate) struct Access {
    dir: PathBuf,
    secret: String,
    certificate: rcgen::Certificate,
    port: u16,
    /// The service account's token that [`Identity::Operator`] has been given.
    operator_token: Mutex<Option<String>>,
}

impl Access {
    /// Writes the API server's key, certificate and tokens, and every kubeconfig, into `dir`.
    pub(super) fn issue(dir: &Path, port: u16) -> Result<Self> {
        let serving = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        fs::write(dir.join("serving.crt"), serving.cert.pem())?;
        fs::write(dir.join("serving.key"), serving.signing_key.serialize_pem())?;
        let signer = rcgen::KeyPair::generate()?;
        fs::write(dir.join("service-account.key"), signer.serialize_pem())?;
        fs::write(dir.join("service-account.pub"), signer.public_key_pem())?;

        let secret = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
        let (certificate, operator_token) = (serving.cert, Mutex::default());
        let access = Self { dir: dir.to_owned(), secret, certificate, port, operator_token };
        let tokens = Identity::ALL.map(|who| {
            format!("{},{user},{user},{}\n", access.token(who), who.group(), user = who.user())
        });
        fs::write(dir.join("tokens.csv"), tokens.concat())?;

        for who in Identity::ALL {
            access.write_kubeconfig_of(who)?;
        }
        Ok(access)
    }

    pub(crate) fn set_operator_token(&self, token: Option<String>) -> Result<()> {
        *self.operator_token.lock() = token;
        self.write_kubeconfig_of(Identity::Operator)
    }

    fn write_kubeconfig_of(&self, who: Identity) -> Result<()> {
        let authority = ByteString(self.certificate.pem().into_bytes());
        let cluster = json!({ "server": self.url(), "certificate-authority-data": authority });
        write_kubeconfig(&self.kubeconfig(who), &cluster, &json!({ "token": self.token(who) }))
    }

    pub(crate) fn kubeconfig(&self, who: Identity) -> PathBuf {
        self.dir.join(format!("{}.kubeconfig", who.user()))
    }

    /// A client whose connections are driven by the current runtime.
    pub(crate) fn client(&self, who: Identity) -> Result<Client> {
        let mut config = config_without_retries(&self.url())?;
        config.root_cert = Some(vec![self.certificate.der().to_vec()]);
        config.auth_info.token = Some(self.token(who).into());
        Ok(config.try_into()?)
    }

    fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    fn token(&self, who: Identity) -> String {
        let given = self.operator_token.lock().clone().filter(|_| who == Identity::Operator);
        given.unwrap_or_else(|| format!("{}-{}", who.user(), self.secret))
    }
}

/// kube retries a 429 by default, which would hide a refused eviction for minutes.
pub(crate) fn config_without_retries(url: &str) -> Result<Config> {
    let mut config = Config::new(url.parse()?);
    config.default_retry = false;
    Ok(config)
}

pub(crate) fn write_kubeconfig(path: &Path, cluster: &Value, user: &Value) -> Result<()> {
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "contexts": [{ "name": "lab", "context": { "cluster": "lab", "user": "lab" } }],
        "clusters": [{ "name": "lab", "cluster": cluster }],
        "users": [{ "name": "lab", "user": user }],
    });
    Ok(fs::write(path, format!("{kubeconfig:#}\n"))?)
}
