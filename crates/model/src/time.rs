//! Instants, ranges, and the UTC hours and days that partition the lake.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An instant, as nanoseconds since 1970 in UTC, or a length of time.
pub type Nanos = i64;

pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000 * MILLISECOND;
pub const MINUTE: Nanos = 60 * SECOND;
pub const HOUR: Nanos = 60 * MINUTE;
pub const DAY: Nanos = 24 * HOUR;

/// The length of `duration`, saturating at about 292 years.
pub fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(Nanos::MAX)
}

/// The latest multiple of `period` at or before `instant`.
#[inline]
pub fn floor_to(instant: Nanos, period: Nanos) -> Nanos {
    instant.saturating_sub(instant.rem_euclid(period))
}

/// The earliest multiple of `period` at or after `instant`.
pub fn ceil_to(instant: Nanos, period: Nanos) -> Nanos {
    floor_to(instant.saturating_add(period - 1), period)
}

/// An instant that displays as RFC 3339.
pub fn timestamp(instant: Nanos) -> Timestamp {
    Timestamp::from_nanosecond(instant.into()).expect("64 bits of nanoseconds lie within the years 1677 to 2262")
}

/// The instants from `from` up to, but not including, `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimeRange {
    pub from: Nanos,
    pub to: Nanos,
}

impl TimeRange {
    pub const ALL: Self = Self { from: 0, to: Nanos::MAX };

    pub const fn new(from: Nanos, to: Nanos) -> Self {
        Self { from, to }
    }

    pub fn is_empty(self) -> bool {
        self.from >= self.to
    }

    #[inline]
    pub fn contains(self, instant: Nanos) -> bool {
        self.from <= instant && instant < self.to
    }

    pub fn covers(self, other: Self) -> bool {
        self.from <= other.from && other.to <= self.to
    }

    pub fn overlaps(self, other: Self) -> bool {
        !self.intersect(other).is_empty()
    }

    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.from.max(other.from), self.to.min(other.to))
    }

    /// The smallest range that covers both.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.from.min(other.from), self.to.max(other.to))
    }

    /// The whole periods that lie inside.
    pub fn shrink_to(self, period: Nanos) -> Self {
        Self::new(ceil_to(self.from, period), floor_to(self.to, period))
    }

    /// The whole periods that it touches.
    pub fn grow_to(self, period: Nanos) -> Self {
        Self::new(floor_to(self.from, period), ceil_to(self.to, period))
    }

    /// What is left between `holes`, which are in order.
    pub fn without(self, holes: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let (mut left, mut from) = (Vec::new(), self.from);
        for hole in holes.into_iter().filter(|hole| !hole.is_empty()) {
            left.push(Self::new(from, hole.from.min(self.to)));
            from = from.max(hole.to);
        }
        left.push(Self::new(from, self.to));
        left.retain(|range| !range.is_empty());
        left
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a day (2024-12-13) or an hour (2024-12-13-12)")]
pub struct InvalidPeriod(String);

/// A UTC hour or day. It is written `2024-12-13-12` or `2024-12-13`, in paths and manifests alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Period<const LENGTH: Nanos>(Nanos);

pub type Hour = Period<HOUR>;
pub type Day = Period<DAY>;

impl<const LENGTH: Nanos> Period<LENGTH> {
    pub fn of(instant: Nanos) -> Self {
        Self(floor_to(instant, LENGTH))
    }

    pub fn start(self) -> Nanos {
        self.0
    }

    pub fn end(self) -> Nanos {
        self.0 + LENGTH
    }

    pub fn range(self) -> TimeRange {
        TimeRange::new(self.start(), self.end())
    }

    pub fn day(self) -> Day {
        Day::of(self.0)
    }

    pub fn previous(self) -> Self {
        Self(self.0 - LENGTH)
    }

    pub fn next(self) -> Self {
        Self(self.0 + LENGTH)
    }
}

impl<const LENGTH: Nanos> fmt::Display for Period<LENGTH> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let civil = TimeZone::UTC.to_datetime(timestamp(self.0));
        if LENGTH == DAY { write!(f, "{}", civil.date()) } else { write!(f, "{}-{:02}", civil.date(), civil.hour()) }
    }
}

impl<const LENGTH: Nanos> fmt::Debug for Period<LENGTH> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<const LENGTH: Nanos> FromStr for Period<LENGTH> {
    type Err = InvalidPeriod;

    fn from_str(text: &str) -> Result<Self, InvalidPeriod> {
        let parse = || {
            let (date, hour) = if LENGTH == DAY { (text, "0") } else { text.rsplit_once('-')? };
            let midnight = TimeZone::UTC.to_timestamp(date.parse::<Date>().ok()?.into()).ok()?;
            let hour = hour.parse::<u8>().ok().filter(|hour| *hour < 24)?;
            let end = Nanos::try_from(midnight.as_nanosecond()).ok()?.checked_add(DAY)?;
            Some(Self(end - DAY + Nanos::from(hour) * HOUR))
        };
        parse().ok_or_else(|| InvalidPeriod(text.to_owned()))
    }
}

impl<const LENGTH: Nanos> Serialize for Period<LENGTH> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de, const LENGTH: Nanos> Deserialize<'de> for Period<LENGTH> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
