//! A store in a local folder, safe between processes.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use spanlake_model::time::{SECOND, nanos};
use tempfile::NamedTempFile;

use super::{Condition, Listed, Object, Store, Version};
use crate::{Error, Result};

/// Holds files that are still being written, and the lock. Lists leave it out.
const SCRATCH: &str = ".scratch";
const LOCK: &str = "lock";
/// A large file goes to the disk in such pieces, so that a journal commit never waits behind all of it.
const PIECE_BYTES: usize = 1 << 20;
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// Reads run on the calling thread: they are nearly always served from the page cache, in less time
/// than a hop to another thread takes. Writes wait for the disk, so they do hop.
#[derive(Clone)]
pub struct FolderStore {
    root: PathBuf,
}

impl FolderStore {
    /// Opens the store at `root`, which is created by the first write.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// Checks that the folder can be written, and removes what crashed writers left half written.
    pub fn prepare_for_writing(&self) -> io::Result<()> {
        create_durably(&self.root.join(SCRATCH))?;
        self.lock()?;
        for entry in fs::read_dir(self.root.join(SCRATCH))?.flatten().filter(|entry| entry.file_name() != LOCK) {
            let age = entry.metadata().and_then(|metadata| metadata.modified()).map(|modified| modified.elapsed());
            if age.is_ok_and(|age| age.is_ok_and(|age| age > ABANDONED_AFTER)) {
                ignoring_missing(fs::remove_file(entry.path()))?;
            }
        }
        Ok(())
    }

    fn lock(&self) -> io::Result<File> {
        let file = File::create(self.root.join(SCRATCH).join(LOCK))?;
        file.lock().map(|()| file)
    }

    fn write(&self, key: &str, bytes: &[u8], condition: Condition) -> io::Result<Version> {
        let (path, scratch) = (self.root.join(key), self.root.join(SCRATCH));
        create_durably(&scratch)?;
        let mut file = tempfile::Builder::new().make_in(scratch, |path| File::create_new(path))?;
        for piece in bytes.chunks(PIECE_BYTES) {
            file.write_all(piece)?;
            if piece.len() == PIECE_BYTES {
                file.as_file().sync_data()?;
            }
        }
        if let Condition::Unchanged(expected) = &condition {
            // Inodes are reused and clocks tick coarsely, so only this makes a version differ from all before it.
            let previous = Duration::from_nanos(expected.split('-').next().and_then(|at| at.parse().ok()).unwrap_or(0));
            let next = SystemTime::UNIX_EPOCH + previous + Duration::from_micros(1);
            file.as_file().set_modified(file.as_file().metadata()?.modified()?.max(next))?;
        }
        file.as_file().sync_all()?;
        let version = version_of(&file.as_file().metadata()?);
        self.publish(file.path(), &path, |path| match &condition {
            Condition::Always => fs::rename(file.path(), path),
            Condition::Absent => fs::hard_link(file.path(), path),
            Condition::Unchanged(expected) => self.swap(&file, path, expected),
        })?;
        Ok(version)
    }

    fn swap(&self, file: &NamedTempFile, path: &Path, expected: &Version) -> io::Result<()> {
        let _lock = self.lock()?;
        match ignoring_missing(fs::metadata(path))? {
            Some(current) if version_of(&current) == *expected => fs::rename(file.path(), path),
            _ => Err(ErrorKind::AlreadyExists.into()),
        }
    }

    /// Gives the finished file at `source` its name, durably.
    fn publish(&self, source: &Path, path: &Path, name: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
        let folder = path.parent().expect("keys lie below the root");
        loop {
            match create_durably(folder).and_then(|()| name(path)) {
                // A delete has just removed the folder, because it was empty.
                Err(error) if error.kind() == ErrorKind::NotFound && source.exists() => {}
                named => return named.and_then(|()| ignoring_missing(sync_folder(folder))).map(drop),
            }
        }
    }

    fn walk(&self, prefix: &str, found: &mut Vec<Listed>) -> io::Result<()> {
        let folder = prefix.trim_end_matches(|character| character != '/');
        for entry in ignoring_missing(fs::read_dir(self.root.join(folder)))?.into_iter().flatten() {
            let Some(entry) = ignoring_missing(entry)? else { continue };
            let (name, Some(metadata)) = (entry.file_name(), ignoring_missing(entry.metadata())?) else { continue };
            let key = format!("{folder}{}", name.display());
            if name.as_encoded_bytes().starts_with(b".") || !key.starts_with(prefix) {
                continue;
            } else if metadata.is_dir() {
                self.walk(&format!("{key}/"), found)?;
            } else {
                let modified = nanos(metadata.modified()?.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default());
                found.push(Listed { key, size: metadata.len(), version: version_of(&metadata), modified });
            }
        }
        Ok(())
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let store = self.clone();
        tokio::task::spawn_blocking(move || work(store)).await?
    }
}

#[async_trait]
impl Store for FolderStore {
    async fn get(&self, key: &str) -> Result<Object> {
        let read = || {
            let (mut file, mut bytes) = (File::open(self.root.join(key))?, Vec::new());
            file.read_to_end(&mut bytes)?;
            Ok(Object { bytes: bytes.into(), version: version_of(&file.metadata()?) })
        };
        read().map_err(failed("read", key))
    }

    async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Bytes> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let read = File::open(self.root.join(key)).and_then(|file| file.read_exact_at(&mut bytes, range.start));
        read.map(|()| bytes.into()).map_err(failed("read", key))
    }

    async fn put(&self, key: &str, bytes: Bytes, condition: Condition) -> Result<Version> {
        let owned_key = key.to_owned();
        self.on_disk(move |store| store.write(&owned_key, &bytes, condition)).await.map_err(failed("write", key))
    }

    async fn copy(&self, from: &str, to: &str) -> Result<()> {
        let (source, target) = (self.root.join(from), self.root.join(to));
        let link = move |store: Self| store.publish(&source, &target, |target| fs::hard_link(&source, target));
        self.on_disk(link).await.map_err(failed("copy", from))
    }

    async fn list(&self, prefix: &str) -> Result<Vec<Listed>> {
        let mut found = Vec::new();
        self.walk(prefix, &mut found).map_err(failed("list", prefix))?;
        found.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(found)
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        let owned_keys = keys.to_vec();
        let remove = move |store: Self| {
            for path in owned_keys.iter().map(|key| store.root.join(key)) {
                ignoring_missing(fs::remove_file(&path))?;
                // This only succeeds on an empty folder.
                _ = path.parent().filter(|folder| *folder != store.root).map(fs::remove_dir);
            }
            Ok(())
        };
        self.on_disk(remove).await.map_err(failed("delete", keys.first().map_or("", String::as_str)))
    }

    fn is_remote(&self) -> bool {
        false
    }
}

fn version_of(metadata: &Metadata) -> Version {
    format!("{}-{}-{}", metadata.mtime() * SECOND + metadata.mtime_nsec(), metadata.ino(), metadata.len()).into()
}

fn create_durably(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    let parent = folder.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
    create_durably(parent)?;
    match fs::create_dir(folder) {
        // Another writer has made it, and a delete may have removed it since.
        Err(error) if error.kind() == ErrorKind::AlreadyExists && !folder.is_file() && !folder.is_symlink() => {}
        made => made.map_err(|error| io::Error::other(format!("{}: {error}", folder.display())))?,
    }
    sync_folder(parent)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

fn ignoring_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn failed(action: &str, key: &str) -> impl Fn(io::Error) -> Error {
    move |error| match error.kind() {
        ErrorKind::NotFound if action != "write" => Error::Missing { key: key.to_owned() },
        ErrorKind::AlreadyExists => Error::Conflict { key: key.to_owned() },
        ErrorKind::UnexpectedEof => Error::damaged(key, "it is shorter than its manifest says"),
        _ => Error::store(action, key, error),
    }
}
