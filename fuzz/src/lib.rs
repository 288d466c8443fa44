//! What the targets share.

use oddsfit::{Runtime, Source, Table};

/// A runtime of one thread.
pub fn serial() -> Runtime {
    Runtime::new(Some(1), None)
}

/// Runs `work` on a file that holds `bytes`.
pub fn with_file(bytes: &[u8], work: impl FnOnce(&Source)) {
    let file = tempfile::NamedTempFile::new().expect("there is a temporary folder");
    std::fs::write(&file, bytes).expect("it has room");
    work(&Source::new(file.path()));
}

/// A few rows with the columns of the saved models in the tests.
pub fn rows() -> Table<'static> {
    let cycle = |step: usize, size: usize| {
        Vec::from_iter((0..24).map(|row| (row * step % 29 % size) as f64))
    };
    let words = |words: &'static [&str], step: usize| {
        cycle(step, words.len()).into_iter().map(|at| words[at as usize])
    };
    let numbers =
        [("low", 7, 2), ("age", 11, 29), ("lwt", 13, 29), ("ptl", 5, 3), ("lwt_offset", 3, 2)];
    let table = numbers
        .into_iter()
        .fold(Table::new(), |table, (name, step, size)| table.numbers(name, cycle(step, size)));
    table
        .labels("race", words(&["black", "other", "white"], 17))
        .labels("smoke", words(&["no", "yes"], 19))
}
