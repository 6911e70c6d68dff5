//! The text columns that rollups are keyed by.

use strum::{EnumCount, EnumString, IntoStaticStr, VariantArray};

/// A column that statistics can filter and group by without reading spans.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumCount, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Dimension {
    Service,
    Namespace,
    Environment,
    Version,
    Kind,
    Status,
    /// `"true"` or `"false"`.
    IsRoot,
    Name,
    HttpMethod,
    HttpRoute,
    HttpStatus,
    DbSystem,
    DbStatement,
    ErrorType,
    ErrorMessage,
    /// The calling side of a service-map edge. Spans do not have it.
    Client,
}

impl Dimension {
    pub const COUNT: usize = <Self as EnumCount>::COUNT;
    pub const ALL: &[Self] = Self::VARIANTS;
    pub const OF_SPANS: &[Self] = Self::VARIANTS.split_at(Self::Client as usize).0;

    /// What a rollup holds in place of the values past its limit.
    pub const OTHER: &str = "(other)";

    pub fn column(self) -> &'static str {
        self.into()
    }
}
