//! Parses what stands between braces.

use spanlake_model::Scalar;
use spanlake_model::otlp::{KINDS, STATUSES};

use super::{Parser, Result, SIGNS, check_depth};
use crate::predicate::{Pattern, ValueType};
use crate::traceql::condition::{Condition, any};
use crate::traceql::lexer::{Fault, Token};
use crate::traceql::operation::Operation;
use crate::traceql::{Attribute, Comparison, Sign, Source};
use crate::{Operator, Predicate, Test};

enum Operand<'a> {
    Attribute(Attribute),
    Literal(Scalar<'static>),
    /// A kind or a status.
    Keyword(&'a str),
    Nil,
    Condition(Condition),
}

impl<'a> Parser<'a> {
    pub(super) fn filter(&mut self) -> Result<Operation> {
        let offset = self.offset();
        self.count_term()?;
        self.expect("{")?;
        let condition = if self.sees("}") { Condition::constant(true) } else { truth(self.logic()?, offset + 1)? };
        self.expect("}")?;
        let condition = condition.simplified();
        // A search may run either as SQL.
        check_depth(&condition.bound(), offset)?;
        check_depth(&condition.root_bound(), offset)?;
        self.filters.push(condition);
        Ok(Operation::Filter(self.filters.len() - 1))
    }

    /// `&&` and `||` have equal precedence, and group from the left.
    fn logic(&mut self) -> Result<Operand<'a>> {
        let (offset, mut left) = (self.offset(), self.comparison()?);
        while let Some(is_and) = self.eat_one_of(&[("&&", true), ("||", false)]) {
            let right_offset = self.offset();
            let parts = vec![truth(left, offset)?, truth(self.comparison()?, right_offset)?];
            left = Operand::Condition(if is_and { Condition::All(parts) } else { Condition::Any(parts) });
        }
        Ok(left)
    }

    fn comparison(&mut self) -> Result<Operand<'a>> {
        self.count_term()?;
        let (left, offset) = (self.operand()?, self.offset());
        let condition = if let Some(sign) = self.eat_one_of(&SIGNS) {
            compare(left, sign, self.operand()?)
        } else if let Some(should_match) = self.eat_one_of(&[("=~", true), ("!~", false)]) {
            match_pattern(left, should_match, self.operand()?)
        } else {
            return Ok(left);
        };
        condition.map(Operand::Condition).map_err(|message| Fault::new(offset, message))
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        let offset = self.offset();
        let operand = match self.peek().clone() {
            _ if let Some(literal) = self.literal() => Operand::Literal(literal),
            Token::Symbol("(") => self.parenthesised(Self::logic)?,
            Token::Symbol("!") if self.eat("!") => {
                Operand::Condition(Condition::Not(Box::new(truth(self.nested(Self::operand)?, offset + 1)?)))
            }
            Token::Word("nil") if self.eat("nil") => Operand::Nil,
            Token::Word(word) if (KINDS.0.contains(&word) || STATUSES.0.contains(&word)) && self.eat(word) => {
                Operand::Keyword(word)
            }
            Token::Word(_) | Token::Key(..) => Operand::Attribute(self.attribute()?),
            _ => return Err(self.expected("an attribute or a value")),
        };
        // Said here, since a type error would otherwise hide it.
        if super::ARITHMETIC.iter().any(|symbol| self.sees(symbol)) { Err(self.expected("")) } else { Ok(operand) }
    }
}

/// An operand where a condition must stand.
fn truth(operand: Operand, offset: usize) -> Result<Condition> {
    match operand {
        Operand::Condition(condition) => Ok(condition),
        Operand::Literal(Scalar::Bool(truth)) => Ok(Condition::constant(truth)),
        Operand::Attribute(Attribute { source, .. }) if source.value_type().is_none() => {
            Ok(Condition::compare(source, Sign::Is(Operator::Equal).with(Scalar::Bool(true))))
        }
        _ => Err(Fault::new(offset, "expected a condition, like name = \"checkout\"")),
    }
}

fn compare(left: Operand, sign: Sign, right: Operand) -> std::result::Result<Condition, String> {
    let is_equality = matches!(sign, Sign::Is(Operator::Equal) | Sign::NotEqual);
    let is_unordered = |operand: &Operand| match operand {
        Operand::Attribute(attribute) => attribute.keywords().is_some(),
        Operand::Literal(literal) => matches!(literal, Scalar::Bool(_)),
        _ => true,
    };
    match (left, right) {
        (Operand::Condition(_), _) | (_, Operand::Condition(_)) => {
            Err("comparing a condition is not supported; to negate a comparison, write !(a = b)".to_owned())
        }
        (left, right) if !is_equality && (is_unordered(&left) || is_unordered(&right)) => {
            Err("kinds, statuses, truth values and nil compare only by = and !=".to_owned())
        }
        (Operand::Attribute(left), Operand::Attribute(right)) => {
            match [&left, &right].map(|side| side.source.value_type().map(|known| (known, side.keywords()))) {
                [Some(a), Some(b)] if a != b => Err(format!("{} and {} have different types", left.name, right.name)),
                _ => Ok(Condition::Between(left.source, sign, right.source)),
            }
        }
        (Operand::Attribute(attribute), Operand::Nil) => {
            let exists = exists(attribute.source);
            Ok(if sign == Sign::NotEqual { exists } else { Condition::Not(Box::new(exists)) })
        }
        (Operand::Attribute(attribute), value) => compare_with_value(attribute, sign, value),
        (value, attribute @ Operand::Attribute(_)) => compare(attribute, sign.mirrored(), value),
        (Operand::Literal(left), Operand::Literal(right)) if ValueType::of(&left) == ValueType::of(&right) => {
            Ok(Condition::constant(sign.with(right).accepts([left].into_iter())))
        }
        _ => Err("one side of a comparison must be an attribute".to_owned()),
    }
}

fn compare_with_value(attribute: Attribute, sign: Sign, value: Operand) -> std::result::Result<Condition, String> {
    let (keywords, Attribute { source, name, .. }) = (attribute.keywords(), attribute);
    let value = match (keywords, value) {
        (Some(words), Operand::Keyword(word)) if words.contains(&word) => word.to_owned().into(),
        (Some(words), _) => return Err(format!("{name} takes one of {}, without quotes", words.join(", "))),
        (None, Operand::Literal(literal)) => {
            check_type(&source, &name, ValueType::of(&literal))?;
            padded(literal, source.id_digits())
        }
        (None, _) => return Err(format!("{name} is not a kind or a status: put the value in quotes")),
    };
    Ok(Condition::compare(source, sign.with(value)))
}

fn match_pattern(left: Operand, should_match: bool, right: Operand) -> std::result::Result<Condition, String> {
    let (Operand::Attribute(attribute), Operand::Literal(Scalar::Text(pattern))) = (left, right) else {
        return Err("=~ and !~ take an attribute on the left and a string on the right".to_owned());
    };
    if attribute.keywords().is_some() {
        return Err(format!("{} compares only by = and !=", attribute.name));
    }
    check_type(&attribute.source, &attribute.name, ValueType::Text)?;
    let test = Test::Matches(Pattern::new(&pattern).map_err(|cause| cause.to_string())?);
    let comparison = if should_match { Comparison::Passes(test) } else { Comparison::Fails(ValueType::Text, test) };
    Ok(Condition::compare(attribute.source, comparison))
}

fn exists(source: Source) -> Condition {
    match source.fields() {
        fields if fields.is_empty() => Condition::Computed(source, Comparison::Passes(Test::Exists)),
        fields => Condition::Stored(any(fields.into_iter().map(Predicate::exists))),
    }
}

pub(super) fn check_type(source: &Source, name: &str, wanted: ValueType) -> std::result::Result<(), String> {
    let describe = |value_type| match value_type {
        ValueType::Text => "a string",
        ValueType::Number => "a number",
        ValueType::Bool => "a truth value",
    };
    match source.value_type() {
        Some(known) if known != wanted => Err(format!("{name} is {}, not {}", describe(known), describe(wanted))),
        _ => Ok(()),
    }
}

/// An id may be written in capitals, and without its leading zeros.
fn padded(literal: Scalar<'static>, digits: Option<usize>) -> Scalar<'static> {
    match (literal, digits) {
        (Scalar::Text(id), Some(digits)) if !id.is_empty() => format!("{:0>digits$}", id.to_lowercase()).into(),
        (literal, _) => literal,
    }
}
