//! Where in an OCI registry a plugin is, and how to reach it.

use std::{fmt, str::FromStr};

use serde::Deserialize;
use url::Url;

use crate::units::Duration;

/// `HOST/REPOSITORY`, with a tag, a digest or both. Each part is safe in a URL's path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    host: String,
    repository: String,
    tag: Option<String>,
    digest: Option<String>,
}

impl Reference {
    /// The registry's host, with its port if it has one.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The repository within the registry.
    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// The digest that the manifest must have, from `sha256:` on.
    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    /// What to ask the registry for. Beside a digest, a tag is only a comment.
    pub fn version(&self) -> &str {
        self.digest().or(self.tag.as_deref()).unwrap_or_default()
    }

    /// What all of its versions have in common: `HOST/REPOSITORY`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.host, self.repository)
    }

    /// Whether `text` is a digest in the one form that we verify.
    pub fn is_digest(text: &str) -> bool {
        text.strip_prefix("sha256:").is_some_and(|hex| {
            hex.len() == 64 && hex.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
        })
    }
}

impl FromStr for Reference {
    /// It does not quote the text, which may have a password in it.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
        let text = text.strip_prefix("oci://").unwrap_or(text);
        require(!text.contains("://"), "leave out http:// and https://")?;
        let (host, path) = text.split_once('/').unwrap_or_default();
        require(!host.contains('@'), "leave out the user and the password")?;
        require(
            is_host(host),
            "begin with the registry's host, as in registry.example.com/team/check:1.0",
        )?;
        let (path, digest) = split(path, '@');
        let (repository, tag) = split(path, ':');
        require(
            repository.len() <= 255 && repository.split('/').all(is_segment),
            "write the repository in lowercase letters and digits, with . _ - or / between them",
        )?;
        require(tag.or(digest).is_some(), "end with :TAG or @sha256:DIGEST")?;
        require(
            tag.is_none_or(is_tag),
            "write the tag in up to 128 letters, digits and _ . -, with neither . nor - first",
        )?;
        require(
            digest.is_none_or(Self::is_digest),
            "write the digest as sha256: and 64 lowercase hexadecimal digits",
        )?;
        Ok(Self {
            host: host.to_ascii_lowercase(),
            repository: repository.into(),
            tag: tag.map(Into::into),
            digest: digest.map(Into::into),
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

fn split(text: &str, at: char) -> (&str, Option<&str>) {
    text.split_once(at).map_or((text, None), |(before, after)| (before, Some(after)))
}

/// As for container images, a bare word is a repository's first segment and not a host.
fn is_host(host: &str) -> bool {
    (host.contains(['.', ':']) || host == "localhost")
        && host.len() <= 255
        && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c))
        && Url::parse(&format!("https://{host}")).is_ok()
}

fn is_segment(segment: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    segment.starts_with(is_plain)
        && segment.ends_with(is_plain)
        && segment.chars().all(|c| is_plain(c) || "._-".contains(c))
}

fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// How to pull an `oci://` source.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct RegistrySettings {
    /// A `kubernetes.io/dockerconfigjson` Secret in the operator's namespace.
    pub pull_secret: Option<String>,
    /// PEM certificates to trust besides the system's.
    pub ca_bundle: Option<String>,
    /// Whether the registry has no TLS.
    pub plain_http: bool,
    /// How often a tag is looked up again. Zero for never.
    pub refresh: Duration,
    /// The time for one pull, from the login to the last byte.
    pub timeout: Duration,
}

impl Default for RegistrySettings {
    fn default() -> Self {
        Self {
            pull_secret: None,
            ca_bundle: None,
            plain_http: false,
            refresh: Duration::from_secs(300),
            timeout: Duration::from_secs(60),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_prints_as_it_was_written() {
        let digest = format!("sha256:{}", "0a".repeat(32));
        for (text, version) in [
            ("registry.example.com/team/check:1.0".to_owned(), "1.0"),
            ("localhost/check:V_1".into(), "V_1"),
            (format!("[::1]:5000/a.b/c-d@{digest}"), &digest),
            (format!("registry:5000/check:1.0@{digest}"), &digest),
        ] {
            let reference: Reference = text.parse().unwrap();
            assert_eq!((reference.to_string(), reference.version()), (text, version));
        }
    }

    #[test]
    fn a_password_in_a_source_is_not_quoted_back() {
        for scheme in ["oci://", "https://", "configmap:", ""] {
            let source = format!("{scheme}me:hunter2@r.example/check:1");
            let error = source.parse::<crate::config::Source>().unwrap_err();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_faulty_reference_is_told_its_fix() {
        for (text, fix) in [
            ("", "begin with the registry's host"),
            ("team/check:1", "begin with the registry's host"),
            ("r.example:99999/check:1", "begin with the registry's host"),
            ("r.example?x/check:1", "begin with the registry's host"),
            ("https://r.example/check:1", "leave out http://"),
            ("me:hunter2@r.example/check:1", "leave out the user"),
            ("r.example/Check:1", "write the repository"),
            ("r.example/../check:1", "write the repository"),
            ("r.example//check:1", "write the repository"),
            ("r.example/check", "end with :TAG"),
            ("r.example/check:", "write the tag"),
            ("r.example/check:..", "write the tag"),
            ("r.example/check:1?x", "write the tag"),
            ("r.example/check@sha256:abc", "write the digest"),
        ] {
            let error = text.parse::<Reference>().unwrap_err();
            assert!(error.starts_with(fix), "{text}: {error}");
        }
    }
}
