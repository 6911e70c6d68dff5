//! Turns paths, statements and error messages into the keys that statistics group by.
//!
//! Each function runs once per span, so it appends to the caller's buffer, allocates nothing and takes time linear in
//! its input. A result longer than its limit is cut and ends in `…`.

mod command;
mod document;
mod message;
mod route;
mod sql;
mod word;

/// The longest result of [`route`], in bytes.
pub const MAX_ROUTE_BYTES: usize = 256;
/// The longest result of [`statement`], in bytes.
pub const MAX_STATEMENT_BYTES: usize = 2048;
/// The longest result of [`error_message`], in bytes.
pub const MAX_ERROR_MESSAGE_BYTES: usize = 256;

/// Appends the path of `path_or_url` with `{id}` for each segment that names a single thing.
///
/// `https://shop.example/orders/41?x=1` gives `/orders/{id}`.
pub fn route(path_or_url: &str, out: &mut String) {
    Output::append(out, MAX_ROUTE_BYTES, |out| route::write(path_or_url, out));
}

/// Appends `text` with `?` for each value, read in the language of the database `system`.
///
/// `SELECT * FROM t WHERE id IN (4,5) -- retry` gives `SELECT * FROM t WHERE id IN (?)`.
pub fn statement(system: &str, text: &str, out: &mut String) {
    let text = text.trim_ascii();
    Output::append(out, MAX_STATEMENT_BYTES, |out| {
        if word::is_any_of(system, &["redis", "valkey", "memcached", "keydb", "dragonfly", "etcd"]) {
            command::write(text, out);
        } else if word::is_any_of(system, &["mongodb"]) {
            document::write(text, document::MONGODB_COMMANDS, out);
        } else if word::is_any_of(system, &["elasticsearch", "opensearch", "couchdb"]) || document::is_object(text) {
            document::write(text, &[], out);
        } else {
            sql::write(text, sql::Dialect::of(system), out);
        }
    });
}

/// Appends `text` on one line, with `?` for each number, id and address.
///
/// `job 17 took 31s` gives `job ? took ?`.
pub fn error_message(text: &str, out: &mut String) {
    Output::append(out, MAX_ERROR_MESSAGE_BYTES, |out| message::write(text, out));
}

const MASK: &str = "?";
const ELLIPSIS: &str = "…";

/// The part of the caller's buffer that one call writes.
struct Output<'a> {
    buffer: &'a mut String,
    start: usize,
    /// Twice the final limit, since a repeated element is written in full before it is recognised and taken back.
    room: usize,
}

impl Output<'_> {
    fn append(buffer: &mut String, limit: usize, write: impl FnOnce(&mut Output)) {
        let start = buffer.len();
        write(&mut Output { buffer, start, room: 2 * limit });
        if buffer.len() - start > limit {
            buffer.truncate(buffer.floor_char_boundary(start + limit - ELLIPSIS.len()));
            buffer.push_str(ELLIPSIS);
        }
    }

    #[inline(always)]
    fn push(&mut self, text: &str) {
        let left = self.room.saturating_sub(self.len());
        self.buffer.push_str(if text.len() <= left { text } else { &text[..text.ceil_char_boundary(left)] });
    }

    fn as_str(&self) -> &str {
        &self.buffer[self.start..]
    }

    fn len(&self) -> usize {
        self.buffer.len() - self.start
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn is_full(&self) -> bool {
        self.len() >= self.room
    }

    fn truncate(&mut self, len: usize) {
        self.buffer.truncate(self.start + len);
    }
}
