//! A recursive-descent parser. It checks types and refuses what is not supported as it goes, so every fault has a place.

mod filter;
mod pipeline;

use spanlake_model::Scalar;

use super::condition::Condition;
use super::lexer::{Fault, Lexeme, Token, tokens};
use super::metrics::Metric;
use super::{Attribute, Sign, TraceQl};
use crate::{Operator, Predicate};

pub const MAX_BYTES: usize = 16 << 10;
/// Of parentheses, negations, and changes between `&&` and `||`.
pub const MAX_DEPTH: usize = 16;
/// Comparisons, groups in parentheses, filters, stages and listed attributes, all together.
pub const MAX_TERMS: usize = 256;

const ARITHMETIC: [&str; 6] = ["+", "-", "*", "/", "%", "^"];
const SIGNS: [(&str, Sign); 6] = [
    ("=", Sign::Is(Operator::Equal)),
    ("!=", Sign::NotEqual),
    ("<", Sign::Is(Operator::Less)),
    ("<=", Sign::Is(Operator::LessOrEqual)),
    (">", Sign::Is(Operator::Greater)),
    (">=", Sign::Is(Operator::GreaterOrEqual)),
];

type Result<T> = std::result::Result<T, Fault>;

pub(super) fn parse(text: &str) -> Result<TraceQl> {
    let mut parser = Parser::new(text)?;
    let operation = parser.pipeline()?;
    let allows_approximation = parser.hints()?;
    parser.end()?;
    let Parser { filters, named, metric, .. } = parser;
    let query = TraceQl { operation, filters, named, metric, allows_approximation };
    check_depth(&query.bound(), 0)?;
    Ok(query)
}

pub(super) fn parse_attribute(text: &str) -> Result<Attribute> {
    let mut parser = Parser::new(text)?;
    let attribute = parser.attribute()?;
    parser.end().map(|()| attribute)
}

/// `a && b || c && d` nests without parentheses.
fn check_depth(predicate: &Predicate, offset: usize) -> Result<()> {
    /// What one comparison can become.
    const LEVELS_OF_A_TERM: usize = 3;
    fn depth(predicate: &Predicate) -> usize {
        match predicate {
            Predicate::All(parts) | Predicate::Any(parts) => 1 + parts.iter().map(depth).max().unwrap_or(0),
            Predicate::Not(inner) => 1 + depth(inner),
            Predicate::Test(..) => 0,
        }
    }
    if depth(predicate) > MAX_DEPTH + LEVELS_OF_A_TERM { Err(too_deep(offset)) } else { Ok(()) }
}

fn too_deep(offset: usize) -> Fault {
    Fault::new(offset, format!("a query nests at most {MAX_DEPTH} levels deep"))
}

struct Parser<'a> {
    lexemes: Vec<Lexeme<'a>>,
    at: usize,
    depth: usize,
    terms: usize,
    filters: Vec<Condition>,
    named: Vec<Attribute>,
    metric: Option<Metric>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Fault::new(MAX_BYTES, format!("a query has at most {MAX_BYTES} bytes")));
        }
        let lexemes = tokens(text)?;
        Ok(Self { lexemes, at: 0, depth: 0, terms: 0, filters: Vec::new(), named: Vec::new(), metric: None })
    }

    fn peek(&self) -> &Token<'a> {
        &self.lexemes[self.at].token
    }

    fn offset(&self) -> usize {
        self.lexemes[self.at].offset
    }

    /// Whether the next token is this symbol or word.
    fn sees(&self, text: &str) -> bool {
        matches!(self.peek(), Token::Symbol(next) | Token::Word(next) if *next == text)
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_there = self.sees(text);
        self.at += usize::from(is_there);
        is_there
    }

    fn eat_one_of<T: Copy>(&mut self, meanings: &[(&str, T)]) -> Option<T> {
        meanings.iter().find(|(text, _)| self.eat(text)).map(|(_, meaning)| *meaning)
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("\"{symbol}\""))) }
    }

    fn end(&self) -> Result<()> {
        if *self.peek() == Token::End { Ok(()) } else { Err(self.expected("the end of the query")) }
    }

    fn expected(&self, what: &str) -> Fault {
        let Lexeme { token, offset, text } = &self.lexemes[self.at];
        // A sum may begin with a number, or with parentheses.
        let begins_a_sum = |next: &&Lexeme| matches!(next.token, Token::Literal(_) | Token::Symbol("("));
        let operator = self.lexemes[self.at..].iter().find(|next| !begins_a_sum(next));
        match token {
            _ if let Some(Lexeme { offset, text, .. }) = operator.filter(|next| ARITHMETIC.contains(&next.text)) => {
                Fault::unsupported(*offset, format_args!("arithmetic ({text})"))
            }
            Token::End => Fault::new(*offset, format!("expected {what}, but the query ends")),
            _ => Fault::new(*offset, format!("expected {what}, found {}", &text[..text.floor_char_boundary(40)])),
        }
    }

    fn count_term(&mut self) -> Result<()> {
        self.terms += 1;
        let too_many = || Fault::new(self.offset(), format!("a query has at most {MAX_TERMS} terms"));
        if self.terms > MAX_TERMS { Err(too_many()) } else { Ok(()) }
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep(self.offset()));
        }
        self.depth += 1;
        inner(self).inspect(|_| self.depth -= 1)
    }

    fn parenthesised<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let parsed = self.nested(inner)?;
        self.expect(")").map(|()| parsed)
    }

    /// One or more items, with commas between them.
    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while items.is_empty() || self.eat(",") {
            self.count_term()?;
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn attribute(&mut self) -> Result<Attribute> {
        let attribute = match self.peek() {
            Token::Key(scope, key) => Attribute::keyed(*scope, key.clone()),
            Token::Word(word) => Attribute::intrinsic(word).ok_or_else(|| {
                Fault::new(
                    self.offset(),
                    format!("unknown name {word}: write .{word} for an attribute, or \"{word}\" for a string"),
                )
            })?,
            _ => return Err(self.expected("an attribute")),
        };
        self.at += 1;
        if !self.named.contains(&attribute) {
            self.named.push(attribute.clone());
        }
        Ok(attribute)
    }

    /// A string, a number, a duration or a truth value, if one comes next.
    fn literal(&mut self) -> Option<Scalar<'static>> {
        let is_negative = self.sees("-");
        let literal = match (&self.lexemes[self.at + usize::from(is_negative)].token, is_negative) {
            (Token::Literal(Scalar::Int(int)), true) => Scalar::Int(-int),
            (Token::Literal(Scalar::Double(double)), true) => Scalar::Double(-double),
            (Token::Literal(literal), false) => literal.clone(),
            (Token::Word("true"), false) => Scalar::Bool(true),
            (Token::Word("false"), false) => Scalar::Bool(false),
            (Token::Word("minInt"), false) => Scalar::Int(i64::MIN),
            (Token::Word("maxInt"), false) => Scalar::Int(i64::MAX),
            _ => return None,
        };
        self.at += 1 + usize::from(is_negative);
        Some(literal)
    }

    /// Any hint is accepted. Returns whether one asks for sampling.
    fn hints(&mut self) -> Result<bool> {
        let hint = |parser: &mut Self| {
            let Token::Word(name) = *parser.peek() else { return Err(parser.expected("a hint, like sample=true")) };
            parser.at += 1;
            parser.expect("=")?;
            let value = parser.literal().ok_or_else(|| parser.expected("a value"))?;
            Ok(name == "sample" && value != Scalar::Bool(false))
        };
        let mut samples = false;
        while self.eat("with") {
            samples |= self.parenthesised(|parser| parser.list(hint))?.contains(&true);
        }
        Ok(samples)
    }
}
