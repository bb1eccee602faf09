//! The `mindrecord` command.

fn main() -> std::process::ExitCode {
    mindrecord_cli::run(std::env::args_os()).into()
}
