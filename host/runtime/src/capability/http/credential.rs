//! Bearer tokens, which the host adds to requests and keeps out of replies.

use haulout_api::{
    config::{SecretKey, is_at_or_below},
    names::SECRET_URL_ANNOTATION,
};
use http::{HeaderMap, HeaderValue};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use memchr::memmem;
use url::{Url, form_urlencoded};

use crate::{Cluster, Fault, text::with_causes};

/// A token that may be sent to one URL. It has no `Debug`, so that it cannot be logged.
pub(super) struct Credential {
    header: HeaderValue,
    /// The token as it is, and as a server would write it in JSON or in a URL.
    spellings: Vec<String>,
}

impl Credential {
    /// Reads the token afresh, so that a rotation or a revoked URL takes effect at once.
    pub async fn read(cluster: &Cluster, source: &SecretKey, url: &Url) -> Result<Self, Fault> {
        let SecretKey { namespace, name, key } = source;
        let namespace = namespace.as_ref().unwrap_or(&cluster.namespace);
        let secrets = Api::<Secret>::namespaced(cluster.client.clone(), namespace);
        match secrets.get_opt(name).await {
            Ok(Some(secret)) => Self::from_secret(&secret, key, url),
            Ok(None) => Err("does not exist; create it".into()),
            // This error may quote the text that it could not parse.
            Err(kube::Error::SerdeError(_)) => Err("came back malformed; try again".into()),
            Err(error) => Err(format!(
                "cannot be read: {}; check that the operator may get Secrets there",
                with_causes(&error)
            )),
        }
        .map_err(|problem| Fault::Credential { secret: format!("{namespace}/{name}"), problem })
    }

    fn from_secret(secret: &Secret, key: &str, url: &Url) -> Result<Self, String> {
        let listed = secret.annotations().get(SECRET_URL_ANNOTATION).map_or("", String::as_str);
        if !is_listed(url, listed) {
            let url = url.origin().ascii_serialization() + url.path();
            return Err(format!(
                "may not be sent to {url}; list that URL, or one above it, in the Secret's \
                 annotation {SECRET_URL_ANNOTATION}"
            ));
        }
        let value = (secret.data.as_ref().and_then(|data| data.get(key)))
            .ok_or_else(|| format!("has no key {key:?}; add it, or correct bearerSecret.key"))?;
        Self::from_token(&value.0).ok_or_else(|| {
            format!("has no usable token under {key:?}; store one line of ASCII there")
        })
    }

    fn from_token(token: &[u8]) -> Option<Self> {
        // Secrets made from files often end in a line break.
        let token =
            str::from_utf8(token.trim_ascii()).ok().filter(|t| !t.is_empty() && t.is_ascii())?;
        let mut header = HeaderValue::try_from(format!("Bearer {token}")).ok()?;
        header.set_sensitive(true);
        let in_json = token.replace('\\', r"\\").replace('"', r#"\""#);
        let in_url = form_urlencoded::byte_serialize(token.as_bytes()).collect();
        let mut spellings = vec![in_url, in_json.replace('/', r"\/"), in_json, token.into()];
        spellings.dedup();
        Some(Self { header, spellings })
    }

    pub fn header(&self) -> HeaderValue {
        self.header.clone()
    }

    /// Overwrites every echo of the token with asterisks.
    pub fn scrub(&self, bytes: &mut [u8]) {
        for spelling in &self.spellings {
            let (finder, mut rest) = (memmem::Finder::new(spelling), &mut *bytes);
            while let Some(start) = finder.find(rest) {
                let (echo, after) = rest[start..].split_at_mut(spelling.len());
                echo.fill(b'*');
                rest = after;
            }
        }
    }

    /// Scrubs the values, and drops any header whose name is an echo.
    pub fn scrub_headers(&self, headers: &mut HeaderMap) {
        let in_names: Vec<_> =
            self.spellings.iter().map(|text| text.to_ascii_lowercase()).collect();
        *headers = (headers.iter())
            .filter(|(name, _)| !in_names.iter().any(|token| name.as_str().contains(token)))
            .filter_map(|(name, value)| {
                let mut value = value.as_bytes().to_vec();
                self.scrub(&mut value);
                Some((name.clone(), HeaderValue::try_from(value).ok()?))
            })
            .collect();
    }
}

/// Whether `url` is one of those `listed`, or lies below one.
fn is_listed(url: &Url, listed: &str) -> bool {
    listed.split(|c: char| c == ',' || c.is_whitespace()).any(|top| is_at_or_below(url, top))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listed_url_covers_its_own_origin_and_whole_segments() {
        let listed = "https://a.example/v1/, junk\nhttps://b.example:8443";
        for (url, covered) in [
            ("https://a.example/v1", true),
            ("https://A.example:443/v1/tickets?open=1", true),
            ("https://b.example:8443/anything", true),
            ("https://a.example/v10", false),
            ("https://a.example/", false),
            ("http://a.example/v1", false),
            ("https://a.example.org/v1", false),
            ("https://b.example/anything", false),
        ] {
            assert_eq!(is_listed(&url.parse().unwrap(), listed), covered, "{url}");
        }
    }

    #[test]
    fn a_token_is_scrubbed_however_it_is_escaped() {
        let credential = Credential::from_token(b"ab/c+d\n").unwrap();
        let mut reply = br"ab/c+dab/c+d, ab\/c+d, ab%2Fc%2Bd, ab/c".to_vec();
        credential.scrub(&mut reply);
        assert_eq!(reply, b"************, *******, **********, ab/c");
    }

    #[test]
    fn a_token_is_one_line_of_ascii() {
        for token in [&b""[..], b" \n", b"two\nlines", b"\xff"] {
            assert!(Credential::from_token(token).is_none(), "{token:?}");
        }
    }
}
