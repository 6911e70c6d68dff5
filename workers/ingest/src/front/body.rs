//! Reads a request's body within the limits on size, time and memory.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures::StreamExt;
use http_body_util::BodyDataStream;
use tokio::time::timeout;

use super::failure::Failure;
use super::memory::Reservation;

pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(30);
const DISCARD_WAIT: Duration = Duration::from_millis(200);

/// A body as it arrived. It is joined by the thread that decodes it, which then finds it in its cache.
///
/// A buffer that grew with the chunks would leave its smaller selves behind, and one of the declared size would take
/// memory for bytes that may never come.
pub(super) type Chunks = Vec<Bytes>;

/// `declared` gives the length of the whole body, if the headers or its first chunk tell it.
pub(super) async fn read(
    body: &mut Body,
    limit: usize,
    memory: &mut Reservation,
    declared: impl Fn(&[u8]) -> Option<usize>,
) -> Result<Chunks, Failure> {
    let reading = async {
        let (mut stream, mut chunks, mut len) = (BodyDataStream::new(body), Chunks::new(), 0);
        while len.max(declared(chunks.first().map_or(&[], |first| first)).unwrap_or(0)) <= limit {
            let Some(chunk) = stream.next().await.transpose().map_err(Failure::Interrupted)? else {
                // For the joined copy.
                memory.grow(len).await?;
                return Ok(chunks);
            };
            memory.grow(chunk.len() + size_of::<Bytes>()).await?;
            len += chunk.len();
            chunks.push(chunk);
        }
        Err(Failure::TooLarge)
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
