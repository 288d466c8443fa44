//! One variable of a formula, with what the fitted rows taught about it.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::basis::{Basis, Sample};
use super::words::Words;
use crate::error::{Error, Result};
use crate::formula::Expr;
use crate::frame::{Frame, Value};
use crate::limits::BASIS_COLUMNS;
use crate::names::{listed, quoted_name, shortened};
use crate::table::{Labels, LevelOrder, truth};

/// A column or an expression that terms are made of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    /// Its name in the names of coefficients.
    pub name: String,
    /// What it is computed from.
    pub source: Expr,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Number,
    /// The first level is the reference. Those from `fitted` on occur only in rows of weight zero.
    Factor {
        levels: Vec<String>,
        fitted: usize,
    },
    Basis(Basis),
    Words(Words),
    /// So many columns of a sparse matrix.
    Features(usize),
}

/// A variable's values in some rows.
pub(super) enum Encoded<'a> {
    Columns(Vec<Cow<'a, [f64]>>),
    Codes(Cow<'a, [u32]>),
    /// Each row's text, and each text's columns.
    Bags(Cow<'a, [u32]>, Vec<Vec<usize>>),
    Features(&'a oddsfit_kernels::Sparse<'a>),
}

/// The rows that an encoding learns from.
pub(super) struct Training<'a, 'b> {
    pub frame: &'b Frame<'a>,
    pub weights: Option<&'b [f64]>,
    /// Rows of weight zero, whose levels are listed but not fitted.
    pub uncounted: Option<&'b Frame<'a>>,
}

impl Variable {
    /// `swept` says that only `.` asked for it, so that nobody has looked at it.
    pub(super) fn learn(expr: &Expr, swept: bool, training: &Training) -> Result<Self> {
        let frame = training.frame;
        let variable =
            |source: &Expr, kind| Ok(Self { name: expr.label(), source: source.clone(), kind });
        if let Expr::Call(function, arguments) = expr
            && let [(None, inner), settings @ ..] = &arguments[..]
        {
            let size = |keyword: &str| match settings {
                [(given, Expr::Number(size))]
                    if given.as_deref().is_none_or(|given| given == keyword)
                        && size.fract() == 0.0
                        && (1.0..=BASIS_COLUMNS as f64).contains(size) =>
                {
                    Ok(*size as usize)
                }
                _ => Err(Error::Formula(format!(
                    "`{expr}` needs a {keyword} from 1 to {BASIS_COLUMNS}, as in {function}({inner}, 3)"
                ))),
            };
            let learned = |learn: &dyn Fn(&Sample) -> Option<Basis>| {
                let basis =
                    learn(&Sample { values: &frame.numbers(inner)?, weights: training.weights });
                let too_few = || {
                    Error::column(
                        expr,
                        format!(
                            "needs more distinct values of `{}`; ask for fewer columns, or use it as it is",
                            inner.label()
                        ),
                    )
                };
                variable(inner, Kind::Basis(basis.ok_or_else(too_few)?))
            };
            match (function.as_str(), settings) {
                ("C" | "factor" | "as.factor", []) => return Self::factor(inner, None, training),
                ("C", [(Some(keyword), Expr::Text(level) | Expr::Name(level))])
                    if keyword == "ref" =>
                {
                    return Self::factor(inner, Some(level), training);
                }
                ("C", [(Some(keyword), level)]) if keyword == "ref" => {
                    return Self::factor(inner, Some(&level.to_string()), training);
                }
                ("C", _) => {
                    return Err(Error::Formula(format!(
                        "`{expr}` takes only a reference level, as in C({inner}, ref=\"a\")"
                    )));
                }
                ("scale", []) => return learned(&Basis::scale),
                ("poly", _) => {
                    return size("degree")
                        .and_then(|degree| learned(&|sample| Basis::polynomial(sample, degree)));
                }
                ("ns", _) => {
                    return size("df").and_then(|df| learned(&|sample| Basis::spline(sample, df)));
                }
                ("text", []) => {
                    return variable(
                        inner,
                        Kind::Words(Words::learn(&frame.as_labels(inner, frame.evaluate(inner)?)?)),
                    );
                }
                _ => {}
            }
        }
        if let Some(features) = frame.features(expr) {
            return variable(expr, Kind::Features(features.width()));
        }
        if let Expr::Name(name) = expr {
            frame.check_doubt(name)?;
        }
        match frame.evaluate(expr)? {
            Value::Numbers(_) => variable(expr, Kind::Number),
            Value::Labels(labels) if swept => refuse_unlike_a_factor(&expr.label(), &labels)
                .and_then(|()| Self::factor(expr, None, training)),
            _ => Self::factor(expr, None, training),
        }
    }

    fn factor(source: &Expr, reference: Option<&String>, training: &Training) -> Result<Self> {
        let occurring = |frame: &Frame| {
            frame.labels(source).map(|labels| {
                labels
                    .occurring()
                    .into_iter()
                    .map(|level| labels.levels[level].clone())
                    .collect::<Vec<_>>()
            })
        };
        let mut levels = occurring(training.frame)?;
        if let Some(reference) = reference {
            let at = Labels::find(&levels, reference).map_err(|hint| {
                Error::column(source.label(), format!("has no level `{reference}`; {hint}"))
            })?;
            levels[..=at].rotate_right(1);
        }
        let fitted = levels.len();
        if let Some(Ok(mut others)) = training.uncounted.map(occurring) {
            let known: foldhash::HashSet<&String> = levels.iter().collect();
            others.retain(|level| !known.contains(level));
            levels.append(&mut others);
        }
        Ok(Self {
            name: source.label(),
            source: source.clone(),
            kind: Kind::Factor { levels, fitted },
        })
    }

    /// The levels that were fitted, the reference first, if it is a factor.
    pub fn levels(&self) -> Option<&[String]> {
        match &self.kind {
            Kind::Factor { levels, fitted } => Some(&levels[..*fitted]),
            _ => None,
        }
    }

    /// Whether it is computed from the column `name`.
    pub fn reads(&self, name: &str) -> bool {
        let mut names = Vec::new();
        self.source.collect_names(&mut names);
        names.iter().any(|own| own == name)
    }

    /// Whether it is some function of its columns other than a straight line or their levels.
    pub fn is_transformed(&self) -> bool {
        match self.kind {
            Kind::Basis(Basis::Polynomial { .. } | Basis::Spline { .. }) => true,
            _ => !self.is_sparse() && !matches!(self.source, Expr::Name(_)),
        }
    }

    /// Whether it is a bag of words or a sparse matrix.
    pub fn is_sparse(&self) -> bool {
        matches!(self.kind, Kind::Words(_) | Kind::Features(_))
    }

    pub(super) fn is_sound(&self) -> bool {
        match &self.kind {
            Kind::Number | Kind::Features(_) => true,
            Kind::Factor { levels, fitted } => (1..=levels.len()).contains(fitted),
            Kind::Basis(basis) => basis.is_sound(),
            Kind::Words(words) => words.buckets.len() == words.names.len(),
        }
    }

    /// The number of its columns, a factor's reference level included.
    pub(super) fn width(&self) -> usize {
        match &self.kind {
            Kind::Number => 1,
            Kind::Features(width) => *width,
            Kind::Factor { levels, .. } => levels.len(),
            Kind::Basis(basis) => basis.width(),
            Kind::Words(words) => words.names.len(),
        }
    }

    pub(super) fn column_name(&self, column: usize) -> String {
        match &self.kind {
            Kind::Number | Kind::Basis(Basis::Scale { .. }) => self.name.clone(),
            Kind::Factor { levels: names, .. } | Kind::Words(Words { names, .. }) => {
                format!("{}[{}]", self.name, names[column])
            }
            Kind::Features(_) => format!("{}[{column}]", self.name),
            Kind::Basis(_) => format!("{}[{}]", self.name, column + 1),
        }
    }

    pub(super) fn encode<'a>(&self, frame: &Frame<'a>) -> Result<Encoded<'a>> {
        let labels = || frame.as_labels(&self.source, frame.evaluate(&self.source)?);
        Ok(match &self.kind {
            Kind::Number => Encoded::Columns(vec![frame.numbers(&self.source)?]),
            Kind::Basis(basis) => Encoded::Columns(
                basis.columns(&frame.numbers(&self.source)?).into_iter().map(Cow::Owned).collect(),
            ),
            Kind::Factor { levels, fitted } => {
                Encoded::Codes(labels()?.recoded(&levels[..*fitted], &self.name, frame)?)
            }
            Kind::Features(_) => {
                Encoded::Features(frame.features(&self.source).ok_or_else(|| {
                    Error::column(&self.name, "must be a sparse matrix, as from a libsvm file")
                })?)
            }
            Kind::Words(words) => {
                let texts = labels()?;
                Encoded::Bags(
                    texts.codes,
                    texts.levels.iter().map(|text| words.columns(text)).collect(),
                )
            }
        })
    }
}

impl<'a> Labels<'a> {
    /// Each row's place among `known` levels. A label that is not there is an error, never another level.
    pub fn recoded(self, known: &[String], name: &str, frame: &Frame) -> Result<Cow<'a, [u32]>> {
        if self.levels == known {
            return Ok(self.codes);
        }
        let places: HashMap<&str, u32> = known.iter().map(String::as_str).zip(0..).collect();
        // 2.0 is the level 2, and Yes is yes. Other differences of case may be real ones.
        let loose = |level: &str| {
            truth(level).map(|truth| truth.to_string()).or(level
                .parse()
                .ok()
                .filter(|number: &f64| number.abs() < 1e15)
                .map(crate::format_number))
        };
        let mut alike: HashMap<String, u32> = HashMap::default();
        for (level, place) in known.iter().zip(0..) {
            loose(level).map(|key| {
                alike.entry(key).and_modify(|place| *place = Self::MISSING).or_insert(place)
            });
        }
        let place = |level: &String| {
            places
                .get(level.as_str())
                .or_else(|| alike.get(&loose(level)?))
                .copied()
                .unwrap_or(Self::MISSING)
        };
        let moves: Vec<u32> = self.levels.iter().map(place).collect();
        let codes: Vec<u32> = self.codes.iter().map(|&code| moves[code as usize]).collect();
        if let Some(row) = codes
            .contains(&Self::MISSING)
            .then(|| codes.iter().position(|&code| code == Self::MISSING))
            .flatten()
        {
            let level = shortened(&self.levels[self.codes[row] as usize]);
            return Err(Error::UnseenLevel {
                place: frame.place(row),
                column: name.into(),
                level,
                known: listed(known.iter()),
            });
        }
        Ok(codes.into())
    }
}

/// Refuses an identifier, a date or free text, which would become a level for nearly every row.
fn refuse_unlike_a_factor(name: &str, labels: &Labels) -> Result<()> {
    let levels: Vec<&String> =
        labels.occurring().into_iter().map(|level| &labels.levels[level]).collect();
    let most = |test: &dyn Fn(&str) -> bool| {
        2 * levels.iter().take(200).filter(|level| test(level)).count() > levels.len().min(200)
    };
    let is_date = |level: &str| {
        let numbers: Vec<usize> = level
            .split(|c: char| !c.is_ascii_digit())
            .map(str::len)
            .filter(|&digits| digits > 0)
            .collect();
        let month =
            ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
                .iter()
                .any(|month| level.to_ascii_lowercase().contains(month));
        level.len() < 36
            && numbers.iter().all(|&digits| digits <= 6)
            && (numbers.len() >= 3 || (month && !numbers.is_empty()))
    };
    let (quoted, rows) = (quoted_name(name), labels.codes.len());
    let crowded = levels.len() >= 10 && 2 * levels.len() > rows;
    let (kind, otherwise) = match () {
        () if labels.order == LevelOrder::Arbitrary && levels.len() > 12 && most(&is_date) => {
            ("dates", "turn it into a number of days".into())
        }
        () if (crowded || levels.len() > 200) && most(&|level| level.split(' ').count() > 3) => {
            ("free text", format!("write text({quoted}) for its words"))
        }
        () if crowded => {
            ("an identifier", format!("write C({quoted}) if each value really is a level"))
        }
        () => return Ok(()),
    };
    let example = shortened(levels[0]);
    Err(Error::column(
        name,
        format!(
            "looks like {kind} ({} values in {rows} rows, such as `{example}`); leave it out with \". - {quoted}\", or {otherwise}",
            levels.len()
        ),
    ))
}
