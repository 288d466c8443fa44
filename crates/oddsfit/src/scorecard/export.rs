//! A scorecard as a computation for other systems.

use oddsfit_core::Link;
use oddsfit_data::Unseen;
use oddsfit_data::symbolic::{Node, Program, Relation};

use super::Scorecard;
use super::performance::band_name;
use super::variable::{Characteristic, NO_BIN};
use crate::error::Result;
use crate::export::Export;
use crate::family::inverse_link::symbolic_probability;

impl Characteristic {
    fn symbolic(&self, program: &mut Program, unseen: Unseen) -> Result<Node> {
        let (levels, owners) = self.levels();
        let points = if levels.is_empty() {
            let value = program.expression(&self.source)?;
            let (value, bounds) = (program.name(value), self.bounds());
            let points = Vec::from_iter((0..=bounds.len() as u32).map(|bin| self.points(bin)));
            let special = |rest: Node, (special, bin): (f64, u32)| {
                value.is(Relation::Equal, special).select(self.points(bin), rest)
            };
            let ranges = value.by_range(Relation::Less, &bounds, &points);
            value.is_present().select(self.specials().into_iter().fold(ranges, special), f64::NAN)
        } else {
            let otherwise = Some(self.unseen_bin(unseen)).filter(|&bin| bin != NO_BIN);
            // A key for averaging has one more level, whatever points that then gets.
            let unseen = if otherwise.is_some() { Unseen::Average } else { unseen };
            let bins = owners.into_iter().chain(otherwise);
            Node::Table(
                vec![program.key(&self.source, &levels, unseen)?],
                bins.map(|bin| self.points(bin)).collect(),
            )
        };
        Ok(program
            .missing(&self.source)?
            .is(Relation::Equal, 1.0)
            .select(self.points(self.missing()), points))
    }
}

impl Scorecard {
    /// The scorecard in a form that can be written as SQL or ONNX, with the columns of its predictions.
    pub fn export(&self) -> Result<Export> {
        Ok(self.symbolic()?.0)
    }

    /// The same with the columns of [`Self::explain`].
    pub fn export_explained(&self) -> Result<Export> {
        let (mut export, points) = self.symbolic()?;
        export.numbers.extend(self.variables.iter().map(Characteristic::points_column).zip(points));
        Ok(export)
    }

    /// The ordinary export, and each variable's points in it.
    fn symbolic(&self) -> Result<(Export, Vec<Node>)> {
        let (mut program, (even, unit)) = (Program::new(&self.schema), self.spec.scale());
        let named = |variable: &Characteristic| {
            let points = variable.symbolic(&mut program, self.unseen)?;
            Ok(program.name(points))
        };
        let points = self.variables.iter().map(named).collect::<Result<Vec<_>>>()?;
        let score = program.name(Node::sum(points.clone()) + self.base_points as f64);
        let probability =
            symbolic_probability(&mut program, Link::Logit, (Node::Number(even) - &score) / unit);
        let mut export = Export::binary(program, probability, &self.classes, self.threshold());
        if let Some(limits) = &self.spec.bands {
            let reached = |&limit: &f64| Node::Number(limit).is(Relation::AtMost, &score);
            let tests = limits.iter().rev().map(reached).chain([score.is_present()]);
            export.texts.push(("band".into(), tests.zip((0..).map(band_name)).collect()));
        }
        export.numbers.push(("score".into(), score));
        if self.reason_count() > 0 {
            let shortfall = |(variable, points): (&Characteristic, &Node)| {
                (variable.name.clone(), Node::Number(variable.best_points()) - points)
            };
            let shortfalls = self.variables.iter().zip(&points).map(shortfall).collect();
            export.add_reasons(shortfalls, self.reason_count());
        }
        Ok((export, points))
    }
}
