//! Finds the newest or slowest traces that have a matching span.
//!
//! A trace is ranked by its best matching span, and ties by its id. The search works down the sort key
//! in windows that grow, and stops when the page is full, so it usually reads a few row groups.

mod frontier;
mod places;
mod summary;

use std::fmt;
use std::str::FromStr;

use spanlake_model::{Nanos, TimeRange, TraceId};

pub(crate) use self::places::Places;
pub use self::summary::{MatchedSpan, ServiceSpans, TraceSummary};
pub(crate) use self::summary::{Span, WholeTraces, describe, root_of};
use crate::predicate::Predicate;
use crate::{Error, Querier, Result};

pub const MAX_LIMIT: usize = 1_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Sort {
    #[default]
    Newest,
    Slowest,
    Oldest,
    Fastest,
}

impl Sort {
    /// The one column that the sort key follows from.
    pub fn column(self) -> &'static str {
        if matches!(self, Self::Newest | Self::Oldest) { "start_ns" } else { "duration_ns" }
    }

    /// A span's sort key. The greatest key comes first.
    #[inline]
    pub fn key(self, start: Nanos, duration: Nanos) -> Nanos {
        match self {
            Self::Newest => start,
            Self::Slowest => duration,
            Self::Oldest => Nanos::MAX - start,
            Self::Fastest => Nanos::MAX - duration,
        }
    }

    /// [`Self::key`] in SQL.
    pub(crate) fn sql(self) -> String {
        match self {
            Self::Newest | Self::Slowest => self.column().to_owned(),
            Self::Oldest | Self::Fastest => format!("({} - {})", Nanos::MAX, self.column()),
        }
    }
}

/// A place in the order of results. Earlier places compare less.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub key: Nanos,
    pub trace: TraceId,
}

#[derive(Clone, Debug)]
pub struct Search {
    pub range: TimeRange,
    pub filter: Predicate,
    pub sort: Sort,
    pub limit: usize,
    /// Only traces after this place.
    pub cursor: Option<Cursor>,
}

#[derive(Debug, Default)]
pub struct Page {
    pub traces: Vec<TraceSummary>,
    pub next: Option<Cursor>,
    /// Why some summaries may be short.
    pub warnings: Vec<String>,
}

impl Search {
    pub(crate) fn check(&self) -> Result<()> {
        match self.limit {
            1..=MAX_LIMIT => Ok(()),
            _ => Err(Error::Invalid(format!("limit: must be from 1 to {MAX_LIMIT}"))),
        }
    }
}

impl Querier {
    pub async fn search(&self, search: &Search) -> Result<Page> {
        search.check()?;
        self.replanning(|| self.search_once(search)).await
    }

    /// The places of the first `limit` traces, however many that is, without reading the traces.
    pub async fn places(&self, search: &Search) -> Result<Vec<Cursor>> {
        self.replanning(|| async { Places::new(self, search).await?.take(search.limit).await }).await
    }

    async fn search_once(&self, search: &Search) -> Result<Page> {
        let (mut places, mut page) = (Places::new(self, search).await?, Page::default());
        loop {
            let taken = places.take(search.limit - page.traces.len()).await?;
            if taken.is_empty() {
                page.next = places.peek().and(page.traces.last()).map(|last| last.cursor);
                return Ok(page);
            }
            self.summarise(search, &taken, &mut page).await?;
        }
    }
}

impl Cursor {
    /// The place before every trace that has `key`.
    fn before(key: Nanos) -> Self {
        Self { key, trace: TraceId([0; 16]) }
    }
}

impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (other.key, self.trace).cmp(&(self.key, other.trace))
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.key, self.trace)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text
            .split_once('-')
            .and_then(|(key, trace)| Some(Self { key: key.parse().ok()?, trace: trace.parse().ok()? }));
        parsed.ok_or_else(|| Error::Invalid("it is not a cursor that a search returned".to_owned()))
    }
}
