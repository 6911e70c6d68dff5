//! The store on S3.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_s3::config::interceptors::InterceptorContext;
use aws_sdk_s3::config::retry::{ClassifyRetry, RetryAction};
use aws_sdk_s3::config::{self, ResponseChecksumValidation};
use aws_sdk_s3::types::{AnnotationDirective, Delete, ObjectIdentifier};
use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use spanlake_lake::store::{Condition, Listed, Object, Version};
use spanlake_lake::{Error, Result, Store, concurrently};
use spanlake_model::Nanos;
use tokio::time::timeout;

use crate::call::{Failure, Operation};
use crate::{ATTEMPT, Account, Location, attempts_of};

/// Without `s3:ListBucket`, S3 denies the read of a key that does not exist.
const GET: Operation = Operation::new("s3:GetObject").needing("s3:GetObject (and s3:ListBucket on its bucket)");
const PUT: Operation = Operation::new("s3:PutObject");
const COPY: Operation = Operation::new("s3:CopyObject").needing("s3:PutObject (and s3:GetObject on the source)");
const LIST: Operation = Operation::new("s3:ListObjectsV2").needing("s3:ListBucket");
const DELETE: Operation = Operation::new("s3:DeleteObjects").needing("s3:DeleteObject");

const COPY_ATTEMPT: Duration = Duration::from_secs(60);
const SLOWEST_UPLOAD_BYTES_PER_SECOND: u64 = 1 << 20;
/// S3 is now and then very slow with one request, and advises sending it again. Every acknowledgement waits behind
/// the journal's write, so a small one gets this long at first: the Collector gives up after 5 seconds.
const STRAGGLER: Duration = Duration::from_secs(3);
const SMALL_UPLOAD_BYTES: u64 = 8 << 20;
/// The SDK retries a request, but not a body that breaks off.
const DOWNLOAD_ATTEMPTS: u32 = 3;
const KEYS_PER_DELETE: usize = 1_000;
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone)]
pub struct S3Store {
    client: aws_sdk_s3::Client,
    pub(crate) location: Location,
}

impl S3Store {
    pub fn new(Account(account): &Account, location: Location) -> Self {
        let mut config = config::Builder::from(account).retry_classifier(Contended);
        if account.endpoint_url().is_some() || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some() {
            // Stores that imitate S3 have no host name per bucket, and may send a whole object's checksum with a range.
            config =
                config.force_path_style(true).response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        }
        Self { client: aws_sdk_s3::Client::from_conf(config.build()), location }
    }

    async fn download(&self, key: &str, range: Option<&Range<u64>>) -> Result<Object> {
        let Location { bucket, .. } = &self.location;
        let range = range.map(|range| format!("bytes={}-{}", range.start, range.end - 1));
        let request = self.client.get_object().bucket(bucket).key(self.location.full_key(key)).set_range(range);
        let (url, mut attempts) = (self.location.url(key), 0);
        loop {
            let reply = GET.call(&url, request.clone().send()).await.map_err(|failure| failed_read(key, failure))?;
            attempts += 1;
            match reply.body.collect().await {
                Ok(body) => {
                    let bytes = body.into_bytes();
                    metrics::counter!("spanlake_s3_bytes_total", "direction" => "read").increment(bytes.len() as u64);
                    return Ok(Object { bytes, version: version(key, reply.e_tag)? });
                }
                Err(error) if attempts == DOWNLOAD_ATTEMPTS => return Err(failed(GET.breakdown(url, &error))),
                Err(_) => {}
            }
        }
    }

    async fn delete_batch(&self, keys: &[String]) -> Result<()> {
        let Location { bucket, .. } = &self.location;
        let identify = |key: &String| ObjectIdentifier::builder().key(self.location.full_key(key)).build();
        let objects = keys.iter().map(identify).collect::<Result<_, _>>().expect("each has its key");
        let batch = Delete::builder().set_objects(Some(objects)).quiet(true).build().expect("it has its objects");
        let request = self.client.delete_objects().bucket(bucket).delete(batch).send();
        let reply = DELETE.call(self.location.url(&keys[0]), request).await.map_err(failed)?;
        // The reply is a success even where no key could be deleted.
        reply.errors().first().map_or(Ok(()), |error| {
            let [key, code, message] = [error.key(), error.code(), error.message()].map(Option::unwrap_or_default);
            Err(failed(DELETE.refusal(format_args!("{}{bucket}/{key}", Location::SCHEME), code, message)))
        })
    }
}

#[async_trait]
impl Store for S3Store {
    async fn get(&self, key: &str) -> Result<Object> {
        self.download(key, None).await
    }

    async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let Object { bytes, .. } = self.download(key, Some(&range)).await?;
        if bytes.len() as u64 == range.end - range.start { Ok(bytes) } else { Err(too_short(key)) }
    }

    async fn put(&self, key: &str, bytes: Bytes, condition: Condition) -> Result<Version> {
        let size = bytes.len() as u64;
        let attempt = ATTEMPT + Duration::from_secs(size / SLOWEST_UPLOAD_BYTES_PER_SECOND);
        let send = || {
            let request = self.client.put_object().bucket(&self.location.bucket).key(self.location.full_key(key));
            let request = match &condition {
                Condition::Always => request,
                Condition::Absent => request.if_none_match("*"),
                Condition::Unchanged(version) => request.if_match(&**version),
            };
            // The body has a CRC, so hashing it for the signature would only cost time.
            let request = request.body(bytes.clone().into()).customize().disable_payload_signing();
            request.config_override(lasting(attempt)).send()
        };
        let sent = async {
            if size <= SMALL_UPLOAD_BYTES
                && let Ok(outcome) = timeout(STRAGGLER, send()).await
            {
                return outcome;
            }
            send().await
        };
        match PUT.call(self.location.url(key), sent).await {
            Ok(reply) => {
                metrics::counter!("spanlake_s3_bytes_total", "direction" => "written").increment(size);
                version(key, reply.e_tag)
            }
            Err(failure) => Err(match (failure.code.as_str(), condition) {
                // Contention does not show that the object exists, which a conflict would say of `Absent`.
                ("PreconditionFailed", _) | ("NoSuchKey" | "ConditionalRequestConflict", Condition::Unchanged(_)) => {
                    Error::Conflict { key: key.to_owned() }
                }
                _ => failed(failure),
            }),
        }
    }

    async fn copy(&self, from: &str, to: &str) -> Result<()> {
        let Location { bucket, .. } = &self.location;
        let source = format!("{bucket}/{}", utf8_percent_encode(&self.location.full_key(from), ESCAPED_IN_PATHS));
        let request = self.client.copy_object().bucket(bucket).key(self.location.full_key(to)).copy_source(source);
        // Copying annotations, which is the default, needs two more permissions.
        let request = request.annotation_directive(AnnotationDirective::Exclude);
        let request = request.customize().config_override(lasting(COPY_ATTEMPT)).send();
        COPY.call(self.location.url(to), request).await.map(drop).map_err(|failure| failed_read(from, failure))
    }

    async fn list(&self, prefix: &str) -> Result<Vec<Listed>> {
        let request =
            self.client.list_objects_v2().bucket(&self.location.bucket).prefix(self.location.full_key(prefix));
        let (url, mut listed, mut token) = (self.location.url(prefix), Vec::new(), None);
        loop {
            let page = LIST.call(&url, request.clone().set_continuation_token(token).send()).await.map_err(failed)?;
            listed.extend(page.contents().iter().filter_map(|object| {
                Some(Listed {
                    key: object.key()?.strip_prefix(&self.location.prefix)?.to_owned(),
                    size: object.size().unwrap_or_default() as u64,
                    version: object.e_tag().unwrap_or_default().into(),
                    modified: object.last_modified().map_or(0, |modified| modified.as_nanos() as Nanos),
                })
            }));
            // Some imitations end with an empty token, which would start the listing again.
            token = page.next_continuation_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(listed);
            }
        }
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        concurrently(keys.chunks(KEYS_PER_DELETE).map(|batch| self.delete_batch(batch))).await.map(drop)
    }

    fn is_remote(&self) -> bool {
        true
    }
}

/// S3 answers 409 to a conditional write that overlaps another write of its key, and asks for a retry.
#[derive(Debug)]
struct Contended;

impl ClassifyRetry for Contended {
    fn classify_retry(&self, attempt: &InterceptorContext) -> RetryAction {
        match attempt.response().map(|reply| reply.status().as_u16()) {
            Some(409) => RetryAction::transient_error(),
            _ => RetryAction::NoActionIndicated,
        }
    }

    fn name(&self) -> &'static str {
        "contended write"
    }
}

fn lasting(attempt: Duration) -> config::Builder {
    config::Builder::new().timeout_config(attempts_of(attempt))
}

fn version(key: &str, e_tag: Option<String>) -> Result<Version> {
    e_tag.map(Version::from).ok_or_else(|| Error::store("tell the version of", key, "the reply has no ETag"))
}

fn failed(failure: Failure) -> Error {
    failure.unavailable("store")
}

/// A bucket that does not exist is a 404 too, but must not look like an empty one.
fn failed_read(key: &str, failure: Failure) -> Error {
    match failure.code.as_str() {
        "NoSuchKey" => Error::Missing { key: key.to_owned() },
        "InvalidRange" => too_short(key),
        _ => failed(failure),
    }
}

fn too_short(key: &str) -> Error {
    Error::damaged(key, "it is shorter than when it was written")
}
