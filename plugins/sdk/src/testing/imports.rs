//! The host's interfaces, with the signatures of the generated bindings, served from a [`Host`].

use std::cell::RefCell;

use super::Host;
use crate::Need;
use crate::bindings::lifecycle::KubernetesNeed;
use crate::bindings::wit::kubernetes::Collection;
use crate::kubernetes::group_of;

thread_local! {
    static SERVING: RefCell<Option<Host>> = const { RefCell::new(None) };
}

/// Runs `call` with `host` serving, and leaves in `host` what the call did.
pub(super) fn serve<T>(host: &mut Host, call: impl FnOnce() -> T) -> T {
    SERVING.set(Some(host.clone()));
    let answer = call();
    if let Some(served) = SERVING.take() {
        *host = served;
    }
    answer
}

#[expect(clippy::expect_used, reason = "a mistake in a test, which should fail it")]
pub(super) fn with_host<T>(import: impl FnOnce(&mut Host) -> T) -> T {
    SERVING.with_borrow_mut(|host| {
        import(host.as_mut().expect("outside WebAssembly, run the plugin through `testing::Host`"))
    })
}

impl Host {
    fn require(&mut self, need: Need) -> bool {
        let covers = |grant: &Need| match (grant, &need) {
            (Need::Kubernetes(grant), Need::Kubernetes(need)) => {
                (&grant.api_group, &grant.resource) == (&need.api_group, &need.resource)
                    && need.verbs.iter().all(|verb| grant.verbs.contains(verb))
            }
            _ => *grant == need,
        };
        let granted = self.grants.iter().chain(&self.declared).any(covers);
        if !granted {
            self.trace.denied.get_or_insert(need);
        }
        granted
    }

    pub(super) fn require_verb(&mut self, verb: &str, collection: &Collection) -> bool {
        self.require(Need::Kubernetes(KubernetesNeed {
            api_group: group_of(&collection.api_version).into(),
            resource: collection.resource.clone(),
            verbs: vec![verb.into()],
        }))
    }

    fn read_api(&mut self, verb: &str, resource: &str) -> Result<(), String> {
        self.trace.reads.push(format!("{verb} {resource}"));
        self.outage.clone().map_or(Ok(()), Err)
    }
}

pub mod log {
    use crate::log::Level;

    pub fn write(level: Level, message: &str) {
        // A plugin may log while it is configured, when no host is serving.
        super::SERVING.with_borrow_mut(|host| {
            if let Some(host) = host {
                host.trace.logs.push((level, message.into()));
            }
        });
    }
}

pub mod target {
    use super::with_host;
    use crate::target::Resident;

    pub fn pods() -> Vec<Resident> {
        with_host(|host| {
            let residents = host.residents.iter();
            residents.map(|(pod, leaves)| Resident { pod: pod.to_pod(), leaves: *leaves }).collect()
        })
    }

    pub fn departing_nodes() -> Vec<String> {
        with_host(|host| host.departing.clone())
    }

    pub fn node_object() -> Result<String, String> {
        with_host(|host| host.read_api("get", "nodes").map(|()| host.node.json.to_string()))
    }

    pub fn pod_objects() -> Result<Vec<String>, String> {
        with_host(|host| {
            host.read_api("list", "pods")?;
            Ok(host.residents.iter().map(|(pod, _)| pod.json.to_string()).collect())
        })
    }
}

pub mod kubernetes {
    use super::{Host, with_host};
    use crate::bindings::wit::kubernetes::{Collection, Error, Page, Query};
    use crate::testing::{Object, query};

    const LARGEST_PAGE: u32 = 500;

    pub fn get(collection: &Collection, name: &str) -> Result<Option<String>, Error> {
        with_host(|host| {
            let key = (collection.namespace.as_deref().unwrap_or_default(), name);
            let object = read(host, "get", collection)?.find(|object| object.key() == key);
            Ok(object.map(|object| object.json.to_string()))
        })
    }

    pub fn list(collection: &Collection, query: &Query) -> Result<Page, Error> {
        let selects = query::selection(query).map_err(Error::Failed)?;
        let start = query.cursor.as_ref().and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
        let size = query.limit.unwrap_or(LARGEST_PAGE).clamp(1, LARGEST_PAGE) as usize;
        with_host(|host| {
            let mut rest = read(host, "list", collection)?.filter(|o| selects(&o.json)).skip(start);
            let items = rest.by_ref().take(size).map(|object| object.json.to_string()).collect();
            Ok(Page { items, next: rest.next().map(|_| (start + size).to_string()) })
        })
    }

    fn read<'a>(
        host: &'a mut Host,
        verb: &str,
        collection: &'a Collection,
    ) -> Result<impl Iterator<Item = &'a Object>, Error> {
        host.require_verb(verb, collection);
        host.read_api(verb, &collection.resource).map_err(Error::Failed)?;
        Ok(host.objects.iter().filter(move |object| object.is_in(collection)))
    }
}

pub mod kubernetes_write {
    pub use crate::testing::writes::{create, delete, patch};
}

pub mod storage {
    use super::{Need, with_host};
    use crate::storage::View;

    pub fn read() -> Result<Vec<View>, String> {
        with_host(|host| {
            host.require(Need::Storage);
            host.trace.storage_reads += 1;
            host.storage_outage.clone().map_or_else(|| Ok(host.views.clone()), Err)
        })
    }
}

pub mod http {
    use super::{Need, with_host};
    use crate::bindings::wit::http::{Error, Request, Response};

    pub fn send(request: &Request) -> Result<Response, Error> {
        with_host(|host| {
            host.require(Need::http(&request.endpoint));
            host.trace.requests.push(request.clone());
            let reply = host.replies.get(&(request.endpoint.clone(), request.path.clone()));
            match (reply, host.servers.get(&request.endpoint)) {
                (Some(reply), _) => Ok(reply.clone()),
                (None, Some(server)) => server.0.borrow_mut()(request)
                    .ok_or_else(|| Error::NoReply("it was lost".into())),
                (None, None) => {
                    Err(Error::NotSent(format!("no reply is set for `{}`", request.path)))
                }
            }
        })
    }
}

pub mod files {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::{Need, with_host};
    use crate::bindings::wit::files::Error;

    pub fn read(directory: &str, path: &str) -> Result<Vec<u8>, Error> {
        with_host(|host| {
            host.require(Need::files(directory));
            host.files.get(&(directory.into(), path.into())).cloned().ok_or(Error::NotFound)
        })
    }

    pub fn list(directory: &str, path: &str) -> Result<Vec<String>, Error> {
        with_host(|host| {
            host.require(Need::files(directory));
            let names: BTreeSet<String> = (host.files.keys())
                .filter(|(granted, _)| granted == directory)
                .filter_map(|(_, file)| Path::new(file).strip_prefix(path).ok()?.iter().next())
                .map(|name| name.to_string_lossy().into())
                .collect();
            let exists = path.is_empty() || !names.is_empty();
            exists.then(|| names.into_iter().collect()).ok_or(Error::NotFound)
        })
    }
}
