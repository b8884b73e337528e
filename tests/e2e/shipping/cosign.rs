//! The real cosign, kept away from every service but the tests' own registry.

use std::fs;

use tempfile::TempDir;
use tokio::process::Command;

use super::registry::Registry;
use crate::support::shell::run;

#[derive(Clone, Copy)]
pub enum Cosign {
    V2,
    V3,
}

/// A key pair.
pub struct Signer(TempDir);

impl Signer {
    pub async fn new() -> Self {
        let signer = Self(TempDir::new().unwrap());
        signer.run(Cosign::V3, &["generate-key-pair"]).await;
        signer
    }

    /// A pair on the curve P-384, as key services often hold.
    pub async fn p384() -> Self {
        let signer = Self(TempDir::new().unwrap());
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
        fs::write(signer.0.path().join("own.pem"), key.serialize_pem()).unwrap();
        let import = ["import-key-pair", "--key=own.pem", "--output-key-prefix=cosign"];
        signer.run(Cosign::V3, &import).await;
        signer
    }

    /// The path of `cosign.pub` or `cosign.key`.
    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    async fn command(&self, cosign: Cosign) -> Command {
        let packages = match cosign {
            Cosign::V2 => &["cosign=2.6.0"],
            Cosign::V3 => &["cosign=3.0.4"],
        };
        let mut command = Command::new(haulout_lab::tool(packages, "cosign").await);
        command.env("COSIGN_PASSWORD", "").env("HOME", self.0.path()).current_dir(&self.0);
        command
    }

    async fn run(&self, cosign: Cosign, args: &[&str]) {
        run(self.command(cosign).await.args(args)).await.exits(0);
    }

    async fn signing(&self, cosign: Cosign, verb: &str) -> Command {
        let mut command = self.command(cosign).await;
        command.args([verb, "--yes", "--tlog-upload=false", "--key", &self.path("cosign.key")]);
        command.args(matches!(cosign, Cosign::V3).then_some("--use-signing-config=false"));
        command
    }

    /// Signs `REPOSITORY@DIGEST`.
    pub async fn sign(&self, cosign: Cosign, registry: &Registry, what: &str) {
        let line = format!("--registry-cacert=ca.pem ~/{what}");
        registry.client(self.signing(cosign, "sign").await, &line).await.exits(0);
    }

    /// Attaches a statement that is signed, but is not a signature.
    pub async fn attest(&self, registry: &Registry, what: &str) {
        fs::write(registry.path("scan.json"), r#"{"verdict": "unsafe"}"#).unwrap();
        let line = format!(
            "--registry-cacert=ca.pem --predicate=scan.json --type=https://example.com/scan ~/{what}"
        );
        registry.client(self.signing(Cosign::V3, "attest").await, &line).await.exits(0);
    }

    /// What `sign-blob` writes for `--bundle` or `--output-signature`.
    pub async fn sign_blob(&self, cosign: Cosign, output: &str, blob: &[u8]) -> Vec<u8> {
        fs::write(self.path("blob"), blob).unwrap();
        run(self.signing(cosign, "sign-blob").await.args([output, "out", "blob"])).await.exits(0);
        fs::read(self.path("out")).unwrap()
    }
}
