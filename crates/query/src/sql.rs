//! The one SQL generator. Users' text reaches it only through [`literal`].

use std::sync::Arc;

use arrow::datatypes::{DataType, Field as Column, Schema, SchemaRef};
use itertools::Itertools;
use spanlake_lake::rollup::Bucket;
use spanlake_model::schema::SPANS;
use spanlake_model::{Dimension, Scalar};

use crate::Aggregate;
use crate::predicate::{Field, Predicate, Scope, Test};
use crate::search::{Cursor, Sort};

/// What is not standard SQL.
pub trait Dialect {
    /// Whether `field` passes `test`, never null. Not asked for plain comparisons of plain columns.
    fn test(&self, field: &Field, test: &Test) -> String;

    /// A span or resource attribute as text: a string as it is, anything else as typed JSON, null if absent.
    fn attribute_text(&self, scope: Scope, key: &str) -> String;

    /// The aggregate that gives `value` from the row with the greatest `by`.
    fn value_at_max(&self, value: &str, by: &str) -> String;
}

/// A statement over spans.
#[derive(Clone, Copy, Debug)]
pub enum Select<'a> {
    /// Partial digests: one row per group, step, error flag and weight.
    Digests(&'a Aggregate),
    /// The best traces, each with the greatest sort key among its matching spans.
    Traces { filter: &'a Predicate, sort: Sort, at_least: i64, after: Cursor, limit: usize },
}

impl Select<'_> {
    /// The statement's text. `spans` is a table or a subquery with the span table's columns.
    pub fn sql(&self, dialect: &dyn Dialect, spans: &str) -> String {
        match *self {
            Self::Digests(aggregate) => digests(aggregate, dialect, spans),
            Self::Traces { filter, sort, at_least, after, limit } => {
                let (key, condition) = (sort.sql(), condition(filter, dialect));
                let Cursor { key: last_key, trace: last_trace } = after;
                format!(
                    "SELECT trace_id, max({key}) AS sort_key FROM {spans} \
                     WHERE {condition} AND {key} >= {at_least} \
                     AND ({key} < {last_key} OR ({key} = {last_key} AND trace_id > X'{last_trace}')) \
                     GROUP BY trace_id ORDER BY sort_key DESC, trace_id LIMIT {limit}"
                )
            }
        }
    }

    /// The columns of the result.
    pub fn schema(&self) -> SchemaRef {
        let columns: Vec<(String, DataType)> = match self {
            Self::Traces { .. } => vec![("trace_id".into(), DataType::Binary), ("sort_key".into(), DataType::Int64)],
            Self::Digests(aggregate) => {
                let figures = [
                    ("is_error", DataType::Boolean),
                    ("weight", DataType::Float64),
                    ("buckets", DataType::new_list(DataType::Int64, true)),
                    ("total_ns", DataType::Float64),
                    ("min_ns", DataType::Int64),
                    ("max_ns", DataType::Int64),
                ];
                let sightings =
                    [("first_ns", DataType::Int64), ("last_ns", DataType::Int64), ("last_trace_id", DataType::Binary)];
                let step = aggregate.step.map(|_| ("step", DataType::Int64));
                let named =
                    step.into_iter().chain(figures).chain(sightings.into_iter().filter(|_| aggregate.with_sightings));
                let keys = (0..aggregate.group_by.len()).map(|at| (format!("key_{at}"), DataType::Utf8));
                keys.chain(named.map(|(name, data_type)| (name.to_owned(), data_type))).collect()
            }
        };
        Arc::new(Schema::new(
            columns.into_iter().map(|(name, data_type)| Column::new(name, data_type, true)).collect_vec(),
        ))
    }

    /// The columns of the span table that it reads.
    pub fn columns(&self) -> Vec<&'static str> {
        let columns = match self {
            Self::Traces { filter, sort, .. } => [filter.columns(), vec!["trace_id", sort.column()]],
            Self::Digests(aggregate) => [aggregate.columns(), aggregate.filter.columns()],
        };
        columns.concat().into_iter().unique().collect()
    }
}

/// The inner query counts each bucket, and the outer one gathers a digest's buckets into one row.
fn digests(aggregate: &Aggregate, dialect: &dyn Dialect, spans: &str) -> String {
    let fields = aggregate.group_by.iter().enumerate().map(|(at, field)| (key(field, dialect), format!("key_{at}")));
    let step = aggregate.step.map(|step| (format!("start_ns - start_ns % {step}"), "step".to_owned()));
    let own = [("status = 'error'", "is_error"), ("sample_weight", "weight")]
        .map(|(value, name)| (value.into(), name.into()));
    let grouped: Vec<(String, String)> = fields.chain(step).chain(own).collect();
    let key_values = grouped.iter().map(|(value, name)| format!("{value} AS {name}")).join(", ");
    let keys = grouped.iter().map(|(_, name)| name).join(", ");
    let (log_ratio, count_limit) = (literal(&Scalar::Double(Bucket::RATIO.ln())), Bucket::COUNT_LIMIT);
    let [of_spans, of_buckets, of_digests] = match aggregate.with_sightings {
        false => Default::default(),
        true => [
            ", start_ns, trace_id".to_owned(),
            format!(
                ", min(start_ns) AS first_ns, max(start_ns) AS last_ns, {} AS example",
                dialect.value_at_max("trace_id", "start_ns")
            ),
            format!(
                ", min(first_ns) AS first_ns, max(last_ns) AS last_ns, {} AS last_trace_id",
                dialect.value_at_max("example", "last_ns")
            ),
        ],
    };
    let condition = condition(&aggregate.filter, dialect);
    format!(
        "SELECT {keys}, array_agg(bucket * {count_limit} + spans) AS buckets, \
           sum(total_ns) AS total_ns, min(min_ns) AS min_ns, max(max_ns) AS max_ns{of_digests} \
         FROM (SELECT {keys}, bucket, count(*) AS spans, sum(CAST(duration_ns AS DOUBLE)) AS total_ns, \
             min(duration_ns) AS min_ns, max(duration_ns) AS max_ns{of_buckets} \
           FROM (SELECT {key_values}, duration_ns, \
               CASE WHEN duration_ns > 0 THEN CAST(floor(ln(CAST(duration_ns AS DOUBLE)) / {log_ratio}) AS BIGINT) + 1 \
               ELSE 0 END AS bucket{of_spans} \
             FROM {spans} WHERE {condition}) AS matching \
           GROUP BY {keys}, bucket) AS by_bucket \
         GROUP BY {keys}"
    )
}

fn key(field: &Field, dialect: &dyn Dialect) -> String {
    match field {
        Field::Attribute(scope, key) => dialect.attribute_text(*scope, key),
        Field::Dimension(Dimension::IsRoot) => "CAST(is_root AS VARCHAR)".to_owned(),
        plain => plain.columns()[0].to_owned(),
    }
}

fn condition(predicate: &Predicate, dialect: &dyn Dialect) -> String {
    match predicate {
        Predicate::All(parts) if parts.is_empty() => "true".to_owned(),
        Predicate::Any(parts) if parts.is_empty() => "false".to_owned(),
        Predicate::All(parts) => joined(parts, "AND", dialect),
        Predicate::Any(parts) => joined(parts, "OR", dialect),
        Predicate::Not(inner) => format!("(NOT {})", condition(inner, dialect)),
        Predicate::Test(field, test) => plain_test(field, test).unwrap_or_else(|| dialect.test(field, test)),
    }
}

/// As a balanced tree. A plain chain is parsed into a tree as deep as it is long, which an engine walks by recursion.
fn joined(parts: &[Predicate], word: &str, dialect: &dyn Dialect) -> String {
    match parts.split_at(parts.len() / 2) {
        ([], [only]) => condition(only, dialect),
        (left, right) => format!("({} {word} {})", joined(left, word, dialect), joined(right, word, dialect)),
    }
}

/// The tests that are standard SQL, and that an engine can check against row-group statistics.
fn plain_test(field: &Field, test: &Test) -> Option<String> {
    let column = field.columns()[0];
    match (field, test) {
        (Field::Dimension(Dimension::IsRoot), _) => {
            let passes = |flag: &str| test.accepts(&flag.into());
            Some(format!("((is_root AND {}) OR (NOT is_root AND {}))", passes("true"), passes("false")))
        }
        (Field::Dimension(_), Test::Exists) => Some(format!("({column} IS NOT NULL)")),
        (Field::Dimension(_), Test::Compare(operator, value @ Scalar::Text(_)))
        | (Field::Duration, Test::Compare(operator, value @ Scalar::Int(_))) => {
            let is_required = SPANS.columns.iter().any(|known| known.name == column && known.required);
            let guard = if is_required { String::new() } else { format!("{column} IS NOT NULL AND ") };
            Some(format!("({guard}{column} {} {})", operator.symbol(), literal(value)))
        }
        _ => None,
    }
}

/// A value as SQL. A quote is the only special character of a string.
pub fn literal(value: &Scalar) -> String {
    match value {
        Scalar::Text(text) => format!("'{}'", text.replace('\'', "''")),
        Scalar::Int(int) => format!("CAST('{int}' AS BIGINT)"),
        Scalar::Double(double) => format!("CAST('{double:?}' AS DOUBLE)"),
        Scalar::Bool(flag) => flag.to_string(),
    }
}
