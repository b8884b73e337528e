//! Reads and writes objects of kinds that only the configuration knows.

use haulout_api::labels::is_object_name;
use haulout_core::{
    cluster::Uid,
    work::{Address, credential_in},
};
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject},
    core::DynamicResourceScope,
};
use serde_json::{Value, json};

use crate::{
    api::{self, ApiError},
    effects::Writer,
};

/// The objects that have the same kind and namespace as this one.
pub(crate) fn siblings<K>(client: &Client, address: &Address) -> Api<K>
where
    K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
{
    let Address { api_version, resource, namespace, .. } = address.clone();
    let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
    let (group, version) = (group.into(), version.into());
    let kind = ApiResource { group, version, api_version, kind: String::new(), plural: resource };
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), &namespace, &kind),
        None => Api::all_with(client.clone(), &kind),
    }
}

pub(crate) async fn read(client: &Client, address: &Address) -> Result<Option<Value>, ApiError> {
    // A name may come from anyone's owner reference, and becomes part of a URL.
    if !is_object_name(&address.name) {
        return Ok(None);
    }
    match api::call(siblings::<DynamicObject>(client, address).get(&address.name)).await {
        Err(ApiError::NotFound(_)) => Ok(None),
        found => Ok(Some(json!(found?))),
    }
}

impl Writer {
    /// Creates an object, unless it exists.
    pub async fn create(&self, address: &Address, object: Value) -> Result<(), ApiError> {
        let is_here = address.namespace.as_deref() == Some(&self.namespace);
        if let Some(field) = credential_in(&object).filter(|_| is_here) {
            return Err(ApiError::Refused(format!(
                "its {field} could reach the operator's own credentials; give it another namespace"
            )));
        }
        let object: DynamicObject =
            serde_json::from_value(object).map_err(|it| ApiError::Refused(it.to_string()))?;
        match self.send(siblings(&self.client, address).create(&api::post_params(), &object)).await
        {
            Ok(_) | Err(ApiError::Conflict(_)) => Ok(()),
            Err(ApiError::NotFound(why)) => Err(ApiError::NotFound(format!(
                "{why}; see that its namespace exists, and that {} has the resource {}",
                address.api_version, address.resource
            ))),
            Err(error) => Err(error),
        }
    }

    /// Deletes an object and what it owns, unless it is gone or another has taken its name.
    pub async fn delete(&self, address: &Address, uid: Uid) -> Result<(), ApiError> {
        let objects = siblings::<DynamicObject>(&self.client, address);
        match self.send(objects.delete(&address.name, &api::delete_params(&uid))).await {
            Err(error) if !error.is_stale() => Err(error),
            _ => Ok(()),
        }
    }
}
