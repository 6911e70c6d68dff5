//! The TraceQL parser: what it accepts, what it pushes down, what it says of the rest, and that no text breaks it.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use spanlake_query::TraceQl;
use spanlake_query::traceql::{MAX_BYTES, MAX_DEPTH, MAX_TERMS};

const VALID: &[&str] = &[
    "{}",
    "{ true && !false }",
    r#"{ span."a b".c = "x\t\"\u00e9" || resource.k8s.io/name =~ `\d+` } // why"#,
    "{ .a >= -1.5e-3 && 2 < .b && .c != nil && .flag /* on */ }",
    "{ duration > 1h30m && trace:duration <= .5s && event:timeSinceStart < 10µs }",
    "{ kind = server && status != error && span:id = \"AB\" && link:traceID != \"1\" }",
    "{ .a = .b && nestedSetLeft < nestedSetRight }",
    "({ nestedSetParent<0 } &>> { status = error }) || ({} ~ {}) | select(status, event.exception.type)",
    "{} > {} << {} && ({} | count() > 2) | by(name) | avg(duration) != 1ms",
    "{} | rate() by (resource.service.name, .a) with(sample=true, anything=\"goes\")",
    "{} | quantile_over_time(span:duration, 0.5, .99, 1)",
    "{} | histogram_over_time(duration) by (rootName)",
];

fn parse(text: &str) -> TraceQl {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn refusal(text: &str) -> String {
    text.parse::<TraceQl>().expect_err(text).to_string()
}

#[test]
fn valid_queries_parse() {
    VALID.iter().for_each(|text| _ = parse(text));
}

#[test]
fn queries_that_say_the_same_become_the_same_predicate() {
    for (text, same) in [
        ("{ .a = 1 || .b = 2 && .c = 3 }", "{ (.a = 1 || .b = 2) && .c = 3 }"),
        ("{ 1.5s < duration }", "{ span:duration > 1500000000 }"),
        ("{ span.a = 1 } || { span.b = 2 } | select(name)", "{ span.a = 1 || span.b = 2 }"),
        ("{ span.a = 1 } | { true && span.b }", "{ span.a = 1 && span.b = true }"),
        ("{ nestedSetParent < 0 && rootName = `a` }", "{ nestedSetParent = -1 && name = \"\\x61\" }"),
        ("{ span:id = `AB` }", "{ span:id = `00000000000000ab` }"),
        ("{ !!(span.a = nil) }", "{ !(span.a != nil) }"),
    ] {
        let [left, right] = [text, same].map(|text| format!("{:?}", parse(text).as_filter().expect(text)));
        assert_eq!(left, right);
    }
}

#[test]
fn what_needs_a_trace_still_pushes_down_all_that_it_can() {
    for (text, bound) in [
        ("{ span.a = 1 && traceDuration > 1s }", "{ span.a = 1 }"),
        ("{ span.a = 1 || traceDuration > 1s }", "{}"),
        ("{ !(span.a = 1 || rootName = `x`) }", "{ !(span.a = 1) }"),
        ("{ span.a = 1 } >> { span.b = 2 } | count() > 1", "{ span.b = 2 }"),
        ("{ span.a = 1 } &>> { span.b = 2 }", "{ span.a = 1 || span.b = 2 }"),
    ] {
        assert!(parse(text).as_filter().is_none(), "{text}");
        assert_eq!(format!("{:?}", parse(text).bound()), format!("{:?}", parse(bound).bound()));
    }
}

#[test]
fn a_fault_has_its_place() {
    for (text, message) in [
        ("", "line 1, column 1: expected \"{\", but the query ends"),
        ("{ .é = 1\n  && .b = }", "line 2, column 11: expected an attribute or a value, found }"),
        ("{ .é = \"x }", "line 1, column 8: this string is not closed"),
        ("{ http.method = 1 }", "line 1, column 3: http is not a scope"),
        ("{ name = cart }", "line 1, column 10: unknown name cart"),
        ("{ name = 'cart' }", "line 1, column 10: strings take double quotes"),
        (r#"{ name =~ "\d" }"#, "line 1, column 12: unknown escape"),
        ("{ name =~ `(` }", "line 1, column 8: \"(\" is not a usable regular expression"),
        ("{ status = \"error\" }", "line 1, column 10: status takes one of unset, ok, error"),
        ("{ duration > \"1s\" }", "line 1, column 12: duration is a number, not a string"),
        ("{ .a = 9223372036854775808 }", "line 1, column 8: this is not a 64-bit number"),
        ("{ name }", "line 1, column 2: expected a condition"),
        ("{} | count()", "line 1, column 13: expected a comparison"),
        ("{} | rate() | select(name)", "line 1, column 15: a metrics function must come last"),
        ("{} | quantile_over_time(duration, 95)", "line 1, column 35: a quantile lies between 0 and 1"),
        ("{} {}", "line 1, column 4: expected the end of the query, found {"),
    ] {
        assert!(refusal(text).starts_with(message), "{text}: {}", refusal(text));
    }
}

#[test]
fn an_unsupported_feature_is_refused_by_name() {
    for (text, feature) in [
        ("{} !> {}", "negated structure (!>)"),
        ("{} && {} !~ {}", "negated structure (!~)"),
        ("{ .a + 1 = 2 }", "arithmetic (+)"),
        ("{ duration > 2 * 1s }", "arithmetic (*)"),
        ("{ -.a = 2 }", "arithmetic (-)"),
        ("{} | count() / 2 > 1", "arithmetic (/)"),
        ("({} | rate()) / ({} | rate())", "arithmetic on metrics"),
        ("(100 * ({} | rate()))", "arithmetic (*)"),
        ("{} | max((1 + .a) * 2) = 1", "arithmetic (+)"),
        ("{} | by(name) | coalesce()", "coalesce()"),
        ("{} | compare({ status = error })", "compare()"),
        ("{} | rate() by (name) | topk(3)", "topk()"),
        ("{} | max_over_time(duration)", "max_over_time()"),
        ("{} | rate() > 1", "comparing a metric"),
        ("{} | min(.a) < max(.a)", "comparing two aggregates"),
        ("{} | histogram_over_time(span.size)", "a distribution of span.size in place of duration"),
        ("{ parent.a = 1 }", "the scope parent"),
    ] {
        assert!(refusal(text).ends_with(&format!(": {feature} is not supported")), "{text}: {}", refusal(text));
    }
}

#[test]
fn depth_and_length_are_limited() {
    let nested = |open: &str, inner: &str, close: &str, depth| open.repeat(depth) + inner + &close.repeat(depth);
    let too_deep = format!("a query nests at most {MAX_DEPTH} levels deep");
    parse(&nested("(", "{}", ")", MAX_DEPTH));
    for depth in [MAX_DEPTH + 1, 5_000] {
        assert!(refusal(&nested("(", "{}", ")", depth)).ends_with(&too_deep));
        assert!(refusal(&format!("{{{}}}", nested("(", "true", ")", depth))).ends_with(&too_deep));
        assert!(refusal(&format!("{{{}}}", nested("! ", "true", "", depth))).ends_with(&too_deep));
    }
    assert!(refusal(&format!("{{ .a{} }}", " && .b || .c".repeat(MAX_DEPTH))).ends_with(&too_deep));
    let of_roots = " && rootName = `b` || rootName = `c`".repeat(MAX_DEPTH);
    assert!(refusal(&format!("{{ rootName = `a`{of_roots} }}")).ends_with(&too_deep));
    for term in [" || .a", " } > { .a", " } | { .a"] {
        assert!(refusal(&format!("{{ .a{} }}", term.repeat(MAX_TERMS))).ends_with(&format!("{MAX_TERMS} terms")));
    }
    assert!(refusal(&format!("{{ .a = `{}` }}", "é".repeat(MAX_BYTES))).ends_with(&format!("{MAX_BYTES} bytes")));
}

/// A valid query, with pieces of others and stray characters put in place of some of its own.
fn mutant() -> impl Strategy<Value = String> {
    let pieces: Vec<_> = VALID.iter().flat_map(|text| text.split_inclusive([' ', '(', '.', '"', '\\'])).collect();
    let insertion = prop_oneof![3 => select(pieces).prop_map(str::to_owned), 1 => "[ -~\n\0é💥]{0,3}"];
    let edits = prop::collection::vec((any::<Index>(), 0..6usize, insertion), 1..5);
    (select(VALID), edits).prop_map(|(text, edits)| {
        let mut text: Vec<char> = text.chars().collect();
        for (place, length, insertion) in edits {
            let start = place.index(text.len() + 1);
            text.splice(start..text.len().min(start + length), insertion.chars());
        }
        text.into_iter().collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_a_query_or_a_fault_inside_it(text in mutant()) {
        match text.parse::<TraceQl>() {
            Ok(query) => _ = query.bound().columns(),
            Err(fault) => {
                let line = text.split('\n').nth(fault.line - 1);
                prop_assert!(line.is_some_and(|line| fault.column <= line.chars().count() + 1), "{fault}");
            }
        }
    }
}
