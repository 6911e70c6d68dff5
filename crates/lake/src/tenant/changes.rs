//! What an operator does to the registry: add, change and delete tenants, and issue and end keys.

use std::sync::Arc;

use serde::Serialize;
use spanlake_model::Nanos;

use super::{Access, Key, Registry, TenantError, TenantName, TenantSettings};
use crate::{Error, Lake, journal};

const MAX_KEY_NAME_BYTES: usize = 80;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refused {
    #[error("the tenant {0:?} exists already; `spanlake tenant key add` gives it another key")]
    TenantExists(TenantName),
    #[error("the deleted tenant {0:?} still has spans: wait for the sweep, or run `spanlake compact`")]
    StillDeleting(TenantName),
    #[error("a key named {0:?} exists already")]
    KeyExists(String),
    #[error("there is no key named {0:?}; `spanlake tenant key list` shows them")]
    UnknownKey(String),
    #[error("{0:?} is not a key name: use 1 to {MAX_KEY_NAME_BYTES} letters, digits, dots, _ and -")]
    InvalidKeyName(String),
    #[error("this store is served without keys; `spanlake tenant add NAME` changes that")]
    Keyless,
    #[error(transparent)]
    Tenant(#[from] TenantError),
    #[error(transparent)]
    Store(#[from] Error),
}

/// The first two keys of a tenant.
#[derive(Serialize)]
pub struct Secrets {
    pub tenant: TenantName,
    pub write_key: String,
    pub read_key: String,
}

impl Lake {
    /// Creates a tenant with the keys `NAME-write` and `NAME-read`. From then on the store needs keys.
    pub async fn add_tenant(
        &self,
        name: &TenantName,
        configure: impl Fn(&mut TenantSettings),
    ) -> Result<Secrets, Refused> {
        // A name's next owner must not find the spans of its last.
        let is_free_again = self.registry().await?.settings_of(name).settings.deleted && !self.has_spans(name).await?;
        self.update_registry(|registry| {
            let mut settings = match registry.tenants.get(name) {
                None => TenantSettings::default(),
                Some(known) if known.deleted && is_free_again => TenantSettings::default(),
                Some(known) if known.deleted => return Err(Refused::StillDeleting(name.clone())),
                Some(keyless) if registry.awaits_keys(name) => TenantSettings::clone(keyless),
                Some(_) => return Err(Refused::TenantExists(name.clone())),
            };
            configure(&mut settings);
            registry.tenants.insert(name.clone(), settings.into());
            registry.needs_keys = true;
            let mut issue =
                |access| registry.add_key(&format!("{name}-{access}"), access, std::slice::from_ref(name), self.now());
            Ok(Secrets { tenant: name.clone(), write_key: issue(Access::Write)?, read_key: issue(Access::Read)? })
        })
        .await
    }

    async fn has_spans(&self, tenant: &TenantName) -> Result<bool, Error> {
        // Spans move from journals to manifests. In the other order, those that move meanwhile are seen in neither.
        for key in journal::list(self).await? {
            if journal::partitions_in(self, &key).await?.iter().any(|partition| partition.tenant == *tenant) {
                return Ok(true);
            }
        }
        let manifests = self.manifests(tenant, spanlake_model::TimeRange::ALL).await?;
        Ok(manifests.iter().any(|manifest| !manifest.files.is_empty()))
    }
}

impl Registry {
    /// Whether `name` is the tenant that was served without keys, and still has none. It may have spans and settings.
    pub fn awaits_keys(&self, name: &TenantName) -> bool {
        *name == TenantName::default() && !self.keys.values().any(|key| key.tenants.contains(name))
    }

    pub fn configure(&mut self, name: &TenantName, change: impl Fn(&mut TenantSettings)) -> Result<(), Refused> {
        let mut settings = Arc::unwrap_or_clone(self.tenant(name)?.settings);
        change(&mut settings);
        self.tenants.insert(name.clone(), settings.into());
        Ok(())
    }

    /// Takes the tenant from every key. Its entry stays, which tells the sweep to remove its spans.
    pub fn delete(&mut self, name: &TenantName) -> Result<(), Refused> {
        self.configure(name, |settings| settings.deleted = true)?;
        self.keys.retain(|_, key| {
            key.tenants.retain(|tenant| tenant != name);
            !key.tenants.is_empty()
        });
        Ok(())
    }

    /// Returns the secret.
    pub fn add_key(
        &mut self,
        name: &str,
        access: Access,
        tenants: &[TenantName],
        now: Nanos,
    ) -> Result<String, Refused> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if !(1..=MAX_KEY_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_allowed) {
            return Err(Refused::InvalidKeyName(name.to_owned()));
        } else if !self.needs_keys {
            return Err(Refused::Keyless);
        } else if self.keys.values().any(|key| key.name == name) {
            return Err(Refused::KeyExists(name.to_owned()));
        }
        let mut tenants =
            tenants.iter().map(|name| Ok(self.tenant(name)?.name)).collect::<Result<Vec<_>, Refused>>()?;
        tenants.sort();
        tenants.dedup();
        Ok(self.issue(Key { name: name.to_owned(), access, tenants, created_ns: now, expires_ns: None }))
    }

    /// Gives a key a new secret, and returns it. Its older ones go on working until `old_until` at most.
    pub fn rotate_key(&mut self, name: &str, now: Nanos, old_until: Nanos) -> Result<String, Refused> {
        let current = self.keys.values().find(|key| key.name == name && key.expires_ns.is_none());
        let next = Key { created_ns: now, ..current.ok_or_else(|| Refused::UnknownKey(name.to_owned()))?.clone() };
        for old in self.keys.values_mut().filter(|key| key.name == name) {
            old.expires_ns = Some(old.expires_ns.map_or(old_until, |expires| expires.min(old_until)));
        }
        self.keys.retain(|_, key| key.is_valid(now));
        Ok(self.issue(next))
    }

    /// Ends every secret of a key.
    pub fn revoke_key(&mut self, name: &str) -> Result<(), Refused> {
        match self.keys.extract_if(.., |_, key| key.name == name).count() {
            0 => Err(Refused::UnknownKey(name.to_owned())),
            _ => Ok(()),
        }
    }
}
