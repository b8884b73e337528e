//! A real registry server on loopback, with TLS from a private CA and a login.

use std::{
    fs::{self, File},
    path::PathBuf,
};

use haulout_lab::eventually;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::rig::{PASSWORD, USER, docker_config};
use crate::support::shell::{Ended, offline, run};

const FETCH_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/debian-program.sh");
/// [`PASSWORD`], in bcrypt at its lowest cost.
const PASSWORD_HASH: &str = "$2b$04$ohxV7nGZjM9.YhGDZ53sa.NVJZMOFUtGRcIvZaZLTz8yX5eEkPCN2";

pub struct Registry {
    pub host: String,
    pub ca: String,
    server: Child,
    /// Also the clients' working directory, with `ca.pem` and Docker's `config.json`.
    dir: TempDir,
}

impl Registry {
    pub async fn start() -> Self {
        let dir = TempDir::new().unwrap();
        let (ca, certificate, key) = certificates();
        let settings = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": dir.path().join("data")}},
            "http": {"addr": "127.0.0.1:0", "tls": {"certificate": "tls.pem", "key": "tls.key"}},
            "auth": {"htpasswd": {"realm": "tests", "path": "htpasswd"}},
        });
        for (name, text) in [
            ("ca.pem", &ca),
            ("tls.pem", &certificate),
            ("tls.key", &key),
            ("htpasswd", &format!("{USER}:{PASSWORD_HASH}\n")),
            ("registry.yaml", &settings.to_string()),
        ] {
            fs::write(dir.path().join(name), text).unwrap();
        }
        let program =
            run(Command::new(FETCH_SCRIPT).args(["docker-registry"; 2])).await.exits(0).out;
        let log = File::create(dir.path().join("log")).unwrap();
        let mut command = Command::new(program.trim());
        command.args(["serve", "registry.yaml"]).current_dir(&dir).kill_on_drop(true);
        let server = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let host = eventually("the registry to listen", async || {
            let log = fs::read_to_string(dir.path().join("log")).unwrap();
            let address = log.split_once("listening on ").and_then(|(_, a)| a.split_once(','));
            address.map(|(host, _)| host.to_owned()).ok_or(log)
        })
        .await;
        fs::write(dir.path().join("config.json"), docker_config(&host, PASSWORD)).unwrap();
        Self { host, ca, server, dir }
    }

    pub async fn stop(&mut self) {
        self.server.kill().await.unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Runs a client that is logged in. In its line of arguments, `~` is the registry's host.
    pub async fn client(&self, mut command: Command, line: &str) -> Ended {
        command.args(line.replace('~', &self.host).split(' ')).current_dir(&self.dir);
        run(command.env("DOCKER_CONFIG", self.dir.path())).await
    }

    pub async fn haulout(&self, line: &str) -> Ended {
        self.client(offline(&[]), line).await
    }

    pub async fn oras(&self, line: &str) -> String {
        let oras = Command::new(haulout_lab::tool(&["oras=1.2.3"], "oras").await);
        let line = line.replace(" ~", " --ca-file=ca.pem ~");
        self.client(oras, &line).await.exits(0).out
    }

    /// Pushes a component to `REPOSITORY:TAG`, and returns the manifest's digest.
    pub async fn push(&self, component: &[u8], to: &str) -> String {
        fs::write(self.path("pushed.wasm"), component).unwrap();
        let line = format!("plugin push pushed.wasm ~/{to} --ca-file ca.pem -o json");
        self.haulout(&line).await.exits(0).json()["digest"].as_str().unwrap().into()
    }

    /// An entry that pulls `from` this registry, and looks again every second.
    pub fn entry(&self, name: &str, from: &str) -> Value {
        let registry =
            json!({"pullSecret": "registry-login", "caBundle": self.ca, "refresh": "1s"});
        json!({"name": name, "source": format!("oci://{}/{from}", self.host), "registry": registry})
    }
}

/// A CA, and the certificate and key that it gives to the loopback address.
fn certificates() -> (String, String, String) {
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.distinguished_name.push(DnType::CommonName, "private CA");
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &ca);
    (ca.pem(), leaf.unwrap().pem(), key.serialize_pem())
}
