//! The distinct resources and scopes of a flush, and the columns that follow from them.

use std::cell::OnceCell;

use arrow::array::ArrayRef;
use foldhash::HashMap;
use itertools::Itertools;

use super::UNKNOWN_SERVICE;
use super::dictionary::{copy_text, text_column};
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

/// A span's resource and scope, by their places among the distinct ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct OriginId {
    resource: u32,
    scope: u32,
}

impl<'a> Origin<'a> {
    fn attribute(&self, key: &str) -> Option<&'a [u8]> {
        text_attribute(self.message, 1, key)
    }

    fn service(&self) -> &'a [u8] {
        self.attribute("service.name").unwrap_or(UNKNOWN_SERVICE.as_bytes())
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

    #[inline]
    pub(super) fn id(&self, request: u32, spans: &Packed, span: usize) -> OriginId {
        OriginId {
            resource: self.resources.places[request as usize][spans.resources[span] as usize],
            scope: self.scopes.places[request as usize][spans.scopes[span] as usize],
        }
    }

    /// A row for each of `ids`.
    pub(super) fn columns(&self, ids: &[OriginId]) -> [(&'static str, ArrayRef); 6] {
        let resources = || ids.iter().map(|id| &self.resources.distinct[id.resource as usize]);
        let scopes = ids.iter().map(|id| &self.scopes.distinct[id.scope as usize]);
        let attribute = |text: fn(&Origin<'a>) -> Option<&'a [u8]>| text_column(resources().map(text), copy_text);
        let copy = |json: &str, out: &mut String| out.push_str(json);
        [
            ("resource", text_column(resources().map(|resource| Some(resource.json(write::resource))), copy)),
            ("scope", text_column(scopes.map(|scope| Some(scope.json(write::scope))), copy)),
            ("service", attribute(|resource| Some(resource.service()))),
            ("namespace", attribute(|resource| resource.attribute("service.namespace"))),
            ("version", attribute(|resource| resource.attribute("service.version"))),
            (
                "environment",
                attribute(|resource| {
                    resource.attribute("deployment.environment.name").or(resource.attribute("deployment.environment"))
                }),
            ),
        ]
    }
}
