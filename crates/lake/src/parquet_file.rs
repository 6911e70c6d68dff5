//! Parquet files whose every byte is under a checksum.
//!
//! A file is ordinary Parquet. Between its row groups and its footer, where other readers do not look,
//! lie its indexes and then a CRC-32 for each 4 KiB before them. The manifest holds the CRC-32 of the
//! rest, the tail. So a flipped bit gives an error that names the file, never a wrong answer.

mod dictionary;
mod footer;
mod read;
mod write;

use serde::{Deserialize, Serialize};

// For its default features, with which Parquet's reader checks text by the widest instructions that the CPU has.
use simdutf8 as _;

pub use self::dictionary::Dictionary;
pub(crate) use self::footer::Footer;
pub use self::read::ParquetFile;
pub(crate) use self::write::{ParquetWriter, common_properties};

const CHECKED_BYTES: u64 = 4096;
/// The footer's key for a [`Note`].
const NOTE_KEY: &str = "spanlake";

/// What it takes to open a file with one read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub bytes: u64,
    pub tail_at: u64,
    pub tail_crc32: u32,
}

/// What spanlake writes into a footer.
#[derive(Serialize, Deserialize)]
struct Note<T> {
    version: u32,
    tail_at: u64,
    /// For each row group, a bit for each column that holds no value in it. Most do not, and need not be read.
    blank_columns: Vec<u64>,
    contents: T,
}
