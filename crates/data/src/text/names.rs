//! Matching and quoting the names that users type.

use unicode_normalization::UnicodeNormalization;

/// The words that a formula reads as values where it expects one.
pub(crate) const CONSTANTS: [&str; 4] = ["TRUE", "FALSE", "NA", "Inf"];

/// The most characters of a value that a message quotes: less than a terminal's line.
const SHOWN_CHARS: usize = 60;

/// The most names that a message lists, chosen for readability.
const SHOWN_NAMES: usize = 12;

/// The similarity, by normalized edit distance, from which a name is suggested. A name that begins
/// with what was typed always reaches it. A rule of thumb.
const SUGGESTED_SIMILARITY: f64 = 0.5;

/// Trims `text` and puts it in Unicode's composed form (NFC), so that equal-looking text is equal.
pub(crate) fn tidy(text: &str) -> String {
    let text = text
        .trim_matches(|c: char| c.is_whitespace() || ['\0', '\u{feff}', '\u{200b}'].contains(&c));
    if text.is_ascii() { text.to_owned() } else { text.nfc().collect() }
}

/// Text with differences of case and width removed.
pub(crate) fn folded(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfkc().collect::<String>().to_lowercase()
    }
}

/// A key that is equal for names that differ only by case, width or surrounding space.
pub(crate) fn name_key(name: &str) -> String {
    folded(&tidy(name))
}

/// Text short enough for a message.
pub(crate) fn shortened(text: &str) -> String {
    match text.char_indices().nth(SHOWN_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The first few of `names`, for a message.
pub(crate) fn listed<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let more = names.len().saturating_sub(SHOWN_NAMES);
    let shown = names
        .take(SHOWN_NAMES)
        .map(|name| format!("`{}`", shortened(name)))
        .collect::<Vec<_>>()
        .join(", ");
    if more > 0 { format!("{shown} and {more} more") } else { shown }
}

/// The index of `wanted` among `names`: the same text or, if only one fits, that text in another
/// case or width. The error is a hint that suggests the nearest name.
pub fn find_name(names: &[String], wanted: &str) -> Result<usize, String> {
    let wanted = tidy(wanted);
    if let Some(index) = names.iter().position(|name| *name == wanted) {
        return Ok(index);
    }
    let wanted = folded(&wanted);
    let alike: Vec<usize> =
        (0..names.len()).filter(|&index| folded(&names[index]) == wanted).collect();
    if let [index] = alike[..] {
        return Ok(index);
    }
    if !alike.is_empty() {
        return Err(format!(
            "did you mean one of {}?",
            listed(alike.iter().map(|&index| &names[index]))
        ));
    }
    let similarity = |name: &String| {
        let name = folded(&shortened(name));
        let prefix = if !wanted.is_empty() && name.starts_with(&wanted) {
            SUGGESTED_SIMILARITY
        } else {
            0.0
        };
        strsim::normalized_damerau_levenshtein(&name, &shortened(&wanted)).max(prefix)
    };
    let nearest =
        names.iter().map(|name| (similarity(name), name)).rev().max_by(|a, b| a.0.total_cmp(&b.0));
    Err(match nearest {
        Some((similarity, name)) if similarity >= SUGGESTED_SIMILARITY && needs_no_quotes(name) => {
            format!("did you mean `{name}`?")
        }
        Some((similarity, name)) if similarity >= SUGGESTED_SIMILARITY => {
            format!("did you mean `{name}`? In a formula, it needs its back-quotes")
        }
        _ => format!("the choices are {}", listed(names.iter())),
    })
}

pub(crate) fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_' || c == '.'
}

pub(crate) fn continues_name(c: char) -> bool {
    starts_name(c) || c.is_numeric() || unicode_normalization::char::is_combining_mark(c)
}

/// Whether a formula can hold `name` without back-quotes.
fn needs_no_quotes(name: &str) -> bool {
    let mut rest = name.strip_prefix('.').unwrap_or(name).chars();
    rest.next().is_some_and(starts_name) && rest.all(continues_name) && !CONSTANTS.contains(&name)
}

/// A column's name as a formula must spell it.
pub fn quoted_name(name: &str) -> String {
    if needs_no_quotes(name) { name.to_owned() } else { format!("`{}`", name.replace('`', "``")) }
}

/// Whether `name` is `pattern` or matches it in any case, with `*`, `?` and `[0-9]` as in a shell.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let any_case = glob::MatchOptions { case_sensitive: false, ..Default::default() };
    pattern == name || glob::Pattern::new(pattern).is_ok_and(|own| own.matches_with(name, any_case))
}
