//! A condition on one span. It is true or false, never unknown.

pub mod columnar;
mod pattern;

use std::cmp::Ordering;
use std::ops::Not;

use spanlake_model::{Dimension, Scalar};

pub use self::pattern::Pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Span,
    Resource,
    Instrumentation,
    Event,
    Link,
}

/// Something that a span has no, one or several values for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Dimension(Dimension),
    /// In nanoseconds.
    Duration,
    /// Ids are lower-case hex of full length.
    TraceId,
    SpanId,
    ParentId,
    LinkTraceId,
    LinkSpanId,
    /// Empty where there is none, as are the two below.
    StatusMessage,
    InstrumentationName,
    InstrumentationVersion,
    EventName,
    Attribute(Scope, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// Values compare only within one of these. Integers and doubles are both numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Text,
    Number,
    Bool,
}

/// A field passes when any of its values, or any element of one that is an array, does.
#[derive(Clone, Debug)]
pub enum Test {
    /// The field is there, with a value of any kind.
    Exists,
    IsOfType(ValueType),
    /// A double here is finite.
    Compare(Operator, Scalar<'static>),
    Matches(Pattern),
}

#[derive(Clone, Debug)]
pub enum Predicate {
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Not(Box<Predicate>),
    Test(Field, Test),
}

impl Predicate {
    pub const ALWAYS: Self = Self::All(Vec::new());
    pub const NEVER: Self = Self::Any(Vec::new());

    pub fn compare(field: impl Into<Field>, operator: Operator, value: impl Into<Scalar<'static>>) -> Self {
        Self::Test(field.into(), Test::Compare(operator, value.into()))
    }

    pub fn equals(field: impl Into<Field>, text: impl Into<String>) -> Self {
        Self::compare(field, Operator::Equal, text.into())
    }

    pub fn exists(field: impl Into<Field>) -> Self {
        Self::Test(field.into(), Test::Exists)
    }

    /// The attribute `key`, in any of `scopes`, is `text` or the number or boolean that it spells.
    pub fn attribute_reads(scopes: &[Scope], key: &str, text: &str) -> Self {
        let in_scope = |scope: &Scope| {
            let field = Field::Attribute(*scope, key.to_owned());
            Scalar::readings(text).map(move |value| Self::compare(field.clone(), Operator::Equal, value))
        };
        Self::Any(scopes.iter().flat_map(in_scope).collect())
    }

    pub fn and(self, other: Self) -> Self {
        Self::All(vec![self, other])
    }

    /// Evaluates the predicate, given the outcome of each test.
    pub fn holds(&self, passes: &impl Fn(&Field, &Test) -> bool) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.holds(passes)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(passes)),
            Self::Not(inner) => !inner.holds(passes),
            Self::Test(field, test) => passes(field, test),
        }
    }

    /// Whether some span may meet the predicate, given whether some span may pass each test.
    pub fn may_hold(&self, may_pass: &impl Fn(&Field, &Test) -> bool) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.may_hold(may_pass)),
            Self::Any(parts) => parts.iter().any(|part| part.may_hold(may_pass)),
            Self::Not(_) => true,
            Self::Test(field, test) => may_pass(field, test),
        }
    }

    pub fn tests(&self) -> Vec<(&Field, &Test)> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::tests).collect(),
            Self::Not(inner) => inner.tests(),
            Self::Test(field, test) => vec![(field, test)],
        }
    }
}

impl Not for Predicate {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}

impl Field {
    pub fn dimension(&self) -> Option<Dimension> {
        if let Self::Dimension(dimension) = self { Some(*dimension) } else { None }
    }
}

impl From<Dimension> for Field {
    fn from(dimension: Dimension) -> Self {
        Self::Dimension(dimension)
    }
}

impl Test {
    pub fn accepts(&self, value: &Scalar) -> bool {
        match self {
            Self::Exists => true,
            Self::IsOfType(wanted) => ValueType::of(value) == *wanted,
            Self::Compare(operator, operand) => order(value, operand).is_some_and(|order| operator.accepts(order)),
            Self::Matches(pattern) => matches!(value, Scalar::Text(text) if pattern.is_match(text)),
        }
    }
}

/// `None` for values of different [`ValueType`]s.
pub(crate) fn order(value: &Scalar, operand: &Scalar) -> Option<Ordering> {
    match (value, operand) {
        (Scalar::Text(value), Scalar::Text(operand)) => Some(value.cmp(operand)),
        (Scalar::Bool(value), Scalar::Bool(operand)) => Some(value.cmp(operand)),
        (Scalar::Int(value), Scalar::Int(operand)) => Some(value.cmp(operand)),
        (Scalar::Int(value), Scalar::Double(operand)) => (*value as f64).partial_cmp(operand),
        (Scalar::Double(value), Scalar::Int(operand)) => value.partial_cmp(&(*operand as f64)),
        (Scalar::Double(value), Scalar::Double(operand)) => value.partial_cmp(operand),
        _ => None,
    }
}

impl Operator {
    /// Whether a value that is ordered like this against the operand passes.
    #[inline]
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }
}

impl ValueType {
    pub fn of(value: &Scalar) -> Self {
        match value {
            Scalar::Text(_) => Self::Text,
            Scalar::Int(_) | Scalar::Double(_) => Self::Number,
            Scalar::Bool(_) => Self::Bool,
        }
    }
}
