//! Chooses the store, the queues and the engine.

mod services;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use bytesize::ByteSize;
use spanlake_aws::{Account, Location, S3Store};
use spanlake_embedded::Embedded;
use spanlake_lake::store::FolderStore;
use spanlake_lake::{Lake, Options, Store};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;

pub(crate) use self::services::{QueueArgs, ServiceArgs};

const LEAST_MEMORY: ByteSize = ByteSize::mib(256);
/// Spans expire by the hour. The floor also stops `1m` from being taken for a month.
const SHORTEST_RETENTION: Duration = Duration::from_secs(3600);

/// The flags of every command that opens a store.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Store")]
pub(crate) struct StoreArgs {
    /// A folder, or s3://bucket/prefix
    #[arg(long, default_value = "./spanlake-data")]
    pub(crate) store: String,
    /// The memory that buffers, caches and queries are sized for
    #[arg(long, default_value = "1GiB", value_name = "SIZE")]
    pub(crate) memory: ByteSize,
    /// How long replaced files stay, for queries that are still reading them
    #[arg(long, default_value = "15m", value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub(crate) grace: Duration,
    /// The longest that any tenant's spans are kept, such as 30d [default: for ever]
    #[arg(long, value_name = "DURATION", value_parser = parse_retention)]
    pub(crate) retention: Option<Duration>,
}

pub(crate) fn parse_retention(text: &str) -> Result<Duration, String> {
    let retention = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if retention < SHORTEST_RETENTION { Err("it must be 1h or more".to_owned()) } else { Ok(retention) }
}

/// What a command will do with its store.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// The store must exist, so that a mistyped folder does not read as an empty lake.
    Read,
    /// Likewise, and it must be writable.
    Change,
    /// The store is created if need be.
    Create,
}

impl StoreArgs {
    pub(crate) async fn open(&self, purpose: Purpose) -> anyhow::Result<Lake> {
        ensure!(self.memory >= LEAST_MEMORY, "--memory must be at least {LEAST_MEMORY}");
        let store: Arc<dyn Store> = match self.on_s3()? {
            Some(location) => Arc::new(S3Store::new(account().await?, location)),
            None => Arc::new(open_folder(Path::new(&self.store), purpose)?),
        };
        Ok(Lake::new(
            store,
            Options {
                cache_bytes: self.memory_share(8),
                grace: self.grace,
                retention: self.retention,
                ..Options::default()
            },
        ))
    }

    /// `None` for a folder.
    pub(crate) fn on_s3(&self) -> anyhow::Result<Option<Location>> {
        match self.store.split_once("://") {
            None => Ok(None),
            Some(("s3", _)) => Ok(Some(self.store.parse().context("--store")?)),
            Some((scheme, _)) => bail!("--store is a folder or s3://bucket/prefix, not {scheme}://"),
        }
    }

    /// One of `shares` equal parts of the memory.
    pub(crate) fn memory_share(&self, shares: usize) -> usize {
        self.memory.as_u64() as usize / shares
    }

    pub(crate) fn embedded_engine(&self, lake: &Lake) -> Embedded {
        Embedded::new(lake.clone(), self.memory_share(4))
    }

    /// `is_alone` says that no other role needs memory beside it.
    pub(crate) fn ingest_options(
        &self,
        flush_interval: Duration,
        is_alone: bool,
        background: Handle,
    ) -> spanlake_ingest::Options {
        // Beyond this, larger files gain little, and a query that has to flush first waits for seconds.
        const LARGEST_BUFFER: usize = 512 << 20;
        spanlake_ingest::Options {
            buffer_bytes: self.memory_share(if is_alone { 3 } else { 8 }).min(LARGEST_BUFFER),
            flush_interval,
            background,
        }
    }
}

fn open_folder(folder: &Path, purpose: Purpose) -> anyhow::Result<FolderStore> {
    ensure!(purpose == Purpose::Create || folder.is_dir(), "there is no store at {}", folder.display());
    let store = FolderStore::new(folder);
    if purpose != Purpose::Read {
        store.prepare_for_writing().with_context(|| format!("cannot write to the store {}", folder.display()))?;
    }
    Ok(store)
}

/// Loaded only when AWS is first needed, and then shared, with its connections and credentials.
pub(crate) async fn account() -> anyhow::Result<&'static Account> {
    static ACCOUNT: OnceCell<Account> = OnceCell::const_new();
    Ok(ACCOUNT.get_or_try_init(Account::load).await?)
}
