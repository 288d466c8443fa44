//! Expected parses follow R's `?Syntax`, and expected terms are worked by hand from `?formula`.

use fastrand::Rng;

use super::{Expr, Formula, parse};
use crate::error::Error;
use crate::table::Table;

/// The parse of `text`, with brackets round every operation.
fn bracketed(text: &str) -> String {
    fn show(expr: &Expr) -> String {
        match expr {
            Expr::Group(inner) => show(inner),
            Expr::Prefix(sign, inner) => format!("[{sign}{}]", show(inner)),
            Expr::Chain(first, rest) => rest.iter().fold(show(first), |left, (operator, right)| {
                format!("[{left} {operator} {}]", show(right))
            }),
            other => other.to_string(),
        }
    }
    show(&parse::expression(text).unwrap())
}

fn table() -> Table<'static> {
    ["y", "a", "b", "c", "d"]
        .iter()
        .fold(Table::new(), |table, name| table.numbers(name, vec![0.0]))
}

fn expand(text: &str) -> Formula {
    Formula::expand(text, &table(), &[]).unwrap()
}

/// The terms in order, as R's `term.labels`.
fn labels(formula: &Formula) -> String {
    let label = |term: &Vec<usize>| {
        Vec::from_iter(term.iter().map(|&index| formula.variables[index].0.to_string())).join(":")
    };
    Vec::from_iter(formula.terms.iter().map(label)).join(" ")
}

#[track_caller]
fn assert_terms(cases: &[(&str, &str)]) {
    for (right, expected) in cases {
        assert_eq!(labels(&expand(&format!("y ~ {right}"))), *expected, "{right}");
    }
}

#[track_caller]
fn assert_refused(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let error = Formula::expand(text, &table(), &[]).err().expect(text).to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn operators_bind_as_in_r() {
    for (text, expected) in [
        ("a | b & c", "[a | [b & c]]"),
        ("!a & b", "[[!a] & b]"),
        ("!a == b", "[![a == b]]"),
        ("a <= b + c", "[a <= [b + c]]"),
        ("a + b * c", "[a + [b * c]]"),
        ("a * b %in% c", "[a * [b %in% c]]"),
        ("a %in% b:c", "[a %in% [b : c]]"),
        ("-a:b", "[[-a] : b]"),
        ("-a^2", "[-[a ^ 2]]"),
        ("a:b^2", "[a : [b ^ 2]]"),
        ("a^-b * c", "[[a ^ [-b]] * c]"),
        ("a * b ** 2", "[a * [b ^ 2]]"),
        ("(a + b) * c", "[[a + b] * c]"),
    ] {
        assert_eq!(bracketed(text), expected);
    }
}

#[test]
fn only_powers_group_from_the_right() {
    assert_eq!(bracketed("a - b + c"), "[[a - b] + c]");
    assert_eq!(bracketed("a / b * c"), "[[a / b] * c]");
    assert_eq!(bracketed("a^b^c"), "[a ^ [b ^ c]]");
}

#[test]
fn back_quotes_make_any_text_a_name() {
    for (text, name) in [
        ("`birth weight`", "birth weight"),
        ("`a + b`", "a + b"),
        ("`2`", "2"),
        ("`.`", "."),
        ("`a``b`", "a`b"),
    ] {
        assert_eq!(parse::expression(text).unwrap(), Expr::Name(name.into()));
    }
}

#[test]
fn na_is_a_column_unless_a_value_is_expected() {
    let names = |text| parse::expression(text).unwrap().names();
    assert_eq!(names("log(NA)"), ["NA"]);
    assert_eq!(names("ifelse(a, NA, b)"), ["a", "b"]);
    assert_eq!(names("ifelse(a, `NA`, b)"), ["a", "NA", "b"]);
}

#[test]
fn a_syntax_error_says_where_it_is() {
    assert_refused(&[
        ("y + a", "there is no `~`"),
        ("y ~ a +", "it ends where a column's name should come"),
        ("y ~ (a + b", "it ends where `)` should come"),
        ("y ~ a b + c", "`+` or the end should come before \"b + c\""),
        ("y ~ a + * b", "a column's name should come before \"* b\""),
        ("y z ~ a", "`~` should come before \"z ~ a\""),
        ("y ~ a + 2b", "should come before \"2b\""),
        ("y ~ `a + b", "a ` is never closed"),
    ]);
}

#[test]
fn nesting_stops_at_fifty_levels_of_any_kind() {
    for (open, close) in [("(", ")"), ("log(", ")"), ("-", ""), ("!", ""), ("a^", "")] {
        let nested =
            |depth| parse::expression(&format!("{}a{}", open.repeat(depth), close.repeat(depth)));
        assert!(nested(50).is_ok(), "{open}");
        for depth in [51, 100_000] {
            assert!(matches!(nested(depth), Err(Error::Limit { limit: 50, .. })), "{open}");
        }
    }
}

#[test]
fn a_long_sum_is_not_nesting() {
    let sum = parse::expression(&vec!["log(a)"; 10_000].join(" + ")).unwrap();
    assert_eq!(sum.names().len(), 10_000);
}

/// A random tree whose operators have precedence `level` or tighter, with at most `size` of them.
fn random_expr(rng: &mut Rng, level: usize, size: usize) -> Expr {
    const LEVELS: [&[&str]; 7] = [
        &["|"],
        &["&"],
        &["<", "<=", "==", "!=", ">=", ">"],
        &["+", "-"],
        &["*", "/"],
        &["%in%"],
        &[":"],
    ];
    const WORDS: [&str; 12] =
        ["a", "x.1", "_b", "체중", "two words", "a`b", "say \"no\"", "NA", "1st", ".5", ".", "a~b"];
    let word = WORDS[rng.usize(..WORDS.len())].to_owned();
    if size == 0 {
        return match rng.usize(..6) {
            0 => Expr::Number(rng.f64() * 10f64.powi(rng.i32(-20..20))),
            1 => Expr::Text(word),
            2 => Expr::Dot,
            _ => Expr::Name(word),
        };
    }
    let part = |rng: &mut Rng, level| random_expr(rng, level, size / 3);
    match rng.usize(level..12) {
        2 if rng.bool() => Expr::Prefix('!', part(rng, 2).into()),
        own @ ..7 => {
            let link = |rng: &mut Rng| (*rng.choice(LEVELS[own]).unwrap(), part(rng, own + 1));
            let rest = Vec::from_iter((0..rng.usize(1..3)).map(|_| link(rng)));
            Expr::Chain(part(rng, own + 1).into(), rest)
        }
        7 => Expr::Prefix('-', part(rng, 7).into()),
        8 => Expr::Chain(part(rng, 9).into(), vec![("^", part(rng, 7))]),
        9 => Expr::Group(part(rng, 0).into()),
        _ => {
            let setting = if rng.bool() { Expr::Constant("NA") } else { part(rng, 0) };
            let keyword = rng.bool().then(|| "df".to_owned());
            Expr::Call("f".into(), vec![(None, part(rng, 0)), (keyword, setting)])
        }
    }
}

/// Model files store expressions as text.
#[test]
fn a_printed_expression_parses_back_to_the_same_tree() {
    for seed in 0..2000 {
        let expr = random_expr(&mut Rng::with_seed(seed), 0, 30);
        assert_eq!(parse::expression(&expr.to_string()).ok(), Some(expr), "seed {seed}");
    }
}

#[test]
fn a_star_gives_main_effects_and_interactions() {
    assert_terms(&[
        ("a * b", "a b a:b"),
        ("a * b * c", "a b c a:b a:c b:c a:b:c"),
        ("(a + b) * (c + d)", "a b c d a:c a:d b:c b:d"),
        ("a * b:c", "a b:c a:b:c"),
    ]);
}

#[test]
fn a_slash_nests_within_everything_on_its_left() {
    assert_terms(&[
        ("a / b / c", "a a:b a:b:c"),
        ("a / (b + c)", "a a:b a:c"),
        ("(a + b) / c", "a b a:b:c"),
        ("a + b %in% a", "a a:b"),
    ]);
}

#[test]
fn a_power_crosses_up_to_its_order() {
    assert_terms(&[
        ("(a + b + c)^1", "a b c"),
        ("(a + b + c)^2", "a b c a:b a:c b:c"),
        ("(a + b + c)^9", "a b c a:b a:c b:c a:b:c"),
    ]);
}

#[test]
fn a_minus_removes_only_earlier_terms() {
    assert_terms(&[
        ("(a + b + c)^2 - b:a", "a b c a:c b:c"),
        ("a * b - a", "b a:b"),
        ("a + b - a + a", "b a"),
        ("a + b + c - (a + c)", "b"),
        ("a - d", "a"),
    ]);
}

#[test]
fn terms_are_sorted_by_order_and_kept_once() {
    assert_terms(&[
        ("a:b:c + c:d + b", "b c:d a:b:c"),
        ("b:a + a:b + a", "a b:a"),
        ("a:a + A", "a"),
    ]);
}

#[test]
fn a_dot_is_every_column_without_another_use() {
    assert_terms(&[
        (".", "a b c d"),
        (". - b", "a c d"),
        ("(. - d)^2", "a b c a:b a:c b:c"),
        (". + offset(log(c))", "a b d"),
    ]);
    assert_eq!(labels(&expand("cbind(y, a) ~ .")), "b c d");
    let with_row_names = table().numbers("Unnamed: 0", vec![0.0]);
    assert_eq!(labels(&Formula::expand("y ~ .", &with_row_names, &["b".into()]).unwrap()), "a c d");
}

#[test]
fn the_last_word_on_the_intercept_wins() {
    for (right, intercept) in [
        ("a", true),
        ("a - 1", false),
        ("-1 + a", false),
        ("0 + a", false),
        ("0 + a + 1", true),
        ("a - 0", true),
    ] {
        assert_eq!(expand(&format!("y ~ {right}")).intercept, intercept, "{right}");
    }
}

#[test]
fn arithmetic_among_terms_is_refused_with_the_way_to_write_it() {
    assert_refused(&[
        ("y ~ a^2", "write I(a^2)"),
        ("y ~ a > 3", "write I(a > 3)"),
        ("y ~ a == 'u'", "write I(a == \"u\")"),
        ("y ~ 2 * a", "put arithmetic inside I(...)"),
        ("y ~ I(1 < a < 3)", "write `1 < a & a < 3`"),
        ("y ~ a + y", "`y` is on both sides"),
    ]);
}

#[test]
fn a_misplaced_random_effect_is_refused() {
    assert_refused(&[
        ("y ~ a * (1 | b)", "in parentheses"),
        ("y ~ a + 1 | b", "in parentheses"),
        ("y ~ I(a || b)", "only for random effects"),
        ("y ~ (1 | log(b))", "column of groups"),
        ("y ~ (0 | b)", "an intercept or terms"),
    ]);
}
