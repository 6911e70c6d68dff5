//! Typed queries over a spanlake lake, and their planning and SQL.
//!
//! Every API builds one of these queries and hands it to a [`Querier`], which is bound to one tenant.

pub mod aggregate;
mod edges;
pub mod engine;
mod error;
pub mod insight;
pub mod lineage;
pub mod parallel;
pub mod plan;
pub mod predicate;
mod querier;
pub mod search;
pub mod sql;
mod trace;
pub mod traceql;

pub use aggregate::{Aggregate, Aggregation, Group, Summary};
pub use engine::Engine;
pub use error::{Error, Result};
pub use predicate::{Field, Operator, Predicate, Scope, Test};
pub use querier::{Querier, Queries};
pub use search::{Cursor, Page, Search, Sort, TraceSummary};
pub use trace::{MAX_TRACE_SPANS, Traces};
pub use traceql::TraceQl;
