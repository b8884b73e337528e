//! How much each caller has used: of the rate of events, and of the connections.

use std::{
    collections::HashMap,
    net::IpAddr,
    time::{Duration, Instant},
};

use haulout_api::config::intake::Intake;

use crate::expiring::Expiring;

/// A bucket that holds `burst` and refills at `per_second`. With 0 a second, there is no limit.
#[derive(Debug, Clone, Copy)]
pub struct Rate {
    pub per_second: u32,
    pub burst: u32,
}

/// A bucket for each name. An entry lapses when its bucket is full again.
pub struct Buckets(Expiring<String, ()>);

impl Default for Buckets {
    fn default() -> Self {
        Self(Expiring::new(65_536))
    }
}

impl Buckets {
    /// Takes `count`, or else takes nothing and says how long until it could.
    ///
    /// More than a bucket holds costs a full one, so that waiting always helps.
    pub fn take(
        &mut self,
        name: &str,
        count: usize,
        rate: Rate,
        now: Instant,
    ) -> Result<(), Duration> {
        let Some(each) = Duration::from_secs(1).checked_div(rate.per_second) else { return Ok(()) };
        let count = u32::try_from(count).unwrap_or(u32::MAX).min(rate.burst);
        let full_at = self.0.get(name, now).map_or(now, |((), at)| *at) + each * count;
        let wait = full_at.saturating_duration_since(now + each * rate.burst);
        if !wait.is_zero() {
            return Err(wait);
        }
        self.0.insert(name.into(), (), full_at, now);
        Ok(())
    }
}

/// The open TLS connections.
#[derive(Default)]
pub struct Connections {
    total: usize,
    by_address: HashMap<IpAddr, usize>,
}

impl Connections {
    /// Counts one more, or names the limit that is in the way.
    pub fn open(&mut self, address: IpAddr, settings: &Intake) -> Result<(), &'static str> {
        if self.total >= settings.max_connections {
            return Err("maxConnections");
        }
        let count = self.by_address.entry(address).or_default();
        if *count >= settings.max_connections_per_address {
            return Err("maxConnectionsPerAddress");
        }
        *count += 1;
        self.total += 1;
        Ok(())
    }

    pub fn close(&mut self, address: IpAddr) {
        self.total -= 1;
        match self.by_address.get_mut(&address) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(self.by_address.remove(&address)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_gives_its_burst_and_then_its_rate() {
        let (mut buckets, start) = (Buckets::default(), Instant::now());
        let mut take = |name, count, millis| {
            let (rate, now) =
                (Rate { per_second: 10, burst: 5 }, start + Duration::from_millis(millis));
            buckets.take(name, count, rate, now).map_err(|wait| wait.as_millis())
        };
        assert_eq!([take("a", 4, 0), take("a", 2, 0), take("a", 1, 0)], [Ok(()), Err(100), Ok(())]);
        assert_eq!(take("b", 5, 0), Ok(()));
        assert_eq!([take("a", 1, 99), take("a", 1, 100)], [Err(1), Ok(())]);
        assert_eq!([take("a", 50, 100), take("a", 50, 600)], [Err(500), Ok(())]);
        assert_eq!([take("b", 5, 9000), take("b", 1, 9000)], [Ok(()), Err(100)]);
        assert_eq!(buckets.take("a", 9, Rate { per_second: 0, burst: 1 }, start), Ok(()));
    }
}
