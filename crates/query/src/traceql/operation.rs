//! The operations on a trace's sets of spans, and what they imply about single spans.

use super::condition::{Condition, all, any};
use super::{Attribute, Comparison};
use crate::Predicate;

/// Turns one set of spans into any number of sets.
#[derive(Clone, Debug)]
pub(super) enum Operation {
    /// The number of one of the query's filters.
    Filter(usize),
    Join(Box<Operation>, Join, Box<Operation>),
    Pipeline(Vec<Operation>),
    By(Attribute),
    Count(Comparison),
    Figure(Figure, Attribute, Comparison),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Join {
    And,
    Or,
    /// The spans on the right that are so related to one on the left.
    Right(Relation),
    /// Those, and the spans on the left that they are related to.
    Both(Relation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relation {
    Child,
    Parent,
    Descendant,
    Ancestor,
    Sibling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Figure {
    Avg,
    Min,
    Max,
    Sum,
}

impl Relation {
    pub(super) fn inverse(self) -> Self {
        match self {
            Self::Child => Self::Parent,
            Self::Parent => Self::Child,
            Self::Descendant => Self::Ancestor,
            Self::Ancestor => Self::Descendant,
            Self::Sibling => Self::Sibling,
        }
    }
}

impl Operation {
    /// Whether the result holds exactly the spans that meet [`Self::bound`].
    pub(super) fn is_plain(&self, filters: &[Condition]) -> bool {
        match self {
            Self::Filter(number) => filters[*number].is_stored(),
            Self::Join(left, Join::Or, right) => left.is_plain(filters) && right.is_plain(filters),
            Self::Pipeline(stages) => stages.iter().all(|stage| stage.is_plain(filters)),
            Self::Join(..) | Self::By(_) | Self::Count(_) | Self::Figure(..) => false,
        }
    }

    /// A predicate that every span of the result meets.
    pub(super) fn bound(&self, filters: &[Condition]) -> Predicate {
        match self {
            Self::Filter(number) => filters[*number].bound(),
            Self::Join(_, Join::Right(_), right) => right.bound(filters),
            Self::Join(left, _, right) => any([left.bound(filters), right.bound(filters)]),
            Self::Pipeline(stages) => all(stages.iter().map(|stage| stage.bound(filters))),
            Self::By(_) | Self::Count(_) | Self::Figure(..) => Predicate::ALWAYS,
        }
    }

    /// The filters that must each match some span of a trace for the result not to be empty.
    pub(super) fn required(&self) -> Vec<usize> {
        match self {
            Self::Filter(number) => vec![*number],
            Self::Join(_, Join::Or, _) | Self::By(_) | Self::Count(_) | Self::Figure(..) => Vec::new(),
            Self::Join(left, _, right) => [left.required(), right.required()].concat(),
            Self::Pipeline(stages) => stages.iter().flat_map(Self::required).collect(),
        }
    }
}
