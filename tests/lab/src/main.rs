//! `haulout-lab up`: a lab to use by hand.

mod sample;
mod workers;

use std::{
    fs, io,
    mem::ManuallyDrop,
    os::unix::{fs::symlink, net::UnixStream},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};
use haulout_lab::{Components, Lab};
use serde::{Deserialize, Serialize};
use tokio::{
    io::AsyncWriteExt,
    net::UnixListener,
    signal::unix::{SignalKind, signal},
};

const PORTWORX: &str = "portworx.yaml";
const SIMPLYBLOCK: &str = "simplyblock.yaml";
const VERDICT: &str = "verdict.sock";

/// A real Kubernetes control plane on loopback, with simulated nodes.
#[derive(Parser)]
#[command(version)]
enum Cli {
    /// Start a cluster and keep it up until Ctrl-C or SIGTERM.
    Up(Up),
    /// Print how a running lab's storage has fared. Fails if a volume is not whole, or there was a
    /// loss or a violation.
    Verdict {
        /// The lab's `--dir`.
        #[arg(long)]
        dir: PathBuf,
        /// Also fail unless every node is in service as PX-StoreV2.
        #[arg(long)]
        converted: bool,
    },
}

#[derive(Args)]
struct Up {
    /// Where to put `kubeconfig`, `kubectl` and, last, `ready` [default: a temporary folder]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// How many nodes to add, named worker-1 to worker-N.
    #[arg(long, value_name = "N", default_value_t = 3)]
    nodes: u16,
    /// Leave out the sample workload: Deployment `web` with its PDB, and DaemonSet `node-agent`, or
    /// the storage's volumes and their pods.
    #[arg(long)]
    empty: bool,
    #[command(flatten)]
    storage: sample::Storage,
    #[command(flatten)]
    workers: workers::Workers,
}

/// What a running lab says of its storage.
#[derive(Serialize, Deserialize)]
struct Verdict {
    account: String,
    is_whole: bool,
    is_converted: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = match Cli::parse() {
        Cli::Up(options) => options,
        Cli::Verdict { dir, converted } => return verdict(&dir, converted),
    };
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

async fn up(Up { dir, nodes, empty, storage, workers }: Up) -> Result<()> {
    ensure!(nodes > 0 || empty, "the sample workload needs a node: raise --nodes, or add --empty");
    let requested = dir.as_deref().map(Entrance::claim).transpose()?;

    let lab = Lab::try_start(Components::All).await?;
    let has_storage = storage.portworx.or(workers.simplyblock).is_some();
    for number in (1..=nodes).filter(|_| !has_storage) {
        lab.add_node(&format!("worker-{number}")).await;
    }
    // The verdict is there to be asked for, so leaving must not panic over it.
    let portworx = storage.add_to(&lab, empty).await.map(ManuallyDrop::new);
    let simplyblock = workers.add_to(&lab, empty).await.map(ManuallyDrop::new);
    if !empty && !has_storage {
        sample::add_workload(&lab).await;
    }

    let entrance = requested.map_or_else(|| Entrance::claim(lab.dir()), Ok)?;
    let unwritable = || format!("cannot write to {}", entrance.dir.display());
    let config = portworx.as_ref().map(|it| (PORTWORX, it.config()));
    let config = config.or_else(|| simplyblock.as_ref().map(|it| (SIMPLYBLOCK, it.config())));
    let asked = config.map(|(name, config)| entrance.offer_storage(&lab, name, &config));
    let asked = asked.transpose().with_context(unwritable)?;
    entrance.open(&lab).with_context(unwritable)?;
    println!("export KUBECONFIG={}", shell_quoted(&entrance.dir.join("kubeconfig")));
    eprintln!("The lab is up, with kubectl in {}. Ctrl-C removes it.", entrance.dir.display());

    let Some(asked) = asked else { return std::future::pending().await };
    loop {
        let (mut client, _) = asked.accept().await?;
        let verdict = portworx.as_ref().map(|it| it.verdict()).map(|it| Verdict {
            account: it.to_string(),
            is_whole: it.is_whole(),
            is_converted: it.is_converted(),
        });
        let verdict = verdict.or_else(|| {
            let (account, is_whole) = workers::account(simplyblock.as_ref()?);
            Some(Verdict { account, is_whole, is_converted: false })
        });
        // A client that has left is no reason to end the lab.
        let _ = client.write_all(&serde_json::to_vec(&verdict)?).await;
    }
}

fn verdict(dir: &Path, must_be_converted: bool) -> Result<()> {
    let lab =
        dir.join(VERDICT).canonicalize().and_then(UnixStream::connect).with_context(|| {
            format!(
                "no lab with storage is up in {}: see `up --portworx` or `up --simplyblock`",
                dir.display()
            )
        })?;
    let verdict: Verdict = serde_json::from_reader(io::BufReader::new(lab))?;
    println!("{}", verdict.account);
    ensure!(verdict.is_whole, "the storage is not whole");
    ensure!(verdict.is_converted || !must_be_converted, "not every node is converted");
    Ok(())
}

/// The files through which a user reaches the lab. They are removed with it.
struct Entrance {
    dir: PathBuf,
    _lock: fs::File,
}

impl Entrance {
    const FILES: [&str; 6] = ["ready", "kubeconfig", "kubectl", PORTWORX, SIMPLYBLOCK, VERDICT];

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

    /// Returns where the verdict is asked for.
    fn offer_storage(&self, lab: &Lab, name: &str, config: &str) -> io::Result<UnixListener> {
        let (file, socket) = (lab.dir().join("haulout.yaml"), lab.dir().join("px.sock"));
        fs::write(&file, config)?;
        symlink(file, self.dir.join(name))?;
        symlink(&socket, self.dir.join(VERDICT))?;
        UnixListener::bind(socket)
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
