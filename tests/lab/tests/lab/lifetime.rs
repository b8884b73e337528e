use std::{
    env, fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Stdio,
};

use haulout_lab::{Lab, eventually, until};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

/// `haulout-lab up`, with its temporary files in `home/tmp` and its entrance in `home/lab`.
fn up(home: &Path) -> Command {
    fs::create_dir_all(home.join("tmp")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_haulout-lab"));
    command.args(["up", "--dir"]).arg(home.join("lab")).env("TMPDIR", home.join("tmp"));
    command.stdout(Stdio::piped()).process_group(0).kill_on_drop(true);
    command
}

async fn first_line(child: &mut Child) -> String {
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    lines.next_line().await.unwrap().expect("the lab starts")
}

/// Signals the whole foreground group, as a terminal does.
fn signal(child: &Child, signal: Signal) {
    kill_process_group(Pid::from_raw(child.id().unwrap().cast_signed()).unwrap(), signal).unwrap();
}

fn entries(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Components run in their lab's folder.
#[cfg(target_os = "linux")]
fn processes_under(dir: &Path) -> Vec<PathBuf> {
    let mut processes = entries(Path::new("/proc"));
    processes
        .retain(|process| process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(dir)));
    processes
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn up_serves_a_sample_workload_and_leaves_nothing_after_ctrl_c() {
    let home = TempDir::new().unwrap();
    let (home, entrance) = (home.path(), home.path().join("lab"));
    let mut lab = up(home).spawn().unwrap();
    let kubeconfig = entrance.join("kubeconfig");
    assert_eq!(first_line(&mut lab).await, format!("export KUBECONFIG={}", kubeconfig.display()));
    assert!(entrance.join("ready").exists());
    assert_eq!(processes_under(home).len(), 4);

    let mut kubectl = Command::new(entrance.join("kubectl"));
    kubectl.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", home.join("cache"));
    kubectl.args(["get", "pods", "-l", "app=web", "-o", "jsonpath={..nodeName}"]);
    let placement = String::from_utf8(kubectl.output().await.unwrap().stdout).unwrap();
    for node in ["worker-1", "worker-2", "worker-3"] {
        assert_eq!(placement.matches(node).count(), 2, "{placement}");
    }

    let rival = up(home).output().await.unwrap();
    assert!(String::from_utf8_lossy(&rival.stderr).contains("another lab uses"), "{rival:?}");

    signal(&lab, Signal::INT);
    assert!(lab.wait().await.unwrap().success());
    let left = [processes_under(home), entries(&home.join("tmp")), entries(&entrance)].concat();
    assert!(left.is_empty(), "{left:?}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn nothing_outlives_an_owner_that_is_killed() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    let mut lab = up(home).arg("--empty").spawn().unwrap();
    first_line(&mut lab).await;
    assert_eq!(processes_under(home).len(), 4);

    signal(&lab, Signal::KILL);
    let left = async || [processes_under(home), entries(&home.join("tmp"))].concat();
    until("the lab's processes and files to go", left, Vec::is_empty).await;
}

#[tokio::test]
async fn dropping_a_lab_ends_its_commands_and_removes_its_folder() {
    let lab = Lab::start_api_only().await;
    let dir = lab.dir().to_owned();
    let mut guest = lab.command("sleep").arg("3600").spawn().unwrap();
    drop(lab);
    assert!(!dir.exists());
    assert!(!eventually("the command to end", async || guest.try_wait().unwrap()).await.success());
}

#[tokio::test]
async fn a_failed_start_quotes_the_log() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    fs::write(home.join("etcd"), "#!/bin/sh\necho 'disk on fire' >&2\nexit 3\n").unwrap();
    fs::set_permissions(home.join("etcd"), fs::Permissions::from_mode(0o755)).unwrap();
    for program in ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"] {
        symlink("etcd", home.join(program)).unwrap();
    }

    let output = up(home).env("KUBEBUILDER_ASSETS", home).output().await.unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    assert!(
        complaint.contains("etcd stopped") && complaint.contains("disk on fire"),
        "{complaint}"
    );
    assert!(entries(&home.join("tmp")).is_empty());
}

#[tokio::test]
async fn up_serves_portworx_with_its_configuration_and_its_verdict() {
    let home = TempDir::new().unwrap();
    let entrance = home.path().join("lab");
    let verdict = async |extra: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_haulout-lab"));
        let output = command.args(["verdict", "--dir"]).arg(&entrance).args(extra).output().await;
        let output = output.unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let mut lab = up(home.path()).args(["--portworx", "3", "--storageless", "1"]).spawn().unwrap();
    first_line(&mut lab).await;

    let config = fs::read_to_string(entrance.join("portworx.yaml")).unwrap();
    let config: serde_json::Value = serde_saphyr::from_str(&config).unwrap();
    assert_eq!(config["backends"][0]["source"], "builtin:portworx");
    let (is_whole, text) = verdict(&[]).await;
    assert!(
        is_whole && text.contains("storageless-1: PX-StoreV1\nvolumes: 7, not whole: 0"),
        "{text}"
    );
    assert!(!verdict(&["--converted"]).await.0);

    signal(&lab, Signal::TERM);
    assert!(lab.wait().await.unwrap().success());
    assert!(verdict(&[]).await.1.contains("no lab with storage is up"));
}

#[tokio::test]
async fn a_recycled_lab_has_only_the_crds_that_were_kept() {
    let crd = |kind: &str| {
        format!(
            "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: {kind}s.lab.dev}},
            spec: {{group: lab.dev, scope: Cluster, names: {{kind: {kind}, plural: {kind}s}},
            versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]}}}}"
        )
    };
    let first = Lab::start_recycled().await;
    for kind in ["kept", "edited", "other"] {
        first.apply(&crd(kind)).await;
    }
    first.keep_crd("kepts.lab.dev").await;
    first.keep_crd("editeds.lab.dev").await;
    first.kubectl(&["label", "crd", "editeds.lab.dev", "a=b"]).await;
    first.add_node("n1").await;
    first.add_deployment("web", 2).await;
    let (server, dir) = (first.kubeconfig(), first.dir().to_owned());
    drop(first);
    assert!(!dir.exists());

    let second = Lab::start_recycled().await;
    assert_eq!(second.kubeconfig(), server);
    let left = second.kubectl(&["get", "nodes,deployments,pods,crds", "-A", "-o", "name"]).await;
    assert_eq!(left, "customresourcedefinition.apiextensions.k8s.io/kepts.lab.dev\n");

    // Deleting keys would not undo this.
    second.kubectl(&["label", "namespace", "default", "a=b"]).await;
    drop(second);
    assert_ne!(Lab::start_recycled().await.kubeconfig(), server);
}
