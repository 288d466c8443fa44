//! The cells of remote rows: those that are alike in the columns of clusters and of a survey's design.
//!
//! The driver learns the design from the list of cells as it would from rows, and then asks for
//! each cell's sums.

use std::collections::BTreeMap;

use oddsfit_data::{ModelFrame, Table};
use serde::{Deserialize, Serialize};

use super::protocol::protocol_error;
use crate::error::Result;
use crate::prepare::dependence::{Dependence, Sampled};
use crate::spec::Spec;

/// A cell's value in each of the columns.
pub(super) type CellKey = Vec<String>;

/// Each cell's rows, and how many of them are fitted.
#[derive(Serialize, Deserialize)]
pub(super) struct CellCounts(BTreeMap<CellKey, [usize; 2]>);

/// Each row's cell, and the cells' keys.
fn cells_of(spec: &Spec, frame: &ModelFrame) -> Result<(Vec<u32>, Vec<CellKey>)> {
    let names = spec.design_columns();
    let columns = names.iter().map(|name| frame.table().column(name));
    let (columns, (codes, count)) =
        (columns.collect::<oddsfit_data::Result<Vec<_>>>()?, frame.groups(&names)?);
    let mut keys = vec![CellKey::new(); count];
    for (position, &code) in codes.iter().enumerate() {
        let key = &mut keys[code as usize];
        if key.is_empty() {
            key.extend(columns.iter().map(|column| column.text(frame.row(position)).into_owned()));
        }
    }
    Ok((codes, keys))
}

/// The place of each row's cell among the sorted `keys`.
pub(super) fn numbered(spec: &Spec, frame: &ModelFrame, keys: &[CellKey]) -> Result<Vec<u32>> {
    let (codes, own) = cells_of(spec, frame)?;
    let places = own.iter().map(|key| keys.binary_search(key).map_err(|_| protocol_error()));
    let places = places.collect::<Result<Vec<_>>>()?;
    Ok(codes.into_iter().map(|code| places[code as usize] as u32).collect())
}

impl CellCounts {
    /// The cells of a part of the table, whose `fitted` rows are given.
    pub fn of(spec: &Spec, fitted: &ModelFrame) -> Result<Self> {
        let sampled = Sampled::of(spec, fitted)?;
        let (codes, keys) = cells_of(spec, &sampled.frame)?;
        let mut counts = vec![[0; 2]; keys.len()];
        codes
            .iter()
            .zip(sampled.counts)
            .for_each(|(&code, more)| add(&mut counts[code as usize], more));
        Ok(Self(keys.into_iter().zip(counts).collect()))
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, more)| add(self.0.entry(key).or_default(), more));
    }

    /// The dependence among the cells that have fitted rows, and their keys.
    pub fn dependence<'a>(self, spec: &Spec) -> Result<(Dependence<'a>, Vec<CellKey>)> {
        let mut table = Table::with_rows(self.0.len());
        for (index, name) in spec.design_columns().iter().enumerate() {
            // One column may name both the strata and a part of the clusters.
            if !table.names().contains(name) {
                table = table.labels(name, self.0.keys().map(|key| &key[index]));
            }
        }
        let counts = Vec::from_iter(self.0.values().copied());
        let fitted = (0..counts.len()).filter(|&cell| counts[cell][1] > 0).collect();
        let dependence = Dependence::new(
            spec,
            &Sampled { frame: ModelFrame::having(&table, [])?, counts, fitted },
        )?;
        Ok((
            dependence,
            self.0.into_iter().filter(|cell| cell.1[1] > 0).map(|cell| cell.0).collect(),
        ))
    }
}

fn add(counts: &mut [usize; 2], more: [usize; 2]) {
    *counts = [counts[0] + more[0], counts[1] + more[1]];
}
