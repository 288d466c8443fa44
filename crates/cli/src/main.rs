//! The `oddsfit` command.

fn main() -> std::process::ExitCode {
    oddsfit_cli::run(std::env::args_os()).into()
}
