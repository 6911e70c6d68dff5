//! Tries what each role asks of the store, on objects that spanlake and Athena both ignore.

use std::collections::BTreeSet;
use std::fmt::Display;

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use spanlake_lake::store::Condition;
use spanlake_lake::{Area, Error, Lake, Store, concurrently, unless_missing};

use super::{Report, Verdict};
use crate::commands::serve::Role;

const PROBE: &str = "_doctor";

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Read,
    Write,
    Delete,
}

/// The top folders in which `role` does `action`.
fn folders(role: Role, action: Action) -> Vec<String> {
    use Area::*;
    let (areas, others): (&[Area], &[&str]) = match (role, action) {
        (Role::Ingest, Action::Read) => (&[Lists], &["manifests", "journal"]),
        (Role::Ingest, Action::Write) => (&[Raw, Lists], &["manifests", "journal"]),
        (Role::Ingest, Action::Delete) => (&[], &["journal"]),
        (Role::Compact, Action::Read) => (Area::ALL, &["manifests", "journal"]),
        (Role::Compact, Action::Write) => (&[Raw, Compacted, Lists], &["manifests"]),
        (Role::Compact, Action::Delete) => (Area::ALL, &["journal"]),
        (Role::Rollup, Action::Read) => {
            (&[Compacted, Rollups, Edges, DayRollups, DayEdges, Index, Lists], &["manifests"])
        }
        (Role::Rollup, Action::Write) => (&[Rollups, Edges, DayRollups, DayEdges, Index, Lists], &["manifests"]),
        (Role::Gateway, Action::Read) => (Area::ALL, &["manifests"]),
        (Role::Gateway, Action::Write) | (Role::Rollup | Role::Gateway, Action::Delete) => (&[], &[]),
    };
    areas.iter().map(Area::to_string).chain(others.iter().map(ToString::to_string)).collect()
}

fn probe_in(folder: impl Display) -> String {
    format!("{folder}/{PROBE}")
}

pub(super) async fn check(lake: &Lake, roles: &[Role], report: &mut Report) {
    let store = &*lake.store;
    let probes = |action| {
        let folders: BTreeSet<_> = roles.iter().flat_map(|role| folders(*role, action)).collect();
        folders.into_iter().map(probe_in).collect::<Vec<_>>()
    };
    let [read, written, deleted] = [Action::Read, Action::Write, Action::Delete].map(probes);
    report.add("list", passed(lake.list_manifests(None).await));
    report.add("read tenants", passed(lake.registry().await));
    report.add("read", on_each(&read, async |key| unless_missing(store.get(key).await).map(drop)).await);
    if !written.is_empty() {
        let write = async |key: &String| store.put(key, Bytes::new(), Condition::Always).await.map(drop);
        report.add("write", on_each(&written, write).await);
        report.add("conditional writes", check_conditions(store, &probe_in("manifests")).await);
    }
    if roles.contains(&Role::Compact) {
        let [from, to] = [Area::Raw, Area::Compacted].map(probe_in);
        // Like every name that the lake copies to, it must be a new one.
        let copy = async { store.delete(std::slice::from_ref(&to)).await.and(store.copy(&from, &to).await) };
        report.add("copy", passed(copy.await));
    }
    if !deleted.is_empty() {
        report.add("delete", on_each(&deleted, async |key| store.delete(std::slice::from_ref(key)).await).await);
    }
    // A worker may write where it may not delete. What stays there is tiny, and the next run replaces it.
    _ = store.delete(&written).await;
}

/// A store that ignores conditions would let two writers overwrite each other's manifests, and lose spans.
async fn check_conditions(store: &dyn Store, key: &str) -> anyhow::Result<Verdict> {
    let put = async |content: &'static str, condition| store.put(key, content.into(), condition).await;
    let refused = async |header: &str, condition| match put("refused", condition).await {
        Ok(_) => bail!("the store ignores {header}, so writers would overwrite each other"),
        Err(Error::Conflict { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    };
    let first = put("first", Condition::Always).await?;
    refused("If-None-Match", Condition::Absent).await?;
    let second = put("second", Condition::Unchanged(first.clone())).await.context("a write with the right ETag")?;
    refused("If-Match", Condition::Unchanged(first)).await?;
    let stored = store.get(key).await?;
    ensure!(stored.bytes == "second" && stored.version == second, "a read does not see the last write");
    Ok(Verdict::Passed)
}

/// Fails with the first error, and names every key that had one.
async fn on_each(keys: &[String], attempt: impl AsyncFn(&String) -> Result<(), Error>) -> anyhow::Result<Verdict> {
    let outcomes = concurrently(keys.iter().map(async |key| anyhow::Ok((key, attempt(key).await)))).await?;
    let (failed, errors): (Vec<_>, Vec<_>) =
        outcomes.into_iter().filter_map(|(key, outcome)| Some((key.trim_end_matches(PROBE), outcome.err()?))).unzip();
    passed(errors.into_iter().next().map_or(Ok(()), Err)).with_context(|| format!("in {}", failed.join(", ")))
}

fn passed<T>(outcome: Result<T, Error>) -> anyhow::Result<Verdict> {
    Ok(outcome.map(|_| Verdict::Passed)?)
}
