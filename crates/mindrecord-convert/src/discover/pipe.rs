//! Standard input and pipes are copied to files, since a source may be read more than once.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use mindrecord::pool;

use crate::ConvertOptions;
use crate::error::{At, Error, Result};
use crate::io::files;
use crate::io::scratch::ScratchFolder;

/// While a key is set the copy is in memory. This is twice what an encrypted dataset can hold.
const LONGEST_IN_MEMORY: usize = 8 << 30;

/// The copy and its folder, unless the path is a file or a folder.
pub(super) fn copy(path: &Path, options: &ConvertOptions) -> Result<Option<(ScratchFolder, PathBuf)>> {
    let is_stdin = path == Path::new("-");
    if !is_stdin && !fs::metadata(path).is_ok_and(|about| !about.is_file() && !about.is_dir()) {
        return Ok(None);
    }
    let mut folder = ScratchFolder::new(options)?;
    let name = if is_stdin { "stdin".into() } else { files::name(path) };
    let copy = folder.path().join(&name);
    let mut file = folder.create(&name).at(&copy)?;

    // Opening and reading wait for the other end, and cannot be interrupted. So they are a task that can be left.
    let (chunks, received) = sync_channel(4);
    let pipe = path.to_owned();
    let read = move || {
        let outcome = if is_stdin {
            forward(io::stdin(), &chunks)
        } else {
            File::open(pipe).and_then(|pipe| forward(pipe, &chunks))
        };
        outcome.or_else(|cause| chunks.send(Err(cause)))
    };
    pool::spawn(read).at(path)?;
    let mut length = 0;
    loop {
        mindrecord::check_interrupt()?;
        let chunk = match received.recv_timeout(Duration::from_millis(50)) {
            Ok(chunk) => chunk.at(path)?,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return Ok(Some((folder, copy))),
        };
        length += chunk.len();
        if options.write.encryption.is_some() && length > LONGEST_IN_MEMORY {
            return Err(Error::input(
                &name,
                "while a key is set it is kept in memory, and may have 8 GiB; send it in portions, each to a dataset \
                 of its own",
            ));
        }
        file.write_all(&chunk).at(&copy)?;
    }
}

fn forward(mut pipe: impl Read, chunks: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
    loop {
        let chunk = files::read_up_to(&mut pipe, files::BUFFER)?;
        let is_last = chunk.len() < files::BUFFER;
        if chunks.send(Ok(chunk)).is_err() || is_last {
            return Ok(());
        }
    }
}
