//! `haulout crds`

use haulout_api::{is_our_definition, names::is_our_domain};
use haulout_operator::api;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use crate::{
    Verdict,
    connect::Connection,
    output::{self, Format},
};

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask the cluster whether a vendor has installed its own CRDs, and print ours regardless
    #[arg(long)]
    all: bool,
    /// The format to print in
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

pub async fn execute(connection: &Connection, args: Args) -> anyhow::Result<Verdict> {
    let cluster = if args.all { None } else { connection.open().await.ok() };
    let (mut crds, mut remarks) = (Vec::new(), Vec::new());
    for crd in haulout_api::crds() {
        let (name, is_shared) = (crd.name_any(), !args.all && !is_our_domain(&crd.spec.group));
        match &cluster {
            Some(direct) if is_shared && let Some(why) = objection(&direct.client, &name).await => {
                remarks.push(format!("{name} is left out: {why}"));
                continue;
            }
            None if is_shared => remarks.push(format!(
                "there is no kubeconfig to check with, so do not apply {name} where its vendor has \
                 installed one"
            )),
            _ => {}
        }
        crds.push(crd);
    }
    match args.output {
        Format::Json => {
            Format::Json.print(&json!({"apiVersion": "v1", "kind": "List", "items": crds}))?;
        }
        Format::Yaml => {
            for crd in &crds {
                output::line("---")?;
                Format::Yaml.print(crd)?;
            }
        }
    }
    remarks.iter().for_each(output::note);
    Ok(Verdict::Yes)
}

/// Why our definition of a vendor's kind must not be applied.
async fn objection(client: &Client, name: &str) -> Option<String> {
    let crds: Api<CustomResourceDefinition> = Api::all(client.clone());
    match api::call(crds.get_opt(name)).await {
        Ok(installed) => (!is_our_definition(&installed?))
            .then(|| "the cluster has its vendor's, and Haulout works with that".into()),
        Err(error) => Some(format!(
            "cannot tell whether its vendor has installed one ({error}); --all prints it regardless"
        )),
    }
}
