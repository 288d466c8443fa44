//! One worker's rows, kept in spill files, and its replies to the driver.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use oddsfit_data::Table;
use oddsfit_data::spill_file::{SpillFile, View};
use oddsfit_kernels::Runtime;

use super::cells::{CellCounts, numbered};
use super::encoded_part::{EncodedPart, Views};
use super::protocol::{DriverMessage, PartitionPlan, Reply, protocol_error, unpack};
use super::raw_sample::RawSample;
use super::row_sample::RowSample;
use crate::error::{Error, Result};
use crate::prepare::complete_cases::CompleteCases;
use crate::prepare::first_pass::FirstPass;
use crate::prepare::model_data::ModelData;
use crate::prepare::separation_evidence::SeparationEvidence;
use crate::spec::Spec;

/// The rows that one worker holds, for one fit. See [`Workers`](super::Workers).
pub struct Partition {
    path: Option<PathBuf>,
    tables: SpillFile,
    /// The encoded parts, and last a record with their [`RowSample`].
    encoded: Mutex<Option<Arc<SpillFile>>>,
}

impl fmt::Debug for Partition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Partition")
            .field("path", &self.path)
            .field("tables", &self.tables.count())
            .field("bytes", &self.tables.bytes())
            .finish_non_exhaustive()
    }
}

/// Says where a spill file failed, which is usually for lack of disk space.
fn spill_error(path: Option<&Path>) -> impl Fn(std::io::Error) -> Error + Sync {
    move |cause| {
        let advice = format!(
            "cannot keep the rows in a temporary file ({cause}); make room there, or set TMPDIR to a folder that has it"
        );
        Error::io(
            path.map_or_else(std::env::temp_dir, Into::into),
            std::io::Error::new(cause.kind(), advice),
        )
    }
}

impl Partition {
    /// Writes `tables` to a temporary file, which is gone when the partition is. With a `path`, that
    /// file and others named after it stay for the caller to remove, so other processes can reopen them.
    pub fn new<'a>(
        mut tables: impl Iterator<Item = Result<Table<'a>>>,
        path: Option<&Path>,
    ) -> Result<Self> {
        let tables = SpillFile::write(path, spill_error(path), |spill_file| {
            // One table is written while the next is read.
            let (sender, receiver) = std::sync::mpsc::sync_channel::<Table>(0);
            std::thread::scope(|scope| {
                let writer = scope
                    .spawn(|| receiver.into_iter().map(|table| table.shelve(spill_file)).collect());
                let read = tables
                    .by_ref()
                    .map_while(|table| table.map(|table| sender.send(table).ok()).transpose())
                    .collect::<Result<()>>();
                drop(sender);
                let written: std::io::Result<_> = writer.join().expect("writing does not panic");
                read.and(written.map_err(spill_error(path)))
            })
        })?;
        Ok(Self { path: path.map(Into::into), tables, encoded: Mutex::default() })
    }

    /// The partition that was written to `path`, if this machine has it.
    pub fn reopen(path: &Path) -> Result<Option<Self>> {
        let tables = SpillFile::reopen(path).map_err(|source| Error::io(path, source))?;
        Ok(tables.map(|tables| Self { path: Some(path.into()), tables, encoded: Mutex::default() }))
    }

    /// Replies to a driver's message. Any error travels in the reply.
    pub fn reply(&self, message: &[u8], runtime: &Runtime) -> Vec<u8> {
        Reply::pack(unpack(message).and_then(|(spec, message): (String, DriverMessage)| {
            self.answer(
                &serde_json::from_str(&spec).map_err(|_| protocol_error())?,
                &message,
                runtime,
            )
        }))
    }

    pub(super) fn bytes(&self) -> usize {
        self.tables.bytes()
    }

    fn view(&self, spill_file: &SpillFile, index: usize) -> Result<View> {
        spill_file.view(index).map_err(spill_error(self.path.as_deref()))
    }

    /// Runs `work` on the rows that the fit uses of one table.
    fn with_complete_cases(
        &self,
        spec: &Spec,
        index: usize,
        runtime: &Runtime,
        work: impl FnOnce(&mut CompleteCases, &View) -> Result<Reply>,
    ) -> Result<Reply> {
        let view = self.view(&self.tables, index)?;
        let table = Table::unshelve(&view).map_err(|_| protocol_error())?;
        if table.rows() == 0 {
            return Ok(Reply::Nothing);
        }
        work(&mut CompleteCases::new(spec, &table, None, runtime)?, &view)
    }

    fn with_model_data(
        &self,
        spec: &Spec,
        partition_plan: &PartitionPlan,
        index: usize,
        runtime: &Runtime,
        work: impl FnOnce(ModelData, &CompleteCases, &View) -> Result<Reply>,
    ) -> Result<Reply> {
        self.with_complete_cases(spec, index, runtime, |cases, view| {
            if cases.frame.count() == 0 {
                return Ok(Reply::Nothing);
            }
            let observed =
                partition_plan.plan.coding.apply(spec, &cases.formula.response, &cases.frame)?;
            work(
                partition_plan.plan.model_data(spec, &cases.frame, observed, runtime)?,
                cases,
                view,
            )
        })
    }

    /// The encoded rows, which are made when they are first wanted.
    fn encoded(
        &self,
        spec: &Spec,
        partition_plan: &PartitionPlan,
        runtime: &Runtime,
    ) -> Result<Arc<SpillFile>> {
        let mut encoded = self.encoded.lock().unwrap_or_else(PoisonError::into_inner);
        let path = self.path.as_ref().map(|path| path.with_added_extension("blocks"));
        let (path, failed) = (path.as_deref(), spill_error(path.as_deref()));
        if let (None, Some(path)) = (&*encoded, path) {
            *encoded = SpillFile::reopen(path).map_err(&failed)?.map(Arc::new);
        }
        if let Some(encoded) = &*encoded {
            return Ok(encoded.clone());
        }
        let spill_file = SpillFile::write(path, &failed, |spill_file| {
            let entries = Mutex::new(vec![None; self.tables.count()]);
            let sample =
                fold(self.tables.count(), &runtime.stage("encoding"), |index, runtime| {
                    self.with_model_data(
                        spec,
                        partition_plan,
                        index,
                        runtime,
                        |model_data, _, view| {
                            let entry = EncodedPart::spill(&model_data, index, view, spill_file)
                                .map_err(&failed)?;
                            entries.lock().unwrap_or_else(PoisonError::into_inner)[index] =
                                Some(entry);
                            Ok(Reply::RowSample(
                                RowSample::of(
                                    &model_data,
                                    partition_plan.sample_share,
                                    spec.settings().seed.wrapping_add(index as u64),
                                    runtime,
                                )?
                                .into(),
                            ))
                        },
                    )
                })?;
            let entries =
                entries.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().flatten();
            Ok(entries.chain([spill_file.append(|_| Ok(sample)).map_err(&failed)?]).collect())
        })?;
        Ok(encoded.insert(spill_file.into()).clone())
    }

    pub(super) fn answer(
        &self,
        spec: &Spec,
        message: &DriverMessage,
        runtime: &Runtime,
    ) -> Result<Reply> {
        let tables = self.tables.count();
        match message {
            DriverMessage::FillSurvey => fold(tables, runtime, |index, runtime| {
                self.with_complete_cases(spec, index, runtime, |rows, _| {
                    Ok(Reply::FillSurvey(
                        rows.fill_survey(spec, runtime)?,
                        rows.frame.table().names().to_vec(),
                    ))
                })
            }),
            DriverMessage::FirstPass(fills) => fold(tables, runtime, |index, runtime| {
                self.with_complete_cases(spec, index, runtime, |rows, _| {
                    fills.iter().for_each(|fills| fills.apply(&mut rows.formula));
                    Ok(Reply::FirstPass(FirstPass::of(spec, rows, true, runtime)?.into()))
                })
            }),
            DriverMessage::ColumnQuery { source, query, purpose } => {
                fold(tables, runtime, |index, runtime| {
                    self.with_complete_cases(spec, index, runtime, |rows, _| {
                        rows.answer(spec, source, query, *purpose).map(Reply::ColumnQuery)
                    })
                })
            }
            DriverMessage::RawSample { names, share } => fold(tables, runtime, |index, _| {
                let view = self.view(&self.tables, index)?;
                match Table::unshelve(&view).map_err(|_| protocol_error())? {
                    table if table.rows() == 0 => Ok(Reply::Nothing),
                    table => {
                        RawSample::draw(spec, &table, names, *share, index).map(Reply::RawSample)
                    }
                }
            }),
            DriverMessage::RowSample(partition_plan) => {
                let encoded = self.encoded(spec, partition_plan, runtime)?;
                self.view(&encoded, encoded.count() - 1)?.header().map_err(|_| protocol_error())
            }
            DriverMessage::Pass(partition_plan, request) => {
                let encoded = self.encoded(spec, partition_plan, runtime)?;
                fold(encoded.count() - 1, runtime, |index, runtime| {
                    let view = self.view(&encoded, index)?;
                    let part: EncodedPart = view.header().map_err(|_| protocol_error())?;
                    let views = Views(&self.view(&self.tables, part.table)?, &view);
                    Ok(Reply::Pass(part.with_rows(
                        &views,
                        &partition_plan.centres,
                        |data, frequency_weights| {
                            request.answer(data, frequency_weights, &[], runtime)
                        },
                    )?))
                })
            }
            DriverMessage::CellCounts => fold(tables, runtime, |index, runtime| {
                self.with_complete_cases(spec, index, runtime, |rows, _| {
                    CellCounts::of(spec, &rows.frame).map(Reply::CellCounts)
                })
            }),
            DriverMessage::CellPass(plan, request, keys) => {
                fold(tables, runtime, |index, runtime| {
                    self.with_model_data(spec, plan, index, runtime, |mut own, rows, _| {
                        own.design.set_centres(&plan.centres);
                        let (data, cells) = (
                            own.dataset(&own.observed.outcome),
                            numbered(spec, &rows.frame, keys)?,
                        );
                        Ok(Reply::Pass(request.answer(data, None, &cells, runtime)?))
                    })
                })
            }
            DriverMessage::SeparationEvidence(partition_plan, query) => {
                fold(tables, runtime, |index, runtime| {
                    self.with_model_data(
                        spec,
                        partition_plan,
                        index,
                        runtime,
                        |mut model_data, rows, _| {
                            model_data.design.set_centres(&partition_plan.centres);
                            let family = spec.likelihood_family(model_data.observed.classes.len());
                            let likelihood = model_data.likelihood(
                                &model_data.observed.outcome,
                                &*family,
                                runtime,
                            );
                            SeparationEvidence::gather(
                                query,
                                &model_data,
                                &likelihood,
                                Some((&partition_plan.plan.encoding, &rows.frame)),
                            )
                            .map(Reply::SeparationEvidence)
                        },
                    )
                })
            }
        }
    }
}

/// Merges the replies of `count` records in their order. Each thread takes one run of them.
fn fold(
    count: usize,
    runtime: &Runtime,
    reply: impl Fn(usize, &Runtime) -> Result<Reply> + Sync,
) -> Result<Reply> {
    let (runs, serial) = (runtime.threads(), runtime.serial().unreported());
    let run = |run: usize| {
        (count * run / runs..count * (run + 1) / runs).try_fold(Reply::Nothing, |all, index| {
            runtime.poll(index * runs, if run == 0 { count } else { 0 })?;
            all.merged(reply(index, &serial)?)
        })
    };
    runtime
        .unreported()
        .map(0..runs, run)?
        .into_iter()
        .try_fold(Reply::Nothing, |all, run| all.merged(run?))
}
