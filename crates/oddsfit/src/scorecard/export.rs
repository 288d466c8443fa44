//! A scorecard as a computation for other systems.

use oddsfit_core::Link;
use oddsfit_data::Expr;
use oddsfit_data::symbolic::{Key, Node, Program, Relation};

use super::{Characteristic, Scorecard};
use crate::error::Result;
use crate::export::{Export, probability};

impl Characteristic {
    /// The points of the ranges from `first` on that `cuts` part, found by halving.
    fn by_range(&self, value: &Node, cuts: &[f64], first: usize) -> Node {
        let middle = cuts.len() / 2;
        cuts.get(middle).map_or(self.points(first as u32).into(), |&cut| {
            value.is(Relation::Less, cut).select(
                self.by_range(value, &cuts[..middle], first),
                self.by_range(value, &cuts[middle + 1..], first + middle + 1),
            )
        })
    }

    fn symbolic(&self, program: &mut Program) -> Result<Node> {
        let ((levels, owners), missing) = (self.levels(), self.points(self.missing()));
        // Only a value that is there equals itself.
        let unless_missing =
            |value: &Node, points: Node| value.is(Relation::Equal, value).select(points, missing);
        if levels.is_empty() {
            let value = program.expression(&self.source)?;
            let value = program.name(value);
            // Text that is no number must not get the points of a gap.
            let legible = match self.source.as_call().map_or(&self.source, |call| call.1) {
                Expr::Name(name) => Node::Legible(name.clone()),
                _ => 0.0.into(),
            };
            let special = |rest: Node, (special, bin): (f64, u32)| {
                value.is(Relation::Equal, special).select(self.points(bin), rest)
            };
            return Ok(unless_missing(
                &value,
                self.specials().into_iter().fold(self.by_range(&value, &self.cuts(), 0), special),
            ) + legible);
        }
        let key = program.key(&self.source, &levels)?;
        let points = Node::Table(
            vec![key.clone()],
            owners.into_iter().map(|bin| self.points(bin)).collect(),
        );
        let name = match &key {
            Key::Text(name, _) => name,
            Key::Number(value, _) => match value {
                Node::Step(step) if let Node::Truth(name) = &program.steps[*step] => name,
                _ => return Ok(unless_missing(value, points)),
            },
        };
        let empty = Node::Table(vec![Key::Text(name.clone(), vec![String::new()])], vec![1.0]);
        Ok(empty.is(Relation::Equal, 1.0).select(missing, points))
    }
}

impl Scorecard {
    /// The scorecard in a form that can be written as SQL or ONNX, with a `score` beside the probability.
    pub fn export(&self) -> Result<Export> {
        let (mut program, (even, unit)) = (Program::default(), self.spec.scale());
        let points = self
            .variables
            .iter()
            .map(|variable| variable.symbolic(&mut program))
            .collect::<Result<_>>()?;
        let score = program.name(Node::sum(points) + self.base_points as f64);
        let chance = probability(&mut program, Link::Logit, (Node::Number(even) - &score) / unit);
        let mut export = Export::binary(program, chance, &self.classes, self.threshold());
        export.numbers.push(("score".into(), score));
        Ok(export)
    }
}
