//! The distinct resources and scopes of a flush, and the columns that follow from them.

use std::cell::OnceCell;

use arrow::array::ArrayRef;
use foldhash::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;

use super::UNKNOWN_SERVICE;
use super::dictionary::{copy_text, spread, text_column};
use crate::request::{Packed, Parts};
use crate::typed_json::write;
use crate::wire::{bytes_field, text_attribute};

/// A resource or a scope.
struct Origin<'a> {
    message: &'a [u8],
    schema_url: &'a [u8],
    /// Written once for all the row groups that need it.
    json: OnceCell<String>,
}

/// The distinct resources, or scopes, of many requests.
struct Catalogue<'a> {
    distinct: Vec<Origin<'a>>,
    /// For each request, the place in `distinct` of each of its parts.
    places: Vec<Vec<u32>>,
}

pub(super) struct Origins<'a> {
    resources: Catalogue<'a>,
    scopes: Catalogue<'a>,
    /// For each distinct resource, the place of its service among the flush's services, sorted.
    service_ranks: Vec<u32>,
}

/// The resource or the scope of each row of a row group.
#[derive(Default)]
struct Used {
    /// By their places in the catalogue.
    distinct: IndexSet<u32, foldhash::fast::RandomState>,
    places: Vec<u32>,
}

impl Used {
    #[inline]
    fn push(&mut self, catalogue: &Catalogue, request: u32, part: u32) {
        self.places.push(self.distinct.insert_full(catalogue.places[request as usize][part as usize]).0 as u32);
    }
}

impl<'a> Origin<'a> {
    fn attribute(&self, key: &str) -> Option<&'a [u8]> {
        text_attribute(self.message, 1, key)
    }

    fn service(&self) -> &'a [u8] {
        self.attribute("service.name").unwrap_or(UNKNOWN_SERVICE.as_bytes())
    }

    fn environment(&self) -> Option<&'a [u8]> {
        self.attribute("deployment.environment.name").or_else(|| self.attribute("deployment.environment"))
    }

    fn json(&self, write: fn(&[u8], &[u8], &mut String)) -> &str {
        self.json.get_or_init(|| {
            let mut json = String::new();
            write(self.message, self.schema_url, &mut json);
            json
        })
    }
}

impl<'a> Catalogue<'a> {
    fn new(of_requests: impl Iterator<Item = &'a Parts>) -> Self {
        let (mut distinct, mut known) = (Vec::new(), HashMap::default());
        let mut place_of = |part: &'a [u8]| {
            *known.entry(part).or_insert_with(|| {
                let (message, schema_url) = (bytes_field(part, 1), bytes_field(part, 3));
                distinct.push(Origin { message, schema_url, json: OnceCell::new() });
                distinct.len() as u32 - 1
            })
        };
        let places = of_requests.map(|parts| (0..parts.len() as u32).map(|part| place_of(parts.get(part))).collect());
        Self { places: places.collect(), distinct }
    }
}

impl<'a> Origins<'a> {
    pub(super) fn new(requests: &[&'a Packed]) -> Self {
        let resources = Catalogue::new(requests.iter().map(|spans| &spans.resource_parts));
        let services =
            resources.distinct.iter().map(|resource| String::from_utf8_lossy(resource.service())).collect_vec();
        let sorted = services.iter().sorted_unstable().dedup().collect_vec();
        let service_ranks = services.iter().map(|name| sorted.partition_point(|other| *other < name) as u32).collect();
        Self { resources, scopes: Catalogue::new(requests.iter().map(|spans| &spans.scope_parts)), service_ranks }
    }

    #[inline]
    pub(super) fn service_rank(&self, request: u32, resource: u32) -> u32 {
        self.service_ranks[self.resources.places[request as usize][resource as usize] as usize]
    }
}

pub(super) struct OriginColumns<'a, 'o> {
    origins: &'a Origins<'o>,
    resources: Used,
    scopes: Used,
}

impl<'a, 'o> OriginColumns<'a, 'o> {
    pub(super) fn new(origins: &'a Origins<'o>) -> Self {
        Self { origins, resources: Used::default(), scopes: Used::default() }
    }

    #[inline]
    pub(super) fn push(&mut self, request: u32, spans: &Packed, span: usize) {
        self.resources.push(&self.origins.resources, request, spans.resources[span]);
        self.scopes.push(&self.origins.scopes, request, spans.scopes[span]);
    }

    pub(super) fn finish(self) -> impl Iterator<Item = (&'static str, ArrayRef)> {
        let resources = || self.resources.distinct.iter().map(|at| &self.origins.resources.distinct[*at as usize]);
        let scopes = self.scopes.distinct.iter().map(|at| &self.origins.scopes.distinct[*at as usize]);
        let attribute = |text: fn(&Origin<'o>) -> Option<&'o [u8]>| text_column(resources().map(text), copy_text);
        let copy = |json: &str, out: &mut String| out.push_str(json);
        let of_resources = [
            ("resource", text_column(resources().map(|resource| Some(resource.json(write::resource))), copy)),
            ("service", attribute(|resource| Some(resource.service()))),
            ("namespace", attribute(|resource| resource.attribute("service.namespace"))),
            ("version", attribute(|resource| resource.attribute("service.version"))),
            ("environment", attribute(Origin::environment)),
        ];
        let scope = text_column(scopes.map(|scope| Some(scope.json(write::scope))), copy);
        let (scope, places) = (spread(&scope, &self.scopes.places.into()), self.resources.places.into());
        of_resources.map(|(name, column)| (name, spread(&column, &places))).into_iter().chain([("scope", scope)])
    }
}
