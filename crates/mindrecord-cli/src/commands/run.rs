//! `mindrecord run` belongs to the Python package, which answers it before this program starts.

use anyhow::Result;

/// Run an unedited MindSpore script, with its datasets on mindrecord's engine
#[derive(clap::Args)]
pub struct Run {
    /// The flags, and the script or `--` and a command
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    line: Vec<std::ffi::OsString>,
}

impl Run {
    pub fn run(self) -> Result<()> {
        let advice = "run needs the Python package; install it beside MindSpore, and use `python -m mindrecord run`";
        Err(mindrecord::Error::Usage(advice.into()).into())
    }
}
