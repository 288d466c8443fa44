//! The form in which a fit predicts: without unused terms, and with an average level for unseen
//! ones if that was asked for.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use oddsfit_data::{Combinations, Encoding, Table, Unseen};

use super::fit::Fit;

impl Fit {
    /// The same model, with another treatment of levels that it never saw. The choice is not saved.
    pub fn with_unseen(mut self, unseen: Unseen) -> Self {
        self.encoding.tell_unseen_apart();
        self.random.iter_mut().for_each(|own| own.unseen = Some(unseen));
        Self { unseen, prediction_form: OnceLock::new(), ..self }
    }

    fn derived(&self, (encoding, combinations): (Encoding, Combinations)) -> Self {
        Self {
            spec: self.spec.clone(),
            encoding,
            schema: self.schema.clone(),
            predictors: self
                .predictors
                .iter()
                .map(|predictor| predictor.combined(&combinations))
                .collect(),
            random: self
                .random
                .as_ref()
                .map(|own| own.combined(&combinations, self.predictors[0].centres.len()).into()),
            tastes: self.tastes.clone(),
            summary: self.summary.clone(),
            averages: None,
            term_sizes: Vec::new(),
            baseline: None,
            unseen: self.unseen,
            prediction_form: None.into(),
        }
    }

    /// Whether each term's coefficients are all fixed at zero, by a penalty or by being aliased.
    fn zero_terms(&self) -> Vec<bool> {
        let is_zero = |coefficient: usize| {
            self.predictors.iter().all(|own| {
                (coefficient * own.equations..(coefficient + 1) * own.equations).all(|index| {
                    own.for_prediction()[index] == 0.0
                        && own.covariance.as_ref().is_none_or(|own| own.get(index, index) == 0.0)
                })
            })
        };
        self.encoding.spans().into_iter().map(|mut span| span.all(is_zero)).collect()
    }

    /// Whether each term can be dropped without changing a prediction, or which rows get one.
    pub(crate) fn unused_terms(&self) -> Vec<bool> {
        let (encoding, null) = (&self.encoding, self.predictors[0].null_vector.as_ref());
        let is_unused = |(index, span): (usize, std::ops::Range<usize>)| {
            let mut variables = encoding.terms[index]
                .variables
                .iter()
                .map(|&variable| &encoding.variables[variable]);
            variables
                .all(|own| !own.is_sparse() && (own.levels().is_none() || self.spec.is_penalized()))
                && null.is_none_or(|null| null.factors[span].iter().all(|&factor| factor == 0.0))
        };
        encoding
            .spans()
            .into_iter()
            .enumerate()
            .zip(self.zero_terms())
            .map(|(term, zero)| zero && is_unused(term))
            .collect()
    }

    /// The model that predicts. New rows then need no column that a lasso dropped.
    pub(crate) fn prediction_form(&self) -> &Self {
        let derive = || {
            let unused = self.unused_terms();
            let reduced =
                unused.contains(&true).then(|| self.derived(self.encoding.without(&unused)));
            let base = reduced.as_ref().unwrap_or(self);
            let averaged = (self.unseen == Unseen::Average)
                .then(|| base.derived(base.encoding.with_average_levels()));
            averaged.or(reduced).map(Arc::new)
        };
        self.prediction_form.get_or_init(derive).as_deref().unwrap_or(self)
    }

    /// [`Self::prediction_form`], also without any zero terms whose columns `table` lacks.
    pub(crate) fn prediction_form_for(&self, table: &Table) -> Cow<'_, Self> {
        let (fit, is_absent) =
            (self.prediction_form(), |name: &String| table.position(name).is_err());
        let absent = Vec::from_iter(
            fit.encoding
                .variables
                .iter()
                .map(|variable| variable.source.names().iter().any(is_absent)),
        );
        if !absent.contains(&true) {
            return Cow::Borrowed(fit);
        }
        let terms = fit.encoding.terms.iter().zip(fit.zero_terms());
        let dropped =
            Vec::from_iter(terms.map(|(term, zero)| {
                zero && term.variables.iter().any(|&variable| absent[variable])
            }));
        let mut reduced = fit.derived(fit.encoding.without(&dropped));
        reduced.predictors[0].null_vector = None;
        Cow::Owned(reduced)
    }
}
