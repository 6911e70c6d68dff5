//! How commands talk to a running server.

use std::io::Write;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use flate2::write::GzEncoder;
use prost::Message;
use reqwest::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;
use spanlake_lake::TenantName;
use spanlake_model::otlp::ExportTraceServiceResponse;

use crate::terminal::printable;

pub(crate) const DEFAULT_ENDPOINT: &str = "http://127.0.0.1:4318";
const OTLP_PATH: &str = "/v1/traces";
/// Beyond the gateway's own limit, which gives the better message.
const QUERY_TIMEOUT: Duration = Duration::from_secs(6 * 60);

/// The flags of every command that asks a gateway.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub(crate) struct ServerArgs {
    /// The server's HTTP address
    #[arg(long, default_value = DEFAULT_ENDPOINT, value_name = "URL", value_parser = parse_endpoint)]
    endpoint: Url,
    /// A read key; better given as a variable, which other users of the machine cannot see
    #[arg(long)]
    key: Option<String>,
    /// Whose spans, if the key reads several tenants
    #[arg(long, value_name = "NAME")]
    tenant: Option<TenantName>,
}

impl ServerArgs {
    /// The reply of `/api/v1/{path}`.
    pub(crate) async fn ask<T: DeserializeOwned>(&self, path: &str, query: &[(String, String)]) -> anyhow::Result<T> {
        let client = Client::new(&self.endpoint, self.key.as_deref(), self.tenant.as_ref(), QUERY_TIMEOUT)?;
        let reply = client.get(path, query).await.with_context(|| client.origin())?;
        serde_json::from_slice(&reply).map_err(|_| Error::Foreign("spanlake's")).with_context(|| client.origin())
    }
}

/// Takes a server's address with or without OTLP's path.
pub(crate) fn parse_endpoint(text: &str) -> anyhow::Result<Url> {
    let mut url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .context("expected http://… or https://…")?;
    let base = url.path().trim_end_matches('/').trim_end_matches(OTLP_PATH).to_owned();
    url.set_path(&base);
    Ok(url)
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("no answer: {0}")]
    NoAnswer(String),
    #[error("{status}: {reason}")]
    Refused { status: StatusCode, reason: String, retry_after: Option<Duration> },
    /// A success from something else, such as a proxy's sign-in page.
    #[error("the reply is not {0}")]
    Foreign(&'static str),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        // The outer layers only repeat the address, which can hold a password.
        Self::NoAnswer(anyhow::Error::new(error.without_url()).root_cause().to_string())
    }
}

/// The spans of a request that its destination turned down.
#[derive(Default)]
pub(crate) struct Rejected {
    pub(crate) spans: u64,
    pub(crate) message: Option<String>,
}

pub(crate) struct Client {
    http: reqwest::Client,
    endpoint: Url,
}

impl Client {
    pub(crate) fn new(
        endpoint: &Url,
        key: Option<&str>,
        tenant: Option<&TenantName>,
        timeout: Duration,
    ) -> anyhow::Result<Self> {
        let mut headers = HeaderMap::new();
        if let Some(key) = key {
            let bearer = format!("Bearer {}", key.trim()).parse().context("the key holds a control character")?;
            headers.insert(AUTHORIZATION, bearer);
        }
        if let Some(tenant) = tenant {
            headers.insert("x-scope-orgid", tenant.as_str().parse()?);
        }
        // A redirect turns a POST into a GET, whose 200 would pass for success.
        let http = reqwest::Client::builder().default_headers(headers).redirect(Policy::none()).timeout(timeout);
        Ok(Self { http: http.build()?, endpoint: endpoint.clone() })
    }

    /// The server's name in messages.
    pub(crate) fn origin(&self) -> String {
        self.endpoint.origin().ascii_serialization()
    }

    /// Sends an OTLP request, once.
    pub(crate) async fn export(&self, protobuf: Bytes) -> Result<Rejected, Error> {
        let body = tokio::task::spawn_blocking(move || gzip(&protobuf)).await.expect("gzip does not panic");
        let request = self.http.post(self.url(OTLP_PATH)).header(CONTENT_TYPE, "application/x-protobuf");
        let (headers, reply) = exchange(request.header(CONTENT_ENCODING, "gzip").body(body)).await?;
        let is_page = headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        let response = ExportTraceServiceResponse::decode(reply).ok().filter(|_| !is_page);
        let partial = response.ok_or(Error::Foreign("OTLP"))?.partial_success.unwrap_or_default();
        let message = Some(partial.error_message).filter(|message| !message.is_empty());
        Ok(Rejected { spans: partial.rejected_spans.max(0) as u64, message })
    }

    /// The body of `/api/v1/{path}`.
    pub(crate) async fn get<T: serde::Serialize>(&self, path: &str, query: &[(T, T)]) -> Result<Bytes, Error> {
        Ok(exchange(self.http.get(self.url(&format!("/api/v1/{path}"))).query(query)).await?.1)
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.endpoint.clone();
        url.set_path(&format!("{}{path}", self.endpoint.path().trim_end_matches('/')));
        url
    }
}

async fn exchange(request: RequestBuilder) -> Result<(HeaderMap, Bytes), Error> {
    let reply = request.send().await?;
    let (status, headers, body) = (reply.status(), reply.headers().clone(), reply.bytes().await?);
    if status.is_success() {
        return Ok((headers, body));
    }
    let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Err(Error::Refused { status, reason: reason(&body), retry_after: seconds.map(Duration::from_secs) })
}

/// The API's `error`, the message of OTLP's `google.rpc.Status`, or the start of whatever a proxy answered.
fn reason(body: &[u8]) -> String {
    #[derive(serde::Deserialize)]
    struct ApiError {
        error: String,
    }
    let text = if let Ok(ApiError { error }) = serde_json::from_slice(body) {
        error
    } else if let Ok(status) = tonic_types::Status::decode(body) {
        status.message
    } else {
        String::from_utf8_lossy(body).into()
    };
    printable(&text.trim().chars().take(300).collect::<String>())
}

fn gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}
