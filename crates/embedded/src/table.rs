//! The rows of a [`Scan`] as a DataFusion table.
//!
//! DataFusion never touches the store. It gets its rows through the lake's own checked reader.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, TryStreamExt, future};
use spanlake_lake::Lake;
use spanlake_model::batch::Columns;
use spanlake_model::schema::SPANS;
use spanlake_query::Predicate;
use spanlake_query::engine::Scan;

use crate::part::{Part, for_each_part};

#[derive(Clone)]
pub(crate) struct SpanTable {
    lake: Lake,
    scan: Arc<Scan>,
    schema: SchemaRef,
}

impl SpanTable {
    /// All columns, with plain text, which every SQL function takes.
    pub(crate) fn new(lake: &Lake, scan: &Scan) -> Self {
        let schema = Schema::new(SPANS.arrow.fields().iter().map(without_dictionaries).collect::<Vec<_>>());
        Self { lake: lake.clone(), scan: Arc::new(scan.clone()), schema: Arc::new(schema) }
    }
}

fn without_dictionaries(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        // `map['key']` needs the keys to have the very type of a literal.
        DataType::Dictionary(..) if field.name() == "key" => DataType::Utf8,
        DataType::Dictionary(..) => DataType::Utf8View,
        DataType::List(element) => DataType::List(without_dictionaries(element)),
        DataType::Map(entry, is_sorted) => DataType::Map(without_dictionaries(entry), *is_sorted),
        DataType::Struct(members) => DataType::Struct(members.iter().map(without_dictionaries).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

impl fmt::Debug for SpanTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} span files", self.scan.files.len())
    }
}

#[async_trait]
impl TableProvider for SpanTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema =
            projection.map_or(Ok(self.schema.clone()), |columns| self.schema.project(columns).map(Arc::new))?;
        let rows = Arc::new(Self { schema: schema.clone(), ..self.clone() });
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![rows], None, [], false, limit)?))
    }
}

impl PartitionStream for SpanTable {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let schema = self.schema.clone();
        let batches = for_each_part(&self.lake, &self.scan, move |part| read(part, schema.clone()))
            .map_err(|error| DataFusionError::External(error.into()))
            .try_filter_map(|batch| future::ready(batch.transpose()));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches.boxed()))
    }
}

async fn read(mut part: Part, schema: SchemaRef) -> spanlake_lake::Result<Option<Result<RecordBatch>>> {
    let columns: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    match part.narrow(&Predicate::ALWAYS, &columns).await? {
        true => Ok(Some(conform(&part.read(&columns).await?, &schema))),
        false => Ok(None),
    }
}

/// The columns of `schema`, in its order and its types.
fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = schema.fields().iter().map(|field| cast(batch.array(field.name()), field.data_type()));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &options)?)
}
