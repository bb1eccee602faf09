//! Standard input and pipes are copied to files, since a source may be read more than once.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use tempfile::TempDir;

use crate::error::{At, Result};
use crate::files;

/// The copy and its folder, unless the path is a file or a folder.
pub(super) fn copy(path: &Path) -> Result<Option<(TempDir, PathBuf)>> {
    let is_stdin = path == Path::new("-");
    if !is_stdin && !fs::metadata(path).is_ok_and(|about| !about.is_file() && !about.is_dir()) {
        return Ok(None);
    }
    let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
    let copy = folder.path().join(if is_stdin { "stdin".into() } else { files::name(path) });
    let mut file = File::create(&copy).at(&copy)?;

    // Opening and reading wait for the other end, and cannot be interrupted. So they have a thread that can be left.
    let ((parts, received), pipe) = (sync_channel(4), path.to_owned());
    let read = move || {
        let outcome = if is_stdin {
            forward(io::stdin(), &parts)
        } else {
            File::open(pipe).and_then(|pipe| forward(pipe, &parts))
        };
        outcome.or_else(|cause| parts.send(Err(cause)))
    };
    std::thread::Builder::new().name("mindrecord-pipe".into()).spawn(read).at(path)?;
    loop {
        mindrecord::check_interrupt()?;
        match received.recv_timeout(Duration::from_millis(50)) {
            Ok(part) => file.write_all(&part.at(path)?).at(&copy)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(Some((folder, copy))),
        }
    }
}

fn forward(mut pipe: impl Read, parts: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
    loop {
        let part = files::read_up_to(&mut pipe, files::BUFFER)?;
        let is_last = part.len() < files::BUFFER;
        if parts.send(Ok(part)).is_err() || is_last {
            return Ok(());
        }
    }
}
