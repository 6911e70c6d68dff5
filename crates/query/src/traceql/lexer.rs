//! Cuts a query into tokens, each with its place.

use spanlake_model::{Nanos, Scalar};

use super::{SCOPES, SyntaxError};
use crate::Scope;

/// Where two begin alike, the longer comes first.
const SYMBOLS: &[&str] = &[
    "&>>", "&<<", "!>>", "!<<", "&&", "||", "&>", "&<", "&~", "!>", "!<", "!~", "!=", "=~", ">=", "<=", ">>", "<<",
    "{", "}", "(", ")", ",", "|", "=", "<", ">", "~", "!", "+", "-", "*", "/", "%", "^",
];
const ESCAPES: [(char, char); 9] = [
    ('"', '"'),
    ('\\', '\\'),
    ('a', '\x07'),
    ('b', '\x08'),
    ('f', '\x0c'),
    ('n', '\n'),
    ('r', '\r'),
    ('t', '\t'),
    ('v', '\x0b'),
];
const ENDS_OF_A_KEY: &str = "{}()=~!<>&|^,";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Symbol(&'static str),
    /// A keyword, a function or an intrinsic.
    Word(&'a str),
    /// `span.a`, or `.a` without a scope.
    Key(Option<Scope>, String),
    /// A string or a number. A duration is its number of nanoseconds.
    Literal(Scalar<'static>),
    End,
}

#[derive(Debug)]
pub(super) struct Lexeme<'a> {
    pub(super) token: Token<'a>,
    pub(super) offset: usize,
    pub(super) text: &'a str,
}

/// What is wrong at a byte of the query.
#[derive(Debug)]
pub(super) struct Fault {
    offset: usize,
    message: String,
}

impl Fault {
    pub(super) fn new(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, message: message.into() }
    }

    pub(super) fn unsupported(offset: usize, feature: impl std::fmt::Display) -> Self {
        Self::new(offset, format!("{feature} is not supported"))
    }

    pub(super) fn located_in(self, query: &str) -> SyntaxError {
        let before = &query[..query.floor_char_boundary(self.offset)];
        let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
        SyntaxError { line: before.matches('\n').count() + 1, column, message: self.message }
    }
}

/// The last token is [`Token::End`].
pub(super) fn tokens(query: &str) -> Result<Vec<Lexeme<'_>>, Fault> {
    let (mut lexer, mut lexemes) = (Lexer { query, at: 0 }, Vec::new());
    loop {
        lexer.skip_blanks()?;
        let (offset, token) = (lexer.at, lexer.token()?);
        let is_last = token == Token::End;
        lexemes.push(Lexeme { token, offset, text: &query[offset..lexer.at] });
        if is_last {
            return Ok(lexemes);
        }
    }
}

struct Lexer<'a> {
    query: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.query[self.at..]
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let is_there = self.rest().starts_with(prefix);
        self.at += if is_there { prefix.len() } else { 0 };
        is_there
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|character| !belongs(character)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    /// The text up to `end`, which is passed too.
    fn take_until(&mut self, end: &str, opened_at: usize, what: &str) -> Result<&'a str, Fault> {
        let unclosed = || Fault::new(opened_at, format!("this {what} is not closed"));
        let (taken, _) = self.rest().split_once(end).ok_or_else(unclosed)?;
        self.at += taken.len() + end.len();
        Ok(taken)
    }

    fn skip_blanks(&mut self) -> Result<(), Fault> {
        loop {
            self.take_while(char::is_whitespace);
            let start = self.at;
            if self.eat("//") {
                self.take_while(|character| character != '\n');
            } else if self.eat("/*") {
                self.take_until("*/", start, "comment")?;
            } else {
                return Ok(());
            }
        }
    }

    fn token(&mut self) -> Result<Token<'a>, Fault> {
        let (start, rest) = (self.at, self.rest());
        let Some(first) = rest.chars().next() else { return Ok(Token::End) };
        match first {
            _ if rest.strip_prefix('.').unwrap_or(rest).starts_with(|digit: char| digit.is_ascii_digit()) => {
                self.number()
            }
            '.' if self.eat(".") => self.key(None),
            '"' => Ok(Token::Literal(self.quoted()?.into())),
            '`' if self.eat("`") => Ok(Token::Literal(self.take_until("`", start, "string")?.to_owned().into())),
            '\'' => Err(Fault::new(start, "strings take double quotes or backticks")),
            _ if first.is_alphabetic() || first == '_' => self.word(),
            _ => match SYMBOLS.iter().find(|symbol| self.eat(symbol)) {
                Some(symbol) => Ok(Token::Symbol(symbol)),
                None => Err(Fault::new(start, format!("unexpected {first:?}"))),
            },
        }
    }

    fn word(&mut self) -> Result<Token<'a>, Fault> {
        let start = self.at;
        let word = self.take_while(|character| character.is_alphanumeric() || "_:".contains(character));
        if !self.eat(".") {
            return Ok(Token::Word(word));
        }
        match SCOPES.iter().find(|(name, _)| *name == word) {
            Some((_, scope)) => self.key(Some(*scope)),
            None if word == "parent" => Err(Fault::unsupported(start, "the scope parent")),
            None => {
                Err(Fault::new(start, format!("{word} is not a scope: write .{word}, span.{word} or resource.{word}")))
            }
        }
    }

    /// Any part of a key may be quoted.
    fn key(&mut self, scope: Option<Scope>) -> Result<Token<'a>, Fault> {
        let is_bare =
            |character: char| !character.is_whitespace() && character != '"' && !ENDS_OF_A_KEY.contains(character);
        let (start, mut key) = (self.at, self.take_while(is_bare).to_owned());
        while self.rest().starts_with('"') {
            key += &self.quoted()?;
            key += self.take_while(is_bare);
        }
        if self.at == start {
            Err(Fault::new(start, "expected an attribute's name"))
        } else {
            Ok(Token::Key(scope, key))
        }
    }

    fn number(&mut self) -> Result<Token<'a>, Fault> {
        let start = self.at;
        let belongs = |character: char| character.is_alphanumeric() || character == '.';
        if self.take_while(belongs).ends_with(['e', 'E']) && (self.eat("-") || self.eat("+")) {
            self.take_while(belongs);
        }
        let text = &self.query[start..self.at];
        let double = || text.parse().ok().filter(|double: &f64| double.is_finite() && text.contains(['.', 'e', 'E']));
        let duration = || Nanos::try_from(humantime::parse_duration(&format!("0{text}")).ok()?.as_nanos()).ok();
        let number = text.parse().ok().or_else(duration).map(Scalar::Int).or_else(|| double().map(Scalar::Double));
        number
            .map(Token::Literal)
            .ok_or_else(|| Fault::new(start, "this is not a 64-bit number or a duration like 1.5s"))
    }

    fn quoted(&mut self) -> Result<String, Fault> {
        let (start, mut text) = (self.at, String::new());
        self.eat("\"");
        loop {
            text += self.take_while(|character| !matches!(character, '"' | '\\'));
            if self.eat("\"") {
                return Ok(text);
            } else if !self.eat("\\") {
                return Err(Fault::new(start, "this string is not closed"));
            }
            let backslash = self.at - 1;
            let unknown =
                || Fault::new(backslash, r"unknown escape: write a backslash as \\, or the string in backticks");
            text.push(self.escaped().ok_or_else(unknown)?);
        }
    }

    /// The character that an escape in Go's style stands for.
    fn escaped(&mut self) -> Option<char> {
        let letter = self.rest().chars().next()?;
        self.at += letter.len_utf8();
        let digits = match letter {
            'x' => 2,
            'u' => 4,
            'U' => 8,
            _ => return ESCAPES.iter().find(|(name, _)| *name == letter).map(|(_, meaning)| *meaning),
        };
        let code = self.rest().get(..digits).filter(|code| !code.starts_with('+'))?;
        self.at += digits;
        char::from_u32(u32::from_str_radix(code, 16).ok()?)
    }
}
