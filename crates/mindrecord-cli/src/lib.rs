//! The `mindrecord` command as a library, so that the Python package carries the same program.
#![forbid(unsafe_code)]

mod arguments;
mod commands;
mod html;
mod shown;
mod summary;
mod terminal;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Parser;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::commands::Command;
pub use crate::html::head_as_html;
pub use crate::terminal::Bar;

/// How a command ended, as its exit code.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Success = 0,
    Failure = 1,
    Usage = 2,
    /// A salvage worked, but rows were lost.
    Loss = 3,
    Interrupted = 130,
}

const AFTER_HELP: &str = "\
Examples:
  mindrecord convert photos/ photos.mindrecord
  mindrecord info photos.mindrecord
  mindrecord cat photos.mindrecord --columns file_name,label --where 'label == 3' -n 5
  mindrecord preview photos.mindrecord

Exit codes: 0 success, 1 failure or damage, 2 wrong usage, 3 salvaged with losses, 130 interrupted.";

/// Convert, inspect, edit and repair MindRecord datasets.
#[derive(Parser)]
#[command(name = "mindrecord", bin_name = "mindrecord", version, after_help = AFTER_HELP, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Runs a command line, whose first item is the program's name, and returns the exit code.
///
/// It takes over SIGINT and SIGTERM for good, so that an interrupted command can clear up. Call it from a
/// program that ends afterwards.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(message) => {
            // Help that cannot be printed has no reader.
            let _ = message.print();
            return if message.use_stderr() { Exit::Usage } else { Exit::Success } as u8;
        }
    };
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // A second signal ends the process at once. Without handlers the first does, which loses nothing either.
        let _ = signal_hook::flag::register_conditional_shutdown(signal, Exit::Interrupted as i32, stop.clone());
        let _ = signal_hook::flag::register(signal, stop.clone());
    }
    let outcome = mindrecord::interruptible(move || stop.load(Ordering::Relaxed), || cli.command.run());
    outcome.unwrap_or_else(|error| report(&error)) as u8
}

fn report(error: &anyhow::Error) -> Exit {
    use mindrecord::Error::{Exists, Interrupted, Io, Schema, Usage};
    let converter = error.downcast_ref::<mindrecord_convert::Error>();
    let mut hint = "";
    let library = match converter {
        Some(mindrecord_convert::Error::Dataset(inner)) => Some(inner),
        _ => error.downcast_ref(),
    };
    let exit = match (library, converter) {
        // Whoever read the output has seen enough.
        (Some(Io { cause, .. }), _) if cause.kind() == ErrorKind::BrokenPipe => return Exit::Success,
        (Some(Interrupted), _) => Exit::Interrupted,
        (Some(Usage(_) | Schema(_)), _) | (_, Some(mindrecord_convert::Error::Usage(_))) => Exit::Usage,
        (Some(Exists { .. }), _) => {
            hint = " with --overwrite";
            Exit::Failure
        }
        _ => Exit::Failure,
    };
    terminal::tell("error", &format!("{error:#}{hint}"));
    exit
}
