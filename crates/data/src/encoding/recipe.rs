//! Reads the arguments of calls such as `ns(x, 3)`, and learns the basis that they ask for.

use super::basis::{Basis, WeightedColumn};
use super::quantiles::OrderStatistics;
use super::{knots, smooth, spline};
use crate::error::{Error, Result};
use crate::formula::{Builtin, Expr};
use crate::limits::BASIS_COLUMNS;
use crate::text::numbers::format_number;

/// The default degree of `bs`, as in R.
const DEFAULT_BS_DEGREE: f64 = 3.0;

/// The default number of knots of `rcs`, as in `rms`.
const DEFAULT_RCS_KNOTS: usize = 5;

/// The default number of knots of `s`, as in mgcv.
const DEFAULT_SMOOTH_KNOTS: usize = 10;

/// A spline's knots: a number of them at their default positions, or a list.
pub(super) enum Knots {
    Count(usize),
    Given(Vec<f64>),
}

/// Places knots among sorted values.
type KnotRule<'a, E> = dyn Fn(&OrderStatistics<E>) -> std::result::Result<Vec<f64>, E> + 'a;

/// How the formula asks for a variable to be encoded, before any data are seen.
pub(super) enum Recipe {
    /// A number or a factor, as the values are.
    Plain,
    Factor {
        reference: Option<String>,
    },
    /// This number of intervals of equal width.
    Intervals(usize),
    Scale,
    Polynomial {
        degree: usize,
        raw: bool,
    },
    /// B-splines of a degree, or without one a natural spline.
    Spline {
        inner: Knots,
        boundaries: Option<[f64; 2]>,
        degree: Option<usize>,
    },
    RestrictedSpline(Knots),
    /// A penalized smooth with at most so many knots.
    Smooth(usize),
    Words,
}

/// The setting `keyword` of a `call`, which must be a whole number from `least` to `most`.
fn whole_setting(
    call: &Expr,
    keyword: &str,
    given: Option<f64>,
    least: usize,
    most: usize,
) -> Result<usize> {
    let valid =
        given.filter(|size| size.fract() == 0.0 && (least as f64..=most as f64).contains(size));
    valid.map(|size| size as usize).ok_or_else(|| {
        Error::Formula(message!(
            "`{call}` needs its {keyword} to be a whole number from {least} to {most}"
        ))
    })
}

fn listed_knots(call: &Expr, list: &Expr) -> Result<Vec<f64>> {
    let knots = list.sorted_numbers()?;
    if knots.len() > BASIS_COLUMNS || knots.iter().any(|knot| knot.is_infinite()) {
        return Err(Error::Formula(message!(
            "`{call}` takes at most {BASIS_COLUMNS} finite knots"
        )));
    }
    Ok(knots)
}

fn spline(
    call: &Expr,
    [df, knots, boundaries]: [Option<&Expr>; 3],
    degree: Option<usize>,
) -> Result<Recipe> {
    let least = degree.unwrap_or(1);
    let inner = match (df, knots) {
        (Some(_), Some(_)) => {
            return Err(Error::Formula(message!("`{call}` takes `df=` or `knots=`, not both")));
        }
        (_, Some(list)) => Knots::Given(listed_knots(call, list)?),
        (None, None) if degree.is_some() => Knots::Count(0),
        _ => Knots::Count(
            whole_setting(call, "df", df.and_then(Expr::constant), least, BASIS_COLUMNS)? - least,
        ),
    };
    let ends = |list: &Expr| {
        let pair = listed_knots(call, list)?.try_into();
        pair.map_err(|_| Error::Formula(message!("`{call}` needs two `Boundary.knots`")))
    };
    Ok(Recipe::Spline { inner, boundaries: boundaries.map(ends).transpose()?, degree })
}

impl Recipe {
    pub fn of(expr: &Expr) -> Result<Self> {
        let size = |keyword: &str, given: Option<&Expr>, least: usize| {
            whole_setting(expr, keyword, given.and_then(Expr::constant), least, BASIS_COLUMNS)
        };
        Ok(match expr.function() {
            Some(Builtin::Factor | Builtin::Relevel) => {
                Self::Factor { reference: expr.settings(["ref"])?[0].map(Expr::as_level) }
            }
            Some(Builtin::Cut) if expr.is_learned() => Self::Intervals(whole_setting(
                expr,
                "number of intervals",
                expr.interval_count(),
                2,
                BASIS_COLUMNS,
            )?),
            Some(Builtin::Scale) => expr.settings([]).map(|[]| Self::Scale)?,
            Some(Builtin::Words) => expr.settings([]).map(|[]| Self::Words)?,
            Some(Builtin::Polynomial) => {
                let [degree, raw] = expr.settings(["degree", "raw"])?;
                Self::Polynomial {
                    degree: size("degree", degree, 1)?,
                    raw: raw.map_or(Ok(false), Expr::flag)?,
                }
            }
            Some(Builtin::NaturalSpline) => {
                spline(expr, expr.settings(["df", "knots", "Boundary.knots"])?, None)?
            }
            Some(Builtin::BSpline) => {
                let [df, knots, degree, ends] =
                    expr.settings(["df", "knots", "degree", "Boundary.knots"])?;
                let degree = degree.map_or(Some(DEFAULT_BS_DEGREE), Expr::constant);
                spline(
                    expr,
                    [df, knots, ends],
                    Some(whole_setting(expr, "degree", degree, 1, spline::HIGHEST_DEGREE)?),
                )?
            }
            Some(Builtin::RestrictedSpline) => {
                let [parms, knots] = expr.settings(["parms", "knots"])?;
                Self::RestrictedSpline(match parms.or(knots) {
                    None => Knots::Count(DEFAULT_RCS_KNOTS),
                    Some(list) if list.constant().is_none() => {
                        Knots::Given(listed_knots(expr, list)?)
                    }
                    count => Knots::Count(size("number of knots", count, 3)?),
                })
            }
            Some(Builtin::Smooth) => {
                if expr.operands().len() > 1 {
                    return Err(Error::Formula(message!(
                        "`{expr}` takes one column; give its number of knots as k=20, and for a surface cross two splines, as in ns(x, 3) * ns(z, 3)"
                    )));
                }
                let [count, _, kind] = expr.settings(["k", "by", "bs"])?;
                if kind.is_some_and(|kind| kind.as_level() != "cr") {
                    return Err(Error::Formula(message!(
                        "`{expr}` asks for another basis, but smooths are cubic regression splines; leave out `bs=`, and write a random effect as (1 | g)"
                    )));
                }
                Self::Smooth(count.map_or(Ok(DEFAULT_SMOOTH_KNOTS), |_| size("k", count, 3))?)
            }
            _ => Self::Plain,
        })
    }

    /// The basis that the `call` makes of the values in `values`, if it makes one.
    ///
    /// If they were filled, the heap at their median may make knots coincide. The knots are then
    /// those of the `observed` values.
    pub fn basis<E: From<Error>>(
        self,
        call: &Expr,
        values: &WeightedColumn<E>,
        observed: Option<&WeightedColumn<E>>,
    ) -> std::result::Result<Option<Basis>, E> {
        let source = call.source().label();
        let too_few = || {
            let problem = format!(
                "needs more distinct values of `{source}`; ask for fewer columns, or use it as it is"
            );
            Error::column(call.label(), problem)
        };
        let distinct = |count: usize, place: &KnotRule<E>| {
            let knots = place(&OrderStatistics::new(values)?)?;
            match observed.filter(|_| knots.chunk_by(|a, b| a == b).count() < count) {
                Some(observed) => place(&OrderStatistics::new(observed)?),
                None => Ok(knots),
            }
        };
        let (basis, knots) = match self {
            Self::Scale => return Ok(Some(values.scale()?.ok_or_else(too_few)?)),
            Self::Polynomial { degree, raw: true } => return Ok(Some(Basis::Powers { degree })),
            Self::Polynomial { degree, .. } => {
                return Ok(Some(values.polynomial(degree)?.ok_or_else(too_few)?));
            }
            Self::Smooth(count) => {
                let knots = OrderStatistics::new(values)?.spaced_among_distinct(count);
                let found = (knots.len() > 2).then(|| smooth::basis(knots, values)).transpose()?;
                return Ok(Some(found.flatten().ok_or_else(too_few)?));
            }
            Self::RestrictedSpline(knots) => {
                let knots = match knots {
                    Knots::Count(count) => {
                        distinct(count, &|sorted| knots::harrell(sorted, count))?
                    }
                    Knots::Given(knots) => knots,
                };
                (Basis::RestrictedSpline { knots: knots.clone() }, knots)
            }
            Self::Spline { inner, boundaries, degree } => {
                let knots = match inner {
                    Knots::Count(count) => distinct(count + 2, &|sorted| {
                        knots::at_quantiles(sorted, count, boundaries)
                    })?,
                    Knots::Given(inner) => {
                        let [low, high] =
                            boundaries.map_or_else(|| OrderStatistics::new(values)?.range(), Ok)?;
                        [vec![low], inner, vec![high]].concat()
                    }
                };
                match degree {
                    Some(degree) => (Basis::BSpline { knots: knots.clone(), degree }, knots),
                    None => (Basis::Spline { knots: knots.clone() }, knots),
                }
            }
            _ => return Ok(None),
        };
        if basis.is_valid() {
            return Ok(Some(basis));
        }
        let rule = match basis {
            Basis::RestrictedSpline { .. } => "it needs three different ones",
            _ => {
                "the inner ones must lie strictly between the first and the last, which are the boundaries"
            }
        };
        let problem = format!(
            "would have the knots c({}), but {rule}. Many tied values of `{source}` can cause this; choose others with knots=c(…)",
            Vec::from_iter(knots.into_iter().map(format_number)).join(", ")
        );
        Err(Error::column(call.label(), problem).into())
    }
}
