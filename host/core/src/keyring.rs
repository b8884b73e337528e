//! Which webhook certificate to serve, which to trust, and when to make the next.
//!
//! A certificate gets a successor halfway through its life. The successor is trusted at once, but
//! served only a quarter of a life later, so no replica presents one that the API server has yet
//! to hear of.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::versioned::{Format, Unreadable};

/// A self-signed certificate and its private key.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    /// The name or address that it vouches for.
    pub host: String,
    /// When it was made.
    pub issued_at: Timestamp,
    /// When it ceases to be valid.
    pub expires_at: Timestamp,
    /// The certificate, as PEM.
    pub certificate: String,
    /// The key, as PEM.
    pub key: String,
}

impl Certificate {
    fn lifetime(&self) -> Duration {
        self.issued_at.duration_until(self.expires_at).unsigned_abs()
    }

    fn aged(&self, age: Duration) -> Timestamp {
        self.issued_at.checked_add(age).unwrap_or(Timestamp::MAX)
    }

    fn served_from(&self) -> Timestamp {
        self.aged(self.lifetime() / 4)
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a certificate for {} until {}", self.host, self.expires_at)
    }
}

/// The certificates that all replicas share, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keyring {
    /// Those for another host stay until they expire: in an upgrade, a replica may still use one.
    pub certificates: Vec<Certificate>,
}

impl Keyring {
    /// Reads a stored keyring. An error never quotes it.
    pub fn decode(json: &str) -> Result<Self, Unreadable> {
        Format::Keyring.decode(json).map_err(|fault| match fault {
            Unreadable::Damaged(_) => Unreadable::Damaged("not a list of certificates".into()),
            Unreadable::UnknownField(_) => Unreadable::UnknownField("not shown here".into()),
            newer @ Unreadable::Newer(_) => newer,
        })
    }

    /// The form in which it is stored.
    pub fn encode(&self) -> String {
        Format::Keyring.encode(self)
    }

    /// Whether `host` needs another certificate, where new ones last for `lifetime`.
    pub fn is_due(&self, host: &str, lifetime: Duration, now: Timestamp) -> bool {
        let newest = self.valid_for(host, now).last();
        newest.is_none_or(|newest| now >= newest.aged(newest.lifetime().min(lifetime) / 2))
    }

    /// The keyring with one more certificate, and without those that had expired by then.
    #[must_use]
    pub fn with(&self, new: Certificate) -> Self {
        let mut certificates = self.certificates.clone();
        certificates.retain(|old| old.expires_at > new.issued_at);
        certificates.push(new);
        Self { certificates }
    }

    /// The certificate to present as `host`.
    pub fn serving<'a>(&'a self, host: &'a str, now: Timestamp) -> Option<&'a Certificate> {
        let settled = self.valid_for(host, now).filter(|it| it.served_from() <= now).last();
        settled.or_else(|| self.valid_for(host, now).next())
    }

    /// Every certificate, as the PEM bundle that the API server should trust.
    pub fn bundle(&self) -> String {
        self.certificates.iter().map(|it| it.certificate.as_str()).collect()
    }

    fn valid_for(&self, host: &str, now: Timestamp) -> impl Iterator<Item = &Certificate> {
        self.certificates.iter().filter(move |it| it.host == host && now < it.expires_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFE: Duration = Duration::from_secs(100);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn issued(host: &str, second: i64) -> Certificate {
        Certificate {
            host: host.into(),
            issued_at: at(second),
            expires_at: at(second + 100),
            certificate: format!("[{second}]"),
            key: "private".into(),
        }
    }

    #[test]
    fn what_is_served_has_long_been_trusted_and_is_far_from_expiry() {
        let mut ring = Keyring::default();
        for second in 0..1000 {
            if ring.is_due("a", LIFE, at(second)) {
                ring = ring.with(issued("a", second));
            }
            let served = ring.serving("a", at(second)).unwrap();
            let age = second - served.issued_at.as_second();
            assert!((25..75).contains(&age) || second < 25, "{served:?} at {second}");
            assert!(ring.bundle().contains(&served.certificate) && ring.certificates.len() <= 2);
        }
        assert_eq!(ring.bundle(), "[900][950]");
    }

    #[test]
    fn after_an_outage_the_trusted_one_is_served_while_it_lasts() {
        let ring = Keyring::default().with(issued("a", 0)).with(issued("a", 90));
        assert_eq!(ring.serving("a", at(99)), Some(&issued("a", 0)));
        assert_eq!(ring.serving("a", at(100)), Some(&issued("a", 90)));
        assert_eq!(ring.serving("a", at(190)), None);
        assert!(ring.is_due("a", LIFE, at(190)));
    }

    #[test]
    fn replicas_with_different_hosts_leave_each_other_alone() {
        let ring = Keyring::default().with(issued("a", 0));
        assert!(ring.is_due("b", LIFE, at(1)));
        let ring = ring.with(issued("b", 1));
        for (host, second) in [("a", 0), ("b", 1)] {
            assert!(!ring.is_due(host, LIFE, at(2)));
            assert_eq!(ring.serving(host, at(2)), Some(&issued(host, second)));
        }
    }

    #[test]
    fn a_shorter_lifetime_applies_to_the_certificate_in_use() {
        let ring = Keyring::default().with(issued("a", 0));
        assert!(ring.is_due("a", LIFE / 10, at(5)));
        assert!(ring.is_due("a", LIFE * 10, at(50)));
    }

    #[test]
    fn the_stored_format_is_fixed_and_keys_are_never_shown() {
        let ring = Keyring::default().with(issued("a", 0));
        let stored = concat!(
            r#"{"version":1,"certificates":[{"host":"a","issuedAt":"1970-01-01T00:00:00Z","#,
            r#""expiresAt":"1970-01-01T00:01:40Z","certificate":"[0]","key":"private"}]}"#
        );
        assert_eq!(ring.encode(), stored);
        assert_eq!(Keyring::decode(stored).unwrap(), ring);
        let fault = Keyring::decode(r#"{"version":1,"certificates":"private"}"#).unwrap_err();
        assert!(!format!("{ring:?} {fault}").contains("private"));
    }
}
