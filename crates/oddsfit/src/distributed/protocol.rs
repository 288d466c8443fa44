//! What a driver asks, and what partitions reply.

use std::borrow::Cow;

use oddsfit_core::{PassAnswer, PassRequest};
use oddsfit_data::{ColumnQuery, ColumnSums, Expr, FillSurvey, Fills};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cells::{CellCounts, CellKey};
use super::raw_sample::RawSample;
use super::row_sample::RowSample;
use crate::error::{Error, Result};
use crate::prepare::EncodingPlan;
use crate::prepare::complete_cases::QueryPurpose;
use crate::prepare::first_pass::FirstPass;
use crate::prepare::separation_evidence::{SeparationEvidence, SeparationQuery};

/// How rows are encoded and sampled. Each later message repeats it, so a rebuilt partition needs no history.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PartitionPlan {
    pub plan: EncodingPlan,
    /// The share of the rows that the driver gets for its warm start.
    pub sample_share: f64,
    pub centres: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum DriverMessage<'a> {
    FillSurvey,
    FirstPass(Option<Cow<'a, Fills>>),
    ColumnQuery { source: Expr, query: ColumnQuery, purpose: QueryPurpose },
    RowSample(Cow<'a, PartitionPlan>),
    Pass(Cow<'a, PartitionPlan>, PassRequest),
    CellCounts,
    CellPass(Cow<'a, PartitionPlan>, PassRequest, Cow<'a, [CellKey]>),
    SeparationEvidence(Cow<'a, PartitionPlan>, SeparationQuery),
    RawSample { names: Vec<String>, share: f64 },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// From a part without rows.
    Nothing,
    /// With the names of the table's columns.
    FillSurvey(FillSurvey, Vec<String>),
    FirstPass(Box<FirstPass>),
    ColumnQuery(ColumnSums),
    RowSample(Box<RowSample>),
    Pass(PassAnswer),
    CellCounts(CellCounts),
    SeparationEvidence(SeparationEvidence),
    RawSample(RawSample),
}

impl Reply {
    /// This reply together with that of later rows.
    pub fn merged(mut self, other: Self) -> Result<Self> {
        match (&mut self, other) {
            (_, Self::Nothing) => {}
            (Self::Nothing, other) => self = other,
            (Self::FillSurvey(own, _), Self::FillSurvey(other, _)) => own.merge(other)?,
            (Self::FirstPass(own), Self::FirstPass(other)) => own.merge(*other)?,
            (Self::ColumnQuery(own), Self::ColumnQuery(other)) => own.merge(other),
            (Self::RowSample(own), Self::RowSample(other)) => own.merge(*other),
            (Self::Pass(own), Self::Pass(other)) => own.merge(other),
            (Self::SeparationEvidence(own), Self::SeparationEvidence(other)) => own.merge(other),
            (Self::CellCounts(own), Self::CellCounts(other)) => own.merge(other),
            (Self::RawSample(own), Self::RawSample(other)) => own.merge(other),
            _ => return Err(protocol_error()),
        }
        Ok(self)
    }

    /// Serializes a reply, or an error's message.
    pub fn pack(reply: Result<Self>) -> Vec<u8> {
        pack(&reply.map_err(|error| match &error {
            Error::Table(cause) if cause.place().is_some() => {
                error.message() + ". Rows are counted within each partition"
            }
            _ => error.message(),
        }))
    }

    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        unpack::<std::result::Result<Self, oddsfit_data::Message>>(bytes)?.map_err(Error::Data)
    }
}

pub(super) fn protocol_error() -> Error {
    Error::Data("the driver and a worker do not understand one another; install the same oddsfit on every machine".into())
}

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) fn pack(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(&(VERSION, value)).expect("every list has a known length")
}

pub(super) fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let body =
        postcard::take_from_bytes::<&str>(bytes).ok().filter(|(version, _)| *version == VERSION);
    body.and_then(|(_, body)| postcard::from_bytes(body).ok()).ok_or_else(protocol_error)
}

/// One reply from those of several partitions to the same message. They may merge in any tree.
pub fn merge_replies(replies: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    Reply::pack(
        replies
            .into_iter()
            .try_fold(Reply::Nothing, |all, reply| all.merged(Reply::unpack(reply.as_ref())?)),
    )
}
