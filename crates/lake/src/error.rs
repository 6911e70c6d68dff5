//! What can go wrong in the lake, by what the caller should do about it.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Retry later. A write that fails like this may still have landed.
    #[error("the {service} is unavailable: {cause}")]
    Unavailable { service: &'static str, cause: String },
    /// A conditional write lost a race. Read again and decide again.
    #[error("{key} was changed by another writer")]
    Conflict { key: String },
    #[error("{key} does not exist")]
    Missing { key: String },
    /// Retrying will not help; `spanlake verify` names all such objects.
    #[error("{key} is damaged: {cause}")]
    Damaged { key: String, cause: String },
    #[error("{key} has format version {found}, and this spanlake reads up to {known}: upgrade it")]
    Newer { key: String, found: u32, known: u32 },
}

impl Error {
    /// The store failed to do `action` (a verb) on `key`.
    pub fn store(action: &str, key: &str, cause: impl Display) -> Self {
        Self::Unavailable { service: "store", cause: format!("cannot {action} {key}: {cause}") }
    }

    pub fn damaged(key: impl Display, cause: impl Display) -> Self {
        Self::Damaged { key: key.to_string(), cause: cause.to_string() }
    }

    /// The object that is lost, if this error is about one object and will not go away.
    pub fn lost_object(&self) -> Option<&str> {
        match self {
            Self::Missing { key } | Self::Damaged { key, .. } => Some(key),
            _ => None,
        }
    }

    /// The object that is lost, or that is too new to be read.
    pub fn faulty_object(&self) -> Option<&str> {
        if let Self::Newer { key, .. } = self { Some(key) } else { self.lost_object() }
    }

    pub(crate) fn check_version(key: impl Display, found: u32, known: u32) -> Result<()> {
        if found > known { Err(Self::Newer { key: key.to_string(), found, known }) } else { Ok(()) }
    }
}

/// Turns a missing object into `None`.
pub fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Missing { .. }) => Ok(None),
        other => other.map(Some),
    }
}
