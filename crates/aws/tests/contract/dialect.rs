//! Every test of every field, on awkward values: Athena must pass the same spans as [`Predicate::evaluate`].

mod samples;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use itertools::{Itertools, iproduct};
use prost::Message;
use spanlake_aws::{Account, Athena, AthenaOptions, S3Store};
use spanlake_lake::journal::upload_unpublished;
use spanlake_lake::span_file::SpanFile;
use spanlake_lake::{Lake, Options, Tenant};
use spanlake_model::batch::{Columns, text_at};
use spanlake_model::request::Request;
use spanlake_model::{Day, Dimension, TimeRange};
use spanlake_query::engine::{Scan, ScannedFile};
use spanlake_query::sql::Select;
use spanlake_query::{Aggregate, Engine, Field, Predicate, Scope, Test};

use self::samples::{KEYS, SLOTS};
use crate::setting;

/// One file that holds each sample once per slot, so that one query can try as many predicates as there are slots.
struct Bench {
    athena: Athena,
    scan: Scan,
    batches: Vec<RecordBatch>,
}

impl Bench {
    async fn new() -> Self {
        let account = Account::load().await.unwrap();
        let store = S3Store::new(&account, setting("SPANLAKE_STORE").parse().unwrap());
        let (lake, tenant) = (Lake::new(Arc::new(store.clone()), Options::default()), Tenant::default());
        let now = lake.now();
        let request = Request::scan(samples::request(now).encode_to_vec().into(), TimeRange::ALL).unwrap();
        assert_eq!(request.receipt.rejected, 0);
        let entry = upload_unpublished(&lake, &tenant, Day::of(now), request).await.unwrap().remove(0);

        let columns = spanlake_model::schema::SPANS.columns.iter().map(|column| column.name.as_str()).collect_vec();
        let file = SpanFile::download(&lake, &tenant.name, &entry).await.unwrap();
        let (database, workgroup) = (setting("SPANLAKE_GLUE_DATABASE"), setting("SPANLAKE_ATHENA_WORKGROUP"));
        let files = vec![ScannedFile { ranges: vec![entry.starts()], groups: None, bytes: 0, entry }];
        Self {
            athena: Athena::new(&account, store, AthenaOptions { database, workgroup, concurrency: 1 }),
            scan: Scan { tenant: tenant.name, files },
            batches: file.read_all(&lake, &columns).await.unwrap(),
        }
    }

    /// The distinct pairs of a sample's name and its value of `field`, among the spans that pass on Athena.
    async fn on_athena(&self, filter: Predicate, field: Field) -> BTreeSet<(String, Option<String>)> {
        let aggregate = Aggregate::new(TimeRange::ALL, filter, [Dimension::Name.into(), field]);
        let rows = self.athena.run(&self.scan, &Select::Digests(&aggregate)).await.unwrap();
        let pairs = rows.batches.iter().flat_map(|batch| {
            let [names, values] = [0, 1].map(|at| batch.column(at).as_string::<i32>());
            names.iter().flatten().zip(values).map(|(name, value)| (name.to_owned(), value.map(str::to_owned)))
        });
        pairs.collect()
    }

    async fn assert_agreement(&self, cases: impl IntoIterator<Item = (Field, Test)>) {
        let (mut disagreements, mut passes) = (BTreeMap::<String, Vec<String>>::new(), 0);
        for cases in cases.into_iter().collect_vec().chunks(SLOTS) {
            // Every other one is negated, which shows a condition that is null instead of false.
            let in_slot = |(slot, (field, test)): (usize, &(Field, Test))| {
                let test = Predicate::Test(field.clone(), test.clone());
                Predicate::equals(Dimension::Environment, slot.to_string()).and(if slot % 2 == 0 {
                    test
                } else {
                    !test
                })
            };
            let filter = Predicate::Any(cases.iter().enumerate().map(in_slot).collect());
            let mut expected = BTreeSet::new();
            for batch in &self.batches {
                let (names, slots) = (batch.texts("name"), batch.texts("environment"));
                let pair = |row| (names.at(row).to_owned(), Some(slots.at(row).to_owned()));
                expected.extend(filter.evaluate(batch).set_indices().map(pair));
            }
            passes += expected.len();
            let found = self.on_athena(filter, Dimension::Environment.into()).await;
            for (sample, slot) in found.symmetric_difference(&expected) {
                let case = &cases[slot.as_ref().unwrap().parse::<usize>().unwrap()];
                disagreements.entry(format!("{case:?}")).or_default().push(sample.clone());
            }
        }
        assert!(passes > 0 && disagreements.is_empty(), "{disagreements:#?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the lab"]
async fn every_test_of_every_field_on_athena() {
    let scopes = [Scope::Span, Scope::Resource, Scope::Instrumentation, Scope::Event, Scope::Link];
    let attribute = |scope, key: &str| Field::Attribute(scope, key.to_owned());
    let others = [
        Dimension::Version.into(),
        Dimension::IsRoot.into(),
        Field::Duration,
        Field::TraceId,
        Field::SpanId,
        Field::ParentId,
        Field::LinkTraceId,
        Field::LinkSpanId,
        Field::StatusMessage,
        Field::InstrumentationName,
        Field::InstrumentationVersion,
        Field::EventName,
    ];
    let fields = scopes.map(|scope| attribute(scope, KEYS[0])).into_iter().chain(others);
    let awkward_keys = iproduct!(scopes, &KEYS[1..]).map(|(scope, key)| (attribute(scope, key), Test::Exists));
    let comparisons = iproduct!([Scope::Span, Scope::Resource], samples::comparisons());
    let cases = iproduct!(fields, samples::one_test_of_each_kind())
        .chain(awkward_keys)
        .chain(comparisons.map(|(scope, test)| (attribute(scope, KEYS[0]), test)));
    Bench::new().await.assert_agreement(cases).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the lab"]
async fn regular_expressions_on_athena() {
    Bench::new().await.assert_agreement(samples::patterns().map(|test| (Field::StatusMessage, test))).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the lab"]
async fn attributes_as_keys_on_athena() {
    let bench = Bench::new().await;
    for scope in [Scope::Span, Scope::Resource] {
        let mut expected = BTreeSet::new();
        for batch in &bench.batches {
            let (names, texts) = (batch.texts("name"), Field::Attribute(scope, KEYS[0].to_owned()).as_key(batch));
            let pair = |row| (names.at(row).to_owned(), text_at(&texts, row).map(str::to_owned));
            expected.extend((0..batch.num_rows()).map(pair));
        }
        let found = bench.on_athena(Predicate::ALWAYS, Field::Attribute(scope, KEYS[0].to_owned())).await;
        let differences = found.symmetric_difference(&expected).collect_vec();
        assert!(differences.is_empty(), "{scope:?}: {differences:#?}");
    }
}
