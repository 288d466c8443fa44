//! A sample of the rows before their encoding, from which the driver takes a fit's baseline.

use oddsfit_data::{Column, Schema, Table};
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use crate::drift::population::RowWeights;
use crate::drift::sample::Sample;
use crate::error::Result;
use crate::spec::Spec;

#[derive(Serialize, Deserialize)]
enum Cells {
    Numbers(Vec<f64>),
    /// An empty one is missing.
    Labels(Vec<String>),
}

impl Cells {
    fn of(column: &Column, rows: usize) -> Self {
        match column {
            Column::Numbers(numbers) => Self::Numbers(numbers.to_vec()),
            _ => Self::Labels(texts(column, rows)),
        }
    }

    fn into_texts(self) -> Vec<String> {
        match self {
            Self::Numbers(numbers) => texts(&Column::Numbers(numbers[..].into()), numbers.len()),
            Self::Labels(labels) => labels,
        }
    }

    /// A part in which a column of labels has no value holds it as numbers.
    fn append(&mut self, other: Self) {
        *self = match (std::mem::replace(self, Self::Numbers(Vec::new())), other) {
            (Self::Numbers(mut own), Self::Numbers(more)) => {
                own.extend(more);
                Self::Numbers(own)
            }
            (own, more) => {
                let mut texts = own.into_texts();
                texts.extend(more.into_texts());
                Self::Labels(texts)
            }
        }
    }
}

fn texts(column: &Column, rows: usize) -> Vec<String> {
    (0..rows).map(|row| column.text(row).into_owned()).collect()
}

/// A [`Sample`] that can be sent and merged.
#[derive(Serialize, Deserialize)]
pub(super) struct RawSample {
    columns: Vec<(String, Cells)>,
    weights: Vec<f64>,
    size: f64,
    is_whole: bool,
}

impl RawSample {
    /// A `share` of the rows of one `part` of the table, in the columns `names`.
    pub fn draw(
        spec: &Spec,
        table: &Table,
        names: &[String],
        share: f64,
        part: usize,
    ) -> Result<Self> {
        let size = (share * table.rows() as f64).ceil() as usize;
        let Sample { table, weights, is_whole } =
            Sample::draw(spec, table, names, size, part as u64)?;
        let column =
            |name: &String| Ok((name.clone(), Cells::of(table.column(name)?, table.rows())));
        let columns = table.names().iter().map(column).collect::<Result<_>>()?;
        Ok(Self { columns, weights: weights.each, size: weights.size, is_whole })
    }

    pub fn merge(&mut self, other: Self) {
        self.columns.iter_mut().zip(other.columns).for_each(|(own, more)| own.1.append(more.1));
        self.weights.extend(other.weights);
        self.size += other.size;
        self.is_whole &= other.is_whole;
    }

    /// The sample, as a model with this `schema` reads it.
    pub fn into_sample(self, schema: &Schema, runtime: &Runtime) -> Result<Sample> {
        let add = |table: Table<'static>, (name, cells): (String, Cells)| match cells {
            Cells::Numbers(numbers) => table.numbers(&name, numbers),
            Cells::Labels(labels) => table.labels(&name, labels),
        };
        let table = self.columns.into_iter().fold(Table::with_rows(self.weights.len()), add);
        let rows = Vec::from_iter(0..table.rows());
        Ok(Sample {
            table: table.conformed(schema, runtime)?.gather(&rows, table.names()),
            weights: RowWeights { each: self.weights, size: self.size },
            is_whole: self.is_whole,
        })
    }
}
