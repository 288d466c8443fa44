//! A mixed model's random effects, and what they add to new rows.
//!
//! A known group adds its own effects to the linear predictor. Those of a new group are unknown,
//! so its probabilities are averaged over their normal distribution. An absorbed factor predicts
//! as a grouping whose variance is zero, and whose new levels by default get no prediction.

use oddsfit_core::Link;
use oddsfit_data::symbolic::{Function, Node, Program, Relation};
use oddsfit_data::{
    Combinations, Encoding, Expr, GroupEncoding, ModelFrame, Needs, NewLevels, Unseen,
};
use oddsfit_kernels::{Runtime, dot};
use serde::{Deserialize, Serialize};

use super::linear_predictor::value_of;
use crate::error::Result;

/// The average over a normal effect ends at this many deviations, beyond which lies 2e-9 of it.
const REACH: f64 = 6.0;
/// The least step of that average, which bounds its points.
const LEAST_STEP: f64 = 0.005;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FittedGrouping {
    pub encoding: GroupEncoding,
    /// The covariance matrix of a group's effects.
    pub covariance: Vec<Vec<f64>>,
    /// Each group's conditional modes, and their standard deviations.
    pub modes: Vec<f64>,
    pub deviations: Vec<f64>,
    /// What it adds to the average row, which is zero unless it is absorbed.
    #[serde(default)]
    pub mean: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RandomEffects {
    pub groupings: Vec<FittedGrouping>,
    /// The step, in deviations, of the trapezoid rule that averages over new groups.
    pub step: f64,
    /// For each estimated variance or covariance of effects, its covariance with the predictor's
    /// estimates and then with each of its own kind.
    pub covariance: Vec<Vec<f64>>,
    pub is_absorbed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draws: Option<EffectDraws>,
    /// What becomes of a row of a new group, if that was chosen.
    #[serde(skip)]
    pub unseen: Option<Unseen>,
    /// Whether every row is taken to be of a new group, and so needs no column of groups.
    #[serde(skip)]
    pub is_averaged: bool,
}

/// A posterior's draws of the random part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EffectDraws {
    /// The estimated variances and covariances at each draw.
    pub entries: Vec<Vec<f64>>,
    /// For each grouping, its groups' effects at every `stride`-th draw.
    pub effects: Vec<Vec<Vec<f32>>>,
    pub stride: usize,
}

/// Adjacent ranges of these `lengths`, from 0.
pub(crate) fn runs(
    lengths: impl Iterator<Item = usize>,
) -> impl Iterator<Item = std::ops::Range<usize>> {
    lengths.scan(0, |next, length| Some(std::mem::replace(next, *next + length)..*next))
}

/// Amounts to add to a linear predictor, each with its weight in an average.
type WeightedAmounts = Vec<(Node, f64)>;

/// The random part of some rows' linear predictors.
pub(crate) struct RandomRows {
    /// For each grouping, what its known groups add.
    pub shifts: Vec<Vec<f64>>,
    /// The standard deviation of what the new groups add.
    pub spreads: Vec<f64>,
    /// For each estimated variance or covariance, the derivative in it of the square of that.
    pub spread_slopes: Vec<Vec<f64>>,
    /// The points and weights of the average over a standard normal.
    pub rule: Vec<(f64, f64)>,
    /// Whether any row is of a known group.
    pub has_known: bool,
    /// For each grouping, each row's group and the columns that its effects multiply.
    members: Vec<(Vec<u32>, Vec<Vec<f64>>)>,
}

impl FittedGrouping {
    /// Whether its sizes agree with one another. One that `is_absorbed` has no deviations.
    pub fn has_shape(&self, is_absorbed: bool) -> bool {
        let size = self.covariance.len();
        self.encoding.is_valid()
            && size == self.encoding.effect_names().len()
            && self.covariance.iter().all(|line| line.len() == size)
            && self.modes.len() == size * self.encoding.groups()
            && (is_absorbed || self.deviations.len() == self.modes.len())
    }

    /// What these `effects` of all groups add to rows that have some groups' `codes` and these `values`.
    fn shifts<T: Copy + Into<f64>>(
        &self,
        effects: &[T],
        (codes, values): &(Vec<u32>, Vec<Vec<f64>>),
    ) -> Vec<f64> {
        let shift = |(row, &code): (usize, &u32)| match code as usize >= self.encoding.groups() {
            true => self.mean,
            false => values
                .iter()
                .zip(&effects[code as usize * values.len()..])
                .map(|(z, &own)| z[row] * own.into())
                .sum(),
        };
        codes.iter().enumerate().map(shift).collect()
    }

    /// The entries of the lower triangle of its covariance that are estimated, each with how many
    /// times the whole matrix has it.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let rows = runs(self.encoding.blocks.iter().copied())
            .flat_map(|block| block.clone().map(move |row| (block.start, row)));
        rows.flat_map(|(first, row)| {
            (first..=row).map(move |column| (row, column, if row == column { 1.0 } else { 2.0 }))
        })
    }
}

impl RandomRows {
    /// Sets the spreads from the estimated variances and covariances.
    fn set_spreads(&mut self, entries: impl Iterator<Item = f64>) {
        self.spreads.fill(0.0);
        entries.zip(&self.spread_slopes).for_each(|(entry, slopes)| {
            oddsfit_kernels::add_scaled(&mut self.spreads, entry, slopes)
        });
        self.spreads.iter_mut().for_each(|variance| *variance = variance.max(0.0).sqrt());
    }
}

impl RandomEffects {
    /// `spread` is the greatest deviation that the effects add to a fitted row's linear predictor.
    pub fn new(
        groupings: Vec<FittedGrouping>,
        covariance: Vec<Vec<f64>>,
        link: Link,
        spread: f64,
    ) -> Self {
        // These keep the rule's error near 1e-7, given how far each link's singularities lie from the real line.
        let step = if link == Link::Cloglog { 0.5 } else { 0.9 } / spread.hypot(1.0);
        Self {
            groupings,
            step: step.max(LEAST_STEP),
            covariance,
            is_absorbed: false,
            draws: None,
            unseen: None,
            is_averaged: false,
        }
    }

    /// The effects of absorbed `factors`, each with its levels' effects and their mean, beside so many `estimates`.
    pub fn absorbed(
        factors: impl Iterator<Item = ((GroupEncoding, Vec<f64>), f64)>,
        estimates: usize,
    ) -> Self {
        let grouping = |((encoding, modes), mean)| FittedGrouping {
            encoding,
            covariance: vec![vec![0.0]],
            modes,
            deviations: Vec::new(),
            mean,
        };
        let groupings = Vec::from_iter(factors.map(grouping));
        let covariance = vec![vec![0.0; estimates + groupings.len()]; groupings.len()];
        Self { is_absorbed: true, ..Self::new(groupings, covariance, Link::Logit, 0.0) }
    }

    fn unseen(&self) -> Unseen {
        self.unseen.unwrap_or(if self.is_absorbed { Unseen::Blank } else { Unseen::Average })
    }

    /// Whether its sizes agree with one another and with so many `estimates` and `draws`, as a loaded one's must.
    pub fn has_shape(&self, estimates: usize, draws: usize) -> bool {
        let has_draws = |own: &EffectDraws| {
            let is_whole = |(effects, grouping): (&Vec<Vec<f32>>, &FittedGrouping)| {
                effects.len() == draws.div_ceil(own.stride)
                    && effects.iter().all(|own| own.len() == grouping.modes.len())
            };
            (1..=draws / 50).contains(&own.stride)
                && (own.entries.len(), own.effects.len()) == (draws, self.groupings.len())
                && own.entries.iter().all(|own| own.len() == self.covariance.len())
                && own.effects.iter().zip(&self.groupings).all(is_whole)
        };
        self.groupings.iter().all(|own| own.has_shape(self.is_absorbed))
            && self.draws.as_ref().map_or(draws == 0, has_draws)
            && (LEAST_STEP..=1.0).contains(&self.step)
            && self.covariance.len()
                == self.groupings.iter().flat_map(FittedGrouping::entries).count()
            && self.covariance.iter().all(|line| line.len() == estimates + self.covariance.len())
    }

    /// The same effects beside new coefficients, each of which is a combination of the `count` old ones.
    pub fn combined(&self, combinations: &Combinations, count: usize) -> Self {
        let combined = |line: &Vec<f64>| {
            combinations
                .iter()
                .map(|own| value_of(own, line))
                .chain(line[count..].iter().copied())
                .collect()
        };
        Self { covariance: self.covariance.iter().map(combined).collect(), ..self.clone() }
    }

    /// The encodings of the columns that effects multiply.
    pub fn encodings(&self) -> impl Iterator<Item = &Encoding> {
        self.groupings.iter().flat_map(|own| own.encoding.effects())
    }

    fn read_groups(&self) -> impl Iterator<Item = &GroupEncoding> {
        self.groupings.iter().map(|own| &own.encoding).filter(|_| !self.is_averaged)
    }

    /// The expressions that a row must have a value for.
    pub fn exprs(&self) -> impl Iterator<Item = Expr> {
        self.encodings()
            .flat_map(Encoding::exprs)
            .chain(self.read_groups().flat_map(GroupEncoding::sources).cloned())
    }

    pub fn add_needs(&self, needs: &mut Needs) {
        self.encodings().for_each(|own| needs.add(own.needs()));
        self.read_groups().for_each(|own| own.add_needs(needs));
        let mut seen = std::collections::HashSet::new();
        needs.named.retain(|name| seen.insert(name.clone()));
    }

    /// The rows of `frame` that can be predicted, and a report of the unseen levels in the others.
    pub fn known_rows<'a>(
        &self,
        mut frame: ModelFrame<'a>,
    ) -> Result<(ModelFrame<'a>, Vec<NewLevels>)> {
        let mut unseen = Vec::new();
        for encoding in self.encodings() {
            let new;
            (frame, new) = encoding.known_rows(frame)?;
            unseen.extend(new);
        }
        for encoding in self.read_groups().filter(|_| self.unseen() == Unseen::Blank) {
            let (codes, new) = encoding.codes(&frame, Unseen::Blank)?;
            frame = frame.select(
                (0..codes.len()).filter(|&position| (codes[position] as usize) < encoding.groups()),
            );
            unseen.extend(new);
        }
        Ok((frame, unseen))
    }

    fn rule(&self) -> Vec<(f64, f64)> {
        let half = (REACH / self.step) as i32;
        let points = (-half..=half)
            .map(|index| f64::from(index) * self.step)
            .map(|u| (u, (-0.5 * u * u).exp()));
        let total: f64 = points.clone().map(|point| point.1).sum();
        points.map(|(u, density)| (u, density / total)).collect()
    }

    /// The random part of the rows of `frame`.
    pub fn rows(&self, frame: &ModelFrame, runtime: &Runtime) -> Result<RandomRows> {
        let count = frame.count();
        let mut found = RandomRows {
            shifts: Vec::new(),
            spreads: vec![0.0; count],
            spread_slopes: Vec::new(),
            rule: self.rule(),
            has_known: false,
            members: Vec::new(),
        };
        for own in &self.groupings {
            let (values, groups) = (own.encoding.values(frame, runtime)?, own.encoding.groups());
            let unseen = if self.unseen() == Unseen::Error { Unseen::Error } else { Unseen::Blank };
            let codes = if self.is_averaged {
                vec![u32::MAX; count]
            } else {
                own.encoding.codes(frame, unseen)?.0
            };
            let is_new = |row: usize| codes[row] as usize >= groups;
            found.has_known |= !(0..count).all(is_new);
            for (first, second, times) in own.entries() {
                let slopes = Vec::from_iter((0..count).map(|row| {
                    f64::from(is_new(row)) * times * values[first][row] * values[second][row]
                }));
                found.spread_slopes.push(slopes);
            }
            let members = (codes, values);
            found.shifts.push(own.shifts(&own.modes, &members));
            found.members.push(members);
        }
        found.set_spreads(
            self.groupings
                .iter()
                .flat_map(|own| own.entries().map(|(a, b, _)| own.covariance[a][b])),
        );
        Ok(found)
    }

    /// Puts some `rows` at one `draw` of a posterior, which must be one that kept the groups' effects.
    pub fn move_to(&self, draw: usize, rows: &mut RandomRows) {
        let Some(draws) = &self.draws else { return };
        rows.set_spreads(draws.entries[draw].iter().copied());
        let each = self.groupings.iter().zip(&draws.effects).zip(&rows.members);
        rows.shifts = each
            .map(|((own, effects), members)| own.shifts(&effects[draw / draws.stride], members))
            .collect();
    }

    /// What the effects' own uncertainty adds to the variance of a function that has this `gradient`
    /// in the predictor's estimates and then in their variances and covariances.
    pub fn added_variance(&self, gradient: &[f64]) -> f64 {
        let first = gradient.len() - self.covariance.len();
        let share = |(line, slope): (&Vec<f64>, &f64)| {
            slope * (dot(line, gradient) + dot(&line[..first], &gradient[..first]))
        };
        self.covariance.iter().zip(&gradient[first..]).map(share).sum()
    }

    /// The names of the parts that the groupings have in an explanation.
    pub fn part_names(&self) -> impl Iterator<Item = String> {
        let kind = if self.is_absorbed { "absorbed" } else { "random" };
        self.groupings.iter().map(move |own| format!("{kind}({})", own.encoding.name()))
    }

    /// What each grouping adds to one row's linear predictor, and the amounts to add besides with
    /// their weights, over which its probabilities are averaged. `unseen` is for factors' levels.
    pub fn symbolic(
        &self,
        program: &mut Program,
        unseen: Unseen,
    ) -> Result<(Vec<Node>, WeightedAmounts)> {
        let (mut shifts, mut variances) = (Vec::new(), Vec::new());
        for own in &self.groupings {
            let key = own.encoding.symbolic_key(program, self.unseen())?;
            let values = own.encoding.symbolic_values(
                program,
                if unseen == Unseen::Error { unseen } else { Unseen::Blank },
            )?;
            let table = |values: &mut dyn Iterator<Item = f64>, of_new: f64| {
                Node::Table(vec![key.clone()], values.chain([of_new]).take(key.levels()).collect())
            };
            let addend = |(effect, z): (usize, &Node)| {
                table(&mut own.modes[effect..].iter().step_by(values.len()).copied(), own.mean) * z
            };
            shifts.push(program.name(Node::sum(values.iter().enumerate().map(addend).collect())));
            let products = own.entries().map(|(a, b, times)| {
                values[a].clone() * &values[b] * (times * own.covariance[a][b])
            });
            variances.push(
                table(&mut std::iter::repeat_n(0.0, own.encoding.groups()), 1.0)
                    * Node::sum(products.collect()),
            );
        }
        if self.unseen() != Unseen::Average || self.is_absorbed {
            return Ok((shifts, Vec::new()));
        }
        let variance = program.name(Node::sum(variances));
        let spread = program
            .name(variance.is(Relation::Less, 0.0).select(0.0, &variance).call(Function::Sqrt));
        Ok((
            shifts,
            self.rule().into_iter().map(|(u, weight)| (spread.clone() * u, weight)).collect(),
        ))
    }
}
