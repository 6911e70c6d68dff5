use std::sync::Arc;

use spanlake_lake::maintenance::{Horizon, Urgency};
use spanlake_lake::store::FolderStore;
use spanlake_lake::{Lake, Options, Partition, Tenant, rollup, trace_index};
use spanlake_model::time::MINUTE;

#[tokio::test]
async fn work_on_a_whole_past_day_waits_for_its_late_files_to_stop() {
    let sample = FolderStore::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../schemas/samples/v1"));
    let partition = Partition::new(&Tenant::default().name, "2024-12-13".parse().unwrap());
    let stored = Lake::new(Arc::new(sample), Options::default()).manifest(&partition).await.unwrap();
    let mut manifest = Arc::unwrap_or_clone(stored);
    manifest.day_rollup = None;
    manifest.files.iter_mut().for_each(|file| Arc::make_mut(file).state.indexed = None);

    let last_arrival = manifest.files.iter().map(|file| file.id.created()).max().unwrap();
    for (minutes, is_due) in [(19, false), (20, true)] {
        let horizon = Horizon { now: last_arrival + minutes * MINUTE, urgency: Urgency::WhenDue };
        assert_eq!(rollup::day::plan(&manifest, horizon).is_some(), is_due);
        assert_eq!(trace_index::plan(&manifest, horizon).is_some(), is_due);
    }
}
