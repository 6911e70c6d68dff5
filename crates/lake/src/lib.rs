//! The lake of spanlake: journal, manifests, Parquet files, indexes and rollups.
//!
//! All work here is step functions over the injected store, clock and entropy of a [`Lake`]. They spawn
//! nothing, so a simulation can drive them. The loops live in the workers, which share [`queue::consume`].

mod cache;
mod clock;
pub mod combinations;
pub mod compaction;
pub mod deletion;
pub mod edges;
mod error;
pub mod hash_index;
pub mod journal;
mod json;
mod lake;
pub mod layout;
pub mod lookup;
pub mod maintenance;
pub mod manifest;
pub mod parquet_file;
pub mod queue;
pub mod rebuild;
pub mod rollup;
pub mod span_file;
pub mod store;
pub mod sweep;
pub mod tenant;
pub mod trace_index;
pub mod usage;
pub mod verify;

pub use clock::{Clock, Entropy, System};
pub use error::{Error, Result, unless_missing};
pub use lake::{CONCURRENT_REQUESTS, Lake, Options, compute, concurrently, has_threads};
pub use layout::{Area, ObjectId, Partition, Place};
pub use queue::{Job, Queue};
pub use store::Store;
pub use tenant::{Tenant, TenantName, TenantSettings};
