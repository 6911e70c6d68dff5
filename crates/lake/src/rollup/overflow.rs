//! Bounds the keys of an hour's rollup, by folding values into [`Dimension::OTHER`]. Every span still counts.
//!
//! Names give way first, since senders put ids into them by mistake. The rest does only where that is not enough.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use spanlake_model::Dimension;

use super::{Key, Rollup};

const NAMES: [Dimension; 5] =
    [Dimension::Name, Dimension::HttpRoute, Dimension::DbStatement, Dimension::ErrorType, Dimension::ErrorMessage];
/// Distinct values of each of those that one service may have.
const VALUES_PER_SERVICE: usize = 2_000;
/// The keys of a service, and of all services, past which new keys lose all their names.
const NAMED_KEYS: (usize, usize) = (20_000, 200_000);
/// Past these, new keys keep only their service, their flags and roughly their weight.
const DETAILED_KEYS: (usize, usize) = (25_000, 250_000);
const SERVICES: usize = 10_000;

/// The keys that a rollup has admitted, first come, first served.
#[derive(Default)]
pub(super) struct Admitted(HashMap<Option<Arc<str>>, OfService>);

#[derive(Default)]
struct OfService {
    names: [HashSet<Arc<str>>; NAMES.len()],
    keys: usize,
}

impl Admitted {
    pub(super) fn new(rollup: &Rollup) -> Self {
        let mut admitted = Self::default();
        for key in rollup.series.keys() {
            let service = admitted.0.entry(key[Dimension::Service].clone()).or_default();
            service.keys += 1;
            service.names.iter_mut().zip(NAMES).for_each(|(known, dimension)| known.extend(key[dimension].clone()));
        }
        admitted
    }

    /// The key under which `rollup` counts spans that have `key`.
    pub(super) fn admit(&mut self, mut key: Key, rollup: &Rollup) -> Key {
        if rollup.series.contains_key(&key) {
            return key;
        }
        if self.0.len() >= SERVICES && !self.0.contains_key(&key[Dimension::Service]) {
            fold(&mut key, Dimension::Service);
        }
        let service = self.0.entry(key[Dimension::Service].clone()).or_default();
        let is_below = |(own, all)| service.keys < own && rollup.series.len() < all;
        let (may_name, may_detail) = (is_below(NAMED_KEYS), is_below(DETAILED_KEYS));
        for (known, dimension) in service.names.iter_mut().zip(NAMES) {
            match &key[dimension] {
                Some(name) if may_name && (known.len() < VALUES_PER_SERVICE || known.contains(name)) => {
                    known.insert(name.clone());
                }
                _ => fold(&mut key, dimension),
            }
        }
        if !may_detail {
            drop_details(&mut key);
        }
        service.keys += usize::from(!rollup.series.contains_key(&key));
        key
    }
}

fn drop_details(key: &mut Key) {
    for &dimension in Dimension::OF_SPANS {
        match dimension {
            Dimension::Service | Dimension::IsRoot => {}
            Dimension::Status if key.is_error() => {}
            _ => fold(key, dimension),
        }
    }
    key.set_weight(key.weight().map(|weight| weight.log2().round().exp2()));
}

fn fold(key: &mut Key, dimension: Dimension) {
    if let Some(value) = &mut key[dimension] {
        *value = Dimension::OTHER.into();
    }
}
