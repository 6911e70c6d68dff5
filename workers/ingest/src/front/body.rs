//! Reads a request's body within the limits on size, time and memory.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures::StreamExt;
use futures::future::OptionFuture;
use http_body_util::BodyDataStream;
use tokio::time::{Instant, sleep_until, timeout};

use super::failure::Failure;
use super::memory::Reservation;

pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// A body up to this size gets all its memory at once, or in overload the pool would fill with halves of requests.
const LARGEST_ADVANCE: usize = 4 << 20;
/// A sender that takes longer holds only as much as it has sent.
const ADVANCE_TIME: Duration = Duration::from_millis(500);
const DISCARD_WAIT: Duration = Duration::from_millis(200);

/// A body as it arrived. It is joined by the thread that decodes it, which then finds it in its cache.
///
/// A buffer that grew with the chunks would leave its smaller selves behind, and one of the declared size would take
/// memory for bytes that may never come.
pub(super) type Chunks = Vec<Bytes>;

/// `declared` gives the length of the whole body, if the headers or its first chunk tell it.
/// `memory` grows to hold the chunks and their joined copy.
pub(super) async fn read(
    body: &mut Body,
    limit: usize,
    memory: &mut Reservation,
    declared: impl Fn(&[u8]) -> Option<usize>,
) -> Result<Chunks, Failure> {
    let reading = async {
        let (mut stream, mut chunks, mut len) = (BodyDataStream::new(body), Chunks::new(), 0);
        // Until when it keeps the memory for the part that is still to come.
        let (mut advance_ends, mut may_ask_ahead) = (None, true);
        loop {
            let whole = declared(chunks.first().map_or(&[], |first| first));
            let needed = |len: usize| 2 * len + size_of::<Bytes>() * chunks.len().max(64);
            match whole {
                _ if whole.unwrap_or(0).max(len) > limit => return Err(Failure::TooLarge),
                Some(whole @ ..=LARGEST_ADVANCE) if std::mem::take(&mut may_ask_ahead) => {
                    memory.grow_to(needed(whole)).await?;
                    advance_ends = Some(Instant::now() + ADVANCE_TIME);
                }
                _ => {}
            }
            memory.grow_to(needed(len)).await?;
            let next = tokio::select! {
                biased;
                next = stream.next() => next,
                Some(()) = OptionFuture::from(advance_ends.map(sleep_until)) => {
                    advance_ends = None;
                    memory.shrink_to(needed(len));
                    stream.next().await
                }
            };
            let Some(chunk) = next.transpose().map_err(Failure::Interrupted)? else { return Ok(chunks) };
            len += chunk.len();
            chunks.push(chunk);
        }
    };
    timeout(READ_TIMEOUT, reading).await.unwrap_or(Err(Failure::TooSlow))
}

/// Reads the rest of a refused body into nothing. Closing on a sender that is still writing would show it a lost
/// connection in place of the reason, and it would send the same again. Some clients also miss a reply that precedes
/// the end of their upload, so this waits a moment before it goes on in the background.
pub(super) async fn discard(body: Body) {
    if !body.is_end_stream() {
        let chunks = body.into_data_stream().take_while(|chunk| std::future::ready(chunk.is_ok()));
        _ = timeout(DISCARD_WAIT, tokio::spawn(timeout(READ_TIMEOUT, chunks.count()))).await;
    }
}
