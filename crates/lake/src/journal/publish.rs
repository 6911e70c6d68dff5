//! Turns journaled requests into raw files. A flush and a replay both end here.

use std::collections::BTreeMap;
use std::sync::Arc;

use spanlake_model::columns::SortedSpans;
use spanlake_model::request::Request;
use spanlake_model::{Day, Hour};

use super::{Journaled, hours_of};
use crate::manifest::{FileEntry, Manifest, Tier, ensure};
use crate::span_file::{EncodedFile, Encoder, row_groups};
use crate::{Lake, ObjectId, Partition, Result, Tenant, compute, concurrently};

/// A flush of less takes a moment, and does not wait behind those of busy tenants.
const SMALL_BYTES: usize = 256 << 10;

/// Publishes the spans that start on `day` and lie above the writer's watermark, and returns the manifest that has them.
///
/// `requests` are in journal order. They must hold every request of this tenant and day from the watermark
/// to the end of the last one's journal object.
pub(super) async fn publish(
    lake: &Lake,
    tenant: &Tenant,
    day: Day,
    writer: ObjectId,
    requests: &[Journaled],
) -> Result<Arc<Manifest>> {
    let partition = Partition::new(&tenant.name, day);
    loop {
        let manifest = lake.begin_manifest(&partition).await?;
        let watermark = manifest.watermarks.get(&writer).copied();
        let unpublished = &requests[requests.partition_point(|journaled| Some(journaled.sequence) <= watermark)..];
        let Some(last) = unpublished.last() else { return Ok(manifest) };

        let encoded = if unpublished.iter().map(|journaled| journaled.spans.memory()).sum::<usize>() < SMALL_BYTES {
            encode_hours(tenant, day, unpublished)
        } else {
            let _turn = lake.encoders.acquire().await;
            compute(|| encode_hours(tenant, day, unpublished))
        };
        let files = concurrently(encoded.into_iter().map(|file| file.upload(lake, &manifest, Tier::Raw))).await?;
        let committed = lake.commit(&manifest, |next| {
            ensure(next.watermarks.insert(writer, last.sequence) == watermark)?;
            next.files.extend(files.iter().cloned());
            Ok(())
        });
        if let Some(manifest) = committed.await? {
            return Ok(manifest);
        }
    }
}

/// Stores the spans of `day` as raw files that no manifest names, and so no query reads.
pub async fn upload_unpublished(
    lake: &Lake,
    tenant: &Tenant,
    day: Day,
    request: Request,
) -> Result<Vec<Arc<FileEntry>>> {
    let manifest = Manifest::empty(Partition::new(&tenant.name, day));
    let encoded = encode_hours(tenant, day, &[Journaled { sequence: 0, spans: Arc::new(request.spans) }]);
    concurrently(encoded.into_iter().map(|file| file.upload(lake, &manifest, Tier::Raw))).await
}

fn encode_hours(tenant: &Tenant, day: Day, requests: &[Journaled]) -> Vec<EncodedFile> {
    let mut by_hour = BTreeMap::<Hour, Vec<_>>::new();
    for Journaled { spans, .. } in requests {
        for hour in hours_of(spans).into_iter().filter(|hour| hour.day() == day) {
            by_hour.entry(hour).or_default().push(&**spans);
        }
    }
    let encode = |(hour, requests): (Hour, Vec<_>)| {
        let (mut spans, mut encoder) = (SortedSpans::new(requests, hour.range()), Encoder::new(&tenant.settings));
        for group in row_groups(spans.services_and_sizes()) {
            encoder.push(&spans.decode(group.rows.clone(), tenant.settings.sample_rate_attribute.as_deref()), &group);
        }
        encoder.finish()
    };
    by_hour.into_iter().map(encode).collect()
}
