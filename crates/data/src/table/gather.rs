//! Copies of some rows of a table, which are read as the whole was.

use foldhash::HashMap;
use oddsfit_kernels::{Indices, Orientation, Sparse, Values};

use super::{Column, Labels, Table};

impl Table<'_> {
    /// A copy of `rows` of those columns among `names` that it has. The time does not grow with the
    /// other rows.
    #[doc(hidden)]
    pub fn gather(&self, rows: &[usize], names: &[String]) -> Table<'static> {
        let mut indices = Vec::from_iter(names.iter().filter_map(|name| self.position(name).ok()));
        indices.sort_unstable();
        indices.dedup();
        let empty = Table {
            metadata: self.metadata.clone(),
            expected: self.expected.clone(),
            ..Table::with_rows(rows.len())
        };
        indices.into_iter().fold(empty, |table, index| {
            table.with(&self.names[index], self.columns[index].gather(rows))
        })
    }

    /// A copy of some `rows`, which messages still call by their places here.
    #[doc(hidden)]
    pub fn taking(&self, rows: &[usize]) -> Table<'static> {
        let origins = rows.iter().map(|&row| self.place(row)).collect();
        Table { origins, ..self.gather(rows, &self.names) }
    }

    /// Gives each first row of some `pairs` the second's value in the column at `index`.
    #[doc(hidden)]
    pub fn copy_cells(&mut self, index: usize, pairs: impl Iterator<Item = (usize, usize)>) {
        fn copy<T: Copy>(values: &mut [T], pairs: impl Iterator<Item = (usize, usize)>) {
            pairs.for_each(|(row, donor)| values[row] = values[donor]);
        }
        match &mut self.columns[index] {
            Column::Numbers(numbers) => copy(numbers.to_mut(), pairs),
            Column::Labels(labels) => copy(labels.codes.to_mut(), pairs),
            Column::Features(_) | Column::Unusable(_) => {}
        }
        self.ranges[index].take();
    }
}

impl Column<'_> {
    fn gather(&self, rows: &[usize]) -> Column<'static> {
        match self {
            Self::Numbers(numbers) => {
                Column::Numbers(rows.iter().map(|&row| numbers[row]).collect())
            }
            Self::Labels(labels) => Column::Labels(labels.gather(rows)),
            Self::Features(matrix) => Column::Features(gather_sparse(matrix, rows)),
            Self::Unusable(problem) => Column::Unusable(problem.clone()),
        }
    }
}

impl Labels<'_> {
    /// The labels of `rows`. Where there are more levels than rows, only those that occur are kept.
    fn gather(&self, rows: &[usize]) -> Labels<'static> {
        let mut codes = Vec::from_iter(rows.iter().map(|&row| self.codes[row]));
        let mut metadata = self.metadata.clone();
        for found in metadata.type_problem.iter_mut().chain(&mut metadata.level_problem) {
            found.row = found.row.and_then(|own| rows.iter().position(|&row| row == own));
        }
        let levels = if self.levels.len() <= rows.len() {
            self.levels.clone()
        } else {
            let mut kept =
                Vec::from_iter(codes.iter().copied().filter(|&code| code != Self::MISSING));
            kept.sort_unstable();
            kept.dedup();
            let new_codes = HashMap::<u32, u32>::from_iter(kept.iter().copied().zip(0..));
            codes
                .iter_mut()
                .for_each(|code| *code = *new_codes.get(code).unwrap_or(&Self::MISSING));
            kept.iter().map(|&code| self.levels[code as usize].clone()).collect()
        };
        Labels { codes: codes.into(), levels, order: self.order, metadata }
    }

    /// These labels in the given `places` among so many `rows`, whose others are missing.
    #[doc(hidden)]
    pub fn scatter(self, places: impl Iterator<Item = usize>, rows: usize) -> Labels<'static> {
        let mut codes = vec![Self::MISSING; rows];
        places.zip(self.codes.iter()).for_each(|(row, &code)| codes[row] = code);
        Labels {
            codes: codes.into(),
            levels: self.levels,
            order: self.order,
            metadata: self.metadata,
        }
    }
}

fn gather_sparse(matrix: &Sparse, rows: &[usize]) -> Sparse<'static> {
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for &row in rows {
        matrix.for_each(&(row..row + 1), |_, column, value| {
            indices.push(column as i64);
            values.push(value);
        });
        starts.push(indices.len());
    }
    let (indices, values) = (Indices::Wide(indices.into()), Values::Double(values.into()));
    Sparse::new(Orientation::Rows, (rows.len(), matrix.width()), starts, indices, values)
        .expect("the parts were built to agree")
}
