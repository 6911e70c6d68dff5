//! Reads files of traces one record at a time, whatever their format. The content decides, never the name.

mod jaeger;
mod json;
mod protobuf;
mod regroup;

use std::io::{self, BufRead, BufReader, Cursor, Read};

use bytes::Bytes;

pub use regroup::Regrouper;

use crate::compression::{Compression, DecompressError};
use crate::otlp_json::{JsonError, Place};
use crate::request::Receipt;
use crate::wire::WireError;

/// The most that is held in memory at once: one line, JSON document, frame or `ResourceSpans`.
const MAX_RECORD_BYTES: usize = 512 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug)]
pub enum Record {
    /// An export request, and what became of the spans that could not be converted to it.
    Traces { protobuf: Bytes, receipt: Receipt },
    /// Logs, metrics or profiles.
    OtherSignal,
}

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error(transparent)]
    Compression(#[from] DecompressError),
    #[error(transparent)]
    Json(#[from] JsonError),
    #[error(transparent)]
    Protobuf(#[from] WireError),
    #[error("the file is neither JSON nor OTLP protobuf, plain or compressed with gzip or zstd")]
    UnknownFormat,
    #[error("the file is UTF-16 text; save it as UTF-8")]
    Utf16,
    #[error("the JSON at {0} has none of the keys resourceSpans (OTLP), data (Jaeger) and batches (Tempo)")]
    UnknownJson(Place),
    #[error("the JSON that starts at {0} is larger than the limit of {limit} MiB", limit = MAX_RECORD_BYTES >> 20)]
    JsonTooLarge(Place),
    #[error("it is larger than the limit of {} MiB", MAX_RECORD_BYTES >> 20)]
    TooLarge,
    #[error("the file ends inside it")]
    CutOff,
    #[error("record {number}, at byte {offset}: {cause}")]
    InRecord { number: u64, offset: u64, cause: Box<FileError> },
}

type Source<'a> = Box<dyn BufRead + Send + 'a>;

enum Format<'a> {
    Json(json::Documents<Source<'a>>),
    Protobuf(protobuf::Records<Source<'a>>),
}

/// The records of one file. It ends after the first error.
pub struct TraceFile<'a> {
    compression: Compression,
    format: Option<Format<'a>>,
}

impl<'a> TraceFile<'a> {
    pub fn open(file: impl Read + Send + 'a) -> Result<Self, FileError> {
        let (head, file) = peek(file)?;
        let compression = Compression::of(&head);
        let (head, mut source) =
            compression.reader(file).and_then(peek).map_err(|error| explain(compression, error))?;
        let is_text = head.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace());
        let format = match head[..] {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Err(FileError::Utf16),
            _ if is_text => {
                source.consume(if head.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
                Format::Json(json::Documents::new(source))
            }
            [protobuf::FIRST_TAG, ..] => Format::Protobuf(protobuf::Records::new(source, protobuf::Framing::Fields)),
            [..0x20, ..] => Format::Protobuf(protobuf::Records::new(source, protobuf::Framing::LengthPrefix)),
            _ => return Err(FileError::UnknownFormat),
        };
        Ok(Self { compression, format: Some(format) })
    }
}

impl Iterator for TraceFile<'_> {
    type Item = Result<Record, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        let record = match self.format.as_mut()? {
            Format::Json(documents) => documents.next_record(),
            Format::Protobuf(records) => records.next_record(),
        };
        self.format.take_if(|_| record.is_err());
        record
            .map_err(|error| match error {
                FileError::Read(error) => explain(self.compression, error),
                other => other,
            })
            .transpose()
    }
}

/// Returns the first bytes of `stream`, and the whole of it.
fn peek<'a>(mut stream: impl Read + Send + 'a) -> io::Result<(Vec<u8>, Source<'a>)> {
    let mut head = Vec::new();
    stream.by_ref().take(256).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(BufReader::with_capacity(256 << 10, stream)))))
}

fn explain(compression: Compression, error: io::Error) -> FileError {
    if compression == Compression::None { error.into() } else { compression.explain(error).into() }
}
