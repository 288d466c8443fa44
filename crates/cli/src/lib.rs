//! The `oddsfit` command, as a library so that the Python package can offer it too.
//! It translates arguments and errors, and computes nothing.

mod arguments;
mod commands;
mod fit_options;
mod learn;
mod options;
mod output;
mod paper;
mod progress;
mod scorecard;
mod values;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};

use clap::Parser;
use oddsfit::Error;

/// Lets Ctrl-C or a termination end the process as it would have, but without a half-written file left behind.
#[cfg(unix)]
fn tidy_on_signals() {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) else { return };
    std::thread::spawn(move || {
        for signal in &mut signals {
            let _held = oddsfit::discard_unfinished();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}

/// Runs the command and returns its exit code: 0 for a result, 1 for a problem with the data or
/// the fit, and 2 for a wrong call.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match arguments::Command::try_parse_from(arguments) {
        Ok(command) => command,
        Err(message) => {
            // A closed pipe, as in `--help | head`, is no failure.
            let _ = message.print();
            return message.exit_code() as u8;
        }
    };
    #[cfg(unix)]
    tidy_on_signals();
    match commands::run(command) {
        Ok(()) => 0,
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => 0,
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "error: {error}");
            if matches!(error, Error::Usage(_)) { 2 } else { 1 }
        }
    }
}
