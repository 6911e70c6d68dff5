//! Where a lake lies on S3.

use std::fmt;
use std::str::FromStr;

/// A bucket, or a folder in one: `s3://bucket/prefix`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub(crate) bucket: String,
    /// Empty, or ends in a slash.
    pub(crate) prefix: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not of the form s3://bucket or s3://bucket/prefix")]
pub struct InvalidLocation(String);

impl Location {
    pub const SCHEME: &str = "s3://";

    pub(crate) fn url(&self, key: &str) -> String {
        format!("{self}{key}")
    }

    pub(crate) fn full_key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }
}

impl FromStr for Location {
    type Err = InvalidLocation;

    fn from_str(text: &str) -> Result<Self, InvalidLocation> {
        let parse = || {
            let mut parts = text.strip_prefix(Self::SCHEME)?.split_terminator('/');
            let is_bucket = |name: &&str| {
                !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
            };
            let bucket = parts.next().filter(is_bucket)?.to_owned();
            let folder = |name| (!matches!(name, "" | "." | "..")).then(|| format!("{name}/"));
            Some(Self { bucket, prefix: parts.map(folder).collect::<Option<_>>()? })
        };
        parse().ok_or_else(|| InvalidLocation(text.to_owned()))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}/{}", Self::SCHEME, self.bucket, self.prefix)
    }
}
