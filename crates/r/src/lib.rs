//! The native half of the R package. It translates arguments, results and errors, and computes nothing.
//!
//! A model crosses as the bytes of its file, so `saveRDS` and forked workers need no special care.

mod commands;
mod reply;
mod table;
mod values;

use oddsfit::Saved;
use savvy::{ListSexp, RawSexp, Sexp, savvy};

use self::commands::Call;
use self::reply::{Failure, Reply};
use self::table::Data;
use self::values::from_r;

/// Runs one `command`. A problem comes back as a value, which R raises as a condition.
#[savvy]
fn oddsfit_call(
    command: &str,
    models: ListSexp,
    data: Sexp,
    options: Sexp,
    arguments: Sexp,
) -> savvy::Result<Sexp> {
    let run = || -> Result<Reply, Failure> {
        let model = |own: Sexp| Ok(Saved::from_bytes(RawSexp::try_from(own)?.as_slice())?);
        let models = models.values_iter().map(model).collect::<Result<_, Failure>>()?;
        Call {
            models,
            data: Data::new(data)?,
            options: from_r(options)?,
            arguments: from_r(arguments)?,
        }
        .run(command)
    };
    run().or_else(Failure::into_reply)?.into_r()
}
