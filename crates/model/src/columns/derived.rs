//! The dedicated columns, read from old and new semantic conventions alike.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Builder};

use super::dictionary::{TextColumn, copy_text, repaired};
use super::outline::Outline;
use crate::otlp::{SpanKind, StatusCode};
use crate::wire::{RawValue, text_attribute};
use crate::{normalise, sampling};

/// Something that a span attribute can say about its span.
#[derive(Clone, Copy, strum::EnumCount)]
enum Fact {
    HttpMethod,
    HttpStatus,
    HttpRoute,
    HttpPath,
    DbSystem,
    DbNamespace,
    DbQuery,
    DbSummary,
    RpcSystem,
    RpcService,
    RpcMethod,
    RpcStatus,
    MessagingSystem,
    MessagingDestination,
    ErrorType,
    SampleRate,
}

/// The keys that state each fact, the preferred one first.
const KEYS: &[(Fact, &[&str])] = &[
    (Fact::HttpMethod, &["http.request.method", "http.method"]),
    (Fact::HttpStatus, &["http.response.status_code", "http.status_code"]),
    (Fact::HttpRoute, &["http.route"]),
    (Fact::HttpPath, &["url.path", "http.target", "url.full", "http.url"]),
    (Fact::DbSystem, &["db.system.name", "db.system"]),
    (Fact::DbNamespace, &["db.namespace", "db.name"]),
    (Fact::DbQuery, &["db.query.text", "db.statement"]),
    (Fact::DbSummary, &["db.query.summary", "db.operation.name", "db.operation"]),
    (Fact::RpcSystem, &["rpc.system.name", "rpc.system"]),
    (Fact::RpcService, &["rpc.service"]),
    (Fact::RpcMethod, &["rpc.method"]),
    (Fact::RpcStatus, &["rpc.status_code", "rpc.response.status_code", "rpc.grpc.status_code"]),
    (Fact::MessagingSystem, &["messaging.system"]),
    (Fact::MessagingDestination, &["messaging.destination.name", "messaging.destination"]),
    (Fact::ErrorType, &["error.type"]),
];

/// Database systems whose name changed between the conventions: old, new.
const RENAMED_SYSTEMS: &[(&str, &str)] = &[
    ("cosmosdb", "azure.cosmosdb"),
    ("db2", "ibm.db2"),
    ("dynamodb", "aws.dynamodb"),
    ("h2", "h2database"),
    ("hanadb", "sap.hana"),
    ("mssql", "microsoft.sql_server"),
    ("oracle", "oracle.db"),
    ("redshift", "aws.redshift"),
    ("spanner", "gcp.spanner"),
];

/// The meaning of an attribute key.
#[derive(Clone, Copy)]
pub(super) struct Convention {
    fact: Fact,
    /// Higher for a preferred key; never zero.
    priority: u8,
}

impl Convention {
    pub(super) fn of(key: &str, sample_rate_attribute: Option<&str>) -> Option<Self> {
        let sample_rate = (Fact::SampleRate, sample_rate_attribute.as_slice());
        KEYS.iter().copied().chain([sample_rate]).find_map(|(fact, keys)| {
            keys.iter().position(|known| *known == key).map(|rank| Self { fact, priority: u8::MAX - rank as u8 })
        })
    }
}

/// What the current span has stated so far.
#[derive(Default)]
pub(super) struct Facts<'a> {
    priorities: [u8; <Fact as strum::EnumCount>::COUNT],
    values: [RawValue<'a>; <Fact as strum::EnumCount>::COUNT],
    /// Its last `exception` event.
    pub(super) exception: &'a [u8],
}

impl<'a> Facts<'a> {
    pub(super) fn note(&mut self, Convention { fact, priority }: Convention, value: RawValue<'a>) {
        if priority > self.priorities[fact as usize] && !matches!(value, RawValue::Empty | RawValue::Text([])) {
            self.priorities[fact as usize] = priority;
            self.values[fact as usize] = value;
        }
    }

    pub(super) fn clear(&mut self) {
        self.priorities.fill(0);
        self.exception = &[];
    }

    fn get(&self, fact: Fact) -> Option<RawValue<'a>> {
        (self.priorities[fact as usize] > 0).then(|| self.values[fact as usize])
    }

    fn text(&self, fact: Fact) -> Option<&'a [u8]> {
        self.get(fact)?.text()
    }

    /// Senders give numbers as integers, doubles or strings.
    fn number(&self, fact: Fact) -> Option<f64> {
        match self.get(fact)? {
            RawValue::Int(int) => Some(int as f64),
            RawValue::Double(double) => Some(double),
            value => str::from_utf8(value.text()?).ok()?.parse().ok(),
        }
    }
}

/// Text that is stored as it is, or only once its literals are masked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source<'a> {
    Plain(&'a [u8]),
    Path(&'a [u8]),
    Query { system: &'a [u8], text: &'a [u8] },
    Message(&'a [u8]),
    Qualified { service: &'a [u8], method: &'a [u8] },
    Code(&'static str, u16),
}

impl Source<'_> {
    fn write(self, out: &mut String) {
        match self {
            Self::Plain(plain) => copy_text(plain, out),
            Self::Path(path) => normalise::route(&repaired(path), out),
            Self::Query { system, text } => normalise::statement(current_name(&repaired(system)), &repaired(text), out),
            Self::Message(message) => normalise::error_message(&repaired(message), out),
            Self::Qualified { service, method } => _ = write!(out, "{}/{}", repaired(service), repaired(method)),
            Self::Code(prefix, code) => _ = write!(out, "{prefix}{code}"),
        }
    }
}

fn current_name(system: &str) -> &str {
    RENAMED_SYSTEMS.iter().find(|(old, _)| *old == system).map_or(system, |(_, new)| new)
}

#[derive(Default)]
pub(super) struct DerivedColumns<'a> {
    http_method: TextColumn<&'a [u8]>,
    http_route: TextColumn<Source<'a>>,
    http_status: TextColumn<u16>,
    db_system: TextColumn<&'a [u8]>,
    db_namespace: TextColumn<&'a [u8]>,
    db_statement: TextColumn<Source<'a>>,
    rpc_system: TextColumn<&'a [u8]>,
    rpc_method: TextColumn<Source<'a>>,
    messaging_system: TextColumn<&'a [u8]>,
    messaging_destination: TextColumn<&'a [u8]>,
    error_type: TextColumn<Source<'a>>,
    error_message: TextColumn<Source<'a>>,
    sample_weight: Float64Builder,
}

impl<'a> DerivedColumns<'a> {
    pub(super) fn push(&mut self, span: &Outline<'a>, facts: &Facts<'a>) {
        let method = facts.text(Fact::HttpMethod);
        let status = facts.number(Fact::HttpStatus).map(|code| code as u16).filter(|code| (100..600).contains(code));
        let route = || facts.text(Fact::HttpRoute).map(Source::Plain).or(facts.text(Fact::HttpPath).map(Source::Path));
        let serves_http = method.is_some() && span.kind == SpanKind::Server as i32;
        self.http_method.push(method);
        self.http_route.push_with(serves_http.then(route).flatten(), Source::write);
        self.http_status.push_with(status, |code, out| Source::Code("", code).write(out));

        let system = facts.text(Fact::DbSystem);
        let statement = system.map(|system| match facts.text(Fact::DbQuery) {
            Some(text) => Source::Query { system, text },
            None => Source::Plain(facts.text(Fact::DbSummary).unwrap_or(span.name)),
        });
        self.db_system.push_with(system, |system, out| out.push_str(current_name(&repaired(system))));
        self.db_namespace.push(facts.text(Fact::DbNamespace));
        self.db_statement.push_with(statement, Source::write);

        let rpc_method = facts.text(Fact::RpcMethod).map(|method| match facts.text(Fact::RpcService) {
            Some(service) if !method.contains(&b'/') => Source::Qualified { service, method },
            _ => Source::Plain(method),
        });
        self.rpc_system.push(facts.text(Fact::RpcSystem));
        self.rpc_method.push_with(rpc_method, Source::write);
        self.messaging_system.push(facts.text(Fact::MessagingSystem));
        self.messaging_destination.push(facts.text(Fact::MessagingDestination));

        let error = (span.status == StatusCode::Error as i32).then(|| describe_error(span, facts, status));
        self.error_type.push_with(error.map(|(kind, _)| kind), Source::write);
        self.error_message.push_with(error.map(|(_, message)| message), Source::write);

        let stated_rate = facts.number(Fact::SampleRate).filter(|rate| (1.0..=sampling::MAX_WEIGHT).contains(rate));
        self.sample_weight.append_option(stated_rate.or(span.weight));
    }

    pub(super) fn finish(mut self) -> [(&'static str, ArrayRef); 13] {
        [
            ("http_method", self.http_method.finish()),
            ("http_route", self.http_route.finish()),
            ("http_status", self.http_status.finish()),
            ("db_system", self.db_system.finish()),
            ("db_namespace", self.db_namespace.finish()),
            ("db_statement", self.db_statement.finish()),
            ("rpc_system", self.rpc_system.finish()),
            ("rpc_method", self.rpc_method.finish()),
            ("messaging_system", self.messaging_system.finish()),
            ("messaging_destination", self.messaging_destination.finish()),
            ("error_type", self.error_type.finish()),
            ("error_message", self.error_message.finish()),
            ("sample_weight", Arc::new(self.sample_weight.finish())),
        ]
    }
}

/// The type and message of a failed span, from the most telling source that it has.
fn describe_error<'a>(span: &Outline<'a>, facts: &Facts<'a>, http_status: Option<u16>) -> (Source<'a>, Source<'a>) {
    let exception = |key| text_attribute(facts.exception, 3, key);
    let kind = (exception("exception.type").or(facts.text(Fact::ErrorType)).map(Source::Plain))
        .or(http_status.filter(|code| *code >= 400).map(|code| Source::Code("HTTP ", code)))
        .or(facts.number(Fact::RpcStatus).filter(|code| *code > 0.0).map(|code| Source::Code("RPC ", code as u16)))
        .or(facts.text(Fact::RpcStatus).map(Source::Plain))
        .unwrap_or(Source::Plain(b"Error"));
    (kind, Source::Message(exception("exception.message").or(span.status_message).unwrap_or(span.name)))
}
