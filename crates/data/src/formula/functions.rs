//! The functions that a formula may call.

use chrono::{Datelike, NaiveDateTime, Timelike};

/// A function, whichever of its names it is called by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Builtin {
    Identity,
    Elementary(Elementary),
    AsNumeric,
    IfElse,
    IsMissing,
    Least,
    Greatest,
    Cut,
    Factor,
    Relevel,
    Scale,
    Polynomial,
    NaturalSpline,
    BSpline,
    RestrictedSpline,
    Smooth,
    Words,
    Calendar(Calendar),
    /// An input, with a constant in place of a missing value. Only `--on-missing fill` writes it.
    Filled,
    /// `is.na` as a number. Only `--on-missing fill` writes it.
    Indicator,
}

/// The name of [`Builtin::Filled`] in a model file.
pub(super) const FILLED: &str = ".filled";
/// The name of [`Builtin::Indicator`] in a model file.
pub(super) const INDICATOR: &str = ".missing";

impl Builtin {
    /// The function called `name`, with or without NumPy's prefix.
    pub fn named(name: &str) -> Option<Self> {
        use self::Calendar::*;
        use self::Elementary::*;
        use Builtin::*;
        Some(match name.strip_prefix("np.").unwrap_or(name) {
            "I" => Identity,
            "log" => Elementary(Log),
            "log2" => Elementary(Log2),
            "log10" => Elementary(Log10),
            "log1p" => Elementary(Log1p),
            "logit" => Elementary(Logit),
            "exp" => Elementary(Exp),
            "sqrt" => Elementary(Sqrt),
            "abs" => Elementary(Abs),
            "as.numeric" => AsNumeric,
            "ifelse" => IfElse,
            "is.na" => IsMissing,
            "pmin" => Least,
            "pmax" => Greatest,
            "cut" => Cut,
            "C" | "factor" | "as.factor" => Factor,
            "relevel" => Relevel,
            "scale" => Scale,
            "poly" => Polynomial,
            "ns" => NaturalSpline,
            "bs" => BSpline,
            "rcs" => RestrictedSpline,
            "s" => Smooth,
            "text" => Words,
            "year" => Calendar(Year),
            "quarter" => Calendar(Quarter),
            "month" => Calendar(Month),
            "day" => Calendar(Day),
            "weekday" => Calendar(Weekday),
            "hour" => Calendar(Hour),
            FILLED => Filled,
            INDICATOR => Indicator,
            _ => return None,
        })
    }
}

/// A function from one number to another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Elementary {
    Log,
    Log2,
    Log10,
    Log1p,
    Logit,
    Exp,
    Sqrt,
    Abs,
}

impl Elementary {
    pub fn map(self) -> fn(f64) -> f64 {
        match self {
            Self::Log => f64::ln,
            Self::Log2 => f64::log2,
            Self::Log10 => f64::log10,
            Self::Log1p => f64::ln_1p,
            Self::Logit => |share| (share / (1.0 - share)).ln(),
            Self::Exp => f64::exp,
            Self::Sqrt => f64::sqrt,
            Self::Abs => f64::abs,
        }
    }

    pub fn derivative(self, x: f64) -> f64 {
        match self {
            Self::Log => x.recip(),
            Self::Log2 => (x * std::f64::consts::LN_2).recip(),
            Self::Log10 => (x * std::f64::consts::LN_10).recip(),
            Self::Log1p => (1.0 + x).recip(),
            Self::Logit => (x * (1.0 - x)).recip(),
            Self::Exp => x.exp(),
            Self::Sqrt => 0.5 / x.sqrt(),
            Self::Abs => f64::from(x > 0.0) - f64::from(x < 0.0),
        }
    }
}

/// A part of a date, as a whole number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Calendar {
    Year,
    Quarter,
    Month,
    Day,
    /// From 1 for Monday to 7 for Sunday, as in ISO 8601.
    Weekday,
    Hour,
}

impl Calendar {
    pub fn of(self, moment: NaiveDateTime) -> f64 {
        match self {
            Self::Year => moment.year().into(),
            Self::Quarter => moment.quarter().into(),
            Self::Month => moment.month().into(),
            Self::Day => moment.day().into(),
            Self::Weekday => moment.weekday().number_from_monday().into(),
            Self::Hour => moment.hour().into(),
        }
    }
}
