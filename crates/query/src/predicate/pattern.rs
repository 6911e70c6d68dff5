//! Regular expressions.

use std::error::Error as _;

use regex_automata::meta::Regex;
use regex_syntax::hir::{Dot, Hir, HirKind};

use crate::{Error, Result};

const MAX_COMPILED_BYTES: usize = 1 << 20;

/// A regular expression that must match a whole value.
#[derive(Clone, Debug)]
pub struct Pattern {
    anchored: String,
    compiled: Regex,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self> {
        let unusable = |cause: &dyn std::error::Error| {
            Error::Invalid(format!("{source:?} is not a usable regular expression: {cause}"))
        };
        // Parsed alone first, so that it cannot close the group around it.
        let anchored = format!(r"\A(?s:{source})\z");
        let parsed =
            regex_syntax::parse(source).and(regex_syntax::parse(&anchored)).map_err(|cause| unusable(&cause))?;
        let limited = Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES));
        let compiled = Regex::builder().configure(limited).build_from_hir(&loosened(&parsed));
        Ok(Self { anchored, compiled: compiled.map_err(|cause| unusable(cause.source().unwrap_or(&cause)))? })
    }

    pub fn containing(text: &str) -> Result<Self> {
        Self::new(&format!(".*{}.*", regex::escape(text)))
    }

    pub fn starting_with(text: &str) -> Result<Self> {
        Self::new(&format!("{}.*", regex::escape(text)))
    }

    /// The expression with its anchors, in Rust's syntax.
    pub fn anchored(&self) -> &str {
        &self.anchored
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.compiled.is_match(text)
    }
}

/// Drops `^.*` and `.*$`. They change no answer, and would keep the search from skipping ahead to a literal.
fn loosened(anchored: &Hir) -> Hir {
    let is_anything = |part: &Hir| match part.kind() {
        HirKind::Repetition(run) => (run.min, run.max) == (0, None) && *run.sub == Hir::dot(Dot::AnyChar),
        _ => false,
    };
    let mut parts = anchored.kind().subs();
    if let [_, first, rest @ ..] = parts
        && is_anything(first)
    {
        parts = rest;
    }
    if let [rest @ .., last, _] = parts
        && is_anything(last)
    {
        parts = rest;
    }
    Hir::concat(parts.to_vec())
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;

    #[test]
    fn it_matches_what_the_expression_between_anchors_does() {
        let pieces = [
            "",
            ".*",
            ".*?",
            ".+",
            "a",
            "b*",
            "(a|b)",
            "a|b",
            r"\b",
            "$",
            "(?-s:.*)",
            "(?i)A",
            r"\n",
            "(?:a+)?",
            "(?:b{2})?",
        ];
        let texts = (0..4).flat_map(|length| std::iter::repeat_n("ab\né".chars(), length).multi_cartesian_product());
        let texts = texts.map(String::from_iter).collect_vec();
        for (first, middle, last) in iproduct!(pieces, pieces, ["", ".*", "a"]) {
            let source = [first, middle, last].concat();
            let (pattern, plain) =
                (Pattern::new(&source).unwrap(), regex::Regex::new(&format!(r"\A(?s:{source})\z")).unwrap());
            assert!(texts.iter().all(|text| pattern.is_match(text) == plain.is_match(text)), "{source}");
        }
    }
}
