//! The operator's writes, each with the precondition that the real one sends.

use std::sync::Arc;

use haulout_api::{
    external_drain::ExternalDrain, maintenance::NodeMaintenance,
    maintenance_request::MaintenanceRequest, node_drain::NodeDrain,
    quarantine_drain::QuarantineDrain, validation::ValidationRequest,
};
use haulout_core::{
    cluster::{Node, Pod},
    drain::{Method, Reply},
    holds::NodeEdit,
    migration::Amendment,
    replacement,
    slots::Ledger,
    work::{Address, finalizer},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Act, ApiError, Bound, ONLY, Resource, Versioned, World, index_of, requests::raise_generation,
};
use crate::operator::Work;

impl World {
    pub fn store_status<W: Work>(
        &mut self,
        act: &Act,
        request: &Versioned<W>,
        status: W::Status,
    ) -> Result<Versioned<W>, ApiError> {
        let before = self.api.expect::<W>(request.value.name(), request.version)?;
        let stored = self.update(before.with_status(status));
        self.audit_status(act, &*before, &*stored.value);
        Ok(stored)
    }

    pub fn set_finalizer<W: Work>(
        &mut self,
        request: &Versioned<W>,
        is_wanted: bool,
    ) -> Result<Versioned<W>, ApiError> {
        let mut request = W::clone(&*self.api.expect(request.value.name(), request.version)?);
        if is_wanted && request.is_deleted() {
            return Err(ApiError::Refused);
        }
        request.meta_mut().finalizers = is_wanted.then(|| vec![finalizer(W::KIND).into()]);
        if is_wanted {
            self.audit.protected.insert(request.uid().into());
        }
        Ok(self.update(request))
    }

    pub fn amend(
        &mut self,
        Amendment { drain, annotations, spec }: Amendment,
    ) -> Result<(), ApiError> {
        let version = drain.metadata.resource_version.as_ref().and_then(|it| it.parse().ok());
        let mut drain = NodeDrain::clone(&*self.api.expect(drain.name(), version.unwrap_or(0))?);
        let all = drain.metadata.annotations.get_or_insert_default();
        for (key, value) in annotations {
            match value {
                Some(value) => all.insert(key.into(), value),
                None => all.remove(key),
            };
        }
        if let Some(spec) = spec {
            drain.spec = spec;
            raise_generation(&mut drain);
        }
        self.update(drain);
        Ok(())
    }

    pub fn edit_node(
        &mut self,
        act: &Act,
        version: u64,
        edit: NodeEdit,
    ) -> Result<Versioned<Node>, ApiError> {
        let (before, index) = (self.api.expect::<Node>(&edit.node, version)?, index_of(&edit.node));
        let mut node = Node::clone(&before);
        edit.apply_to(&mut node);
        if node.unschedulable != before.unschedulable {
            self.machines[index].cordoned_at = self.now;
        }
        if node == *before {
            self.is_stirred = true;
            return Ok(Versioned { value: before, version });
        }
        let stored = self.api.put(&before.name, node);
        self.audit_node(act, &before, &stored.value);
        Ok(stored)
    }

    pub fn replace_ledger(
        &mut self,
        act: &Act,
        version: Option<u64>,
        ledger: Ledger,
    ) -> Result<Versioned<Ledger>, ApiError> {
        let before = self.ledger();
        let stored = self.api.swap(ONLY, version, ledger)?;
        self.audit_ledger(act, &before, &stored.value);
        Ok(stored)
    }

    pub fn ledger(&self) -> Arc<Ledger> {
        self.api.tables.value(ONLY).cloned().unwrap_or_default()
    }

    /// Removes the pod of this name, if it has the UID that is given.
    pub fn remove_pod(
        &mut self,
        act: &Act,
        seen: &Pod,
        uid: Option<&str>,
        method: Method,
    ) -> Reply {
        let Some(pod) = self.api.tables.value::<Bound<Pod>>(&seen.name).cloned() else {
            return Reply::Gone;
        };
        // The API server spends a budget before it compares UIDs.
        if matches!(method, Method::Evict(_)) && !self.may_evict(&pod.it) {
            return Reply::Refused("it would violate a disruption budget".into());
        }
        if uid.is_some_and(|uid| uid != pod.it.uid) {
            return Reply::Refused("the precondition on its UID failed".into());
        }
        self.audit_removal(act, seen, &pod, method);
        match method {
            Method::ForceDelete => self.api.remove::<Bound<Pod>>(&seen.name),
            Method::SetAside => {
                self.patch_pod(seen, replacement::set_aside(seen).unwrap_or_default()).ok();
            }
            Method::Evict(_) | Method::Delete(_) => self.terminate(&pod),
        }
        Reply::Accepted
    }

    pub fn read_object(&self, address: &Address) -> Option<Value> {
        let (tables, name) = (&self.api.tables, &address.name);
        match &*address.resource {
            "validationrequests" => tables.value::<ValidationRequest>(name).map(|it| json!(it)),
            "nodemaintenances" => tables.value::<NodeMaintenance>(name).map(|it| json!(it)),
            "maintenancerequests" => tables.value::<MaintenanceRequest>(name).map(|it| json!(it)),
            _ => tables.value::<Value>(&key(address)).map(|it| Value::clone(it)),
        }
    }

    /// Creates an object, unless it exists.
    pub fn create_object(
        &mut self,
        act: &Act,
        address: &Address,
        mut object: Value,
    ) -> Result<(), ApiError> {
        if address.resource == "validationrequests" {
            self.create(ValidationRequest::deserialize(object).map_err(|_| ApiError::Refused)?)
                .ok();
            return Ok(());
        }
        if address.resource == "nodemaintenances" {
            let request = NodeMaintenance::deserialize(object).map_err(|_| ApiError::Refused)?;
            if self.create(request.clone()).is_ok() {
                self.audit_turn(act, &request);
            }
            return Ok(());
        }
        object["metadata"]["uid"] = self.api.new_uid().into();
        if self.api.swap(&key(address), None, object).is_ok() {
            self.audit_creation(act, address);
        }
        Ok(())
    }

    /// Deletes an object, unless it is gone or another has taken its name.
    pub fn delete_object(&mut self, act: &Act, address: &Address, uid: &str) {
        match &*address.resource {
            "validationrequests" => drop(self.delete::<ValidationRequest>(&address.name, uid)),
            "nodemaintenances" => {
                self.delete::<NodeMaintenance>(&address.name, uid).ok();
                self.audit_release(act, &address.name);
            }
            "externaldrains" => drop(self.delete::<ExternalDrain>(&address.name, uid)),
            "quarantinedrains" => drop(self.delete::<QuarantineDrain>(&address.name, uid)),
            _ if self.read_object(address).is_some_and(|it| it["metadata"]["uid"] == uid) => {
                self.api.remove::<Value>(&key(address));
            }
            _ => {}
        }
    }
}

fn key(address: &Address) -> String {
    format!("{}/{}", address.resource, address.name)
}
