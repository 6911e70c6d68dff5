//! Writes a tiny store that has one of every stored format into the folder given, for `schemas/samples/`.

use std::sync::Arc;

use prost::Message;
use spanlake_lake::journal::{Entry, Writer};
use spanlake_lake::store::FolderStore;
use spanlake_lake::{Lake, Options, Partition, Tenant, maintenance};
use spanlake_model::otlp::{ExportTraceServiceRequest, Resource, ResourceSpans, ScopeSpans, Span, Value, key_value};
use spanlake_model::request::Request;
use spanlake_model::time::{HOUR, MILLISECOND};
use spanlake_model::{Day, Nanos, TimeRange};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args().nth(1).ok_or("name a folder")?;
    let options = Options { files_per_list: 1, grace: std::time::Duration::ZERO, ..Options::default() };
    let lake = Lake::new(Arc::new(FolderStore::new(folder)), options);
    let (tenant, day) = (Tenant::default(), "2024-12-13".parse::<Day>()?);
    let (writer, partition) = (Writer::new(lake.clone()), Partition::new(&tenant.name, day));
    lake.update_registry(|registry| registry.configure(&tenant.name, |own| own.spans_per_second = Some(1000))).await?;

    // The first two traces end up in a listed file, the third is compacted, the fourth raw and the fifth in the journal.
    for (trace, hour) in (1..).zip([12, 12, 13, 13, 13]) {
        writer.commit(vec![entry(&tenant, trace, day.start() + hour * HOUR + Nanos::from(trace))?]).await?;
        if trace <= 4 {
            writer.flush(&partition).await?;
            writer.trim().await?;
        }
        if trace <= 3 {
            maintenance::finish(&lake, &tenant, std::slice::from_ref(&partition), || ()).await?;
        }
    }
    Ok(())
}

/// A trace in which `web` calls `stock`.
fn entry(tenant: &Tenant, trace: u8, start: Nanos) -> Result<Entry, Box<dyn std::error::Error>> {
    let part = |(id, service): (u8, &str)| {
        let span = Span {
            trace_id: vec![trace; 16],
            span_id: vec![id; 8],
            parent_span_id: vec![id - 1; 8],
            name: "sample".to_owned(),
            start_time_unix_nano: start as u64,
            end_time_unix_nano: (start + 40 * MILLISECOND) as u64,
            attributes: vec![key_value("order", Value::IntValue(trace.into()))],
            ..Span::default()
        };
        let attributes = vec![key_value("service.name", Value::StringValue(service.to_owned()))];
        ResourceSpans {
            resource: Some(Resource { attributes, ..Resource::default() }),
            scope_spans: vec![ScopeSpans { spans: vec![span], ..ScopeSpans::default() }],
            ..ResourceSpans::default()
        }
    };
    let protobuf =
        ExportTraceServiceRequest { resource_spans: [(1, "web"), (2, "stock")].map(part).into() }.encode_to_vec();
    Ok(Entry::new(tenant.clone(), Request::scan(protobuf.into(), TimeRange::ALL)?.spans))
}
