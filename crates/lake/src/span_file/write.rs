//! Encodes sorted spans as one file.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use arrow::array::RecordBatch;
use bytes::Bytes;
use foldhash::{HashSet, HashSetExt};
use itertools::Itertools;
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;
use spanlake_model::batch::Columns;
use spanlake_model::schema::SPANS;
use spanlake_model::{Hour, Nanos};

use super::attribute_index::attribute_hashes;
use super::groups::{MAX_GROUP_ROWS, PlannedGroup};
use super::{BLOCK_ROWS, Contents};
use crate::hash_index::IndexBuilder;
use crate::manifest::{FileEntry, FileState, FileSummary, Manifest, Tier};
use crate::parquet_file::{Extent, ParquetWriter, common_properties};
use crate::store::Condition;
use crate::{Lake, Result, TenantSettings};

const MAX_LISTED_SERVICES: usize = 32;

/// Random, or nearly constant within a service. Setting zstd up for a column takes longer than reading one of these.
const UNCOMPRESSED: [&str; 13] = [
    "span_id",
    "service",
    "namespace",
    "environment",
    "version",
    "status",
    "flags",
    "invalid_end_ns",
    "dropped",
    "db_system",
    "db_namespace",
    "rpc_system",
    "messaging_system",
];

/// The columns in which a level above 1 saves more in bytes than it costs in time.
const ZSTD_LEVELS: [(&str, i32); 5] = [
    ("start_ns", 2),
    ("string_attributes.key_value.key", 4),
    ("string_attributes.key_value.value", 2),
    ("int_attributes.key_value.value", 2),
    ("events.list.element.offset_ns", 4),
];

static PROPERTIES: LazyLock<WriterProperties> = LazyLock::new(|| {
    let path = |dotted: &str| ColumnPath::new(dotted.split('.').map(str::to_owned).collect());
    // Dictionary codes are so small that one page for a row group is as quick to read from as several.
    let mut properties =
        common_properties().set_write_batch_size(BLOCK_ROWS).set_data_page_row_count_limit(MAX_GROUP_ROWS);
    for (column, encoding) in [
        ("start_ns", Encoding::DELTA_BINARY_PACKED),
        ("trace_id", Encoding::DELTA_LENGTH_BYTE_ARRAY),
        ("span_id", Encoding::PLAIN),
        ("parent_span_id", Encoding::PLAIN),
        ("duration_ns", Encoding::PLAIN),
        ("events.list.element.offset_ns", Encoding::DELTA_BINARY_PACKED),
    ] {
        properties = properties
            .set_column_dictionary_enabled(path(column), false)
            .set_column_encoding(path(column), encoding)
            .set_column_data_page_row_count_limit(path(column), BLOCK_ROWS);
    }
    // Finding a row in a nested column means walking its page from the start.
    let leaves = ArrowSchemaConverter::new().convert(&SPANS.arrow).expect("Parquet can hold the table");
    for nested in leaves.columns().iter().filter(|leaf| leaf.max_rep_level() > 0) {
        properties = properties.set_column_data_page_row_count_limit(nested.path().clone(), 2 * BLOCK_ROWS);
    }
    for column in ["service", "start_ns", "duration_ns", "status"] {
        properties = properties.set_column_statistics_enabled(path(column), EnabledStatistics::Chunk);
    }
    for (column, level) in ZSTD_LEVELS {
        let level = ZstdLevel::try_new(level).expect("zstd has that level");
        properties = properties.set_column_compression(path(column), Compression::ZSTD(level));
    }
    for column in UNCOMPRESSED {
        properties = properties.set_column_compression(path(column), Compression::UNCOMPRESSED);
    }
    properties.build()
});

pub(crate) struct EncodedFile {
    bytes: Bytes,
    extent: Extent,
    summary: FileSummary,
}

impl EncodedFile {
    /// Stores the file under a name that `manifest` will accept. It is not live until a commit says so.
    pub(crate) async fn upload(self, lake: &Lake, manifest: &Manifest, tier: Tier) -> Result<Arc<FileEntry>> {
        let Self { bytes, extent, summary } = self;
        let (id, hour) = (lake.new_id(manifest.refuses_before_ns), Hour::of(summary.first_ns));
        let entry = FileEntry { id, hour, tier, extent, summary, state: FileState::default() };
        lake.store.put(&manifest.key(entry.place()), bytes, Condition::Always).await?;
        Ok(Arc::new(entry))
    }
}

/// Takes the row groups of a file in order. It needs at least one, and all spans must be of one hour.
pub(crate) struct Encoder {
    parquet: ParquetWriter,
    indexed_attributes: Option<Vec<String>>,
    traces: IndexBuilder,
    attributes: IndexBuilder,
    groups: u16,
    blocks: u16,
    rows: usize,
    otlp_bytes: usize,
    first_ns: Nanos,
    last_ns: Nanos,
    max_duration_ns: Nanos,
    services: BTreeSet<String>,
}

impl Encoder {
    pub(crate) fn new(settings: &TenantSettings) -> Self {
        let (traces, attributes, groups, blocks, rows, otlp_bytes, services) = Default::default();
        Self {
            parquet: ParquetWriter::new(&SPANS, PROPERTIES.clone()),
            indexed_attributes: settings.indexed_attributes.clone(),
            traces,
            attributes,
            groups,
            blocks,
            rows,
            otlp_bytes,
            first_ns: Nanos::MAX,
            last_ns: 0,
            max_duration_ns: 0,
            services,
        }
    }

    /// `batch` holds the rows of `group`.
    pub(crate) fn push(&mut self, batch: &RecordBatch, group: &PlannedGroup) {
        self.parquet.write_row_group(batch);
        self.attributes.add(self.groups, attribute_hashes(batch, self.indexed_attributes.as_deref()));
        self.groups += 1;
        let (trace_ids, mut digests) = (batch.trace_ids(), HashSet::with_capacity(BLOCK_ROWS.min(batch.num_rows())));
        for first in (0..batch.num_rows()).step_by(BLOCK_ROWS) {
            digests.extend((first..batch.num_rows()).take(BLOCK_ROWS).map(|row| trace_ids.at(row).digest()));
            self.traces.add(self.blocks, digests.drain());
            self.blocks += 1;
        }

        let (service, starts) = (batch.texts("service"), batch.ints("start_ns").values());
        let codes = service.codes.values().iter().dedup();
        self.services.extend(codes.map(|code| service.values.value(*code as usize).to_owned()));
        self.first_ns = starts.iter().copied().fold(self.first_ns, Nanos::min);
        self.last_ns = starts.iter().copied().fold(self.last_ns, Nanos::max);
        self.max_duration_ns =
            batch.ints("duration_ns").values().iter().copied().fold(self.max_duration_ns, Nanos::max);
        self.rows += batch.num_rows();
        self.otlp_bytes += group.otlp_bytes;
    }

    pub(crate) fn finish(self) -> EncodedFile {
        let Self { mut parquet, indexed_attributes, traces, attributes, services, .. } = self;
        let is_short_list = services.len() <= MAX_LISTED_SERVICES && services.iter().all(|name| name.len() <= 128);
        let summary = FileSummary {
            rows: self.rows as u64,
            otlp_bytes: self.otlp_bytes as u64,
            first_ns: self.first_ns,
            last_ns: self.last_ns,
            max_duration_ns: self.max_duration_ns,
            services: is_short_list.then(|| services.into_iter().collect()),
            trace_index: parquet.write_section(|at| traces.finish(at)),
        };
        let attribute_index = parquet.write_section(|at| attributes.finish(at));
        let contents = Contents { summary, attribute_index, indexed_attributes };
        let (bytes, extent) = parquet.finish(&contents);
        EncodedFile { bytes, extent, summary: contents.summary }
    }
}
