//! The commands, one to a file.

mod cat;
mod check;
mod convert;
mod diff;
mod edit;
mod export;
mod info;
mod merge;
mod mv;
mod preview;
mod repair;
mod run;
mod split;
mod stats;
mod verify;

use anyhow::Result;

use crate::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Run),
    Convert(Box<convert::Convert>),
    Export(export::Export),
    Info(info::Info),
    Cat(cat::Cat),
    Stats(stats::Stats),
    Preview(preview::Preview),
    Edit(Box<edit::Edit>),
    Split(split::Split),
    Merge(merge::Merge),
    Diff(diff::Diff),
    Check(check::Check),
    Verify(verify::Verify),
    Repair(repair::Repair),
    Mv(mv::Mv),
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Run(command) => command.run()?,
            Self::Convert(command) => command.run()?,
            Self::Export(command) => command.run()?,
            Self::Info(command) => command.run()?,
            Self::Cat(command) => command.run()?,
            Self::Stats(command) => command.run()?,
            Self::Preview(command) => command.run()?,
            Self::Edit(command) => command.run()?,
            Self::Split(command) => command.run()?,
            Self::Merge(command) => command.run()?,
            Self::Mv(command) => command.run()?,
            Self::Diff(command) => return command.run(),
            Self::Check(command) => return command.run(),
            Self::Verify(command) => return command.run(),
            Self::Repair(command) => return command.run(),
        }
        Ok(Exit::Success)
    }
}

fn names(paths: &[std::path::PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.display().to_string()).collect()
}

/// `a`, or `a0 ... a9 (10 shards)`
fn shard_range(paths: &[std::path::PathBuf]) -> String {
    match &names(paths)[..] {
        [first, .., last] => format!("{first} ... {last} ({} shards)", paths.len()),
        names => names.concat(),
    }
}
