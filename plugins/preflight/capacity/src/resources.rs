//! Amounts of CPU, memory, GPUs and anything else that a node offers.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};

const ONE: u128 = 1000;

/// Amounts by resource name. An absent resource is zero.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Resources(BTreeMap<String, Quantity>);

impl Resources {
    pub fn add(&mut self, other: &Self) {
        self.combine(other, u128::saturating_add);
    }

    /// Stops at zero: a node can be overcommitted.
    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, u128::saturating_sub);
    }

    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, u128::max);
    }

    /// Counts one pod against a node's limit on their number.
    pub fn add_pod_slot(&mut self) {
        self.0.insert("pods".into(), Quantity(ONE));
    }

    /// The resources of which `room` has less.
    pub fn lacking_in<'a>(&'a self, room: &Self) -> impl Iterator<Item = &'a str> {
        let lacking = self.0.iter().filter(|(name, amount)| amount.0 > room.amount(name));
        lacking.map(|(name, _)| name.as_str())
    }

    pub fn fits_in(&self, room: &Self) -> bool {
        self.lacking_in(room).next().is_none()
    }

    /// Whether it includes something that only some nodes have, such as a GPU.
    pub fn has_extended(&self) -> bool {
        self.0.iter().any(|(name, amount)| amount.0 > 0 && name.contains('/'))
    }

    /// The largest fraction that it takes of any resource in `room`, in millionths.
    pub fn share_of(&self, room: &Self) -> u128 {
        let shares = self.0.iter().filter_map(|(name, amount)| {
            amount.0.saturating_mul(1_000_000).checked_div(room.amount(name))
        });
        shares.max().unwrap_or(0)
    }

    fn amount(&self, name: &str) -> u128 {
        self.0.get(name).map_or(0, |amount| amount.0)
    }

    fn combine(&mut self, other: &Self, operation: fn(u128, u128) -> u128) {
        for (name, amount) in &other.0 {
            let own = self.0.entry(name.clone()).or_default();
            own.0 = operation(own.0, amount.0);
        }
    }
}

/// A Kubernetes quantity in thousandths, rounded up.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Quantity(u128);

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&str>::deserialize(deserializer)?;
        let invalid = || de::Error::custom(format!("`{text}` is not a quantity"));
        thousandths(text).map(Self).ok_or_else(invalid)
    }
}

fn thousandths(text: &str) -> Option<u128> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = [whole, fraction].concat().parse().ok()?;
    let (power_of_two, power_of_ten): (u32, i16) = match suffix {
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "" => (0, 0),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        exponent => (0, exponent.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    let amount = digits.saturating_mul(ONE << power_of_two);
    let exponent = i32::from(power_of_ten) - i32::from(u16::try_from(fraction.len()).ok()?);
    let scale = 10_u128.saturating_pow(exponent.unsigned_abs());
    Some(if exponent < 0 { amount.div_ceil(scale) } else { amount.saturating_mul(scale) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_parse_in_every_notation() {
        for (text, expected) in [
            ("0", 0),
            ("250m", 250),
            ("+1.5", 1_500),
            (".5k", 500_000),
            ("1n", 1),
            ("1.5Gi", (3 << 29) * ONE),
            ("7Ei", (7 << 60) * ONE),
            ("1E", 10_u128.pow(21)),
            ("12e3", 12_000_000),
            ("1E-3", 1),
            ("1e999", u128::MAX),
        ] {
            assert_eq!(thousandths(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", ".", "-1", "1.2.3", "Gi", "1GB", "1e", "1é"] {
            assert_eq!(thousandths(text), None, "{text}");
        }
    }
}
