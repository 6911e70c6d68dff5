//! The attributes and intrinsics that a query can name.

use std::str::FromStr;

use spanlake_model::Dimension;
use spanlake_model::otlp::{KINDS, STATUSES};

use super::{SyntaxError, parser};
use crate::predicate::ValueType;
use crate::{Field, Scope};

/// The scopes, with the names that queries give them.
pub const SCOPES: [(&str, Scope); 5] = [
    ("span", Scope::Span),
    ("resource", Scope::Resource),
    ("instrumentation", Scope::Instrumentation),
    ("event", Scope::Event),
    ("link", Scope::Link),
];

/// Where a span's value comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Stored(Field),
    /// The span's attribute or, where it has none, its resource's.
    Unscoped(String),
    TraceDuration,
    RootName,
    RootService,
    NestedSetLeft,
    NestedSetRight,
    NestedSetParent,
    ChildCount,
    EventTimeSinceStart,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    pub(super) source: Source,
    /// With its scope, as a series is labelled.
    pub(super) name: String,
    /// Without its scope, as a search result shows it.
    pub(super) key: String,
}

const fn dimension(dimension: Dimension) -> Source {
    Source::Stored(Field::Dimension(dimension))
}

/// Each intrinsic with its spellings. Results use the first.
const INTRINSICS: &[(Source, &[&str])] = &[
    (Source::Stored(Field::Duration), &["duration", "span:duration"]),
    (dimension(Dimension::Name), &["name", "span:name"]),
    (dimension(Dimension::Kind), &["kind", "span:kind"]),
    (dimension(Dimension::Status), &["status", "span:status"]),
    (Source::Stored(Field::StatusMessage), &["statusMessage", "span:statusMessage"]),
    (Source::Stored(Field::SpanId), &["span:id"]),
    (Source::Stored(Field::ParentId), &["span:parentID"]),
    (Source::ChildCount, &["span:childCount"]),
    (Source::Stored(Field::TraceId), &["trace:id"]),
    (Source::TraceDuration, &["traceDuration", "trace:duration"]),
    (Source::RootName, &["rootName", "trace:rootName"]),
    (Source::RootService, &["rootServiceName", "trace:rootService"]),
    (Source::NestedSetLeft, &["nestedSetLeft"]),
    (Source::NestedSetRight, &["nestedSetRight"]),
    (Source::NestedSetParent, &["nestedSetParent"]),
    (Source::Stored(Field::EventName), &["event:name"]),
    (Source::EventTimeSinceStart, &["event:timeSinceStart"]),
    (Source::Stored(Field::LinkTraceId), &["link:traceID"]),
    (Source::Stored(Field::LinkSpanId), &["link:spanID"]),
    (Source::Stored(Field::InstrumentationName), &["instrumentation:name"]),
    (Source::Stored(Field::InstrumentationVersion), &["instrumentation:version"]),
];

/// The resource attributes that have a column and a place in the rollups.
const SERVICE_KEYS: [(&str, Dimension); 3] = [
    ("service.name", Dimension::Service),
    ("service.namespace", Dimension::Namespace),
    ("service.version", Dimension::Version),
];

impl Attribute {
    /// Every spelling of every intrinsic.
    pub fn intrinsics() -> impl Iterator<Item = &'static str> {
        INTRINSICS.iter().flat_map(|(_, spellings)| spellings.iter().copied())
    }

    /// A dimension, under the name of its column.
    pub fn of_dimension(own: Dimension) -> Self {
        Self { source: dimension(own), name: own.column().to_owned(), key: own.column().to_owned() }
    }

    pub fn intrinsic(word: &str) -> Option<Self> {
        let (source, spellings) = INTRINSICS.iter().find(|(_, spellings)| spellings.contains(&word))?;
        Some(Self { source: source.clone(), name: spellings[0].to_owned(), key: spellings[0].to_owned() })
    }

    /// The bare words that are its values, for `kind` and `status`.
    pub fn keywords(&self) -> Option<&'static [&'static str]> {
        match self.source {
            Source::Stored(Field::Dimension(Dimension::Kind)) => Some(KINDS.0),
            Source::Stored(Field::Dimension(Dimension::Status)) => Some(STATUSES.0),
            _ => None,
        }
    }

    pub fn keyed(scope: Option<Scope>, key: String) -> Self {
        let prefix = SCOPES.iter().find(|(_, known)| Some(*known) == scope).map_or("", |(name, _)| name);
        let source = scope.map_or_else(|| Source::Unscoped(key.clone()), |scope| Source::Stored(field(scope, &key)));
        Self { source, name: format!("{prefix}.{key}"), key }
    }
}

impl FromStr for Attribute {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        parser::parse_attribute(text).map_err(|fault| fault.located_in(text))
    }
}

fn field(scope: Scope, key: &str) -> Field {
    match SERVICE_KEYS.iter().find(|(known, _)| scope == Scope::Resource && *known == key) {
        Some((_, dimension)) => Field::Dimension(*dimension),
        None => Field::Attribute(scope, key.to_owned()),
    }
}

impl Source {
    /// The stored fields that hold it. The first that a span has gives its value.
    pub(super) fn fields(&self) -> Vec<Field> {
        match self {
            Self::Stored(field) => vec![field.clone()],
            Self::Unscoped(key) => vec![field(Scope::Span, key), field(Scope::Resource, key)],
            _ => Vec::new(),
        }
    }

    /// The type of an intrinsic. An attribute can have any.
    pub(super) fn value_type(&self) -> Option<ValueType> {
        match self {
            Self::Unscoped(_) | Self::Stored(Field::Attribute(..)) => None,
            Self::Stored(Field::Dimension(Dimension::Service | Dimension::Namespace | Dimension::Version)) => None,
            Self::Stored(Field::Duration) => Some(ValueType::Number),
            Self::Stored(_) | Self::RootName | Self::RootService => Some(ValueType::Text),
            _ => Some(ValueType::Number),
        }
    }

    /// How many hex digits it has, if it is an id.
    pub(super) fn id_digits(&self) -> Option<usize> {
        match self {
            Self::Stored(Field::TraceId | Field::LinkTraceId) => Some(32),
            Self::Stored(Field::SpanId | Field::ParentId | Field::LinkSpanId) => Some(16),
            _ => None,
        }
    }

    /// The column that gives the same value for a root span.
    pub(super) fn of_root(&self) -> Option<Field> {
        match self {
            Self::RootName => Some(Dimension::Name.into()),
            Self::RootService => Some(Dimension::Service.into()),
            _ => None,
        }
    }

    pub(super) fn columns(&self) -> Vec<&'static str> {
        match self {
            Self::EventTimeSinceStart => Field::EventName.columns(),
            _ => self.fields().iter().flat_map(Field::columns).collect(),
        }
    }
}
