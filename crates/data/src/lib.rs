//! Tables, their readers, formulas, and the encoding that turns a table into a design matrix.
//! Nothing here fits a model.
//!
//! Data pass through these modules in order:
//!
//! 1. `read` turns a file into a [`Table`] of raw cells.
//! 2. `interpret` decides each column's type and missing values, which make up a [`Schema`].
//! 3. `formula` parses a [`Formula`] and expands it into terms.
//! 4. `model_frame` selects the rows to use, and evaluates expressions on them.
//! 5. `encoding` learns levels, knots and scalings, and builds the design matrix.
//!
//! Beside them, [`stream`] hashes features for online learning, [`symbolic`] writes a model's
//! computation out for export, and [`spill_file`] stores the parts of an out-of-core fit.

// The macro must be declared before the modules that use it.
#[macro_use]
mod message;

mod encoding;
mod error;
mod formula;
mod interpret;
mod limits;
mod model_frame;
mod read;
mod schema;
pub mod spill_file;
pub mod stream;
pub mod symbolic;
mod table;
mod text;

pub use encoding::{
    Coefficient, ColumnQuery, ColumnSource, ColumnSums, Combinations, Encoding, FillSurvey, Filled,
    Fills, GroupEncoding, RowWeights, Seen, Smooth, Term, Variable,
};
pub use error::{Error, Place, Result};
pub use formula::{Expr, Formula, Needs, RandomTerm, Response, distinct_names};
pub use interpret::{Quotes, ReadOptions, Request};
pub use message::{Code, Message, Notice, Notices};
pub use model_frame::{Inspection, MissingRows, ModelFrame, Value, ValueCounts};
pub use read::{
    Contents, Parts, Portion, Source, Text, expand_home, is_part, read_libsvm, split_list,
};
#[cfg(feature = "arrow")]
pub use read::{arrow_column, read_arrow, read_arrow_with};
pub use schema::{DateStyle, Kind, Meaning, Schema, SimilarLabels};
pub use table::{
    Column, Labels, LevelOrder, MISSING_LEVEL, NewLevels, OTHER_LEVEL, RowPlaces, Table, Unseen,
    number_codes, truth,
};
pub use text::dates::DateOrder;
pub use text::names::{find_name, matches_pattern, quoted_name};
pub use text::numbers::{Decimal, as_written, float32_twin, format_number};
