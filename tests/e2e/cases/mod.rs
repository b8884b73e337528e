//! Trying a plugin before it is installed: `plugin test`, `plan --plugin` and `plugin configmap`.

mod configmap;
mod reports;
mod trial;
mod world;

use std::{fs, path::PathBuf};

use tempfile::TempDir;

use crate::support::shell::{Ended, offline, run};

/// An author's working folder.
struct Desk(TempDir);

impl Desk {
    fn with(name: &str, component: &[u8]) -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.put(name, component);
        desk
    }

    fn put(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Runs a line of arguments there, with no cluster.
    async fn haulout(&self, line: &str) -> Ended {
        run(offline(&line.split(' ').collect::<Vec<_>>()).current_dir(&self.0)).await
    }
}

/// Requires every case to pass.
async fn passes(component: &[u8], cases: &str) {
    let desk = Desk::with("a.wasm", component);
    desk.put("cases/a.yaml", cases);
    let count = cases.lines().filter(|line| line.starts_with("name: ")).count();
    desk.haulout("plugin test a.wasm").await.exits(0).prints(&[&format!("{count} passed, 0 f")]);
}
