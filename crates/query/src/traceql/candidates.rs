//! The traces that a query must be run on, in rounds that grow.
//!
//! They are those with a span that could be in the result, best first. If the first rounds are not enough, each
//! filter that the query cannot do without is tried alone: where few traces match one, only those are left.

use foldhash::HashSet;
use spanlake_model::time::DAY;
use spanlake_model::{TimeRange, TraceId};

use super::TraceQl;
use super::condition::{is_always, required_text};
use crate::search::Places;
use crate::{Cursor, Field, Querier, Result, Search};

/// One request runs a query that needs whole traces on no more than about this many.
pub(super) const MAX_CANDIDATES: usize = 100_000;
const LARGEST_ROUND: usize = 16_000;
const NARROW_AFTER: usize = 200;
/// A filter that matches at most this many traces is worth starting from.
const FEW: usize = 5_000;

pub(super) struct Candidates<'a> {
    querier: &'a Querier,
    query: &'a TraceQl,
    search: &'a Search,
    places: Places<'a>,
    given: HashSet<TraceId>,
    round: usize,
    may_narrow: bool,
    /// The place of the last trace given, unless all have been. No other has a span of the result before it.
    pub(super) horizon: Option<Cursor>,
}

impl<'a> Candidates<'a> {
    /// The filter of `search` is the query's bound, and its limit the size of the first round.
    pub(super) async fn new(querier: &'a Querier, query: &'a TraceQl, search: &'a Search) -> Result<Self> {
        Ok(Self {
            querier,
            query,
            search,
            places: Places::new(querier, search).await?,
            given: HashSet::default(),
            round: search.limit,
            may_narrow: !query.operation.is_plain(&query.filters),
            horizon: None,
        })
    }

    /// There is another round as long as there is a horizon.
    pub(super) async fn next_round(&mut self) -> Result<Vec<TraceId>> {
        if let Some(rest) = self.all_the_rest().await? {
            self.horizon = None;
            return Ok(rest.into_iter().filter(|id| !self.given.contains(id)).collect());
        }
        let places = self.places.take(self.round).await?;
        self.round = (4 * self.round).min(LARGEST_ROUND);
        self.horizon = self.places.peek().and(places.last().copied());
        self.given.extend(places.iter().map(|place| place.trace));
        Ok(places.iter().map(|place| place.trace).collect())
    }

    pub(super) fn is_over_budget(&self) -> bool {
        self.given.len() >= MAX_CANDIDATES
    }

    /// A short list that holds every trace that can match, if one can be had.
    async fn all_the_rest(&mut self) -> Result<Option<Vec<TraceId>>> {
        let required: Vec<_> = self.query.operation.required().into_iter().map(|at| &self.query.filters[at]).collect();
        for filter in &required {
            if let Some(id) = required_text(&filter.bound(), &Field::TraceId) {
                // A text that is no id names no trace.
                return Ok(Some(id.parse().into_iter().collect()));
            }
        }
        if self.given.len() < NARROW_AFTER || !std::mem::take(&mut self.may_narrow) {
            return Ok(None);
        }
        let range = self.search.range;
        let with_roots = TimeRange::new(range.from.saturating_sub(DAY), range.to.saturating_add(DAY));
        let mut attempts: Vec<_> =
            required.iter().flat_map(|filter| [(filter.bound(), range), (filter.root_bound(), with_roots)]).collect();
        attempts.retain(|(filter, _)| !is_always(filter));
        for (filter, range) in attempts {
            let search = Search { range, filter, cursor: None, ..self.search.clone() };
            let mut places = Places::new(self.querier, &search).await?;
            let first = places.take(FEW).await?;
            if places.peek().is_none() {
                return Ok(Some(first.iter().map(|place| place.trace).collect()));
            }
        }
        Ok(None)
    }
}
