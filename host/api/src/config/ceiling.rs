//! The most that a configuration may grant. It is set at install time, out of a ConfigMap's reach.

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::{
    ConfigError, Document, Grants, KubernetesGrant,
    validate::{self, At, Verdict},
};

/// Stands for every URL.
pub(super) const ANY_URL: &str = "*";
const FIX: &str = "is beyond the ceiling set at install time; remove it, or add it to";

/// What may be granted. The default is nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ceiling {
    /// Reads from the Kubernetes API, and drivers' writes.
    pub kubernetes: Vec<KubernetesGrant>,
    /// The URLs at or below which endpoints may lie, or `*`.
    pub http: Vec<String>,
    /// The Secrets that entries may name: `NAME` in the operator's namespace, or `NAMESPACE/NAME`.
    pub secrets: Vec<String>,
}

impl Ceiling {
    /// Reads and validates a ceiling, in YAML or JSON.
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        let ceiling = Document::read_as(text)?;
        validate::ceiling(&ceiling).map_err(|(path, why)| ConfigError::at(text, path, why))?;
        Ok(ceiling)
    }

    /// Refuses grants that exceed it, with the path below `grants` of the first that does.
    pub fn admit(&self, grants: &Grants) -> Verdict {
        let root = At::default();
        root.key("kubernetes").each(&grants.kubernetes, |at, grant| self.admit_rule(at, grant))?;
        root.key("http").each(&grants.http, |at, grant| {
            let is_covered = Url::parse(&grant.url).is_ok_and(|url| {
                self.http.iter().any(|top| top == ANY_URL || is_at_or_below(&url, top))
            });
            at.key("url").require(is_covered, format!("{} {FIX} grantCeiling.http", grant.url))?;
            let secret = grant.bearer_secret.as_ref();
            secret.map_or(Ok(()), |secret| {
                self.admit_secret(&secret.listed_name())
                    .or_else(|why| at.key("bearerSecret").require(false, why))
            })
        })
    }

    /// Refuses a Secret that it does not list.
    pub fn admit_secret(&self, name: &str) -> Result<(), String> {
        let is_listed = self.secrets.iter().any(|listed| listed == name);
        is_listed.then_some(()).ok_or_else(|| format!("Secret {name} {FIX} grantCeiling.secrets"))
    }

    /// Each request may be covered by a different rule, as in RBAC.
    fn admit_rule(&self, at: &At, grant: &KubernetesGrant) -> Verdict {
        let places: Vec<Option<&str>> = match &grant.namespaces {
            Some(names) => names.iter().map(|name| Some(name.as_str())).collect(),
            None => vec![None],
        };
        for (group, resource) in grant.kinds() {
            for (&verb, &place) in
                grant.verbs.iter().flat_map(|v| places.iter().map(move |p| (v, p)))
            {
                if !self.kubernetes.iter().any(|rule| rule.allows(verb, group, resource, place)) {
                    let kind = format!("{resource}.{group}");
                    let place = place.map_or("across the cluster".into(), |n| format!("in {n}"));
                    let asked = format!("{verb} {} {place}", kind.trim_end_matches('.'));
                    return at.require(false, format!("{asked} {FIX} grantCeiling.kubernetes"));
                }
            }
        }
        Ok(())
    }
}

/// Whether `url` has the origin of `top`, and a path that begins with its whole segments.
pub fn is_at_or_below(url: &Url, top: &str) -> bool {
    Url::parse(top).is_ok_and(|top| {
        let below = url.path().strip_prefix(top.path().trim_end_matches('/'));
        top.origin() == url.origin()
            && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

/// Whether a request to `url` stays on this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CEILING: &str = "
kubernetes:
  - {apiGroups: [''], resources: [configmaps], verbs: [get], namespaces: [ops, dev]}
  - {apiGroups: [''], resources: [configmaps], verbs: [list], namespaces: [ops]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list]}
http: ['https://a.example/v1/']
secrets: [api]
";

    /// Where grants first exceed a ceiling, and what is said of that before the fix.
    fn excess(ceiling: &str, grants: &str) -> Option<String> {
        let grants = Document::read_as(grants).unwrap();
        let (path, message) = Ceiling::parse(ceiling).unwrap().admit(&grants).err()?;
        Some(format!("{}: {}", path.join("."), message.split_once(FIX).unwrap().0.trim_end()))
    }

    #[test]
    fn every_read_must_be_covered_by_some_rule() {
        for (group, resources, verbs, namespaces, expected) in [
            ("''", "configmaps", "get, list", Some("ops"), None),
            ("apps", "deployments", "list", Some("any"), None),
            ("apps", "deployments", "list", None, None),
            ("''", "configmaps", "get, list", Some("ops, dev"), Some("list configmaps in dev")),
            ("''", "configmaps", "get", None, Some("get configmaps across the cluster")),
            ("''", "configmaps, pods", "get", Some("ops"), Some("get pods in ops")),
            ("apps", "configmaps", "get", Some("ops"), Some("get configmaps.apps in ops")),
        ] {
            let scope = namespaces.map(|all| format!(", namespaces: [{all}]")).unwrap_or_default();
            let rule = format!("apiGroups: [{group}], resources: [{resources}], verbs: [{verbs}]");
            let found = excess(CEILING, &format!("kubernetes: [{{{rule}{scope}}}]"));
            assert_eq!(found, expected.map(|read| format!("kubernetes.0: {read}")), "{rule}");
        }
    }

    #[test]
    fn an_endpoint_must_lie_at_or_below_a_listed_url() {
        for (url, is_admitted) in [
            ("https://a.example/v1", true),
            ("https://A.example:443/v1/tickets", true),
            ("https://a.example/v10", false),
            ("https://a.example/v1/../admin", false),
            ("https://a.example/v1/%2e%2e/admin", false),
            ("http://a.example/v1", false),
            ("https://a.example:8443/v1", false),
            ("https://a.example.org/v1", false),
        ] {
            let grants = format!("http: [{{name: api, url: '{url}'}}]");
            let expected = (!is_admitted).then(|| format!("http.0.url: {url}"));
            assert_eq!(excess(CEILING, &grants), expected);
            assert_eq!(excess("http: ['*']", &grants), None);
            assert!(excess("", &grants).is_some());
        }
    }

    #[test]
    fn a_secret_must_be_listed_even_where_every_url_is() {
        let secret = "bearerSecret: {name: api, key: k}";
        let grants = format!("http: [{{name: a, url: 'https://a.example/v1', {secret}}}]");
        assert_eq!(excess(CEILING, &grants), None);
        assert_eq!(excess("http: ['*']", &grants).unwrap(), "http.0.bearerSecret: Secret api");
    }

    #[test]
    fn a_ceiling_is_validated_like_a_grant() {
        for (text, expected) in [
            ("secret: [a]", r#"line 1: secret: unknown key "secret"; did you mean "secrets"?"#),
            ("secrets: ['*']", r#"line 1: secrets[0]: "*" is not a Secret's name"#),
            ("http:\n- a.example", "line 2: http[0]: expected a URL"),
            (
                "kubernetes: [{apiGroups: [''], resources: [secrets], verbs: [get]}]",
                "line 1: kubernetes[0].resources[0]: plugins never see credentials",
            ),
        ] {
            let error = Ceiling::parse(text).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
