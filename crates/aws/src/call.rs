//! Counts every call to AWS, and says why one failed in words that an operator can act on.

use std::error::Error;
use std::fmt::Display;
use std::time::Instant;

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use itertools::Itertools;

/// An operation of an AWS API.
#[derive(Clone, Copy)]
pub(crate) struct Operation {
    name: &'static str,
    /// The IAM actions that it needs.
    permission: &'static str,
}

/// A call that failed, after the SDK's own retries.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{description}")]
pub struct Failure {
    /// AWS's error code; empty if there was no reply.
    pub(crate) code: String,
    description: String,
}

impl Operation {
    /// An operation that needs the IAM action of its own name.
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { name, permission: name }
    }

    pub(crate) const fn needing(self, permission: &'static str) -> Self {
        Self { permission, ..self }
    }

    pub(crate) async fn call<T, E: ProvideErrorMetadata + Error + 'static>(
        self,
        resource: impl Display,
        request: impl Future<Output = Result<T, SdkError<E>>>,
    ) -> Result<T, Failure> {
        let started = Instant::now();
        // The SDK's futures are many kilobytes large, and would be copied into every caller's.
        let outcome = Box::pin(request).await.map_err(|error| match (error.code(), error.raw_response()) {
            (Some(code), _) => self.refusal(resource, code, &message_of(&error)),
            (None, Some(reply)) if !reply.status().is_success() => {
                self.refusal(resource, &reply.status().to_string(), "an HTTP status with no error code")
            }
            (None, _) => self.breakdown(resource, &error),
        });
        let label = match &outcome {
            Ok(_) => "ok",
            Err(failure) if failure.code.is_empty() => "no_reply",
            Err(failure) => &failure.code,
        };
        metrics::counter!("spanlake_aws_requests_total", "operation" => self.name, "outcome" => label.to_owned())
            .increment(1);
        metrics::counter!("spanlake_aws_request_milliseconds_total", "operation" => self.name)
            .increment(started.elapsed().as_millis() as u64);
        outcome
    }

    /// AWS answered with an error.
    pub(crate) fn refusal(self, resource: impl Display, code: &str, message: &str) -> Failure {
        let Self { name, permission } = self;
        // AWS's own message stays: it may blame a KMS key, a bucket policy or a permissions boundary instead.
        let description = match code.starts_with("AccessDenied") {
            true => format!("{name} was denied; it needs the permission {permission} on {resource} ({message})"),
            false => format!("{name} on {resource} failed: {code}: {message}"),
        };
        Failure { code: code.to_owned(), description }
    }

    /// No whole answer came.
    pub(crate) fn breakdown(self, resource: impl Display, error: &(dyn Error + 'static)) -> Failure {
        let causes = std::iter::successors(Some(error), |error| (*error).source()).join(": ");
        Failure { code: String::new(), description: format!("{} on {resource} failed: {causes}", self.name) }
    }
}

/// S3's own message for a bucket in another region names no region.
fn message_of<E: ProvideErrorMetadata>(error: &SdkError<E>) -> String {
    let redirect = error.raw_response().filter(|_| error.code() == Some("PermanentRedirect"));
    match redirect.and_then(|reply| reply.headers().get("x-amz-bucket-region")) {
        Some(region) => format!("the bucket is in {region}: set AWS_REGION to that"),
        None => error.message().unwrap_or_default().to_owned(),
    }
}

impl Failure {
    pub(crate) fn unavailable(self, service: &'static str) -> spanlake_lake::Error {
        spanlake_lake::Error::Unavailable { service, cause: self.description }
    }
}
