//! Moves spans from the raw table to the compacted one, in which each is stored once, and merges small files.

pub(crate) mod duplicates;
mod merge;
mod plan;

use std::sync::Arc;

use self::duplicates::Duplicates;
pub(crate) use self::plan::LARGE_BYTES;
pub use self::plan::{Merge, plan};
use crate::manifest::{Change, FileEntry, FileState, Manifest, Superseded, Tier, ensure};
use crate::span_file::SpanFile;
use crate::{Lake, Result, Tenant, concurrently};

/// Carries out `merge`, which was planned on `base`.
pub async fn run(lake: &Lake, tenant: &Tenant, base: &Manifest, merge: &Merge) -> Result<()> {
    let inputs = concurrently(merge.inputs.iter().map(|input| SpanFile::download(lake, &tenant.name, input))).await?;
    let rivals: Vec<_> = merge.rivals(base).filter(|rival| !rival.state.damaged).cloned().collect();
    let duplicates = duplicates::find(lake, &tenant.name, &inputs, &rivals).await?;

    let output = if let [input] = merge.inputs.as_slice()
        && duplicates.is_empty()
    {
        Some(copy(lake, base, input).await?)
    } else {
        encode(lake, tenant, base, &inputs, &duplicates).await?
    };
    lake.commit(base, |next| replace(next, base.revision, merge, output.as_deref())).await.map(drop)
}

/// Copies a file into the compacted table's folder, inside the store.
pub(crate) async fn copy(lake: &Lake, base: &Manifest, input: &FileEntry) -> Result<Arc<FileEntry>> {
    let copy = FileEntry { id: lake.new_id(base.refuses_before_ns), tier: Tier::Compacted, ..input.clone() };
    lake.store.copy(&base.key(input.place()), &base.key(copy.place())).await?;
    Ok(Arc::new(copy))
}

/// Uploads the spans of `files` as one compacted file; `None` if all of them are among the `duplicates`.
pub(crate) async fn encode(
    lake: &Lake,
    tenant: &Tenant,
    base: &Manifest,
    files: &[SpanFile],
    duplicates: &Duplicates,
) -> Result<Option<Arc<FileEntry>>> {
    match merge::merge(lake, files, duplicates, &tenant.settings).await? {
        Some(file) => file.upload(lake, base, Tier::Compacted).await.map(Some),
        None => Ok(None),
    }
}

fn replace(next: &mut Manifest, planned_at: u64, merge: &Merge, output: Option<&FileEntry>) -> Change {
    // Spans that entered the compacted table since planning have not been checked against the output.
    ensure(merge.rivals(next).all(|rival| rival.state.revision <= planned_at))?;
    let inputs: Vec<_> =
        next.files.extract_if(.., |file| merge.inputs.iter().any(|input| input.id == file.id)).collect();
    ensure(inputs.len() == merge.inputs.len())?;

    // A merge of compacted files changes no span, so the hour's rollup and edges go on covering them.
    let rolled_up = itertools::Itertools::all_equal_value(&mut inputs.iter().map(|input| input.state.rolled_up));
    let revision =
        inputs.iter().map(|input| if input.tier == Tier::Raw { next.revision } else { input.state.revision }).max();
    let state = FileState {
        revision: revision.ok_or(Superseded)?,
        settled: merge.settles,
        rolled_up: rolled_up.map_err(|_| Superseded)?,
        ..FileState::default()
    };
    next.files.extend(output.map(|output| Arc::new(FileEntry { state, ..output.clone() })));
    Ok(())
}
