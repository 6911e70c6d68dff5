//! Masks SQL: values become `?`, comments go, and lists shrink to their first element.

mod dialect;
mod lexer;

pub(super) use dialect::Dialect;
use lexer::{Kind, Lexer, Token};

use super::{MASK, Output, word};

pub(super) fn write(text: &str, dialect: Dialect, out: &mut Output) {
    let mut tokens = Lexer::new(text, dialect);
    let mut brackets = Brackets::default();
    let mut previous = Token::START;
    // The depth at which the rows of a `VALUES` clause are being listed.
    let mut rows_depth = None;
    while let Some(mut token) = tokens.next().filter(|_| !out.is_full()) {
        match token.kind {
            Kind::Open => brackets.open(previous.is_any_of(&["in", "array"]) && starts_list(tokens.clone())),
            Kind::Close => brackets.close(),
            Kind::Comma if brackets.in_list() => {
                skip_to_close(&mut tokens);
                brackets.close();
                token = Token { kind: Kind::Close, text: tokens.last_bracket(), spaced: false };
            }
            Kind::Comma
                if rows_depth == Some(brackets.depth) && tokens.peek().is_some_and(|next| next.kind == Kind::Open) =>
            {
                tokens.next();
                skip_to_close(&mut tokens);
                continue;
            }
            Kind::Semicolon if tokens.peek().is_none() => break,
            Kind::Word if token.is_any_of(&["values", "value"]) => rows_depth = Some(brackets.depth),
            Kind::Word if token.is_any_of(&["null", "true", "false"]) && !previous.is_any_of(&["is", "not"]) => {
                token.kind = Kind::Value;
            }
            Kind::Word if rows_depth == Some(brackets.depth) => rows_depth = None,
            Kind::Operator if is_sign(&previous, &token, &tokens) => {
                tokens.next();
                token.kind = Kind::Value;
            }
            Kind::NameOrValue => {
                let is_listed = brackets.in_list() || rows_depth.is_some();
                let is_compared = previous.kind == Kind::Comparison || previous.is_any_of(&["like", "ilike", "glob"]);
                let is_qualifier = tokens.peek().is_some_and(|next| next.text == ".");
                token.kind = if (is_listed || is_compared) && !is_qualifier { Kind::Value } else { Kind::Name };
            }
            _ => {}
        }
        if is_spaced(&previous, &token) {
            out.push(" ");
        }
        out.push(if token.kind == Kind::Value { MASK } else { token.text });
        previous = token;
    }
}

/// The open brackets, and which of the outermost 64 hold a list of values.
#[derive(Default)]
struct Brackets {
    depth: u32,
    lists: u64,
}

impl Brackets {
    fn bit(&self) -> u64 {
        1u64.checked_shl(self.depth).unwrap_or(0)
    }

    fn open(&mut self, is_list: bool) {
        self.depth += 1;
        if is_list {
            self.lists |= self.bit();
        }
    }

    fn close(&mut self) {
        self.lists &= !self.bit();
        self.depth = self.depth.saturating_sub(1);
    }

    fn in_list(&self) -> bool {
        self.lists & self.bit() != 0
    }
}

/// Whether a bracket holds values or tuples of them, as opposed to columns or a subquery.
fn starts_list(mut inside: Lexer) -> bool {
    let first = inside.next();
    let first = if first.is_some_and(|token| token.kind == Kind::Open) { inside.next() } else { first };
    first.is_some_and(|token| match token.kind {
        Kind::Value | Kind::NameOrValue | Kind::Operator => true,
        _ => token.is_any_of(&["null", "true", "false", "date", "timestamp", "cast"]),
    })
}

/// Skips past the bracket that closes the one already open.
fn skip_to_close(tokens: &mut Lexer) {
    let mut depth = 1;
    for token in tokens {
        match token.kind {
            Kind::Open => depth += 1,
            Kind::Close if depth == 1 => return,
            Kind::Close => depth -= 1,
            _ => {}
        }
    }
}

/// Tells the `-` of `a = -1` from that of `a -1`.
fn is_sign(previous: &Token, operator: &Token, after: &Lexer) -> bool {
    const KEYWORDS: &[&str] = &["and", "between", "else", "limit", "offset", "or", "select", "then", "when"];
    let follows_symbol = matches!(previous.kind, Kind::Comparison | Kind::Operator | Kind::Open | Kind::Comma);
    matches!(operator.text, "-" | "+")
        && (follows_symbol || previous.is_any_of(KEYWORDS))
        && after.peek().is_some_and(|next| next.kind == Kind::Value && !next.spaced)
}

/// Spacing is fixed where styles differ most, and otherwise follows the author's.
fn is_spaced(previous: &Token, token: &Token) -> bool {
    match (previous.kind, token.kind) {
        (Kind::Start | Kind::Open, _) | (_, Kind::Close | Kind::Comma | Kind::Semicolon) => false,
        (Kind::Comma | Kind::Semicolon | Kind::Comparison, _) | (_, Kind::Comparison) | (Kind::Word, Kind::Value) => {
            true
        }
        (_, Kind::Open) if previous.is_any_of(&["in", "values"]) => true,
        _ => token.spaced,
    }
}

impl Token<'_> {
    #[inline(always)]
    fn is_any_of(&self, keywords: &[&str]) -> bool {
        self.kind == Kind::Word && word::is_any_of(self.text, keywords)
    }
}
