//! TraceQL, the query language of Tempo and Grafana.
//!
//! A condition on what a span stores becomes a [`Predicate`], and so reaches SQL, the indexes and the rollups.
//! What needs a whole trace (structure, aggregates, trace-level intrinsics) is evaluated here, on the traces
//! that a predicate could not rule out.

mod attribute;
mod candidates;
mod condition;
mod evaluate;
mod lexer;
mod metrics;
mod operation;
mod parser;
mod search;
mod suggest;
mod trace;
mod tree;

use std::str::FromStr;

use self::attribute::Source;
pub use self::attribute::{Attribute, SCOPES};
pub use self::condition::{Comparison, Sign};
use self::condition::{Condition, all};
use self::metrics::Metric;
pub use self::metrics::{Measurements, Series, Steps};
use self::operation::Operation;
pub use self::parser::{MAX_BYTES, MAX_DEPTH, MAX_TERMS};
pub use self::search::{FoundSpan, FoundTrace, Matches, Spanset};
use crate::Predicate;

/// A parsed query.
#[derive(Clone, Debug)]
pub struct TraceQl {
    operation: Operation,
    /// What stands between braces. `operation` refers to these by number.
    filters: Vec<Condition>,
    /// Every attribute that the query names. Results show these and no others.
    named: Vec<Attribute>,
    metric: Option<Metric>,
    /// The hint `sample=true`: the client prefers a quick answer to an exact one.
    allows_approximation: bool,
}

/// Why a text is not a query that can be run, and where. Lines and columns count characters from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct SyntaxError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl TraceQl {
    /// The spans that meet `filter`, shown with the attributes `named`.
    pub fn of(filter: Predicate, named: Vec<Attribute>) -> Self {
        let filters = vec![Condition::Stored(filter)];
        Self { operation: Operation::Filter(0), filters, named, metric: None, allows_approximation: false }
    }

    /// The predicate that the whole query amounts to, if it asks about one span at a time and computes nothing.
    pub fn as_filter(&self) -> Option<Predicate> {
        (self.metric.is_none() && self.operation.is_plain(&self.filters)).then(|| self.bound())
    }

    /// A predicate that every span of the result meets.
    pub fn bound(&self) -> Predicate {
        self.operation.bound(&self.filters)
    }

    /// The columns that evaluating it reads.
    fn columns(&self) -> Vec<&'static str> {
        let tested = self.filters.iter().flat_map(Condition::columns);
        tested.chain(self.named.iter().flat_map(|attribute| attribute.source.columns())).collect()
    }

    /// Keeps only those spans of the result that meet `filter`.
    fn and(&self, filter: &Predicate) -> Self {
        let mut query = self.clone();
        query.operation = Operation::Pipeline(vec![query.operation, Operation::Filter(query.filters.len())]);
        query.filters.push(Condition::Stored(all([filter.clone()])));
        query
    }
}

impl FromStr for TraceQl {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        parser::parse(text).map_err(|fault| fault.located_in(text))
    }
}
