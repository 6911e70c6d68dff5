//! Parses what stands outside braces: operators on sets of spans, stages and metrics.

use spanlake_model::Scalar;

use super::filter::check_type;
use super::{Parser, Result, SIGNS};
use crate::Field;
use crate::predicate::ValueType;
use crate::traceql::lexer::{Fault, Token};
use crate::traceql::metrics::{Function, Metric};
use crate::traceql::operation::{Join, Operation, Relation};
use crate::traceql::{Comparison, Source};

const MAX_LABELS: usize = 5;

const STRUCTURAL: [(&str, Join); 10] = [
    (">", Join::Right(Relation::Child)),
    ("<", Join::Right(Relation::Parent)),
    (">>", Join::Right(Relation::Descendant)),
    ("<<", Join::Right(Relation::Ancestor)),
    ("~", Join::Right(Relation::Sibling)),
    ("&>", Join::Both(Relation::Child)),
    ("&<", Join::Both(Relation::Parent)),
    ("&>>", Join::Both(Relation::Descendant)),
    ("&<<", Join::Both(Relation::Ancestor)),
    ("&~", Join::Both(Relation::Sibling)),
];
const NEGATED_STRUCTURAL: [&str; 5] = ["!>", "!<", "!>>", "!<<", "!~"];
const UNSUPPORTED_FUNCTIONS: [&str; 8] =
    ["coalesce", "compare", "topk", "bottomk", "min_over_time", "max_over_time", "avg_over_time", "sum_over_time"];

impl Parser<'_> {
    pub(super) fn pipeline(&mut self) -> Result<Operation> {
        let mut stages = vec![self.stage()?];
        while self.eat("|") {
            let (offset, is_after_metric) = (self.offset(), self.metric.is_some());
            match self.metric()? {
                Some(_) if self.depth > 0 => return Err(Fault::unsupported(offset, "arithmetic on metrics")),
                Some(metric) => self.metric = Some(metric),
                None => stages.push(self.stage()?),
            }
            if is_after_metric {
                return Err(Fault::new(offset, "a metrics function must come last"));
            }
        }
        if self.metric.is_some() && SIGNS.iter().any(|(sign, _)| self.sees(sign)) {
            return Err(Fault::unsupported(self.offset(), "comparing a metric"));
        }
        Ok(Operation::Pipeline(stages))
    }

    fn stage(&mut self) -> Result<Operation> {
        let offset = self.offset();
        self.count_term()?;
        match self.peek().clone() {
            Token::Word(name) if UNSUPPORTED_FUNCTIONS.contains(&name) => {
                Err(Fault::unsupported(offset, format_args!("{name}()")))
            }
            _ if self.eat("by") => self.parenthesised(Self::attribute).map(Operation::By),
            // Naming an attribute is all that it takes to show it.
            _ if self.eat("select") => {
                self.parenthesised(|parser| parser.list(Self::attribute)).map(|_| Operation::Pipeline(Vec::new()))
            }
            _ if self.eat("count") => {
                self.no_arguments()?;
                self.threshold().map(Operation::Count)
            }
            Token::Word(name) if let Ok(figure) = name.parse() => {
                self.at += 1;
                let attribute = self.parenthesised(Self::attribute)?;
                check_type(&attribute.source, &attribute.name, ValueType::Number)
                    .map_err(|message| Fault::new(offset, message))?;
                Ok(Operation::Figure(figure, attribute, self.threshold()?))
            }
            _ => self.joined(&[("&&", Join::And), ("||", Join::Or)], |parser| parser.joined(&STRUCTURAL, Self::set)),
        }
    }

    /// Operands with any of `joins` between them, grouped from the left.
    fn joined(&mut self, joins: &[(&str, Join)], operand: fn(&mut Self) -> Result<Operation>) -> Result<Operation> {
        let mut left = operand(self)?;
        while let Some(join) = self.eat_one_of(joins) {
            left = Operation::Join(Box::new(left), join, Box::new(operand(self)?));
        }
        match NEGATED_STRUCTURAL.iter().find(|symbol| self.sees(symbol)) {
            Some(symbol) => Err(Fault::unsupported(self.offset(), format_args!("negated structure ({symbol})"))),
            None => Ok(left),
        }
    }

    fn set(&mut self) -> Result<Operation> {
        if self.sees("(") { self.parenthesised(Self::pipeline) } else { self.filter() }
    }

    fn no_arguments(&mut self) -> Result<()> {
        self.parenthesised(|_| Ok(()))
    }

    /// What an aggregate is compared with.
    fn threshold(&mut self) -> Result<Comparison> {
        let sign = self.eat_one_of(&SIGNS).ok_or_else(|| self.expected("a comparison, like > 2"))?;
        if matches!(self.peek(), Token::Word("count" | "avg" | "min" | "max" | "sum")) {
            return Err(Fault::unsupported(self.offset(), "comparing two aggregates"));
        }
        self.number().map(|number| sign.with(number))
    }

    fn number(&mut self) -> Result<Scalar<'static>> {
        let fault = self.expected("a number or a duration");
        self.literal().filter(|literal| ValueType::of(literal) == ValueType::Number).ok_or(fault)
    }

    fn metric(&mut self) -> Result<Option<Metric>> {
        let function = if self.eat("rate") {
            self.no_arguments().map(|()| Function::Rate)?
        } else if self.eat("count_over_time") {
            self.no_arguments().map(|()| Function::Count)?
        } else if self.eat("histogram_over_time") {
            self.parenthesised(Self::duration).map(|()| Function::Histogram)?
        } else if self.eat("quantile_over_time") {
            self.parenthesised(|parser| {
                parser.duration()?;
                parser.expect(",")?;
                parser.list(Self::quantile).map(Function::Quantiles)
            })?
        } else {
            return Ok(None);
        };
        let offset = self.offset();
        let by = if self.eat("by") { self.parenthesised(|parser| parser.list(Self::attribute))? } else { Vec::new() };
        if by.len() > MAX_LABELS {
            return Err(Fault::new(offset, format!("by() takes at most {MAX_LABELS} attributes")));
        }
        Ok(Some(Metric { function, by }))
    }

    fn duration(&mut self) -> Result<()> {
        let (offset, attribute) = (self.offset(), self.attribute()?);
        match attribute.source {
            Source::Stored(Field::Duration) => Ok(()),
            _ => Err(Fault::unsupported(
                offset,
                format_args!("a distribution of {} in place of duration", attribute.name),
            )),
        }
    }

    fn quantile(&mut self) -> Result<f64> {
        let offset = self.offset();
        match self.number()? {
            Scalar::Int(whole @ (0 | 1)) => Ok(whole as f64),
            Scalar::Double(quantile @ 0.0..=1.0) => Ok(quantile),
            _ => Err(Fault::new(offset, "a quantile lies between 0 and 1")),
        }
    }
}
