//! Runs a person's own SQL, read-only, over one tenant's spans.

use std::sync::Arc;

use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::prelude::{SQLOptions, SessionConfig, SessionContext};
use spanlake_query::engine::Scan;
use spanlake_query::{Error, Result};

use crate::table::SpanTable;
use crate::{Embedded, explain};

/// The table as people want it: ids in hex, and the start as a timestamp too.
const FOR_PEOPLE: &str = "\
    SELECT to_timestamp_nanos(start_ns) AT TIME ZONE '+00:00' AS timestamp, * REPLACE (
        encode(trace_id, 'hex') AS trace_id,
        lpad(to_hex(span_id), 16, '0') AS span_id,
        lpad(to_hex(parent_span_id), 16, '0') AS parent_span_id
    ) FROM stored_spans";

impl Embedded {
    /// The statement sees the rows of `scan` as `spans`. It can create, change and open nothing.
    pub async fn ad_hoc(&self, scan: &Scan, sql: &str) -> Result<SendableRecordBatchStream> {
        let session = self.session_for_people(scan).await.map_err(explain)?;
        let read_only = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
        let frame =
            session.sql_with_options(sql, read_only).await.map_err(|error| Error::Invalid(error.strip_backtrace()))?;
        frame.execute_stream().await.map_err(explain)
    }

    async fn session_for_people(&self, scan: &Scan) -> Result<SessionContext, DataFusionError> {
        let config = SessionConfig::new().with_information_schema(true);
        let session = SessionContext::new_with_config_rt(config, self.runtime.clone());
        session.register_table("stored_spans", Arc::new(SpanTable::new(&self.lake, scan)))?;
        session.register_table("spans", session.sql(FOR_PEOPLE).await?.into_view())?;
        session.deregister_table("stored_spans")?;
        Ok(session)
    }
}
