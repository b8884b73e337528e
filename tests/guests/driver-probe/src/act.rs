//! What the probe does at the start of every call.

use serde::Deserialize;
use serde_json::Value;

use crate::bindings::haulout::plugin::{http, kubernetes::Collection, kubernetes_write, target};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Act {
    Fail(String),
    Trap,
    Pods,
    Post(String),
    Create(Write),
    Patch(Write),
    Delete(Write),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Write {
    api_version: Option<String>,
    resource: String,
    namespace: Option<String>,
    name: String,
    uid: String,
    body: Value,
}

impl Act {
    pub fn perform(&self) -> Result<String, String> {
        let written = match self {
            Self::Fail(message) => return Err(message.clone()),
            Self::Trap => std::process::abort(),
            Self::Pods => return Ok(target::pods().len().to_string()),
            Self::Post(path) => return post(path),
            Self::Create(it) => kubernetes_write::create(&it.collection(), &it.body.to_string()),
            Self::Patch(it) => {
                kubernetes_write::patch(&it.collection(), &it.name, &it.body.to_string())
            }
            Self::Delete(it) => kubernetes_write::delete(&it.collection(), &it.name, &it.uid)
                .map(|()| String::new()),
        };
        written.map_err(|error| format!("{error:?}"))
    }
}

impl Write {
    fn collection(&self) -> Collection {
        Collection {
            api_version: self.api_version.as_deref().unwrap_or("v1").into(),
            resource: self.resource.clone(),
            namespace: self.namespace.clone(),
        }
    }
}

fn post(path: &str) -> Result<String, String> {
    let response = http::send(&http::Request {
        endpoint: "api".into(),
        method: http::Method::Post,
        path: path.into(),
        query: Vec::new(),
        headers: Vec::new(),
        body: Vec::new(),
    });
    response.map(|response| response.status.to_string()).map_err(|error| format!("{error:?}"))
}
