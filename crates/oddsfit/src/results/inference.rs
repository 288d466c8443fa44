//! Confidence intervals, and Wald's tests.

use faer::Mat;
use oddsfit_core::distributions::{Reference, chi_square_p_value, f_p_value, wald_statistic};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::{Error, Result};

pub(crate) fn usual_level() -> f64 {
    Reference::default().level
}

/// Such as `95% interval`.
pub(crate) fn interval_title(level: f64) -> String {
    format!("{} interval", level_in_percent(level))
}

/// Such as `95%`, without the rounding errors of the product.
pub(crate) fn level_in_percent(level: f64) -> String {
    format!("{}%", (1e11 * level).round() / 1e9)
}

/// A confidence interval. In JSON, an infinite bound is `"+inf"` or `"-inf"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval(pub f64, pub f64);

impl Interval {
    pub(crate) fn map(self, map: impl Fn(f64) -> f64) -> Self {
        Self(map(self.0).min(map(self.1)), map(self.0).max(map(self.1)))
    }
}

#[derive(Serialize, Deserialize)]
enum Bound {
    #[serde(rename = "-inf")]
    Below,
    #[serde(rename = "+inf")]
    Above,
    #[serde(untagged)]
    Finite(f64),
}

impl Serialize for Interval {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let bound = |value: f64, otherwise| {
            if value.is_finite() { Bound::Finite(value) } else { otherwise }
        };
        [bound(self.0, Bound::Below), bound(self.1, Bound::Above)].serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let [low, high] = <[Bound; 2]>::deserialize(deserializer)?.map(|bound| match bound {
            Bound::Below => f64::NEG_INFINITY,
            Bound::Above => f64::INFINITY,
            Bound::Finite(value) => value,
        });
        Ok(Self(low, high))
    }
}

/// An estimate with Wald's test and interval, or a posterior's median, deviation and central interval.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Inferred {
    /// The estimate.
    pub estimate: f64,
    /// Its standard error, by the delta method.
    pub std_error: f64,
    /// The test statistic.
    pub z: f64,
    /// Its degrees of freedom, if it is a t statistic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub df: Option<f64>,
    /// The two-sided p-value or, in a posterior, twice the smaller of the probabilities on the two sides of no effect.
    pub p_value: f64,
    /// In a posterior, the probability of a positive effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p_positive: Option<f64>,
    /// The confidence interval.
    pub ci: Interval,
}

impl Inferred {
    /// A ratio, from its logarithm. The test stays that of the logarithm.
    pub(crate) fn exponential(self) -> Self {
        let estimate = self.estimate.exp();
        Self { estimate, std_error: self.std_error * estimate, ci: self.ci.map(f64::exp), ..self }
    }
}

/// Makes Wald's tests and intervals. It holds the critical value, which is slow to find.
#[derive(Clone, Copy)]
pub(crate) struct Wald {
    pub reference: Reference,
    pub critical: f64,
}

impl Wald {
    pub fn new(reference: Reference) -> Self {
        Self { reference, critical: reference.critical() }
    }

    pub fn infer(self, estimate: f64, std_error: f64) -> Inferred {
        let (z, half_width) = (estimate / std_error, self.critical * std_error);
        Inferred {
            estimate,
            std_error,
            z,
            df: self.reference.df,
            p_value: self.reference.p_value(z),
            p_positive: None,
            ci: Interval(estimate - half_width, estimate + half_width),
        }
    }

    /// The test that all `values` are zero. `rank` of them are linearly independent.
    pub fn joint(
        self,
        name: &str,
        values: &[f64],
        covariance: &Mat<f64>,
        rank: usize,
    ) -> Result<Test> {
        let (statistic, found) = wald_statistic(values, covariance);
        let Some(df) = self.reference.df else {
            return Ok(Test::new(name.into(), (statistic, found)));
        };
        if rank as f64 > df || found < rank {
            return Err(Error::Data(message!(
                "the clusters or the design leave {df} degrees of freedom, which cannot bear a joint test of {rank} terms; test at most {} at once",
                found.min(df as usize)
            )));
        }
        // Hotelling's scaling, since the covariance is estimated from so few sums (Korn and Graubard, 1990).
        let (numerator, denominator) = (rank as f64, df - rank as f64 + 1.0);
        Ok(Test::f(name, statistic * denominator / (numerator * df), rank, denominator))
    }
}

/// A χ² or an F test.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Test {
    /// What is tested.
    pub name: String,
    /// The statistic.
    pub statistic: f64,
    /// Its degrees of freedom.
    pub df: usize,
    /// The denominator's degrees of freedom, if it is an F statistic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub df_denominator: Option<f64>,
    /// The upper tail area.
    pub p_value: f64,
}

impl Test {
    pub(crate) fn new(name: String, (statistic, df): (f64, usize)) -> Self {
        Self {
            name,
            statistic,
            df,
            df_denominator: None,
            p_value: chi_square_p_value(statistic, df),
        }
    }

    pub(crate) fn f(name: &str, statistic: f64, df: usize, denominator: f64) -> Self {
        let p_value = f_p_value(statistic, df as f64, denominator);
        Self { name: name.into(), statistic, df, df_denominator: Some(denominator), p_value }
    }

    /// A likelihood-ratio test in which one of the parameters is a variance, which cannot be below
    /// zero. The statistic is then an equal mixture of χ² with `df` and with one fewer (Stram and Lee, 1994).
    pub(crate) fn on_boundary(name: String, (statistic, df): (f64, usize)) -> Self {
        let fewer = if df == 1 {
            f64::from(statistic <= 0.0)
        } else {
            chi_square_p_value(statistic, df - 1)
        };
        let own = Self::new(name, (statistic, df));
        Self { p_value: 0.5 * (own.p_value + fewer), ..own }
    }
}

/// Wald's tests of a model's terms.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TermTests {
    /// Each term's, followed by any of its being linear or proportional.
    pub tests: Vec<Test>,
}
