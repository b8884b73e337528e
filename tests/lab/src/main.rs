//! `haulout-lab up`: a lab to use by hand.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};
use haulout_lab::{Components, Lab};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

/// A real Kubernetes control plane on loopback, with simulated nodes.
#[derive(Parser)]
#[command(version)]
enum Cli {
    /// Start a cluster and keep it up until Ctrl-C or SIGTERM.
    Up(Up),
}

#[derive(Args)]
struct Up {
    /// Where to put `kubeconfig`, `kubectl` and, last, `ready` [default: a temporary folder]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// How many nodes to add, named worker-1 to worker-N.
    #[arg(long, value_name = "N", default_value_t = 3)]
    nodes: u16,
    /// Leave out the sample workload: Deployment `web` with its PDB, and DaemonSet `node-agent`.
    #[arg(long)]
    empty: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Cli::Up(options) = Cli::parse();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! {
        outcome = up(options) => outcome,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
    }
}

async fn up(Up { dir, nodes, empty }: Up) -> Result<()> {
    ensure!(nodes > 0 || empty, "the sample workload needs a node: raise --nodes, or add --empty");
    let requested = dir.as_deref().map(Entrance::claim).transpose()?;

    let lab = Lab::try_start(Components::All).await?;
    for number in 1..=nodes {
        lab.add_node(&format!("worker-{number}")).await;
    }
    if !empty {
        lab.add_daemon_set("node-agent").await;
        let spread = json!([{
            "topologyKey": "kubernetes.io/hostname",
            "maxSkew": 1,
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": { "matchLabels": { "app": "web" } },
        }]);
        lab.add_deployment("web", 6).spec("topologySpreadConstraints", spread).await;
        lab.add_pdb("web").max_unavailable(1).await;
    }

    let entrance = requested.map_or_else(|| Entrance::claim(lab.dir()), Ok)?;
    entrance.open(&lab).with_context(|| format!("cannot write to {}", entrance.dir.display()))?;
    println!("export KUBECONFIG={}", shell_quoted(&entrance.dir.join("kubeconfig")));
    eprintln!("The lab is up, with kubectl in {}. Ctrl-C removes it.", entrance.dir.display());
    std::future::pending().await
}

/// The files through which a user reaches the lab. They are removed with it.
struct Entrance {
    dir: PathBuf,
    _lock: fs::File,
}

impl Entrance {
    const FILES: [&str; 3] = ["ready", "kubeconfig", "kubectl"];

    fn claim(dir: &Path) -> Result<Self> {
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let dir = dir.canonicalize()?;
        let lock = fs::File::open(&dir)?;
        ensure!(
            lock.try_lock().is_ok(),
            "another lab uses {}: choose another --dir",
            dir.display()
        );
        // A killed lab leaves links and an empty file. Anything else is the user's own.
        for path in Self::FILES.map(|name| dir.join(name)) {
            let is_foreign = path.symlink_metadata().is_ok_and(|f| !f.is_symlink() && f.len() > 0);
            ensure!(!is_foreign, "{} is in the way: choose another --dir", path.display());
        }
        let entrance = Self { dir, _lock: lock };
        entrance.clear();
        Ok(entrance)
    }

    fn open(&self, lab: &Lab) -> io::Result<()> {
        symlink(lab.kubeconfig(), self.dir.join("kubeconfig"))?;
        symlink(lab.kubectl_path(), self.dir.join("kubectl"))?;
        fs::write(self.dir.join("ready"), "")
    }

    fn clear(&self) {
        for name in Self::FILES {
            let _ = fs::remove_file(self.dir.join(name));
        }
    }
}

impl Drop for Entrance {
    fn drop(&mut self) {
        self.clear();
    }
}

fn shell_quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    if path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        path.into_owned()
    } else {
        format!("'{}'", path.replace('\'', r"'\''"))
    }
}
