//! What became of the batches. Every label's values are fixed, and each series starts at zero.

use jiff::Timestamp;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::{Registry, Unit},
};

/// An enum whose variants are the values of one label.
macro_rules! label {
    ($(#[$doc:meta])* $type:ident = $key:literal { $($variant:ident = $value:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $type { $($variant),* }

        impl $type {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $value),* }
            }

            fn counters() -> Counters {
                let family = Counters::default();
                $(family.get_or_create(&[($key, $value)]).inc_by(0);)*
                family
            }

            fn count(self, family: &Counters) {
                family.get_or_create(&[($key, self.name())]).inc();
            }
        }
    };
}

label! {
    /// The rule that a caller broke.
    Reason = "reason" {
        NodeMismatch = "node_mismatch",
        NodeClaimMismatch = "node_claim_mismatch",
        UnboundCrossNodeToken = "unbound_cross_node_token",
        CrossNodeClaimAbsent = "cross_node_claim_absent",
        MissingNodeName = "missing_node_name",
        TokenInvalid = "token_invalid",
        MalformedCredentials = "malformed_credentials",
        ValidatorUnavailable = "validator_unavailable",
        ValidatorTimeout = "validator_timeout",
        ValidatorError = "validator_error",
        TokenMissing = "token_missing",
        UnboundToken = "unbound_token",
        NodeClaimAbsent = "node_claim_absent",
        PublisherLabelAbsent = "publisher_label_absent",
        UntrustedRelay = "untrusted_relay",
    }
}

label! {
    /// Which nodes a caller was let report on.
    Reach = "decision" { NodeLocal = "node_local", CrossNode = "cross_node" }
}

label! {
    /// Whether a caller's token named the node that it came from.
    Claim = "result" { Verified = "verified", Absent = "absent" }
}

label! {
    /// What became of a batch.
    Outcome = "result" {
        Stored = "stored",
        Unauthorized = "unauthorized",
        Invalid = "invalid",
        TooLarge = "too_large",
        RateLimited = "rate_limited",
        UnknownNode = "unknown_node",
        Full = "full",
        Unavailable = "unavailable",
    }
}

type Counters = Family<[(&'static str, &'static str); 1], Counter>;

/// The intake's counters. A clone shares them.
#[derive(Debug, Clone)]
pub struct Metrics {
    violations: Counters,
    decisions: Counters,
    node_claims: Counters,
    batches: Counters,
    pub(crate) token_reviews: Counter,
    pub(crate) connections: Gauge,
    pub(crate) connections_refused: Counter,
    /// Zero until a certificate is served.
    certificate_expiry: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            violations: Reason::counters(),
            decisions: Reach::counters(),
            node_claims: Claim::counters(),
            batches: Outcome::counters(),
            token_reviews: Counter::default(),
            connections: Gauge::default(),
            connections_refused: Counter::default(),
            certificate_expiry: Gauge::default(),
        }
    }
}

impl Metrics {
    /// Adds them, for one scrape, to a registry that has no prefix.
    pub fn register(&self, registry: &mut Registry) {
        let auth = registry.sub_registry_with_prefix("platform_connector_auth");
        let help = "Batches that broke a rule on publishers, whether refused or only audited";
        auth.register("violations", help, self.violations.clone());
        auth.register("decisions", "Batches by the nodes they may name", self.decisions.clone());
        let help = "Batches with a valid token, by whether it names its node";
        auth.register("node_claim", help, self.node_claims.clone());

        let ours = registry.sub_registry_with_prefix("haulout_health");
        ours.register("batches", "Batches of health events, by their fate", self.batches.clone());
        ours.register("token_reviews", "TokenReviews asked for", self.token_reviews.clone());
        ours.register("connections", "Publishers' open TLS connections", self.connections.clone());
        let help = "TLS connections closed for being past a limit";
        ours.register("connections_refused", help, self.connections_refused.clone());
        if self.certificate_expiry.get() != 0 {
            ours.register_with_unit(
                "certificate_expiry_timestamp",
                "When the certificate that publishers are served expires",
                Unit::Seconds,
                self.certificate_expiry.clone(),
            );
        }
    }

    /// Notes when the certificate that publishers are now served expires.
    pub fn certificate_served(&self, expires: Timestamp) {
        self.certificate_expiry.set(expires.as_second());
    }

    pub(crate) fn violated(&self, reason: Reason) {
        reason.count(&self.violations);
    }

    pub(crate) fn admitted(&self, reach: Reach, claim: Option<Claim>) {
        reach.count(&self.decisions);
        if let Some(claim) = claim {
            claim.count(&self.node_claims);
        }
    }

    pub(crate) fn answered(&self, outcome: Outcome) {
        outcome.count(&self.batches);
    }
}
