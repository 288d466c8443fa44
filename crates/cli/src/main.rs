//! The `oddsfit` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    oddsfit_cli::run(std::env::args_os()).into()
}
