//! The conditions on spans that every API has, each in its own words.

use spanlake_model::{Dimension, Nanos};
use spanlake_query::{Field, Operator, Predicate};

/// How many conditions one list in a request may hold.
pub(crate) const MAX_CONDITIONS: usize = 64;

/// The caller and the called of an edge.
pub(crate) const EDGE_ENDS: [Dimension; 2] = [Dimension::Client, Dimension::Service];

pub(crate) fn failed() -> Predicate {
    Predicate::equals(Dimension::Status, "error")
}

/// A condition for each bound that is given. Both are inclusive.
pub(crate) fn lasting(min: Option<Nanos>, max: Option<Nanos>) -> impl Iterator<Item = Predicate> {
    let at_least = min.map(|min| Predicate::compare(Field::Duration, Operator::GreaterOrEqual, min));
    let at_most = max.map(|max| Predicate::compare(Field::Duration, Operator::LessOrEqual, max));
    at_least.into_iter().chain(at_most)
}

/// The edges that begin or end at `node`; without one, all.
pub(crate) fn touching(node: Option<String>) -> Predicate {
    node.map_or(Predicate::ALWAYS, |node| Predicate::Any(EDGE_ENDS.map(|end| Predicate::equals(end, &node)).into()))
}
