//! Sorts rows into chunks that share no group, so that each chunk's integral stands alone.

use std::ops::Range;

use super::Grouping;
use crate::error::{Error, Result};

/// The most effects that are left in one chunk once the largest grouping is eliminated. They are
/// factored as a dense matrix, which at this size takes 300 MB and some seconds each time.
const MOST_DENSE: usize = 6_000;
/// Chunks take further groups while they have fewer rows than this, and fewer such effects. Rough
/// figures that bear on speed and the order of sums.
const CHUNK_ROWS: Range<usize> = 64..1024;
const CHUNK_DENSE: usize = 24;
/// A small table is cut into about this many chunks, for the threads to share.
const LEAST_CHUNKS: usize = 16;

/// Rows that share no group with any others.
///
/// Its effects u are those of each group of the first grouping, which is the largest, and then the
/// `dense` ones of all other groupings.
#[derive(Default)]
pub(super) struct Chunk {
    pub rows: Range<usize>,
    /// Each group of the first grouping.
    pub groups: Vec<Group>,
    pub dense: usize,
    /// For each row and each column of z, its place in u.
    pub places: Vec<u32>,
    /// For each group in turn, the dense effects that its rows have, in rising order.
    pub touched: Vec<u32>,
    /// For each row and each of its dense effects, the place of that among its group's.
    pub slots: Vec<u32>,
}

/// A group's rows within its chunk, and its part of the chunk's `touched`.
pub(super) struct Group {
    pub rows: Range<usize>,
    pub touched: Range<usize>,
}

pub(super) struct Layout {
    pub chunks: Vec<Chunk>,
    /// For each grouping, each sorted row's group.
    pub codes: Vec<Vec<u32>>,
    /// The number of effects of a group of the first grouping.
    pub eliminated: usize,
    /// Whether each group lies within one of the next grouping.
    pub is_nested: bool,
}

/// `order`, stably sorted by each row's key, which is below `count`.
pub(crate) fn sorted_by(order: &[usize], keys: &[u32], count: usize) -> Vec<usize> {
    let mut next = vec![0; count + 1];
    keys.iter().for_each(|&key| next[key as usize + 1] += 1);
    (0..count).for_each(|key| next[key + 1] += next[key]);
    let mut sorted = vec![0; order.len()];
    for &row in order {
        sorted[next[keys[row] as usize]] = row;
        next[keys[row] as usize] += 1;
    }
    sorted
}

/// For each row, the least group of the first grouping that a chain of shared groups links it to.
pub(crate) fn components(first: &Grouping, others: &[Grouping]) -> Vec<u32> {
    fn root(parents: &mut [u32], mut group: u32) -> u32 {
        while parents[group as usize] != group {
            parents[group as usize] = parents[parents[group as usize] as usize];
            group = parents[group as usize];
        }
        group
    }
    let (first, mut parents) = (&first.codes, Vec::from_iter(0..first.levels as u32));
    for other in others {
        let mut met = vec![None; other.levels];
        for (&own, &code) in first.iter().zip(&other.codes) {
            let pair = [own, *met[code as usize].get_or_insert(own)]
                .map(|group| root(&mut parents, group));
            parents[pair[0].max(pair[1]) as usize] = pair[0].min(pair[1]);
        }
    }
    first.iter().map(|&group| root(&mut parents, group)).collect()
}

impl Layout {
    /// The layout of so many `rows`, and the order that it sorts them in.
    pub fn new(groupings: &[Grouping], rows: usize) -> Result<(Self, Vec<usize>)> {
        let is_nested = groupings.array_windows().all(|[inner, outer]| inner.lies_within(outer));
        let mut order = Vec::from_iter(0..rows);
        for own in &groupings[..if is_nested { groupings.len() } else { 1 }] {
            order = sorted_by(&order, &own.codes, own.levels);
        }
        let components = components(&groupings[0], &groupings[1..]);
        order = sorted_by(&order, &components, groupings[0].levels);
        let codes = groupings.iter().map(|own| order.iter().map(|&row| own.codes[row]).collect());
        let mut layout = Self {
            chunks: Vec::new(),
            codes: codes.collect(),
            eliminated: groupings[0].columns.len(),
            is_nested,
        };

        let least_rows = (rows / LEAST_CHUNKS).clamp(CHUNK_ROWS.start, CHUNK_ROWS.end);
        let mut firsts = Vec::from_iter(groupings.iter().map(|own| vec![u32::MAX; own.levels]));
        let (mut span, mut dense) = (0..0, 0);
        for component in order.chunk_by(|&a, &b| components[a] == components[b]) {
            for (own, firsts) in groupings.iter().zip(&mut firsts).skip(1) {
                for &row in component {
                    let first = &mut firsts[own.codes[row] as usize];
                    if *first == u32::MAX {
                        (*first, dense) = (dense as u32, dense + own.columns.len());
                    }
                }
            }
            if dense > MOST_DENSE {
                return Err(Error::TooCrossed { effects: dense, limit: MOST_DENSE });
            }
            span.end += component.len();
            if span.len() >= least_rows || dense >= CHUNK_DENSE || span.end == rows {
                layout.add_chunk(span.clone(), dense, groupings, &firsts);
                (span.start, dense) = (span.end, 0);
            }
        }
        Ok((layout, order))
    }

    /// `firsts` has, for each later grouping, the first of each group's dense effects.
    fn add_chunk(
        &mut self,
        rows: Range<usize>,
        dense: usize,
        groupings: &[Grouping],
        firsts: &[Vec<u32>],
    ) {
        let runs =
            Vec::from_iter(self.codes[0][rows.clone()].chunk_by(|a, b| a == b).map(<[u32]>::len));
        let (first_dense, mut start) = ((runs.len() * self.eliminated) as u32, 0);
        let mut chunk = Chunk { rows: rows.clone(), dense, ..Chunk::default() };
        let (mut found, mut touched) = (Vec::new(), Vec::new());
        for (group, size) in runs.into_iter().enumerate() {
            found.clear();
            for row in rows.start + start..rows.start + start + size {
                chunk
                    .places
                    .extend((0..self.eliminated).map(|own| (group * self.eliminated + own) as u32));
                for index in 1..groupings.len() {
                    let first = firsts[index][self.codes[index][row] as usize];
                    let own = first..first + groupings[index].columns.len() as u32;
                    chunk.places.extend(own.clone().map(|effect| first_dense + effect));
                    found.extend(own);
                }
            }
            touched.clone_from(&found);
            touched.sort_unstable();
            touched.dedup();
            chunk.slots.extend(
                found.iter().map(|own| touched.partition_point(|other| other < own) as u32),
            );
            let before = chunk.touched.len();
            chunk.touched.extend(&touched);
            chunk
                .groups
                .push(Group { rows: start..start + size, touched: before..chunk.touched.len() });
            start += size;
        }
        self.chunks.push(chunk);
    }
}
