//! An API server in memory, which serves a case's objects to the sandbox's own client.

use std::{
    collections::{BTreeMap, HashMap},
    convert::Infallible,
    sync::Arc,
};

use haulout_api::{
    labels::{Labels, Selector},
    names,
};
use http::{Request, Response, StatusCode, Uri};
use kube::{api::ApiResource, client::Body, core::GroupVersionKind};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::form_urlencoded;

use crate::{
    object::{DEFAULT_NAMESPACE, text},
    source::Flaw,
};

type Reply = Result<Value, (StatusCode, Value)>;

/// The objects of one case.
#[derive(Debug, Default)]
pub(crate) struct Cluster {
    /// By API version, kind, namespace and name, which is the order of a list.
    objects: BTreeMap<[String; 4], Value>,
    /// Resources that are not served, each as `plural.group`.
    unknown: Vec<String>,
}

/// What the path of a request names.
struct Route<'a> {
    api_version: String,
    group: &'a str,
    namespace: Option<&'a str>,
    resource: &'a str,
    name: Option<&'a str>,
}

impl Cluster {
    pub fn without(unknown: Vec<String>) -> Self {
        Self { unknown, ..Self::default() }
    }

    pub fn add(&mut self, object: Value) -> Result<(), Flaw> {
        let key = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"]
            .map(|pointer| text(&object, pointer).to_owned());
        let twice = format!("the case already has the {} {:?}; keep one", key[1], key[3]);
        self.objects.insert(key, object).map_or(Ok(()), |_| Err(Flaw::new(twice)))
    }

    /// Every object, with those of one kind sorted by namespace and name.
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.values()
    }

    pub fn connect(self: Arc<Self>) -> haulout_runtime::Cluster {
        let service = tower::service_fn(move |request: Request<Body>| {
            let (status, body) =
                self.serve(request.uri()).map_or_else(|no| no, |body| (StatusCode::OK, body));
            let mut response = Response::new(Body::from(body.to_string().into_bytes()));
            *response.status_mut() = status;
            std::future::ready(Ok::<_, Infallible>(response))
        });
        let client = kube::Client::new(service, DEFAULT_NAMESPACE);
        haulout_runtime::Cluster { client, namespace: names::DEFAULT_NAMESPACE.into() }
    }

    fn serve(&self, uri: &Uri) -> Reply {
        let segments: Vec<&str> = uri.path().split('/').skip(1).collect();
        let route = Route::parse(&segments).filter(|route| {
            let name = format!("{}.{}", route.resource, route.group);
            !self.unknown.iter().any(|unknown| unknown == name.trim_end_matches('.'))
        });
        let route = route.ok_or((StatusCode::NOT_FOUND, Value::Null))?;
        let mut collection = self.collection(&route);
        let Some(name) = route.name else {
            return list(collection, uri.query().unwrap_or_default())
                .map_err(|message| (StatusCode::BAD_REQUEST, json!({"message": message})));
        };
        let name = percent_decode_str(name).decode_utf8_lossy();
        let is_meant = |object: &&Value| {
            text(object, "/metadata/name") == name
                && (route.namespace.is_some() || text(object, "/metadata/namespace").is_empty())
        };
        (collection.find(is_meant).cloned())
            .ok_or_else(|| (StatusCode::NOT_FOUND, json!({"details": {"name": name}})))
    }

    fn collection(&self, route: &Route) -> impl Iterator<Item = &Value> {
        let defined = self.objects().find(|object| {
            object["kind"] == "CustomResourceDefinition"
                && text(object, "/spec/group") == route.group
                && text(object, "/spec/names/plural") == route.resource
        });
        let is_of_resource = move |kind: &str| match defined {
            Some(definition) => text(definition, "/spec/names/kind") == kind,
            None => {
                ApiResource::from_gvk(&GroupVersionKind::gvk("", "", kind)).plural == route.resource
            }
        };
        self.objects.iter().filter_map(move |([api_version, kind, namespace, _], object)| {
            // As with kubectl, an object that names no namespace is in the default one.
            let namespace = if namespace.is_empty() { DEFAULT_NAMESPACE } else { namespace };
            let is_in_scope = route.namespace.is_none_or(|wanted| wanted == namespace);
            (*api_version == route.api_version && is_in_scope && is_of_resource(kind))
                .then_some(object)
        })
    }
}

impl<'a> Route<'a> {
    fn parse(segments: &[&'a str]) -> Option<Self> {
        let (api_version, group, rest) = match segments {
            ["api", version, rest @ ..] => ((*version).into(), "", rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), *group, rest),
            _ => return None,
        };
        let (namespace, resource, name) = match rest {
            ["namespaces", namespace, resource, name @ ..] => (Some(*namespace), resource, name),
            [resource, name @ ..] => (None, resource, name),
            [] => return None,
        };
        Some(Self { api_version, group, namespace, resource, name: name.first().copied() })
    }
}

/// One page. Its cursor is the number of objects before the next.
fn list<'a>(collection: impl Iterator<Item = &'a Value>, query: &str) -> Result<Value, String> {
    let query: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
    let given = |key: &str| query.get(key).filter(|value| !value.trim().is_empty());
    let number = |key: &str| {
        let parsed = given(key).map(|value| value.parse::<usize>()).transpose();
        parsed.map_err(|_| format!("{key} is not valid"))
    };
    let labels = given("labelSelector").map(|text| text.parse::<Selector>()).transpose();
    let labels = labels.map_err(|error| error.to_string())?.unwrap_or_default();
    let terms = given("fieldSelector").into_iter().flat_map(|text| text.split_terminator(','));
    let fields = terms.map(FieldTerm::parse).collect::<Result<Vec<_>, _>>()?;
    let (start, limit) = (number("continue")?.unwrap_or(0), number("limit")?);

    let mut selected = collection
        .filter(|object| {
            let theirs = serde_json::from_value::<Labels>(object["metadata"]["labels"].clone());
            labels.matches(&theirs.unwrap_or_default())
                && fields.iter().all(|term| term.holds_for(object))
        })
        .skip(start);
    let items: Vec<_> = selected.by_ref().take(limit.unwrap_or(usize::MAX)).collect();
    let next = selected.next().map(|_| (start + items.len()).to_string());
    Ok(json!({"metadata": {"continue": next}, "items": items}))
}

/// One term of a field selector.
struct FieldTerm<'a> {
    path: &'a str,
    is_equal: bool,
    value: &'a str,
}

impl<'a> FieldTerm<'a> {
    fn parse(term: &'a str) -> Result<Self, String> {
        let split = |(operator, is_equal)| {
            term.split_once(operator).map(|(path, value)| Self { path, is_equal, value })
        };
        ([("!=", false), ("==", true), ("=", true)].into_iter().find_map(split))
            .ok_or_else(|| format!("cannot read the field selector {term:?}"))
    }

    fn holds_for(&self, object: &Value) -> bool {
        let matches = match self.path.split('.').fold(object, |value, key| &value[key]) {
            // The API server leaves out a field that has its type's zero value.
            Value::Null => matches!(self.value, "" | "false" | "0"),
            Value::String(text) => text == self.value,
            other => self.value.parse::<Value>().is_ok_and(|value| value == *other),
        };
        matches == self.is_equal
    }
}
