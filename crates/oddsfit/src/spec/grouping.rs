//! An option that names one column or several.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The columns whose combinations of values make groups of rows, such as a person and a task.
///
/// One is made from a name or from a list of names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "the name of a column, or a list of them")]
pub enum Grouping {
    /// One column.
    One(String),
    /// Several.
    Several(Vec<String>),
}

impl Grouping {
    /// The columns' names.
    pub fn names(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }
}

/// The columns of an option, if it was given.
pub(crate) fn names(option: &Option<Grouping>) -> &[String] {
    option.as_ref().map_or(&[], Grouping::names)
}

impl fmt::Display for Grouping {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.names().join(","))
    }
}

impl From<&str> for Grouping {
    fn from(name: &str) -> Self {
        Self::One(name.into())
    }
}

impl From<&String> for Grouping {
    fn from(name: &String) -> Self {
        Self::One(name.clone())
    }
}

impl<T: Into<String>> From<Vec<T>> for Grouping {
    fn from(names: Vec<T>) -> Self {
        Self::Several(names.into_iter().map(T::into).collect())
    }
}

impl<T: Into<String>, const N: usize> From<[T; N]> for Grouping {
    fn from(names: [T; N]) -> Self {
        Vec::from(names).into()
    }
}
