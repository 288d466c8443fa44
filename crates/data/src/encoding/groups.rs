//! The encoding of a grouping: which group a row is in, and the columns that its effects multiply.

use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use super::{ColumnSource, Encoding, RowWeights};
use crate::error::{Error, Result};
use crate::formula::{Expr, Needs, RandomTerm};
use crate::model_frame::ModelFrame;
use crate::symbolic::{Key, Node, Program};
use crate::table::{Labels, NewLevels, Unseen};

/// One of the columns that name a group.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct GroupColumn {
    source: Expr,
    levels: Vec<String>,
    /// After the first column, the groups so far, in rising order: each is one of the earlier
    /// columns' groups, and one of these levels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pairs: Vec<[u32; 2]>,
}

/// Groups, and the effects that vary between them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupEncoding {
    columns: Vec<GroupColumn>,
    /// One for each of the formula's terms with this grouping.
    effects: Vec<Encoding>,
    /// The lengths of the runs of effects that are correlated with one another.
    pub blocks: Vec<usize>,
}

impl GroupColumn {
    fn groups(&self) -> usize {
        if self.pairs.is_empty() { self.levels.len() } else { self.pairs.len() }
    }

    fn group_of(&self, pair: [u32; 2]) -> u32 {
        self.pairs.binary_search(&pair).map_or(Labels::MISSING, |group| group as u32)
    }
}

impl GroupEncoding {
    /// Learns `terms` that all have one grouping. It also returns each row's group.
    pub fn learn<E: From<Error> + Send>(
        terms: &[&RandomTerm],
        frame: &ModelFrame,
        column_source: &ColumnSource<E>,
        runtime: &Runtime,
    ) -> std::result::Result<(Self, Vec<u32>), E> {
        let (mut own, mut groups) =
            (Self { columns: Vec::new(), effects: Vec::new(), blocks: Vec::new() }, Vec::new());
        for name in &terms[0].group {
            let source = Expr::Name(name.clone());
            let labels = frame.labels(&source)?;
            let (mut ranks, mut levels) = (vec![0; labels.levels().len()], Vec::new());
            for level in labels.occurring() {
                ranks[level] = levels.len() as u32;
                levels.push(labels.levels()[level].clone());
            }
            let codes = labels.codes().iter().map(|&code| ranks[code as usize]);
            let mut column = GroupColumn { source, levels, pairs: Vec::new() };
            groups = if own.columns.is_empty() {
                codes.collect()
            } else {
                let pairs = Vec::from_iter(groups.into_iter().zip(codes).map(<[u32; 2]>::from));
                column.pairs.clone_from(&pairs);
                column.pairs.sort_unstable();
                column.pairs.dedup();
                pairs.into_iter().map(|pair| column.group_of(pair)).collect()
            };
            own.columns.push(column);
        }
        for term in terms {
            let seen = Encoding::survey(
                &term.effects,
                frame,
                None,
                &RowWeights { weights: None, observations: None },
                runtime,
            )?;
            let encoding = Encoding::learn(&term.effects, &seen, column_source, runtime)?;
            let count = encoding.coefficients().len();
            own.blocks.extend(if term.is_correlated { vec![count] } else { vec![1; count] });
            own.effects.push(encoding);
        }
        Ok((own, groups))
    }

    /// Such as `school`, or `school:class`.
    pub fn name(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|own| own.source.label())).join(":")
    }

    /// The number of groups.
    pub fn groups(&self) -> usize {
        self.columns.last().map_or(0, GroupColumn::groups)
    }

    /// A group's label, or its labels with colons between.
    pub fn label(&self, mut group: usize) -> String {
        let mut labels = Vec::new();
        for column in self.columns.iter().rev() {
            let [earlier, level] =
                column.pairs.get(group).map_or([0, group], |pair| pair.map(|own| own as usize));
            labels.insert(0, column.levels[level].as_str());
            group = earlier;
        }
        labels.join(":")
    }

    /// The encodings of its effects.
    pub fn effects(&self) -> &[Encoding] {
        &self.effects
    }

    /// The names of its effects, such as `(Intercept)` and `urban[yes]`.
    pub fn effect_names(&self) -> Vec<String> {
        self.effects.iter().flat_map(Encoding::coefficients).map(|own| own.name).collect()
    }

    /// The columns that name a group.
    pub fn sources(&self) -> impl Iterator<Item = &Expr> {
        self.columns.iter().map(|own| &own.source)
    }

    /// Adds the columns that name a group to `needs`.
    pub fn add_needs(&self, needs: &mut Needs) {
        self.columns.iter().for_each(|own| needs.add_levels(&own.source, &own.levels));
    }

    /// Whether its parts agree, as a loaded one's must.
    pub fn is_valid(&self) -> bool {
        let follows = |[earlier, own]: &[GroupColumn; 2]| {
            !own.pairs.is_empty()
                && own.pairs.iter().all(|pair| {
                    (pair[0] as usize) < earlier.groups() && (pair[1] as usize) < own.levels.len()
                })
        };
        self.columns.first().is_some_and(|first| first.pairs.is_empty() && !first.levels.is_empty())
            && self.columns.array_windows().all(follows)
            && self.effects.iter().all(|own| own.check().is_ok())
            && !self.blocks.is_empty()
            && !self.blocks.contains(&0)
            && self.blocks.iter().try_fold(0usize, |sum, &size| sum.checked_add(size))
                == Some(self.effect_names().len())
    }

    /// For each effect, the column that it multiplies.
    pub fn values(&self, frame: &ModelFrame, runtime: &Runtime) -> Result<Vec<Vec<f64>>> {
        let mut values = Vec::new();
        for encoding in &self.effects {
            let design = encoding.design(frame, runtime)?;
            let wanted = Vec::from_iter(encoding.coefficients().into_iter().map(|own| own.column));
            values.extend(
                design.columns(&wanted).into_iter().map(|own| own.into_values(frame.count())),
            );
        }
        Ok(values)
    }

    /// Each row's group, which is missing for a new one, and a report of those. They are an error
    /// if `unseen` says so.
    pub fn codes(
        &self,
        frame: &ModelFrame,
        unseen: Unseen,
    ) -> Result<(Vec<u32>, Option<NewLevels>)> {
        let mut groups = Vec::new();
        for column in &self.columns {
            let (codes, _) = frame.any_labels(&column.source)?.matched(
                &column.levels,
                &column.source.label(),
                frame,
                unseen,
            )?;
            groups = match column.pairs.is_empty() {
                true => codes.into_owned(),
                false => groups
                    .into_iter()
                    .zip(codes.iter())
                    .map(|(group, &code)| column.group_of([group, code]))
                    .collect(),
            };
        }
        let Some(first) = groups.iter().position(|&group| group == Labels::MISSING) else {
            return Ok((groups, None));
        };
        let text = |source: &Expr| {
            Ok(frame.table().column(&source.label())?.text(frame.row(first)).into_owned())
        };
        let (name, level) =
            (self.name(), self.sources().map(text).collect::<Result<Vec<_>>>()?.join(":"));
        if unseen == Unseen::Error {
            return Err(Error::cell(
                frame.place(first),
                name,
                level,
                "which is a group that the fit never saw",
            ));
        }
        let rows = groups.iter().filter(|&&group| group == Labels::MISSING).count();
        Ok((groups, Some(NewLevels { name, first: level, rows })))
    }

    /// The key of a row's group. If `unseen` ones are averaged, they are one more level.
    pub fn symbolic_key(&self, program: &mut Program, unseen: Unseen) -> Result<Key> {
        let indices = |count: usize| Vec::from_iter((0..count).map(|index| index as f64));
        let mut key = program.key(&self.columns[0].source, &self.columns[0].levels, unseen)?;
        for column in &self.columns[1..] {
            let index = |key: Key| Node::Table(vec![key.clone()], indices(key.levels()));
            let (own, stride) = (
                program.key(&column.source, &column.levels, unseen)?,
                column.levels.len() as f64 + 1.0,
            );
            let pair = program.name(index(key) * stride + index(own));
            let known = column
                .pairs
                .iter()
                .map(|&[earlier, level]| f64::from(earlier) * stride + f64::from(level));
            let group = program.name(index(Key::Number(pair.clone(), known.collect())));
            let group = match unseen {
                Unseen::Blank => group,
                Unseen::Average => group
                    .is_present()
                    .select(&group, pair.is_present().select(column.pairs.len() as f64, f64::NAN)),
                _ => {
                    let is_new = program
                        .name(group.is_present().select(0.0, pair.is_present().select(1.0, 0.0)));
                    group
                        + Node::Abort(
                            is_new.into(),
                            format!("a group of {} that the fit never saw", self.name()),
                        )
                }
            };
            let group = program.name(group);
            key = Key::Number(
                group,
                indices(column.pairs.len() + usize::from(unseen == Unseen::Average)),
            );
        }
        Ok(key)
    }

    /// For each effect, the number that it multiplies.
    pub fn symbolic_values(&self, program: &mut Program, unseen: Unseen) -> Result<Vec<Node>> {
        let mut values = Vec::new();
        for encoding in &self.effects {
            let (first, spans) = (usize::from(encoding.intercept), encoding.spans());
            let count = encoding.coefficients().len();
            let units = Vec::from_iter(
                (first..count).map(|own| (0..count).map(|index| f64::from(index == own)).collect()),
            );
            let (by_unit, _) =
                encoding.symbolic_terms(program, &vec![0.0; count], &units, unseen)?;
            values.extend(encoding.intercept.then_some(Node::Number(1.0)));
            for (index, mut terms) in (first..).zip(by_unit) {
                values.push(program.name(Node::sum(
                    terms.swap_remove(spans.partition_point(|span| span.end <= index)),
                )));
            }
        }
        Ok(values)
    }
}
