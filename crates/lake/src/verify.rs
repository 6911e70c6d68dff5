//! Checks everything in the store against everything else. It writes nothing, and may run beside the workers.

mod derived;
mod spans;

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::manifest::Manifest;
use crate::{Area, Error, Lake, Partition, Place, Result, Tenant, journal};

/// The objects that are missing, damaged or too new. Each is named once, by the first thing found wrong with it.
#[derive(Clone, Debug, Default)]
pub struct Faults(IndexMap<String, Error>);

impl Faults {
    /// Notes a fault, and passes on only an error that says nothing about the data.
    pub(crate) fn note<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(fault) if fault.faulty_object().is_some() => _ = self.insert(fault),
            other => return other.map(Some),
        }
        Ok(None)
    }

    /// Returns whether its object was not named yet.
    pub fn insert(&mut self, fault: Error) -> bool {
        let Some(key) = fault.faulty_object().filter(|key| !self.names(key)) else { return false };
        self.0.insert(key.to_owned(), fault);
        true
    }

    pub fn names(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn iter(&self) -> indexmap::map::Values<'_, String, Error> {
        self.0.values()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Extend<Error> for Faults {
    fn extend<I: IntoIterator<Item = Error>>(&mut self, faults: I) {
        faults.into_iter().for_each(|fault| _ = self.insert(fault));
    }
}

/// The days that a store holds, and the faults of what belongs to no day.
pub struct Survey {
    pub partitions: Vec<Partition>,
    pub journal_objects: usize,
    pub faults: Faults,
}

/// Checks the registry and the journals, and finds every day that has a manifest or span files.
pub async fn survey(lake: &Lake) -> Result<Survey> {
    let mut faults = Faults::default();
    faults.note(lake.registry().await)?;
    let journal = journal::list(lake).await?;
    for key in &journal {
        faults.note(journal::partitions_in(lake, key).await)?;
    }
    let mut partitions: BTreeSet<_> =
        lake.list_manifests(None).await?.into_iter().map(|listed| listed.partition).collect();
    for area in [Area::Raw, Area::Compacted] {
        let listed = lake.store.list(&format!("{area}/")).await?;
        let places = listed.iter().filter_map(|object| Place::of_key(&object.key));
        partitions.extend(places.map(|(tenant, place)| Partition::new(&tenant, place.hour.day())));
    }
    Ok(Survey { partitions: partitions.into_iter().collect(), journal_objects: journal.len(), faults })
}

/// What was found of one day.
#[derive(Debug, Default)]
pub struct Checked {
    pub files: usize,
    pub spans: u64,
    pub faults: Faults,
}

/// Checks a day's manifest and every object that it names.
pub async fn check_day(lake: &Lake, partition: &Partition) -> Result<Checked> {
    let first = check_once(lake, partition).await?;
    // What a manifest names may be replaced and deleted while it is checked. That does not happen twice in a row
    // to the same object, whose name is never reused.
    let is_missing = |fault: &Error| matches!(fault, Error::Missing { .. });
    if !first.faults.iter().any(is_missing) {
        return Ok(first);
    }
    let mut second = check_once(lake, partition).await?;
    second.faults.0.retain(|key, fault| !is_missing(fault) || first.faults.names(key));
    Ok(second)
}

async fn check_once(lake: &Lake, partition: &Partition) -> Result<Checked> {
    // A cache would answer for objects that have been damaged since.
    let lake = &lake.with_empty_cache();
    let mut faults = Faults::default();
    // A manifest is stored before the first object of its day. In the other order, a new day could seem to have none.
    let had_objects = !lake.list_objects(partition).await?.is_empty();
    let Some(manifest) = faults.note(lake.manifest(partition).await)? else {
        return Ok(Checked { faults, ..Checked::default() });
    };
    if manifest.revision > 0 {
        let settings = unless_faulty(lake.registry().await)?.unwrap_or_default();
        let tenant: Tenant = settings.settings_of(&partition.tenant);
        check_stored(lake, &manifest, &mut faults).await?;
        spans::check(lake, &manifest, &mut faults).await?;
        derived::check(lake, &tenant, &manifest, &mut faults).await?;
    } else if had_objects {
        faults.insert(Error::Missing { key: partition.manifest_key() });
    }
    Ok(Checked {
        files: manifest.files.len(),
        spans: manifest.files.iter().map(|file| file.summary.rows).sum(),
        faults,
    })
}

/// Holds the manifest against a listing of its day.
async fn check_stored(lake: &Lake, manifest: &Manifest, faults: &mut Faults) -> Result<()> {
    let stored = lake.list_objects(&manifest.partition).await?;
    let mut fault = |key: String, cause: &str| _ = faults.insert(Error::damaged(key, cause));
    if stored.keys().any(|place| manifest.is_from_lost_manifest(*place)) {
        fault(manifest.partition.manifest_key(), "it was lost and begun again, and lacks the day's older files");
    }
    if manifest.live_objects().any(|place| manifest.retired.contains_key(&manifest.key(place))) {
        fault(manifest.partition.manifest_key(), "it would have a live object deleted");
    }
    for file in &manifest.files {
        // spanlake would not notice, but every other reader looks for the footer at the end.
        if stored.get(&file.place()).is_some_and(|bytes| *bytes > file.extent.bytes) {
            fault(manifest.key(file.place()), "it is longer than its manifest says");
        }
    }
    Ok(())
}

pub(crate) fn unless_faulty<T>(outcome: Result<T>) -> Result<Option<T>> {
    Faults::default().note(outcome)
}
