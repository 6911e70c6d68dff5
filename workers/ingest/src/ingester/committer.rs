//! Commits the waiting requests, of all tenants, as one journal object.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use spanlake_lake::journal::{Entry, Writer};
use spanlake_lake::{Error, Lake};
use spanlake_model::Nanos;
use spanlake_model::time::MINUTE;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

/// How long the requests of busy tenants wait for company on a folder. Each commit costs as much CPU as 100 spans.
const GATHERING_TIME: Duration = Duration::from_millis(10);
/// In memory. So much is on disk within a millisecond or two, which is what a quiet tenant may have to wait behind it.
const BRIEF_COMMIT_BYTES: usize = 2 << 20;
/// On S3, where a write every second costs $13 a month.
const REMOTE_COMMIT_INTERVAL: Duration = Duration::from_millis(300);
/// How long an identical request counts as a resend, at least, and how many are remembered in that time.
const RESEND_WINDOW: Nanos = 10 * MINUTE;
const REMEMBERED_REQUESTS: usize = 1_800_000;

/// How a request's tenant is sending.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    /// It has no other request under way, so it is served at once and ahead of the others.
    Quiet,
    Busy,
}

pub(super) struct Commit {
    pub(super) entry: Entry,
    pub(super) pace: Pace,
    pub(super) reply: oneshot::Sender<Result<(), Error>>,
}

pub(super) struct Committer {
    lake: Lake,
    writer: Arc<Writer>,
    flusher: Arc<Notify>,
    /// The fingerprints of committed requests: those since `recent_since`, and those of the period before.
    committed: [HashSet<u128>; 2],
    recent_since: Nanos,
}

impl Committer {
    pub(super) fn new(lake: Lake, writer: Arc<Writer>, flusher: Arc<Notify>) -> Self {
        Self { recent_since: lake.now(), lake, writer, flusher, committed: Default::default() }
    }

    pub(super) async fn run(mut self, mut waiting: mpsc::UnboundedReceiver<Commit>, stop: CancellationToken) {
        let mut pending = Vec::new();
        while stop.run_until_cancelled(receive(&mut waiting, &mut pending)).await == Some(true) {
            let (began, is_remote) = (Instant::now(), self.lake.store.is_remote());
            let batch = if is_remote { std::mem::take(&mut pending) } else { gather(&mut waiting, &mut pending).await };
            self.commit(batch).await;
            self.flusher.notify_one();
            if is_remote {
                tokio::time::sleep_until(began + REMOTE_COMMIT_INTERVAL).await;
            }
        }
    }

    async fn commit(&mut self, batch: Vec<Commit>) {
        let (mut entries, mut fingerprints, mut replies) = (Vec::new(), HashSet::new(), Vec::new());
        for Commit { entry, reply, .. } in batch {
            let fingerprint = entry.fingerprint();
            if self.committed.iter().any(|committed| committed.contains(&fingerprint)) {
                _ = reply.send(Ok(()));
                continue;
            }
            entries.extend(fingerprints.insert(fingerprint).then_some(entry));
            replies.push(reply);
        }
        if entries.is_empty() {
            return;
        }
        let outcome = self.writer.commit(entries).await;
        if outcome.is_ok() {
            self.remember(fingerprints);
        }
        replies.into_iter().for_each(|reply| _ = reply.send(outcome.clone()));
    }

    fn remember(&mut self, fingerprints: HashSet<u128>) {
        let ([recent, earlier], now) = (&mut self.committed, self.lake.now());
        if now - self.recent_since > RESEND_WINDOW || recent.len() >= REMEMBERED_REQUESTS {
            (*earlier, self.recent_since) = (std::mem::take(recent), now);
        }
        recent.extend(fingerprints);
    }
}

/// Moves what has come to `pending`, and waits only while that is empty. False once nothing more can come.
async fn receive(waiting: &mut mpsc::UnboundedReceiver<Commit>, pending: &mut Vec<Commit>) -> bool {
    if pending.is_empty() || !waiting.is_empty() {
        waiting.recv_many(pending, usize::MAX).await;
    }
    !pending.is_empty()
}

/// The next commit to a folder: the requests of all quiet tenants, and as many others as keep it brief.
async fn gather(waiting: &mut mpsc::UnboundedReceiver<Commit>, pending: &mut Vec<Commit>) -> Vec<Commit> {
    let until = Instant::now() + GATHERING_TIME;
    let may_wait = |pending: &[Commit]| {
        pending.iter().all(|commit| commit.pace == Pace::Busy)
            && pending.iter().map(|commit| commit.entry.memory()).sum::<usize>() < BRIEF_COMMIT_BYTES
    };
    while may_wait(pending)
        && timeout_at(until, waiting.recv_many(pending, usize::MAX)).await.is_ok_and(|count| count > 0)
    {}
    let mut bytes = 0;
    let is_taken = |commit: &mut Commit| {
        let had_room = bytes < BRIEF_COMMIT_BYTES;
        bytes += commit.entry.memory();
        had_room || commit.pace == Pace::Quiet
    };
    pending.extract_if(.., is_taken).collect()
}
