//! Durations, sizes and shares, written the way Kubernetes users write them.

use std::{borrow::Cow, fmt, marker::PhantomData, str::FromStr, time};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Text that is not a valid unit.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct UnitError {
    text: String,
    expected: &'static str,
}

/// A value that users write as a number with an optional suffix.
trait Unit: Sized {
    const EXPECTED: &'static str;

    fn read(text: &str) -> Option<Self>;
}

/// A length of time such as `90s` or `1h30m`, in whole milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(time::Duration);

impl Duration {
    const UNITS: [(&str, u32); 4] = [("ms", 1), ("h", 3_600_000), ("m", 60_000), ("s", 1000)];
    /// What the API server enforces. It admits only text that [`Unit::read`] accepts.
    const PATTERN: &str = r"^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$";

    /// A whole number of seconds.
    pub const fn from_secs(seconds: u64) -> Self {
        Self(time::Duration::from_secs(seconds))
    }

    /// A whole number of milliseconds.
    pub const fn from_millis(millis: u64) -> Self {
        Self(time::Duration::from_millis(millis))
    }

    /// The same length as the standard library's type.
    pub const fn get(self) -> time::Duration {
        self.0
    }
}

impl Unit for Duration {
    const EXPECTED: &str = "a duration: write a number and a unit (ms, s, m, h), such as 1h30m";

    fn read(text: &str) -> Option<Self> {
        if text == "0" {
            return Some(Self::from_secs(0));
        }
        let (mut rest, mut millis) = (text, 0_u64);
        loop {
            let (number, tail) = rest.split_at(rest.find(|c: char| c.is_ascii_alphabetic())?);
            let (unit, scale) = Self::UNITS.into_iter().find(|(unit, _)| tail.starts_with(unit))?;
            millis = millis.checked_add(scaled(number, scale.into())?)?;
            rest = &tail[unit.len()..];
            if rest.is_empty() {
                return Some(Self::from_millis(millis));
            }
        }
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, millis) = (self.0.as_secs(), self.0.subsec_millis().into());
        if self.0.is_zero() {
            return f.write_str("0");
        }
        [(seconds / 3600, "h"), (seconds / 60 % 60, "m"), (seconds % 60, "s"), (millis, "ms")]
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, unit)| write!(f, "{count}{unit}"))
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "pattern": Self::PATTERN,
            "minimum": 0,
            "maximum": 0,
        })
    }
}

/// A number of bytes such as `64Mi`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(u64);

impl ByteSize {
    const BINARY: [(&str, u64); 3] = [("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10)];
    const DECIMAL: [(&str, u64); 3] = [("G", 1_000_000_000), ("M", 1_000_000), ("k", 1000)];

    /// A whole number of kibibytes.
    pub const fn kib(count: u64) -> Self {
        Self(count << 10)
    }

    /// A whole number of mebibytes.
    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    /// The number of bytes.
    pub fn get(self) -> usize {
        usize::try_from(self.0).unwrap_or(usize::MAX)
    }
}

impl Unit for ByteSize {
    const EXPECTED: &str = "a size: write a number and a unit (Ki, Mi, Gi, k, M, G), such as 64Mi";

    fn read(text: &str) -> Option<Self> {
        let (number, scale) = (Self::BINARY.into_iter().chain(Self::DECIMAL))
            .find_map(|(unit, scale)| Some((text.strip_suffix(unit)?, scale)))
            .unwrap_or((text, 1));
        scaled(number, scale).map(Self)
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, scale) = (Self::BINARY.into_iter().chain(Self::DECIMAL))
            .find(|(_, scale)| self.0 >= *scale && self.0.is_multiple_of(*scale))
            .unwrap_or(("", 1));
        write!(f, "{}{unit}", self.0 / scale)
    }
}

/// A number of nodes, or a percentage of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Share {
    /// This many. Zero admits nothing.
    Count(u32),
    /// This part of the whole, from 1 to 100.
    Percent(u8),
}

impl Share {
    /// How many of `total` this allows. A percentage rounds down, to at least 1.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count as usize,
            Self::Percent(percent) => (total * usize::from(percent) / 100).max(1),
        }
    }
}

impl Unit for Share {
    const EXPECTED: &str = "a number of nodes, such as 2, or a percentage from 1% to 100%";

    fn read(text: &str) -> Option<Self> {
        match text.strip_suffix('%') {
            Some(percent) => {
                percent.parse().ok().filter(|p| (1..=100).contains(p)).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Count),
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// Multiplies a decimal number of up to three places by `scale`, rounding up so that a small
/// amount never becomes zero, which often means "no limit".
fn scaled(number: &str, scale: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) || fraction.len() > 3 {
        return None;
    }
    let thousandths: u128 = format!("{whole}{fraction:0<3}").parse().ok()?;
    thousandths.checked_mul(scale.into())?.div_ceil(1000).try_into().ok()
}

struct UnitVisitor<T>(PhantomData<T>);

impl<T: Unit + FromStr<Err = UnitError>> de::Visitor<'_> for UnitVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

macro_rules! written_as_text {
    ($($unit:ty),*) => {$(
        impl FromStr for $unit {
            type Err = UnitError;

            fn from_str(text: &str) -> Result<Self, UnitError> {
                Self::read(text).ok_or_else(|| UnitError { text: text.into(), expected: Self::EXPECTED })
            }
        }

        impl Serialize for $unit {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $unit {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(UnitVisitor(PhantomData))
            }
        }
    )*};
}

written_as_text!(Duration, ByteSize, Share);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_go_writes_them() {
        for (text, millis, shown) in [
            ("0", 0, "0"),
            ("0s", 0, "0"),
            ("250ms", 250, "250ms"),
            ("90s", 90_000, "1m30s"),
            ("1.5h", 5_400_000, "1h30m"),
            ("1h0m0s", 3_600_000, "1h"),
            ("0.001ms", 1, "1ms"),
        ] {
            let duration: Duration = text.parse().unwrap();
            assert_eq!(duration, Duration::from_millis(millis), "{text}");
            assert_eq!(duration.to_string(), shown);
        }
    }

    #[test]
    fn a_duration_without_a_known_unit_is_refused() {
        for text in ["", "10", "s", "-1s", "1d", "1 s", "1.s", "1s ", "1é", "99999999999999999999h"]
        {
            let error = text.parse::<Duration>().unwrap_err().to_string();
            assert!(error.contains("such as 1h30m"), "{text}: {error}");
        }
    }

    #[test]
    fn sizes_take_binary_and_decimal_units() {
        for (text, bytes) in [("64Mi", 64 << 20), ("1.5Gi", 3 << 29), ("2M", 2_000_000), ("7", 7)] {
            let size: ByteSize = text.parse().unwrap();
            assert_eq!(size.get(), bytes);
            assert_eq!(size.to_string().parse(), Ok(size));
        }
        for text in ["", "Mi", "64MB", "64m", "-1"] {
            assert!(text.parse::<ByteSize>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_percentage_rounds_down_to_at_least_one() {
        let tenth: Share = "10%".parse().unwrap();
        assert_eq!([3, 19, 20].map(|total| tenth.of(total)), [1, 1, 2]);
        assert_eq!(Share::Count(0).of(50), 0);
        for text in ["0%", "101%", "-1", "1.5", "%"] {
            assert!(text.parse::<Share>().is_err(), "{text}");
        }
    }
}
