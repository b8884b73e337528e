//! A process in place of a pod's container.

use std::{fs, path::PathBuf};

use haulout_lab::pods::node_of;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Volume};
use kube::ResourceExt;
use tokio::process::Command;

use crate::support::{NAMESPACE, Site, shell::HAULOUT};

/// The container's own arguments and variables, with its ports on loopback and its mounts in folders.
pub async fn command(site: &Site, pod: &Pod) -> Command {
    let spec = pod.spec.as_ref().unwrap();
    let (container, mut mounts) = (&spec.containers[0], Vec::new());
    for mount in container.volume_mounts.iter().flatten() {
        let volume = spec.volumes.iter().flatten().find(|it| it.name == mount.name).unwrap();
        mounts.push((&mount.mount_path, provide(site, pod, volume).await));
    }
    let is_port = |port: &str| {
        container.ports.iter().flatten().any(|it| it.container_port.to_string() == port)
    };
    let localize = |value: &str| {
        if value.strip_prefix("0.0.0.0:").is_some_and(is_port) {
            return "127.0.0.1:0".into();
        }
        let mounted = mounts.iter().find_map(|(path, folder)| {
            Some(format!("{}{}", folder.display(), value.strip_prefix(*path)?))
        });
        mounted.unwrap_or_else(|| value.into())
    };
    let mut command = site.command(HAULOUT);
    command.env_clear().env("HOSTNAME", pod.name_any());
    for arg in container.args.iter().flatten() {
        command.arg(match arg.split_once('=') {
            Some((flag, value)) => format!("{flag}={}", localize(value)),
            None => arg.clone(),
        });
    }
    for variable in container.env.iter().flatten() {
        command.env(&variable.name, localize(variable.value.as_deref().unwrap()));
    }
    command
}

/// The folder that stands in for a path on a node.
pub fn host_folder(site: &Site, node: &str, path: &str) -> PathBuf {
    site.dir().join(format!("{node}{path}"))
}

/// Makes a volume's folder, as far as the kubelet would have filled it by now.
async fn provide(site: &Site, pod: &Pod, volume: &Volume) -> PathBuf {
    let folder = match (&volume.host_path, volume.name.as_str()) {
        (Some(host), _) => host_folder(site, node_of(pod).unwrap(), &host.path),
        (_, "cache") => return env!("CARGO_TARGET_TMPDIR").into(),
        (_, "plugins") => return site.plugin_dir(),
        (_, name) => site.dir().join(pod.name_any()).join(name),
    };
    fs::create_dir_all(&folder).unwrap();
    if let Some(source) = &volume.config_map {
        let map = site.get::<ConfigMap>(&format!("{NAMESPACE}/{}", source.name)).await;
        map.data
            .iter()
            .flatten()
            .for_each(|(key, text)| fs::write(folder.join(key), text).unwrap());
    }
    let sources = volume.projected.iter().flat_map(|it| it.sources.iter().flatten());
    for token in sources.filter_map(|source| source.service_account_token.as_ref()) {
        let Some(audience) = &token.audience else { continue };
        let account = pod.spec.as_ref().unwrap().service_account_name.as_ref().unwrap();
        let line = format!(
            "create token {account} --namespace={NAMESPACE} --audience={audience} \
             --bound-object-kind=Pod --bound-object-name={}",
            pod.name_any()
        );
        let issued = site.kubectl(&line.split(' ').collect::<Vec<_>>()).await;
        fs::write(folder.join(&token.path), issued).unwrap();
    }
    folder
}
