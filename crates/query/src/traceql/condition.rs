//! What stands between braces, and how much of it a [`Predicate`] can say.

use std::cmp::Ordering;
use std::mem::discriminant;

use itertools::Itertools;
use spanlake_model::otlp::AnyValue;
use spanlake_model::{Dimension, Scalar};

use super::Source;
use crate::predicate::{ValueType, order};
use crate::{Field, Operator, Predicate, Test};

#[derive(Clone, Debug)]
pub(super) enum Condition {
    Stored(Predicate),
    /// On a value that only the whole trace gives.
    Computed(Source, Comparison),
    Between(Source, Sign, Source),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Is(Operator),
    NotEqual,
}

/// A check of an attribute's values. It fails where there are none.
#[derive(Clone, Debug)]
pub enum Comparison {
    /// Some value passes.
    Passes(Test),
    /// There is a value of the type, and no value passes: `!=` and `!~`.
    Fails(ValueType, Test),
}

impl Sign {
    pub fn with(self, operand: Scalar<'static>) -> Comparison {
        match self {
            Self::Is(operator) => Comparison::Passes(Test::Compare(operator, operand)),
            Self::NotEqual => Comparison::Fails(ValueType::of(&operand), Test::Compare(Operator::Equal, operand)),
        }
    }

    /// Whether `left` passes against some element of `right`.
    pub(super) fn holds_between(self, left: &[AnyValue], right: &[AnyValue]) -> bool {
        let mut of_each_type = left.iter().flat_map(Scalar::elements).into_group_map_by(discriminant);
        of_each_type.values_mut().for_each(|values| values.sort_by(|a, b| order(a, b).unwrap_or(Ordering::Equal)));
        right.iter().flat_map(Scalar::elements).any(|operand| {
            // The least, the nearest and the greatest decide for all, so two long arrays are not compared in pairs.
            let deciding = of_each_type.values().flat_map(|values| {
                let nearest = values.partition_point(|value| order(value, &operand) == Some(Ordering::Less));
                [values.first(), values.get(nearest), values.last()]
            });
            self.with(operand.clone().into_owned()).accepts(deciding.flatten().cloned())
        })
    }

    /// The sign that says the same with its sides swapped.
    pub(super) fn mirrored(self) -> Self {
        match self {
            Self::Is(Operator::Less) => Self::Is(Operator::Greater),
            Self::Is(Operator::LessOrEqual) => Self::Is(Operator::GreaterOrEqual),
            Self::Is(Operator::Greater) => Self::Is(Operator::Less),
            Self::Is(Operator::GreaterOrEqual) => Self::Is(Operator::LessOrEqual),
            Self::Is(Operator::Equal) | Self::NotEqual => self,
        }
    }
}

impl Comparison {
    pub fn on(&self, field: &Field) -> Predicate {
        let passes = |test: &Test| Predicate::Test(field.clone(), test.clone());
        match self {
            Self::Passes(test) => passes(test),
            Self::Fails(value_type, test) => all([passes(&Test::IsOfType(*value_type)), !passes(test)]),
        }
    }

    pub(super) fn accepts<'a>(&self, values: impl Iterator<Item = Scalar<'a>> + Clone) -> bool {
        let passes = |test: &Test| values.clone().any(|value| test.accepts(&value));
        match self {
            Self::Passes(test) => passes(test),
            Self::Fails(value_type, test) => passes(&Test::IsOfType(*value_type)) && !passes(test),
        }
    }

    pub(super) fn accepts_values(&self, values: &[AnyValue]) -> bool {
        self.accepts(values.iter().flat_map(Scalar::elements))
    }

    /// On `nestedSetParent`, which is -1 for a root and else 0 or more: the same, if it only tells those two apart.
    fn of_root_flag(&self) -> Option<Predicate> {
        let (Self::Passes(test) | Self::Fails(_, test)) = self;
        let is_coarse = match test {
            Test::Compare(Operator::Less | Operator::GreaterOrEqual, Scalar::Int(bound)) => *bound <= 0,
            Test::Compare(_, Scalar::Int(bound)) => *bound < 0,
            _ => false,
        };
        let flag = |(parent, flag): (i64, &str)| {
            self.accepts([parent.into()].into_iter()).then(|| Predicate::equals(Dimension::IsRoot, flag))
        };
        is_coarse.then(|| any([(-1, "true"), (0, "false")].into_iter().filter_map(flag)))
    }
}

impl Condition {
    pub(super) fn constant(truth: bool) -> Self {
        Self::Stored(if truth { Predicate::ALWAYS } else { Predicate::NEVER })
    }

    pub(super) fn compare(source: Source, comparison: Comparison) -> Self {
        match source.fields().as_slice() {
            [only] => Self::Stored(comparison.on(only)),
            [first, second] => {
                let otherwise = all([!Predicate::exists(first.clone()), comparison.on(second)]);
                Self::Stored(any([comparison.on(first), otherwise]))
            }
            _ => match comparison.of_root_flag().filter(|_| source == Source::NestedSetParent) {
                Some(flag) => Self::Stored(flag),
                None => Self::Computed(source, comparison),
            },
        }
    }

    /// Where only roots can match, the root's name and service are the span's own, and need no trace.
    pub(super) fn simplified(mut self) -> Self {
        if takes_only_roots(&self.bound()) {
            self.assume_root();
        }
        self
    }

    fn assume_root(&mut self) {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter_mut().for_each(Self::assume_root),
            Self::Not(inner) => inner.assume_root(),
            Self::Computed(source, comparison) if let Some(field) = source.of_root() => {
                *self = Self::Stored(comparison.on(&field));
            }
            _ => {}
        }
    }

    /// Whether [`Self::bound`] says all of it.
    pub(super) fn is_stored(&self) -> bool {
        self.leaves().iter().all(|leaf| matches!(leaf, Self::Stored(_)))
    }

    /// A predicate that every matching span meets.
    pub(super) fn bound(&self) -> Predicate {
        self.assuming(true)
    }

    /// Takes each leaf that needs the trace to make the whole `outcome`, if it can.
    fn assuming(&self, outcome: bool) -> Predicate {
        match self {
            Self::Stored(predicate) => predicate.clone(),
            Self::Computed(..) | Self::Between(..) => Self::constant(outcome).bound(),
            Self::All(parts) => all(parts.iter().map(|part| part.assuming(outcome))),
            Self::Any(parts) => any(parts.iter().map(|part| part.assuming(outcome))),
            Self::Not(inner) => match inner.assuming(!outcome) {
                Predicate::All(none) if none.is_empty() => Predicate::NEVER,
                Predicate::Any(none) if none.is_empty() => Predicate::ALWAYS,
                Predicate::Not(twice) => *twice,
                other => !other,
            },
        }
    }

    /// A predicate that the root of every trace with a matching span meets.
    pub(super) fn root_bound(&self) -> Predicate {
        match self {
            Self::All(parts) => all(parts.iter().map(Self::root_bound)),
            Self::Any(parts) => any(parts.iter().map(Self::root_bound)),
            Self::Computed(source, comparison) if let Some(field) = source.of_root() => comparison.on(&field),
            _ => Predicate::ALWAYS,
        }
    }

    pub(super) fn columns(&self) -> Vec<&'static str> {
        let of_leaf = |leaf: &Self| match leaf {
            Self::Computed(source, _) => source.columns(),
            Self::Between(left, _, right) => [left.columns(), right.columns()].concat(),
            stored => stored.bound().columns(),
        };
        self.leaves().into_iter().flat_map(of_leaf).collect()
    }

    fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::leaves).collect(),
            Self::Not(inner) => inner.leaves(),
            leaf => vec![leaf],
        }
    }
}

/// [`Predicate::All`] without needless levels, since SQL parsers limit the depth.
pub(super) fn all(parts: impl IntoIterator<Item = Predicate>) -> Predicate {
    let flatten = |part| if let Predicate::All(inner) = part { inner } else { vec![part] };
    let parts: Vec<_> = parts.into_iter().flat_map(flatten).collect();
    if parts.iter().any(|part| matches!(part, Predicate::Any(none) if none.is_empty())) {
        return Predicate::NEVER;
    }
    <[_; 1]>::try_from(parts).map_or_else(Predicate::All, |[only]| only)
}

/// [`Predicate::Any`], likewise.
pub(super) fn any(parts: impl IntoIterator<Item = Predicate>) -> Predicate {
    let flatten = |part| if let Predicate::Any(inner) = part { inner } else { vec![part] };
    let parts: Vec<_> = parts.into_iter().flat_map(flatten).collect();
    if parts.iter().any(is_always) {
        return Predicate::ALWAYS;
    }
    <[_; 1]>::try_from(parts).map_or_else(Predicate::Any, |[only]| only)
}

pub(super) fn is_always(predicate: &Predicate) -> bool {
    matches!(predicate, Predicate::All(none) if none.is_empty())
}

/// The text that `predicate` requires `field` to equal.
pub(super) fn required_text<'a>(predicate: &'a Predicate, field: &Field) -> Option<&'a str> {
    match predicate {
        Predicate::All(parts) => parts.iter().find_map(|part| required_text(part, field)),
        Predicate::Test(tested, Test::Compare(Operator::Equal, Scalar::Text(text))) if tested == field => Some(text),
        _ => None,
    }
}

pub(super) fn takes_only_roots(predicate: &Predicate) -> bool {
    required_text(predicate, &Dimension::IsRoot.into()) == Some("true")
}
