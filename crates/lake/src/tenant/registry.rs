//! The one object that lists tenants and their keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use spanlake_model::Nanos;

use super::{Tenant, TenantName, TenantSettings};
use crate::cache::Cached;
use crate::error::unless_missing;
use crate::layout::TENANTS;
use crate::store::{Condition, Version};
use crate::{Error, Lake, Result, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub name: String,
    pub access: Access,
    pub tenants: Vec<TenantName>,
    pub created_ns: Nanos,
    /// Set on a key that has been rotated, so that its users have time to change over.
    pub expires_ns: Option<Nanos>,
}

impl Key {
    pub fn is_valid(&self, now: Nanos) -> bool {
        self.expires_ns.is_none_or(|expires| now < expires)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Registry {
    revision: u64,
    /// Set by the first tenant that is added, and never cleared: revoking every key does not open the store.
    pub needs_keys: bool,
    pub tenants: BTreeMap<TenantName, Arc<TenantSettings>>,
    /// By the SHA-256 of the secret. Secrets are 192 random bits, so a fast hash is enough.
    pub keys: BTreeMap<String, Key>,
    #[serde(skip)]
    stored: Option<Version>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum TenantError {
    #[error("there is no tenant {0:?}; `spanlake tenant add {0}` creates it")]
    Unknown(TenantName),
    #[error("the tenant {0:?} has been deleted")]
    Deleted(TenantName),
}

impl Registry {
    /// A tenant that can be read and written.
    pub fn tenant(&self, name: &TenantName) -> Result<Tenant, TenantError> {
        let exists = self.tenants.contains_key(name) || (!self.needs_keys && *name == TenantName::default());
        match self.settings_of(name) {
            _ if !exists => Err(TenantError::Unknown(name.clone())),
            tenant if tenant.settings.deleted => Err(TenantError::Deleted(name.clone())),
            tenant => Ok(tenant),
        }
    }

    /// For data that is already stored: its tenant counts even if it is not listed.
    pub fn settings_of(&self, name: &TenantName) -> Tenant {
        Tenant { name: name.clone(), settings: self.tenants.get(name).cloned().unwrap_or_default() }
    }

    /// Adds `key`, and returns its secret, which is not stored.
    pub(super) fn issue(&mut self, key: Key) -> String {
        let secret = format!("slk_{}_{}", key.access, hex::encode(rand::random::<[u8; 24]>()));
        self.keys.insert(fingerprint(&secret), key);
        secret
    }

    pub(super) fn key(&self, secret: &str, now: Nanos) -> Option<&Key> {
        self.keys.get(&fingerprint(secret)).filter(|key| key.is_valid(now))
    }
}

fn fingerprint(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

impl Cached for Registry {
    fn memory(&self) -> usize {
        256 * (self.tenants.len() + self.keys.len())
    }
}

impl Lake {
    pub async fn registry(&self) -> Result<Arc<Registry>> {
        let Some(object) = unless_missing(self.store.get(TENANTS).await)? else { return Ok(Arc::default()) };
        let stored = Some(object.version);
        match self.cache.get::<Registry>(TENANTS, 0) {
            Some(known) if known.stored == stored => Ok(known),
            _ => Ok(self.cache.insert(TENANTS, 0, Registry { stored, ..json::decode(TENANTS, &object.bytes)? })),
        }
    }

    /// Applies `change` by compare-and-swap. It may run more than once, and its error leaves the registry as it is.
    pub async fn update_registry<T, E: From<Error>>(
        &self,
        change: impl Fn(&mut Registry) -> Result<T, E>,
    ) -> Result<T, E> {
        for attempt in 0.. {
            let mut registry = Registry::clone(&*self.registry().await?);
            let outcome = change(&mut registry)?;
            registry.revision += 1;
            let (bytes, condition) =
                (json::encode(&registry), registry.stored.map_or(Condition::Absent, Condition::Unchanged));
            match self.store.put(TENANTS, bytes.clone(), condition).await {
                Ok(_) => return Ok(outcome),
                // A write that landed without a reply collides with its own retry.
                Err(Error::Conflict { .. }) if self.store.get(TENANTS).await?.bytes == bytes => return Ok(outcome),
                Err(Error::Conflict { .. }) => self.back_off(TENANTS, attempt).await?,
                Err(error) => return Err(error.into()),
            }
        }
        unreachable!("backing off ends in an error")
    }
}
