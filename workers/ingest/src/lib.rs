//! The ingest worker of spanlake: OTLP over HTTP and gRPC.

mod front;
mod ingester;
mod pool;

pub use front::{Front, READ_AHEAD_BYTES};
pub use ingester::{Ingester, MAX_HOURS_PER_REQUEST, Options, Refusal};
