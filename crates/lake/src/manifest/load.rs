//! Reads manifests. What is read is never older than the call.

use std::sync::Arc;

use spanlake_model::TimeRange;

use super::Manifest;
use super::lists::ENTRY_BYTES;
use crate::cache::Cached;
use crate::error::unless_missing;
use crate::layout::{MANIFESTS, manifests_of};
use crate::store::{Listed, Version};
use crate::{Error, Lake, Partition, Result, TenantName, concurrently, json};

/// A manifest that exists, and the version that it had when it was listed.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedManifest {
    pub partition: Partition,
    pub version: Version,
}

impl Cached for Manifest {
    fn memory(&self) -> usize {
        ENTRY_BYTES * (self.files.len() + 1) + 128 * (self.retired.len() + self.rollups.len() + self.edges.len())
    }
}

impl Lake {
    /// The manifests of one tenant or of all, by tenant and day.
    pub async fn list_manifests(&self, tenant: Option<&TenantName>) -> Result<Vec<ListedManifest>> {
        let objects = self.store.list(&tenant.map_or(MANIFESTS.to_owned(), manifests_of)).await?;
        let listed = |Listed { key, version, .. }| {
            Some(ListedManifest { partition: Partition::of_manifest_key(&key)?, version })
        };
        Ok(objects.into_iter().filter_map(listed).collect())
    }

    /// The manifests of the days that `range` touches, oldest first.
    pub async fn manifests(&self, tenant: &TenantName, range: TimeRange) -> Result<Vec<Arc<Manifest>>> {
        let listed = self.list_manifests(Some(tenant)).await?;
        let wanted = listed.iter().filter(|listed| listed.partition.day.range().overlaps(range));
        concurrently(wanted.map(|listed| self.listed_manifest(listed))).await
    }

    /// Costs no request where the listed version is already known.
    pub async fn listed_manifest(&self, listed: &ListedManifest) -> Result<Arc<Manifest>> {
        match self.known_manifest(&listed.partition.manifest_key(), &listed.version) {
            Some(known) => Ok(known),
            None => self.manifest(&listed.partition).await,
        }
    }

    /// The day's manifest; an empty one if it has none.
    pub async fn manifest(&self, partition: &Partition) -> Result<Arc<Manifest>> {
        let key = partition.manifest_key();
        let Some(object) = unless_missing(self.store.get(&key).await)? else {
            return Ok(Arc::new(Manifest::empty(partition.clone())));
        };
        if let Some(known) = self.known_manifest(&key, &object.version) {
            return Ok(known);
        }
        let mut manifest: Manifest = json::decode(&key, &object.bytes)?;
        if manifest.partition != *partition {
            return Err(Error::damaged(key, format!("it is the manifest of {}", manifest.partition)));
        }
        manifest.stored.version = Some(object.version);
        manifest.read_lists(self).await?;
        Ok(self.cache.insert(&key, 0, manifest))
    }

    /// The day's manifest as this process last saw it: good for a guess, and not for an answer.
    pub fn remembered_manifest(&self, partition: &Partition) -> Option<Arc<Manifest>> {
        self.cache.get(&partition.manifest_key(), 0)
    }

    fn known_manifest(&self, key: &str, version: &Version) -> Option<Arc<Manifest>> {
        self.cache.get::<Manifest>(key, 0).filter(|known| known.stored.version.as_ref() == Some(version))
    }
}
