//! `spanlake tenant`

mod keys;
mod settings;

use std::sync::Arc;

use anyhow::Context;
use bytesize::ByteSize;
use serde_json::{Value, json};
use spanlake_lake::usage::Usage;
use spanlake_lake::{Lake, Tenant, TenantName, TenantSettings};
use spanlake_model::time::timestamp;
use spanlake_model::{Nanos, TimeRange};

use self::settings::Setting;
use crate::backend::{Purpose, StoreArgs};
use crate::terminal::{Consent, ListFormat, counted, print_list};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Create a tenant and print its two keys; from then on every request to the store needs a key
    #[command(after_help = format!("{}\n\nExample:\n  spanlake tenant add shop retention=7d", settings::HELP))]
    Add {
        /// Lower-case letters, digits, - and _
        name: TenantName,
        #[arg(value_name = "SETTING=VALUE")]
        settings: Vec<Setting>,
        #[command(flatten)]
        consent: Consent,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Show the tenants and their settings
    #[command(after_help = "Example:\n  spanlake tenant list --format json")]
    List {
        /// How the tenants are printed
        #[arg(long, default_value = "table")]
        format: ListFormat,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Change a tenant's retention and limits, while servers run
    #[command(after_help = format!("{}\n\nExample:\n  spanlake tenant set shop spans-per-second=50000", settings::HELP))]
    Set {
        name: TenantName,
        #[arg(value_name = "SETTING=VALUE", required = true)]
        settings: Vec<Setting>,
        #[command(flatten)]
        consent: Consent,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// End a tenant's keys, and remove its spans, rollups and indexes
    #[command(after_help = "Example:\n  spanlake tenant delete shop")]
    Delete {
        name: TenantName,
        #[command(flatten)]
        consent: Consent,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Add, list, rotate and revoke named keys
    #[command(subcommand, after_help = "Example:\n  spanlake tenant key add grafana read shop billing")]
    Key(keys::Command),
}

pub(crate) async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Add { name, settings, consent, store } => {
            add(&store.open(Purpose::Create).await?, &name, &settings, consent).await
        }
        Command::List { format, store } => list(&store.open(Purpose::Read).await?, format).await,
        Command::Set { name, settings, consent, store } => {
            set(&store.open(Purpose::Change).await?, &name, &settings, consent).await
        }
        Command::Delete { name, consent, store } => delete(&store.open(Purpose::Change).await?, &name, consent).await,
        Command::Key(command) => keys::run(command).await,
    }
}

async fn add(lake: &Lake, name: &TenantName, settings: &[Setting], consent: Consent) -> anyhow::Result<()> {
    let registry = lake.registry().await?;
    if registry.awaits_keys(name) {
        confirm_retention(lake, &registry.settings_of(name), settings, consent).await?;
    }
    let secrets = lake.add_tenant(name, |own| settings::apply(settings, own)).await?;
    println!("{}", serde_json::to_string_pretty(&secrets)?);

    let keyless = TenantName::default();
    if !registry.needs_keys && *name != keyless && !lake.list_manifests(Some(&keyless)).await?.is_empty() {
        eprintln!("The store now needs keys. To read the spans sent without one, run `spanlake tenant add {keyless}`.");
    }
    if lake.options.retention.is_some() && !settings.iter().any(|setting| matches!(setting, Setting::Retention(_))) {
        eprintln!("--retention is the whole store's. A tenant's own is set by `tenant set {name} retention=7d`.");
    }
    Ok(())
}

async fn list(lake: &Lake, format: ListFormat) -> anyhow::Result<()> {
    let registry = lake.registry().await?;
    let mut tenants = registry.tenants.clone();
    if !registry.needs_keys {
        tenants.entry(TenantName::default()).or_default();
    }
    let row = |(name, own): (&TenantName, &Arc<TenantSettings>)| {
        let head = [("tenant", json!(name)), ("state", json!(if own.deleted { "deleted" } else { "active" }))];
        head.into_iter().chain(settings::show(own)).collect::<Value>()
    };
    print_list(&tenants.iter().map(row).collect::<Vec<_>>(), format)
}

async fn set(lake: &Lake, name: &TenantName, settings: &[Setting], consent: Consent) -> anyhow::Result<()> {
    confirm_retention(lake, &lake.registry().await?.tenant(name)?, settings, consent).await?;
    Ok(lake.update_registry(|registry| registry.configure(name, |own| settings::apply(settings, own))).await?)
}

async fn delete(lake: &Lake, name: &TenantName, consent: Consent) -> anyhow::Result<()> {
    lake.registry().await?.tenant(name)?;
    consent
        .ask(&format!("Deleting {name} ends its keys, and removes {}.", what_goes(lake, name, Nanos::MAX).await?))?;
    lake.update_registry(|registry| registry.delete(name)).await?;
    eprintln!("Deleted. The compact role, or `spanlake compact`, removes the files once their grace has passed.");
    Ok(())
}

/// Asks first if `settings` shorten the tenant's retention.
async fn confirm_retention(lake: &Lake, tenant: &Tenant, settings: &[Setting], consent: Consent) -> anyhow::Result<()> {
    let (mut changed, now) = (tenant.clone(), lake.now());
    settings::apply(settings, Arc::make_mut(&mut changed.settings));
    let kept_from = changed.window(now, None).from;
    if kept_from > tenant.window(now, None).from && !lake.list_manifests(Some(&tenant.name)).await?.is_empty() {
        let going = what_goes(lake, &tenant.name, kept_from).await?;
        consent.ask(&format!("The shorter retention of {} removes {going} now.", tenant.name))?;
    }
    Ok(())
}

/// Describes the hours that end at or before `kept_from`.
async fn what_goes(lake: &Lake, tenant: &TenantName, kept_from: Nanos) -> anyhow::Result<String> {
    let manifests = lake.manifests(tenant, TimeRange::new(0, kept_from)).await;
    let manifests = manifests.context("cannot tell what would go (`spanlake rebuild` repairs a manifest)")?;
    let files = manifests.iter().flat_map(|manifest| &manifest.files).filter(|file| file.hour.end() <= kept_from);
    let Usage { spans, bytes } = Usage::of_files(files.clone().map(Arc::as_ref));
    Ok(match files.map(|file| file.hour.range()).reduce(TimeRange::hull) {
        Some(TimeRange { from, to }) => {
            format!("{} ({}) from {} to {}", counted(spans, "span"), ByteSize(bytes), timestamp(from), timestamp(to))
        }
        None => "no spans".to_owned(),
    })
}
