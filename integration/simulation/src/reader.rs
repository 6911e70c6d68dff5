//! Reads the store as a stranger would: manifests as JSON, files as plain Parquet, and journals byte by byte.
//! It shares no code with the lake.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Float64Type, Int64Type};
use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use prost::Message;
use serde_json::Value;
use spanlake_model::{Nanos, TraceId};

use crate::Verdict;
use crate::bucket::Bucket;
use crate::workload::Span;

/// A manifest with the files of its lists.
pub(crate) struct Day {
    pub(crate) json: Value,
    pub(crate) files: Vec<File>,
    /// The keys of its hourly rollups, by hour.
    pub(crate) rollups: BTreeMap<String, String>,
    pub(crate) day_rollup: Option<String>,
    /// The key of every object that it needs.
    pub(crate) named: Vec<String>,
}

pub(crate) struct File {
    pub(crate) hour: String,
    pub(crate) is_compacted: bool,
    pub(crate) is_rolled_up: bool,
    pub(crate) is_marked_damaged: bool,
    pub(crate) spans: Arc<Vec<Span>>,
}

/// The number of spans and their total duration, by period length in seconds, period start, service and name.
pub(crate) type Sums = BTreeMap<(i64, Nanos, String, String), (i64, Nanos)>;

#[derive(Message)]
struct JournaledRequest {
    #[prost(sfixed64, repeated, tag = "2")]
    span_ids: Vec<i64>,
}

/// What has been decoded, by the version of its bytes.
type Decoded<T> = Mutex<HashMap<Arc<str>, Arc<T>>>;

pub(crate) struct Reader {
    pub(crate) bucket: Arc<Bucket>,
    days: Decoded<Day>,
    spans: Decoded<Vec<Span>>,
    sums: Decoded<Sums>,
    journals: Decoded<Vec<(String, i64)>>,
}

impl Reader {
    pub(crate) fn new(bucket: Arc<Bucket>) -> Self {
        Self {
            bucket,
            days: Mutex::default(),
            spans: Mutex::default(),
            sums: Mutex::default(),
            journals: Mutex::default(),
        }
    }

    fn read<T>(&self, key: &str, known: &Decoded<T>, decode: impl FnOnce(Bytes) -> Verdict<T>) -> Verdict<Arc<T>> {
        let object = self.bucket.object(key).ok_or_else(|| format!("{key} is needed, and is not in the store"))?;
        if let Some(decoded) = known.lock().get(&object.version) {
            return Ok(decoded.clone());
        }
        let decoded = Arc::new(decode(object.bytes)?);
        known.lock().insert(object.version, decoded.clone());
        Ok(decoded)
    }

    /// By the day's date.
    pub(crate) fn days(&self, tenant: &str) -> Verdict<BTreeMap<String, Arc<Day>>> {
        let read = |key: String| self.read(&key, &self.days, |bytes| self.day(tenant, json(&bytes)));
        let days =
            self.bucket.listed(&format!("manifests/tenant={tenant}/")).into_iter().map(|listed| read(listed.key));
        days.map(|day| day.map(|day| (text(&day.json["day"]).to_owned(), day))).collect()
    }

    fn day(&self, tenant: &str, manifest: Value) -> Verdict<Day> {
        let date = text(&manifest["day"]);
        let hourly = |area: &str, hour: &str, id| format!("{area}/tenant={tenant}/hour={hour}/{}.parquet", text(id));
        let daily = |area: &str, id: &Value, ending: &str| {
            id.as_str().map(|id| format!("{area}/tenant={tenant}/day={date}/{id}.{ending}"))
        };
        let by_hour = |area: &str| -> BTreeMap<_, _> {
            let hours = manifest[area].as_object().into_iter().flatten();
            hours.map(|(hour, entry)| (hour.clone(), hourly(area, hour, &entry["id"]))).collect()
        };

        let mut named: Vec<_> = items(&manifest["lists"]).filter_map(|id| daily("lists", id, "json")).collect();
        let list =
            |key: &String| self.bucket.object(key).ok_or_else(|| format!("{key} is named, and is not in the store"));
        let lists = named.iter().map(|key| Ok(json(&list(key)?.bytes))).collect::<Verdict<Vec<_>>>()?;
        let mut files = Vec::new();
        for file in lists.iter().chain([&manifest]).flat_map(|part| items(&part["files"])) {
            let (tier, hour) = (text(&file["tier"]), text(&file["hour"]));
            let key = format!("{tier}/tenant={tenant}/hour={hour}/{}.parquet", text(&file["id"]));
            files.push(File {
                hour: hour.to_owned(),
                is_compacted: tier == "compacted",
                is_rolled_up: file["rolled_up"] == true,
                is_marked_damaged: file["damaged"] == true,
                spans: self.spans(&key)?,
            });
            named.extend(daily("index", &file["indexed"]["id"], "idx").into_iter().chain([key]));
        }
        let (rollups, day_rollup) =
            (by_hour("rollups"), daily("day-rollups", &manifest["day_rollup"]["id"], "parquet"));
        named.extend(rollups.values().cloned().chain(by_hour("edges").into_values()).chain(day_rollup.clone()));
        named.extend(daily("day-edges", &manifest["day_edges"]["id"], "parquet"));
        Ok(Day { files, rollups, day_rollup, named, json: manifest })
    }

    pub(crate) fn spans(&self, key: &str) -> Verdict<Arc<Vec<Span>>> {
        let columns = ["span_id", "trace_id", "parent_span_id", "service", "name", "start_ns", "duration_ns", "status"];
        let span = |batch: &RecordBatch, row| Span {
            id: int(batch, "span_id", row),
            trace: TraceId(batch["trace_id"].as_binary::<i32>().value(row).try_into().expect("an id has 16 bytes")),
            parent: if batch["parent_span_id"].is_null(row) { 0 } else { int(batch, "parent_span_id", row) },
            service: string(batch, "service", row),
            name: string(batch, "name", row),
            start: int(batch, "start_ns", row),
            duration: int(batch, "duration_ns", row),
            is_error: string(batch, "status", row) == "error",
        };
        self.read(key, &self.spans, |bytes| Ok(rows(bytes, &columns, span)))
    }

    pub(crate) fn sums(&self, key: &str) -> Verdict<Arc<Sums>> {
        let row = |batch: &RecordBatch, row| {
            let period = (int(batch, "period_s", row), int(batch, "start_ns", row));
            let total = batch["total_ns"].as_primitive::<Float64Type>().value(row) as Nanos;
            (
                (period.0, period.1, string(batch, "service", row), string(batch, "name", row)),
                int(batch, "spans", row),
                total,
            )
        };
        self.read(key, &self.sums, |bytes| {
            let mut sums = Sums::new();
            for (key, spans, total) in
                rows(bytes, &["period_s", "start_ns", "service", "name", "spans", "total_ns"], row)
            {
                let sum = sums.entry(key).or_default();
                *sum = (sum.0 + spans, sum.1 + total);
            }
            Ok(sums)
        })
    }

    /// The tenant and id of each span in a journal object.
    pub(crate) fn journal(&self, key: &str) -> Verdict<Arc<Vec<(String, i64)>>> {
        self.read(key, &self.journals, |bytes| {
            let (mut records, mut spans) = (bytes.slice(4..bytes.len() - 4), Vec::new());
            while records.has_remaining() {
                let length = records.get_u8().into();
                let tenant = String::from_utf8_lossy(&records.split_to(length)).into_owned();
                let length = records.get_u32_le() as usize;
                let request = JournaledRequest::decode(records.split_to(length)).expect("it is protobuf");
                let length_of_parts = records.get_u32_le() as usize;
                records.advance(length_of_parts);
                spans.extend(request.span_ids.into_iter().map(|id| (tenant.clone(), id)));
            }
            Ok(spans)
        })
    }
}

fn rows<T>(file: Bytes, columns: &[&str], read: impl Fn(&RecordBatch, usize) -> T) -> Vec<T> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(file).expect("it is Parquet");
    let mask = ProjectionMask::columns(builder.parquet_schema(), columns.iter().copied());
    let mut rows = Vec::new();
    for batch in builder.with_projection(mask).build().expect("it is Parquet") {
        let batch = batch.expect("it is Parquet");
        rows.extend((0..batch.num_rows()).map(|row| read(&batch, row)));
    }
    rows
}

fn int(batch: &RecordBatch, column: &str, row: usize) -> i64 {
    batch[column].as_primitive::<Int64Type>().value(row)
}

fn string(batch: &RecordBatch, column: &str, row: usize) -> String {
    batch[column].as_string::<i32>().value(row).to_owned()
}

fn json(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).expect("it is JSON")
}

fn text(value: &Value) -> &str {
    value.as_str().expect("it is a string")
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().expect("it is an array").iter()
}
