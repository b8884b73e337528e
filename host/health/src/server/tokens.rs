//! Finding out whose a token is, with as few calls to the API server as will do.
//!
//! A known token waits for nothing. Others are reviewed in order of arrival, one from each
//! connection at a time, so a flood of bad ones takes a single place in the queue.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderValue, header::GetAll};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::{sync::Semaphore, time::timeout};

use super::{
    Cluster,
    authority::{Credential, Identity, Violation},
};
use crate::{expiring::Expiring, metrics::Reason};

/// So a deleted pod's token works for this much longer, at most.
const ACCEPTED_FOR: Duration = Duration::from_mins(2);
const REJECTED_FOR: Duration = Duration::from_secs(5);
const MAX_REVIEWS: usize = 16;
/// With the wait for a turn. It leaves time to store the batch before a caller gives up.
const REVIEW_LIMIT: Duration = Duration::from_secs(5);

/// Why a token's review named nobody. Each has a cause that does not quote the token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ReviewError {
    /// The token is not valid for the audience.
    Rejected(String),
    /// The API server did not answer.
    Unanswered(String),
    /// It would not review the token.
    Failed(String),
}

/// A connection's place in the queue for reviews.
pub type Turn = tokio::sync::Mutex<()>;

/// The hash of an audience and a token.
type Key = [u8; 32];

pub struct Tokens {
    accepted: Mutex<Expiring<Key, Arc<Identity>>>,
    /// Apart, so that bad tokens never push good ones out.
    rejected: Mutex<Expiring<Key, Violation>>,
    reviews: Semaphore,
}

impl Default for Tokens {
    fn default() -> Self {
        Self {
            accepted: Mutex::new(Expiring::new(65_536)),
            rejected: Mutex::new(Expiring::new(1024)),
            reviews: Semaphore::new(MAX_REVIEWS),
        }
    }
}

impl Tokens {
    /// Whose token is in the values of an `authorization` header.
    pub async fn identify(
        &self,
        cluster: &impl Cluster,
        header: GetAll<'_, HeaderValue>,
        audience: &str,
        turn: &Turn,
    ) -> Credential {
        let Some(token) = bearer(&header)? else { return Ok(None) };
        let key: Key = Sha256::digest([audience, token].join(" ")).into();
        if let Some(known) = self.recall(&key) {
            return known;
        }
        let review = async {
            let _turn = turn.lock().await;
            if let Some(known) = self.recall(&key) {
                return known;
            }
            let _permit = self.reviews.acquire().await;
            cluster.metrics().token_reviews.inc();
            self.remember(key, token, audience, cluster.review(token, audience).await)
        };
        timeout(REVIEW_LIMIT, review).await.unwrap_or_else(|_| {
            let why = format!("the token was not reviewed within {REVIEW_LIMIT:?}; try again");
            Err(Reason::ValidatorTimeout.because(why))
        })
    }

    fn recall(&self, key: &Key) -> Option<Credential> {
        let now = Instant::now();
        let accepted = self.accepted.lock().get(key, now).map(|(it, _)| Ok(Some(it.clone())));
        accepted.or_else(|| self.rejected.lock().get(key, now).map(|(it, _)| Err(it.clone())))
    }

    fn remember(
        &self,
        key: Key,
        token: &str,
        audience: &str,
        review: Result<Identity, ReviewError>,
    ) -> Credential {
        let now = Instant::now();
        match review.map(Arc::new) {
            Ok(identity) => {
                let until = now + trusted_for(token, Timestamp::now());
                self.accepted.lock().insert(key, identity.clone(), until, now);
                Ok(Some(identity))
            }
            Err(ReviewError::Rejected(cause)) => {
                let violation = Reason::TokenInvalid.because(format!(
                    "the token is not valid: {cause}; use a current projected token with the \
                     audience {audience}"
                ));
                self.rejected.lock().insert(key, violation.clone(), now + REJECTED_FOR, now);
                Err(violation)
            }
            Err(ReviewError::Unanswered(cause)) => Err(Reason::ValidatorUnavailable
                .because(format!("the token cannot be reviewed now: {cause}; try again"))),
            Err(ReviewError::Failed(cause)) => Err(Reason::ValidatorError.because(format!(
                "the token cannot be reviewed: {cause}; let the operator create tokenreviews"
            ))),
        }
    }
}

fn bearer<'a>(header: &GetAll<'a, HeaderValue>) -> Result<Option<&'a str>, Violation> {
    let mut values = header.iter();
    let Some(value) = values.next() else { return Ok(None) };
    match value.to_str().ok().and_then(|value| value.split_once(' ')) {
        Some((scheme, token))
            if scheme.eq_ignore_ascii_case("bearer")
                && !token.trim().is_empty()
                && values.next().is_none() =>
        {
            Ok(Some(token.trim()))
        }
        _ => Err(Reason::MalformedCredentials
            .because("the credentials cannot be read; send one `authorization: Bearer TOKEN`")),
    }
}

/// How long a review of this token holds. The review has vouched for the claims read here.
fn trusted_for(token: &str, now: Timestamp) -> Duration {
    let expiry = || {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()?).ok()
    };
    let left = expiry().map(|at| Duration::try_from(now.duration_until(at)).unwrap_or_default());
    left.map_or(ACCEPTED_FOR, |left| left.min(ACCEPTED_FOR))
}

#[cfg(test)]
mod tests {
    use http::HeaderMap;

    use super::*;

    #[test]
    fn a_review_never_outlasts_its_token() {
        let now = Timestamp::from_second(1000).unwrap();
        for (expiry, seconds) in [(4600, 120), (1030, 30), (1000, 0), (990, 0)] {
            let claims = BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{"exp":{expiry}}}"#));
            assert_eq!(trusted_for(&format!("head.{claims}.signature"), now).as_secs(), seconds);
        }
        assert_eq!(trusted_for("opaque", now), ACCEPTED_FOR);
    }

    #[test]
    fn credentials_are_one_bearer_token_or_none() {
        let read = |values: &[&'static str]| {
            let mut headers = HeaderMap::new();
            for value in values {
                headers.append("key", HeaderValue::from_static(value));
            }
            bearer(&headers.get_all("key")).map(|it| it.map(str::to_owned)).map_err(|it| it.reason)
        };
        assert_eq!(read(&[]), Ok(None));
        assert_eq!(read(&["bearer abc"]), Ok(Some("abc".into())));
        for values in [&[""][..], &["abc"], &["Bearer "], &["Basic abc"], &["Bearer a", "Bearer b"]]
        {
            assert_eq!(read(values), Err(Reason::MalformedCredentials), "{values:?}");
        }
    }
}
