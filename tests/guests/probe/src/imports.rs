//! Acts that use the host's interfaces. Each reports what it got, and swallows every error that it
//! is given the chance to.

use std::fmt::Debug;

use serde::Deserialize;
use serde_json::json;

use crate::bindings::haulout::plugin::{files, http, kubernetes, storage, target};

fn report(result: Result<String, impl Debug>) -> String {
    result.unwrap_or_else(|error| format!("error: {error:?}"))
}

fn json_array(items: &[String]) -> String {
    format!("[{}]", items.join(","))
}

pub fn pods() -> String {
    let name =
        |resident: target::Resident| format!("{}/{}", resident.pod.namespace, resident.pod.name);
    target::pods().into_iter().map(name).collect::<Vec<_>>().join(",")
}

pub fn departing_nodes() -> String {
    target::departing_nodes().join(",")
}

pub fn storage() -> String {
    let count = |view: storage::View| format!("{}:{}", view.name, view.volumes.len());
    report(storage::read().map(|views| views.into_iter().map(count).collect::<Vec<_>>().join(",")))
}

pub fn node_object() -> String {
    report(target::node_object())
}

pub fn pod_objects() -> String {
    report(target::pod_objects().map(|pods| json_array(&pods)))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Kubernetes {
    api_version: Option<String>,
    resource: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    label_selector: Option<String>,
    field_selector: Option<String>,
    limit: Option<u32>,
    cursor: Option<String>,
}

impl Kubernetes {
    pub fn get(&self) -> String {
        let object = kubernetes::get(&self.collection(), self.name.as_deref().unwrap_or("probe"));
        report(object.map(|object| object.unwrap_or_else(|| "null".into())))
    }

    pub fn list(&self) -> String {
        let query = kubernetes::Query {
            label_selector: self.label_selector.clone(),
            field_selector: self.field_selector.clone(),
            limit: self.limit,
            cursor: self.cursor.clone(),
        };
        report(kubernetes::list(&self.collection(), &query).map(|page| {
            format!(r#"{{"items":{},"next":{}}}"#, json_array(&page.items), json!(page.next))
        }))
    }

    fn collection(&self) -> kubernetes::Collection {
        kubernetes::Collection {
            api_version: self.api_version.as_deref().unwrap_or("v1").into(),
            resource: self.resource.as_deref().unwrap_or("configmaps").into(),
            namespace: self.namespace.clone(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    endpoint: Option<String>,
    path: String,
    query: Vec<(String, String)>,
    headers: Vec<(String, String)>,
    body: Option<String>,
}

impl Http {
    pub fn send(&self) -> String {
        let response = http::send(&http::Request {
            endpoint: self.endpoint.as_deref().unwrap_or("api").into(),
            method: if self.body.is_some() { http::Method::Post } else { http::Method::Get },
            path: self.path.clone(),
            query: self.query.clone(),
            headers: self.headers.clone(),
            body: self.body.clone().unwrap_or_default().into_bytes(),
        });
        report(response.map(|http::Response { status, headers, body }| {
            let headers: serde_json::Value = headers.into_iter().collect();
            let body = String::from_utf8_lossy(&body);
            json!({"status": status, "headers": headers, "body": body}).to_string()
        }))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Files {
    directory: Option<String>,
    path: String,
}

impl Files {
    pub fn read(&self) -> String {
        let contents = files::read(self.directory(), &self.path);
        report(contents.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub fn list(&self) -> String {
        report(files::list(self.directory(), &self.path).map(|names| names.join(",")))
    }

    fn directory(&self) -> &str {
        self.directory.as_deref().unwrap_or("data")
    }
}
