//! Reads a request's body within the limits on size, time and memory.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures::StreamExt;
use http_body_util::BodyDataStream;
use tokio::time::{Instant, timeout, timeout_at};

use super::failure::Failure;
use super::memory::Reservation;

pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// A body up to this size gets all its memory at once, or in overload the pool would fill with halves of requests.
const LARGEST_ADVANCE: usize = 4 << 20;
/// A sender that takes longer holds only as much as it has sent.
const ADVANCE_TIME: Duration = Duration::from_millis(500);
const CHUNK_OVERHEAD: usize = 64;
const DISCARD_WAIT: Duration = Duration::from_millis(200);

/// A body as it arrived. It is joined by the thread that decodes it, which then finds it in its cache.
///
/// A buffer that grew with the chunks would leave its smaller selves behind, and one of the declared size would take
/// memory for bytes that may never come.
pub(super) type Chunks = Vec<Bytes>;

/// Memory for the part of a body that is still to come.
#[derive(Clone, Copy)]
enum Advance {
    NotAsked,
    Until(Instant),
    Over,
}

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
        let mut advance = Advance::NotAsked;
        loop {
            let whole = declared(chunks.first().map_or(&[], |first| first));
            if whole.unwrap_or(0).max(len) > limit {
                return Err(Failure::TooLarge);
            }
            let needed = |len: usize| 2 * len + CHUNK_OVERHEAD * chunks.len().max(64);
            if let (Advance::NotAsked, Some(whole @ ..=LARGEST_ADVANCE)) = (advance, whole) {
                memory.grow_to(needed(whole)).await?;
                advance = Advance::Until(Instant::now() + ADVANCE_TIME);
            }
            memory.grow_to(needed(len)).await?;
            let next = match advance {
                Advance::Until(end) => timeout_at(end, stream.next()).await,
                Advance::NotAsked | Advance::Over => Ok(stream.next().await),
            };
            match next {
                Ok(None) => return Ok(chunks),
                Ok(Some(chunk)) => len += chunks.push_mut(detached(chunk.map_err(Failure::Interrupted)?)).len(),
                Err(_elapsed) => {
                    memory.shrink_to(needed(len));
                    advance = Advance::Over;
                }
            }
        }
    };
    timeout(READ_TIMEOUT, reading).await.unwrap_or(Err(Failure::TooSlow))
}

/// A small chunk would keep the whole buffer alive that it was read into.
fn detached(chunk: Bytes) -> Bytes {
    if chunk.len() < 4096 { Bytes::copy_from_slice(&chunk) } else { chunk }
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
