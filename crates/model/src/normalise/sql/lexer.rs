//! Splits SQL into tokens. Any text is accepted: a quote or comment that never closes runs to the end.

use memchr::{memchr, memchr2, memmem};

use super::dialect::{Backslash, Dialect, DoubleQuotes};
use crate::normalise::word::{self, run};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Stands before the first token.
    Start,
    /// A keyword or a bare name.
    Word,
    /// A quoted name.
    Name,
    /// A literal or a parameter.
    Value,
    NameOrValue,
    Comparison,
    Operator,
    Open,
    Close,
    Comma,
    Semicolon,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    /// Whether white space or a comment precedes it.
    pub(super) spaced: bool,
}

impl Token<'_> {
    pub(super) const START: Self = Self { kind: Kind::Start, text: "", spaced: false };
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    dialect: Dialect,
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Token<'a>> {
        let end_of_previous = self.at;
        self.at += usize::from(*self.rest().first()? == b' ');
        // Most tokens are words after one space.
        let (kind, len) = match self.rest() {
            rest @ [first, ..] if first.is_ascii_alphabetic() && !word::starts_with_uuid(rest) => {
                self.word_or_prefixed_string(rest)
            }
            _ => {
                while let gap @ 1.. = self.gap_len() {
                    self.at += gap;
                }
                self.classify(*self.rest().first()?, self.rest())
            }
        };
        let token = Token { kind, text: &self.text[self.at..][..len], spaced: self.at > end_of_previous };
        self.at += len;
        Some(token)
    }
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str, dialect: Dialect) -> Self {
        Self { text, at: 0, dialect }
    }

    #[inline(never)]
    pub(super) fn peek(&self) -> Option<Token<'a>> {
        self.clone().next()
    }

    /// The closing bracket just read. A list that was cut off gets a round one, and so joins the group of a whole one.
    pub(super) fn last_bracket(&self) -> &'static str {
        if self.text[..self.at].ends_with(']') { "]" } else { ")" }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn gap_len(&self) -> usize {
        let rest = self.rest();
        let line = || memchr(b'\n', rest).unwrap_or(rest.len());
        match rest {
            [first, ..] if first.is_ascii_whitespace() => run(rest, |byte| byte.is_ascii_whitespace()),
            [b'-', b'-', ..] => line(),
            [b'/', b'*', ..] => block_comment_len(rest, self.dialect.nested_comments),
            [b'#' | b'/', ..] if self.dialect.line_comment.is_some_and(|mark| rest.starts_with(mark.as_bytes())) => {
                line()
            }
            _ => 0,
        }
    }

    fn classify(&self, first: u8, rest: &[u8]) -> (Kind, usize) {
        let second = rest.get(1).copied().unwrap_or(b' ');
        let touches_name = || self.text.as_bytes()[..self.at].last().is_some_and(|&byte| is_name_byte(byte));
        match first {
            _ if word::starts_with_uuid(rest) => (Kind::Value, word::UUID_BYTES),
            b'0'..=b'9' => (Kind::Value, number_len(rest)),
            b'.' if second.is_ascii_digit() && !touches_name() => (Kind::Value, number_len(rest)),
            b'\'' => (Kind::Value, self.string_len(rest, self.dialect.backslash)),
            b'"' => match self.dialect.double_quotes {
                DoubleQuotes::Name => quoted_name(rest, b'"'),
                DoubleQuotes::Value => (Kind::Value, self.string_len(rest, self.dialect.backslash)),
                DoubleQuotes::Either => match quoted_len(rest, b'"', self.dialect.backslash) {
                    Some(len) => (Kind::NameOrValue, len),
                    None => (Kind::Value, rest.len()),
                },
            },
            b'`' => quoted_name(rest, b'`'),
            b'[' if self.dialect.bracketed_names => quoted_name(rest, b']'),
            b'(' | b'[' => (Kind::Open, 1),
            b')' | b']' => (Kind::Close, 1),
            b',' => (Kind::Comma, 1),
            b';' => (Kind::Semicolon, 1),
            b'$' => (Kind::Value, dollar_len(rest)),
            b'?' => (Kind::Value, 1 + run(&rest[1..], |byte| byte.is_ascii_digit())),
            b':' | b'@' if second == first => (Kind::Operator, 2),
            b':' | b'@' if is_name_byte(second) && second != b'$' && !touches_name() => {
                (Kind::Value, 1 + run(&rest[1..], is_name_byte))
            }
            b'%' if let Some(len) = python_parameter_len(rest) => (Kind::Value, len),
            _ if is_name_byte(first) => self.word_or_prefixed_string(rest),
            _ => operator(rest),
        }
    }

    #[inline(always)]
    fn word_or_prefixed_string(&self, rest: &[u8]) -> (Kind, usize) {
        let len = run(rest, is_name_byte);
        let (name, after) = (&self.text[self.at..][..len], &rest[len..]);
        let string_len = match after.first() {
            Some(b'\'') if word::is_any_of(name, &["e"]) => self.string_len(after, Backslash::Escapes),
            Some(b'\'') if word::is_any_of(name, &["q", "nq"]) => oracle_string_len(after),
            Some(b'\'') if name.starts_with('_') || word::is_any_of(name, &["n", "x", "b", "r"]) => {
                self.string_len(after, self.dialect.backslash)
            }
            _ => return (Kind::Word, len),
        };
        (Kind::Value, len + string_len)
    }

    fn string_len(&self, rest: &[u8], backslash: Backslash) -> usize {
        match rest {
            [a, b, c, ..] if self.dialect.triple_quotes && a == b && b == c => delimited_len(rest, 3, &rest[..3]),
            _ => quoted_len(rest, rest[0], backslash).unwrap_or(rest.len()),
        }
    }
}

/// By a table, since it is asked of nearly every byte of every statement.
fn is_name_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = word::is_letter_or_digit(byte as u8) || matches!(byte as u8, b'_' | b'$');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

fn number_len(rest: &[u8]) -> usize {
    let len = run(rest, |byte| is_name_byte(byte) || byte == b'.');
    match &rest[len - 1..] {
        [b'e' | b'E', b'+' | b'-', digits @ ..] => len + 1 + run(digits, |byte| byte.is_ascii_digit()),
        _ => len,
    }
}

/// The length up to the quote that closes `rest`, in which a doubled quote stands for itself.
fn quoted_len(rest: &[u8], quote: u8, backslash: Backslash) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr2(quote, b'\\', rest.get(at..)?)?;
        let quote_follows = rest.get(at + 1) == Some(&quote);
        at += match (rest[at] == quote, backslash) {
            (true, _) if !quote_follows => return Some(at + 1),
            (false, Backslash::Unknown) if quote_follows => return None,
            (true, _) | (false, Backslash::Escapes) => 2,
            (false, _) => 1,
        };
    }
}

fn quoted_name(rest: &[u8], quote: u8) -> (Kind, usize) {
    quoted_len(rest, quote, Backslash::Plain).map_or((Kind::Value, rest.len()), |len| (Kind::Name, len))
}

fn delimited_len(rest: &[u8], opening_len: usize, closing: &[u8]) -> usize {
    memmem::find(&rest[opening_len..], closing).map_or(rest.len(), |at| opening_len + at + closing.len())
}

/// `$1`, `$name` or `$tag$text$tag$`.
fn dollar_len(rest: &[u8]) -> usize {
    let len = 1 + run(&rest[1..], |byte| is_name_byte(byte) && byte != b'$');
    if rest.get(len) == Some(&b'$') { delimited_len(rest, len + 1, &rest[..=len]) } else { len }
}

/// The part of `q'[text]'` after the `q`.
fn oracle_string_len(rest: &[u8]) -> usize {
    let closing = match rest.get(1) {
        Some(b'[') => b']',
        Some(b'(') => b')',
        Some(b'{') => b'}',
        Some(b'<') => b'>',
        Some(&other) => other,
        None => return 1,
    };
    delimited_len(rest, 2, &[closing, b'\''])
}

/// `%s` or `%(name)s`.
fn python_parameter_len(rest: &[u8]) -> Option<usize> {
    let name = if rest.get(1) == Some(&b'(') { 2 + run(&rest[2..], is_name_byte) } else { 0 };
    let is_closed = name == 0 || rest.get(name) == Some(&b')');
    (is_closed && rest.get(name + 1) == Some(&b's') && !rest.get(name + 2).is_some_and(|&byte| is_name_byte(byte)))
        .then_some(name + 2)
}

fn block_comment_len(rest: &[u8], nests: bool) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < rest.len() {
        match &rest[at..] {
            [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
            [b'/', b'*', ..] if nests => (at, depth) = (at + 2, depth + 1),
            _ => at += 1,
        }
    }
    at
}

fn operator(rest: &[u8]) -> (Kind, usize) {
    match rest {
        [b'-' | b'#', b'>', b'>', ..] => (Kind::Operator, 3),
        [b'-' | b'#', b'>', ..] | [b'<', b'<', ..] | [b'>', b'>', ..] => (Kind::Operator, 2),
        [b'<', b'=' | b'-' | b'#', b'>', ..] => (Kind::Comparison, 3),
        [b'<' | b'>' | b'!' | b'=' | b':' | b'+' | b'-', b'=', ..]
        | [b'<' | b'@' | b'=', b'>', ..]
        | [b'<', b'@', b' ', ..] => (Kind::Comparison, 2),
        [b'=' | b'<' | b'>', ..] => (Kind::Comparison, 1),
        _ => (Kind::Operator, 1),
    }
}
