//! spanlake on AWS: the store on S3, the queues on SQS, and the engine on Athena and Glue.

mod athena;
mod auto;
mod call;
mod glue;
mod location;
mod s3;
mod sqs;

use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};

pub use self::athena::{Athena, AthenaOptions};
pub use self::auto::AutoEngine;
pub use self::call::Failure;
pub use self::glue::CatalogError;
pub use self::location::{InvalidLocation, Location};
pub use self::s3::S3Store;
pub use self::sqs::SqsQueue;

/// AWS answers in tens of milliseconds. An attempt that has taken this long is better started again.
const ATTEMPT: Duration = Duration::from_secs(10);

/// The region, credentials and endpoint that AWS's usual variables, files and roles give this process.
#[derive(Clone)]
pub struct Account(SdkConfig);

#[derive(Debug, thiserror::Error)]
#[error("no AWS region is set: set AWS_REGION, or choose a profile that has one with AWS_PROFILE")]
pub struct NoRegion;

impl Account {
    pub async fn load() -> Result<Self, NoRegion> {
        let timeouts = attempts_of(ATTEMPT);
        let config = aws_config::defaults(BehaviorVersion::v2026_12_14()).timeout_config(timeouts).load().await;
        if config.region().is_some() { Ok(Self(config)) } else { Err(NoRegion) }
    }
}

/// Left to itself, the SDK waits minutes for a reply, and for ever for one from S3.
fn attempts_of(length: Duration) -> TimeoutConfig {
    TimeoutConfig::builder().operation_attempt_timeout(length).build()
}
