//! The parameters that choose spans. Every request but a trace by id takes them.

use spanlake_model::otlp::{KINDS, STATUSES};
use spanlake_model::time::HOUR;
use spanlake_model::{Dimension, Nanos, TimeRange};
use spanlake_query::aggregate::Statistic;
use spanlake_query::{Predicate, Scope};

use super::documented::documented;
use crate::conditions::{MAX_CONDITIONS, lasting};
use crate::error::{ApiError, Result};
use crate::params::Params;

const SCOPE: &[(&str, Dimension)] = &[("namespace", Dimension::Namespace), ("environment", Dimension::Environment)];

const EXACT: &[(&str, Dimension)] = &[
    ("service", Dimension::Service),
    ("version", Dimension::Version),
    ("name", Dimension::Name),
    ("method", Dimension::HttpMethod),
    ("route", Dimension::HttpRoute),
    ("http_status", Dimension::HttpStatus),
    ("system", Dimension::DbSystem),
    ("statement", Dimension::DbStatement),
    ("error_type", Dimension::ErrorType),
    ("error_message", Dimension::ErrorMessage),
];

documented!(ScopeParams {
    from: "Spans that start at or after this: RFC 3339, Unix seconds or `now-15m`. Default: an hour before `to`.",
    to: "Spans that start before this. Default: now.",
    namespace: "`service.namespace`",
    environment: "`deployment.environment.name`",
});

documented!(SpanParams {
    service: "The service's name",
    version: "`service.version`",
    name: "The span's name",
    kind: "`internal`, `server`, `client`, `producer`, `consumer` or `unspecified`",
    entry: "`true` for server, consumer and root spans only",
    status: "`error`, `ok` or `unset`",
    method: "The HTTP method",
    route: "The normalised route of a server span",
    http_status: "The HTTP status code",
    system: "The database system",
    statement: "The normalised statement",
    error_type: "The type of an error group",
    error_message: "The normalised message of an error group",
    min_duration: "At least this long, such as `250ms`",
    max_duration: "At most this long, such as `1.5s`",
    attr: "`KEY=VALUE`, of the span or its resource; `7` matches the number and the string. May repeat.",
    q: "TraceQL. Only a search takes more than conditions on single spans.",
});

impl Params {
    /// [`ScopeParams`].
    pub(super) fn scope(&mut self, now: Nanos) -> Result<(TimeRange, Predicate)> {
        let to = self.instant("to", now)?.unwrap_or(now);
        let from = self.instant("from", now)?.unwrap_or(to - HOUR);
        if from > to {
            return Err(ApiError::parameter("from", "is later than `to`"));
        }
        Ok((TimeRange::new(from, to), self.scope_filters()?))
    }

    /// [`ScopeParams`] without the range.
    pub(super) fn scope_filters(&mut self) -> Result<Predicate> {
        self.exact(SCOPE).map(Predicate::All)
    }

    /// [`ScopeParams`] and [`SpanParams`].
    pub(super) fn spans(&mut self, now: Nanos) -> Result<(TimeRange, Predicate)> {
        let (range, scope) = self.scope(now)?;
        Ok((range, scope.and(self.span_filters()?)))
    }

    /// [`SpanParams`].
    pub(super) fn span_filters(&mut self) -> Result<Predicate> {
        let mut filters = self.exact(EXACT)?;
        filters.extend(self.one_of("kind", KINDS.0)?.map(|kind| Predicate::equals(Dimension::Kind, kind)));
        filters.extend(self.one_of("status", STATUSES.0)?.map(|status| Predicate::equals(Dimension::Status, status)));
        filters.extend(self.parsed("entry")?.filter(|entry| *entry).map(|_| Statistic::Services.spans()));
        filters.extend(lasting(self.duration("min_duration")?, self.duration("max_duration")?));
        if let Some(query) = self.traceql()? {
            let problem =
                "only a search takes structure, aggregates and trace-level intrinsics, and only Tempo's API metrics";
            filters.push(query.as_filter().ok_or_else(|| ApiError::parameter("q", problem))?);
        }
        let attributes = self.all("attr");
        if attributes.len() > MAX_CONDITIONS {
            return Err(ApiError::parameter("attr", format!("may be given {MAX_CONDITIONS} times at most")));
        }
        for pair in &attributes {
            filters.push(attribute(pair)?);
        }
        Ok(Predicate::All(filters))
    }

    /// A parameter whose value is the name of a filter.
    pub(super) fn dimension(&mut self, name: &str) -> Result<Option<Dimension>> {
        let (names, dimensions): (Vec<_>, Vec<_>) = SCOPE.iter().chain(EXACT).copied().unzip();
        let chosen = self.one_of(name, &names)?;
        Ok(names.iter().position(|name| Some(*name) == chosen).map(|at| dimensions[at]))
    }

    /// An empty value stands for spans that have none, as it does in replies.
    fn exact(&mut self, parameters: &[(&str, Dimension)]) -> Result<Vec<Predicate>> {
        let mut filters = Vec::new();
        for &(name, dimension) in parameters {
            filters.extend(self.text(name)?.map(|text| match text.is_empty() {
                true => Predicate::Any(vec![!Predicate::exists(dimension), Predicate::equals(dimension, text)]),
                false => Predicate::equals(dimension, text),
            }));
        }
        Ok(filters)
    }
}

/// Keys and values may both hold `=`, so the pair is tried as cut at each of the first few.
fn attribute(pair: &str) -> Result<Predicate> {
    let cut_at = |(at, _)| Predicate::attribute_reads(&[Scope::Span, Scope::Resource], &pair[..at], &pair[at + 1..]);
    let readings: Vec<_> = pair.match_indices('=').take(8).map(cut_at).collect();
    if readings.is_empty() {
        Err(ApiError::parameter("attr", format!("{pair:?} is not KEY=VALUE")))
    } else {
        Ok(Predicate::Any(readings))
    }
}
