//! Turns the files into requests. A file that cannot be read is reported, and the others go on.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use spanlake_ingest::MAX_HOURS_PER_REQUEST;
use spanlake_model::request::{Receipt, Request};
use spanlake_model::trace_file::{FileError, Record, Regrouper, TraceFile};
use spanlake_model::{Day, TimeRange};
use tokio::sync::mpsc::Sender;

use crate::terminal::printable;

/// What the files held.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) spans: u64,
    pub(super) rejected: u64,
    pub(super) other_signals: u64,
    pub(super) failed_files: u64,
    pub(super) days: BTreeSet<Day>,
}

/// Stops early when nobody takes `requests` any more.
pub(super) fn read(paths: &[PathBuf], requests: &Sender<Bytes>) -> Reading {
    let size = paths.iter().filter_map(|path| path.metadata().ok()).map(|metadata| metadata.len()).sum();
    let style =
        ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left").expect("the template is valid");
    let mut reader = Reader {
        requests,
        regrouper: Regrouper::new(MAX_HOURS_PER_REQUEST),
        progress: ProgressBar::new(size).with_style(style).with_finish(ProgressFinish::AndClear),
        reading: Reading::default(),
    };
    for path in paths.iter().take_while(|_| !requests.is_closed()) {
        let mut receipt = Receipt::default();
        let outcome = reader.read_file(path, &mut receipt);
        if let Some(message) = receipt.message() {
            reader.report("warning", path, &message);
        }
        if let Err(error) = outcome {
            reader.report("error", path, &error.to_string());
            reader.reading.failed_files += 1;
        } else if receipt.accepted + receipt.rejected == 0 {
            reader.report("warning", path, "the file holds no spans");
        }
        reader.reading.spans += receipt.accepted;
        reader.reading.rejected += receipt.rejected;
    }
    send(reader.regrouper.drain(), requests);
    reader.reading
}

struct Reader<'a> {
    requests: &'a Sender<Bytes>,
    regrouper: Regrouper,
    progress: ProgressBar,
    reading: Reading,
}

impl Reader<'_> {
    fn read_file(&mut self, path: &Path, total: &mut Receipt) -> Result<(), FileError> {
        let file: Box<dyn Read + Send> =
            if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
        for record in TraceFile::open(self.progress.wrap_read(file))?.take_while(|_| !self.requests.is_closed()) {
            let Record::Traces { protobuf, receipt } = record? else {
                self.reading.other_signals += 1;
                continue;
            };
            // The destination knows the retention, and judges the times.
            let request = Request::scan(protobuf, TimeRange::ALL)?;
            total.merge(&receipt);
            total.merge(&request.receipt);
            self.reading.days.extend(request.spans.starts.iter().copied().map(Day::of));
            send(self.regrouper.push(&request), self.requests);
        }
        Ok(())
    }

    fn report(&self, severity: &str, path: &Path, message: &str) {
        self.progress.suspend(|| eprintln!("{}", printable(&format!("{severity}: {}: {message}", path.display()))));
    }
}

fn send(bodies: Vec<Vec<u8>>, requests: &Sender<Bytes>) {
    // The receiver hangs up only over an error of its own, which it reports.
    _ = bodies.into_iter().try_for_each(|body| requests.blocking_send(body.into()));
}
