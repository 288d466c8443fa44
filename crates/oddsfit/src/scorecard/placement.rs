//! Missing values and unseen labels that are scored as another bin is.

use oddsfit_data::{Error as TableError, Labels};

use super::rules::{Rules, Setting};
use super::variable::{Bin, BinContents, Characteristic, bin_of_number};
use crate::error::Result;

/// The words for where a missing value goes.
pub(super) const MISSING_WORDS: [&str; 4] = ["separate", "average", "worst", "best"];
/// The words for where an unseen label goes.
pub(super) const UNSEEN_WORDS: [&str; 4] = ["missing", "average", "worst", "best"];

/// Where a value takes its weight of evidence from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placement {
    /// Its own rows.
    Separate,
    /// Nowhere: it has the zero of average risk.
    Average,
    /// The bin with this index.
    With(usize),
}

impl Characteristic {
    /// The placement that an `option`'s `setting` names. A label comes before the same word among
    /// the `words`. The first `ordinary` bins are the candidates for the worst and the best.
    fn placement(
        &self,
        setting: Setting<&String>,
        (option, words): (&'static str, [&str; 4]),
        ordinary: usize,
    ) -> Result<Placement> {
        let (wanted, (levels, owners)) = (setting.value.as_str(), self.levels());
        let is_label = setting.is_named && levels.iter().any(|level| level == wanted);
        let riskiest = |sign: f64| {
            let filled = (0..ordinary).filter(|&bin| self.bins[bin].n > 0.0);
            filled.min_by(|&a, &b| (sign * self.bins[a].woe).total_cmp(&(sign * self.bins[b].woe)))
        };
        let bin = match words.into_iter().find(|&word| word == wanted && !is_label) {
            Some("separate") => return Ok(Placement::Separate),
            Some("worst") => riskiest(1.0),
            Some("best") => riskiest(-1.0),
            Some("missing") => Some(self.missing() as usize),
            Some(_) => None,
            None => {
                let found = match wanted.parse::<f64>() {
                    _ if !levels.is_empty() => {
                        Labels::find(&levels, wanted).map(|level| owners[level])
                    }
                    Ok(value) if value.is_finite() => {
                        Ok(bin_of_number(value, &self.bounds(), &self.specials()))
                    }
                    _ => Err(format!("give a number, or one of `{}`", words.join("`, `"))),
                };
                Some(found.map_err(|hint| {
                    let problem =
                        message!("has no value `{wanted}` for ") + option + message!("; {hint}");
                    TableError::column(&self.name, problem)
                })? as usize)
            }
        };
        let known = bin.filter(|&bin| self.bins.get(bin).is_some_and(Bin::has_evidence));
        Ok(known.map_or(Placement::Average, Placement::With))
    }

    fn borrow_evidence(&mut self, bin: usize, placement: Placement) {
        (self.bins[bin].woe, self.bins[bin].scored_as) = match placement {
            Placement::Separate => return,
            Placement::Average => (0.0, Some("average".into())),
            Placement::With(other) => {
                (self.bins[other].woe, Some(self.bins[other].holds.to_string()))
            }
        };
    }

    /// Places missing values, whose bin is its last, and unseen labels. It returns the placement of
    /// the former. A resample may lack a label that the `rules` name, which then counts as average.
    pub(super) fn place(
        &mut self,
        rules: &Rules,
        ordinary: usize,
        is_resample: bool,
    ) -> Result<Placement> {
        let lenient = |found: Result<Placement>| match found {
            Err(_) if is_resample => Ok(Placement::Average),
            other => other,
        };
        let missing = rules.missing_bin.map_or(Ok(Placement::Separate), |setting| {
            lenient(self.placement(setting, ("`--missing-bin`", MISSING_WORDS), ordinary))
        })?;
        self.borrow_evidence(self.bins.len() - 1, missing);
        self.bins.pop_if(|missing| !missing.has_evidence());
        if let Some(setting) = rules.unseen_bin.filter(|_| !self.levels().0.is_empty()) {
            let unseen =
                lenient(self.placement(setting, ("`--unseen-bin`", UNSEEN_WORDS), ordinary))?;
            self.bins.push(Bin::empty(BinContents::Unseen));
            self.borrow_evidence(self.bins.len() - 1, unseen);
        }
        Ok(missing)
    }
}
