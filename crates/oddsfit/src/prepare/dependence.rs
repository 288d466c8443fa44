//! How rows depend on one another, as errors must know: clusters, or a survey's design.

use oddsfit_core::{Clustering, Sandwich};
use oddsfit_data::{Expr, ModelFrame, Table};

use super::replicates::Replicates;
use super::survey;
use crate::error::{Error, Result};
use crate::results::survey::SurveyDesign;
use crate::spec::Spec;
use crate::spec::grouping::names;
use crate::spec::values::Covariance;

/// All that was sampled, fitted or not. An entry is a row or, if those are remote, a cell of rows
/// that are alike in the design's columns.
pub(crate) struct Sampled<'a> {
    pub frame: ModelFrame<'a>,
    /// The rows in each entry, and how many of them are fitted.
    pub counts: Vec<[usize; 2]>,
    /// The entries that have fitted rows, in the order of their gradients.
    pub fitted: Vec<usize>,
}

/// The rows of `table` that belong to a survey's design.
pub(crate) fn design_rows<'a>(spec: &Spec, table: &'a Table<'a>) -> Result<ModelFrame<'a>> {
    let columns = spec.design_columns().into_iter().chain(spec.sampling_weights.clone());
    Ok(ModelFrame::having(table, &Vec::from_iter(columns.map(Expr::Name)))?)
}

impl<'a> Sampled<'a> {
    /// The rows of a `fitted` frame and, in a survey, the others too.
    pub fn of(spec: &Spec, fitted: &ModelFrame<'a>) -> Result<Self> {
        let frame =
            if spec.is_survey() { design_rows(spec, fitted.table())? } else { fitted.clone() };
        let (mut places, mut counts) = (vec![0; frame.table().rows()], vec![[1, 0]; frame.count()]);
        (0..frame.count()).for_each(|place| places[frame.row(place)] = place);
        let fitted = Vec::from_iter((0..fitted.count()).map(|at| places[fitted.row(at)]));
        fitted.iter().for_each(|&place| counts[place][1] = 1);
        Ok(Self { frame, counts, fitted })
    }

    /// Those of the entries' `codes` that have fitted rows.
    pub fn of_fitted(&self, codes: &[u32]) -> Vec<u32> {
        self.fitted.iter().map(|&place| codes[place]).collect()
    }

    /// The groups of the `columns`, and how many have fitted rows. If it `is_scaled`, their
    /// squares count G/(G − 1) times.
    fn clustering(&self, columns: &[String], is_scaled: bool) -> Result<(Clustering, usize)> {
        let (codes, all) = self.frame.groups(columns)?;
        let (codes, mut is_fitted) = (self.of_fitted(&codes), vec![false; all]);
        codes.iter().for_each(|&code| is_fitted[code as usize] = true);
        let count = is_fitted.into_iter().filter(|&own| own).count();
        if count < 2 {
            return Err(Error::Data(message!(
                "all rows are in one cluster of `{}`, so clustered errors cannot be estimated; check `--cluster`",
                columns.join(",")
            )));
        }
        let factor = if is_scaled { all as f64 / (all - 1) as f64 } else { 1.0 };
        Ok((Clustering { codes, factors: vec![factor; all], is_subtracted: false }, count))
    }
}

/// What a covariance is summed over.
#[derive(Default)]
pub(crate) struct Dependence<'a> {
    pub clusterings: Vec<Clustering>,
    /// Where rows are a survey's sampling units, the factor on each one's squared gradient.
    pub row_factors: Option<Vec<f64>>,
    pub replicates: Option<Replicates<'a>>,
    /// The degrees of freedom of tests.
    pub df: usize,
    /// The number of clusters in each of at most two groupings, and which sandwich they get.
    pub cluster_counts: Vec<usize>,
    pub cluster_covariance: Option<Covariance>,
    pub survey: Option<SurveyDesign>,
}

impl<'a> Dependence<'a> {
    /// That of the rows of `frame`, if they have any.
    pub fn of_rows(spec: &Spec, frame: &ModelFrame<'a>) -> Result<Option<Self>> {
        let found = spec.has_dependence().then(|| match spec.replicate_scale {
            Some(scale) => Replicates::new(spec, frame, scale).map(Replicates::dependence),
            None => Self::new(spec, &Sampled::of(spec, frame)?),
        });
        found.transpose()
    }

    pub fn new(spec: &Spec, sampled: &Sampled) -> Result<Self> {
        if spec.chosen_covariance() == Covariance::Design {
            return survey::linearized(spec, sampled);
        }
        let (first, second) = (spec.cluster_names(), names(&spec.second_cluster));
        let clustering =
            |columns| sampled.clustering(columns, spec.covariance != Some(Covariance::Hc0));
        let (own, count) = clustering(first)?;
        let (mut clusterings, mut cluster_counts) = (vec![own], vec![count]);
        if !second.is_empty() {
            // Rows that share both groups would be counted twice (Cameron, Gelbach and Miller, 2011).
            let both = [first, second].concat();
            let ((other, count), (shared, _)) = (clustering(second)?, clustering(&both)?);
            clusterings.extend([other, Clustering { is_subtracted: true, ..shared }]);
            cluster_counts.push(count);
        }
        Ok(Self {
            clusterings,
            df: cluster_counts.iter().min().unwrap_or(&count) - 1,
            cluster_counts,
            cluster_covariance: Some(spec.cluster_covariance(count)),
            ..Self::default()
        })
    }

    pub fn sandwich(&self) -> Sandwich<'_> {
        match self.cluster_covariance {
            Some(Covariance::Hc3) => Sandwich::LeaveClusterOut(&self.clusterings[0].codes),
            _ => Sandwich::Clustered(&self.clusterings, self.row_factors.as_deref()),
        }
    }

    /// The variance of a statistic on which the rows have these `influences`.
    pub fn variance(&self, influences: &[f64]) -> f64 {
        let squares = |values: &[f64], factors: &[f64]| {
            oddsfit_kernels::weighted_dot(factors, values, values)
        };
        let of_clustering = |own: &Clustering| {
            let mut sums = vec![0.0; own.factors.len()];
            own.codes.iter().zip(influences).for_each(|(&code, more)| sums[code as usize] += more);
            squares(&sums, &own.factors) * if own.is_subtracted { -1.0 } else { 1.0 }
        };
        let of_rows = self.row_factors.iter().map(|factors| squares(influences, factors));
        self.clusterings.iter().map(of_clustering).chain(of_rows).sum()
    }
}
