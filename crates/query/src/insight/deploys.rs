//! Deploys, told from when each `service.version` begins to serve, and the operations that they made worse.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use spanlake_model::time::{DAY, HOUR, MILLISECOND, MINUTE};
use spanlake_model::{Dimension, Nanos};
use utoipa::ToSchema;

use super::{Instant, Millis, Spans};
use crate::aggregate::Statistic;
use crate::{Aggregate, Group, Predicate, Querier, Result, Summary};

/// A version is new if it was absent for this many steps with traffic. Fewer could be chance.
const ABSENCE: usize = 3;
/// With fewer requests on either side, an operation is not judged.
const LEAST_REQUESTS: u64 = 30;

const KEYS: [Dimension; 5] =
    [Dimension::Service, Dimension::Version, Dimension::Name, Dimension::HttpMethod, Dimension::HttpRoute];

#[derive(Debug, Serialize, ToSchema)]
pub struct Deploy {
    service: String,
    version: String,
    previous_version: String,
    /// To the minute, or to the hour in a range of over two days.
    at: Instant,
    /// The previous version's requests in the range.
    before: Health,
    /// This version's.
    after: Health,
    /// The one that costs the most time comes first.
    regressions: Vec<Regression>,
}

/// Rates and percentiles allow for sampling weights.
#[derive(Debug, Serialize, ToSchema)]
struct Health {
    count: u64,
    error_rate: f64,
    p50_ms: Millis,
    p95_ms: Millis,
}

#[derive(Debug, Serialize, ToSchema)]
struct Regression {
    name: String,
    method: Option<String>,
    route: Option<String>,
    slower: bool,
    failing: bool,
    before: Health,
    after: Health,
}

impl Querier {
    /// The newest first. A rollback is a deploy too.
    pub async fn deploys(&self, Spans { range, filter }: Spans) -> Result<Vec<Deploy>> {
        let requests = Predicate::All(vec![filter, Statistic::Services.spans(), Predicate::exists(Dimension::Version)]);
        let operations = self.aggregate(&Aggregate::new(range, requests.clone(), KEYS)).await?.groups;
        let changing: Vec<_> = (operations.chunk_by(|a, b| a.key[0] == b.key[0]))
            .filter(|groups| !groups.iter().map(|group| group.text(1)).all_equal())
            .map(|groups| Predicate::equals(Dimension::Service, groups[0].text(0)))
            .collect();
        if changing.is_empty() {
            return Ok(Vec::new());
        }
        // Whole hours keep a range of years within the limit of steps.
        let step = match range.to - range.from {
            length if length <= 2 * DAY => MINUTE,
            length => (length / (365 * DAY) + 1) * HOUR,
        };
        let by_version = Aggregate::new(range, requests.and(Predicate::Any(changing)), KEYS[..2].iter().copied());
        let versions = self.aggregate(&Aggregate { step: Some(step), ..by_version }).await?.groups;
        let changes = versions.chunk_by(|a, b| a.key[0] == b.key[0]).flat_map(changes);
        let deploys = changes.map(|(at, previous, next)| Deploy {
            service: next.text(0).to_owned(),
            version: next.text(1).to_owned(),
            previous_version: previous.text(1).to_owned(),
            at: Instant(at),
            before: Health::of(&previous.total),
            after: Health::of(&next.total),
            regressions: regressions(&operations, previous, next),
        });
        Ok(deploys.sorted_by_key(|deploy| Reverse(deploy.at.0)).collect())
    }
}

/// When one of a service's `versions` arrived, with the version that led until then and itself.
fn changes(versions: &[Group]) -> Vec<(Nanos, &Group, &Group)> {
    let steps = versions.iter().flat_map(|version| version.series.keys().copied()).sorted_unstable().dedup();
    let leader = |step| versions.iter().max_by_key(|version| version.series.get(&step).map(Summary::count));
    let leaders: Vec<(Nanos, &Group)> = steps.filter_map(|step| Some((step, leader(step)?))).collect();
    let mut changes = Vec::new();
    for (at, &(step, _)) in leaders.iter().enumerate().skip(ABSENCE) {
        for version in versions.iter().filter(|version| version.series.contains_key(&step)) {
            let last_seen = version.series.range(..step).next_back().map(|(seen, _)| *seen);
            // A version that merely flickers, as a quiet canary does, has not been deployed again.
            let takes_over = || leaders[at..].iter().take(ABSENCE).all(|(_, leader)| leader.key == version.key);
            if last_seen.is_none_or(|seen| seen < leaders[at - ABSENCE].0 && takes_over()) {
                changes.push((step, leaders[at - 1].1, version));
            }
        }
    }
    changes
}

/// `operations` are in order of their keys, which begin with the service and the version.
fn regressions(operations: &[Group], previous: &Group, next: &Group) -> Vec<Regression> {
    let of = |version: &Group| -> BTreeMap<_, _> {
        let first = operations.partition_point(|group| group.key[..2] < version.key[..]);
        let own = operations[first..].iter().take_while(|group| group.key[..2] == version.key);
        own.map(|group| (&group.key[2..], group)).collect()
    };
    let earlier = of(previous);
    let compared = of(next).into_iter().filter_map(|(key, after)| Regression::between(earlier.get(key)?, after));
    let cost = |it: &Regression| it.after.count as f64 * (it.after.p95_ms.0 - it.before.p95_ms.0) as f64;
    compared.sorted_by(|a, b| cost(b).total_cmp(&cost(a))).collect()
}

impl Regression {
    fn between(earlier: &Group, later: &Group) -> Option<Self> {
        let (before, after) = (Health::of(&earlier.total), Health::of(&later.total));
        let requests = before.count.min(after.count);
        let grew = |before: Millis, after: Millis, factor: f64| after.0 as f64 >= before.0 as f64 * factor;
        // Of a few hundred requests, P95 rests on a handful, and the median has to bear it out.
        let is_borne_out = requests >= 500 || grew(before.p50_ms, after.p50_ms, 1.2);
        let slower =
            grew(before.p95_ms, after.p95_ms, 1.5) && after.p95_ms.0 - before.p95_ms.0 >= MILLISECOND && is_borne_out;
        let chance = 3.0 * ((before.error_rate + after.error_rate) / requests as f64).sqrt();
        let failing = after.error_rate - before.error_rate >= chance.max(before.error_rate).max(0.01);
        let owned = |at: usize| later.key[at].as_deref().map(str::to_owned);
        let (method, route) = owned(3).zip(owned(4)).unzip();
        let regression = Self { name: later.text(2).to_owned(), method, route, slower, failing, before, after };
        (requests >= LEAST_REQUESTS && (slower || failing)).then_some(regression)
    }
}

impl Health {
    fn of(summary: &Summary) -> Self {
        let [p50_ms, p95_ms] = summary.weighted_percentiles([50.0, 95.0]).map(|nanos| Millis(nanos as Nanos));
        let error_rate = summary.error_rate();
        Self { count: summary.count(), error_rate, p50_ms, p95_ms }
    }
}
