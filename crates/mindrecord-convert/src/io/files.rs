//! Opening files and listing folders, the same way for every format.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::error::{At, Error, Result};
use crate::io::unpack;

/// Large enough that system calls cost nothing beside parsing.
pub(crate) const BUFFER: usize = 128 << 10;

/// The first bytes of a file, unpacked if it is compressed.
pub(crate) fn head(path: &Path, count: usize) -> Result<Vec<u8>> {
    read_up_to(unpack::open(path)?.reader, count).at(path)
}

/// The size of a file, or 0 if that cannot be had. Reading it will tell why.
pub(crate) fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |about| about.len())
}

/// Up to `count` bytes. Memory is claimed as they arrive, so a false length costs nothing.
pub(crate) fn read_up_to(reader: impl Read, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count.min(BUFFER));
    reader.take(count as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The last component of a path, as text.
pub(crate) fn name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Whether a system or an editor, and not the user, put a file or folder of this name there.
pub(crate) fn is_clutter(name: &str) -> bool {
    const NAMES: [&str; 8] =
        ["Thumbs.db", "ehthumbs.db", "desktop.ini", "__MACOSX", "__pycache__", "$RECYCLE.BIN", "@eaDir", "Icon\r"];
    name.starts_with('.') || NAMES.iter().any(|clutter| clutter.eq_ignore_ascii_case(name))
}

/// What a folder holds, without clutter, sorted by name, and whether each is a folder.
pub(crate) fn entries(folder: &Path) -> Result<Vec<(PathBuf, bool)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).at(folder)? {
        let entry = entry.at(folder)?;
        if !is_clutter(&entry.file_name().to_string_lossy()) {
            // The listing tells the kind of all but links, which spares a network disk a request for each file.
            let kind = entry.file_type().at(folder)?;
            entries.push((entry.path(), kind.is_dir() || (kind.is_symlink() && entry.path().is_dir())));
        }
    }
    entries.sort_unstable_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
    Ok(entries)
}

/// What a folder holds, without clutter, sorted by name.
pub(crate) fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(entries(folder)?.into_iter().map(|(path, _)| path).collect())
}

/// The files in a folder and in all folders below it, without clutter, sorted by name at each level.
pub(crate) fn walk(folder: &Path) -> Result<Vec<PathBuf>> {
    fn add(folder: &Path, above: &mut Vec<PathBuf>, found: &mut Vec<PathBuf>) -> Result<()> {
        let real = folder.canonicalize().at(folder)?;
        // A link to a folder above would be followed for ever.
        if above.contains(&real) {
            return Ok(());
        }
        above.push(real);
        for (path, is_folder) in entries(folder)? {
            mindrecord::check_interrupt()?;
            if is_folder { add(&path, above, found)? } else { found.push(path) }
        }
        above.pop();
        Ok(())
    }
    let mut found = Vec::new();
    let mut above = Vec::from_iter(
        folder.parent().and_then(|parent| parent.canonicalize().ok()).filter(|_| folder.file_name().is_some()),
    );
    add(folder, &mut above, &mut found)?;
    Ok(found)
}

/// The folders in a folder, without clutter, sorted by name.
pub(crate) fn folders(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(entries(folder)?.into_iter().filter_map(|(path, is_folder)| is_folder.then_some(path)).collect())
}

/// A file's name in lower case, without any ending such as `.gz`.
pub(crate) fn unpacked_name(path: &Path) -> String {
    without_packing(&name(path).to_lowercase()).to_owned()
}

pub(crate) fn without_packing(name: &str) -> &str {
    unpack::EXTENSIONS.iter().find_map(|packed| name.strip_suffix(packed)).unwrap_or(name)
}

/// The folder that a path is in, which is `.` for a bare name.
pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

/// Whether two files have the same size and start alike.
pub(crate) fn are_equal(one: &Path, other: &Path) -> bool {
    const COMPARED: usize = 16 << 20;
    size(one) == size(other) && head(one, COMPARED).ok() == head(other, COMPARED).ok()
}

/// What is wrong, if a file that starts with these bytes only stands in for one that was not fetched.
pub(crate) fn placeholder_fault(head: &[u8]) -> Option<&'static str> {
    if head.starts_with(b"version https://git-lfs.") || head.starts_with(b"version https://hawser.") {
        Some("it is a Git LFS pointer, and not the file itself; fetch the files with `git lfs pull`")
    } else if head.starts_with(b"/annex/objects/") {
        Some("it is a git-annex pointer, and not the file itself; fetch the files with `git annex get`")
    } else {
        None
    }
}

/// Refuses a file that only stands in for one that was not fetched.
pub(crate) fn refuse_placeholder(path: &Path) -> Result<()> {
    /// Pointers are a few short lines.
    const LONGEST: u64 = 1024;
    if (1..LONGEST).contains(&size(path)) && path.is_file() {
        let head = fs::read(path).unwrap_or_default();
        placeholder_fault(&head).map_or(Ok(()), |fault| Err(Error::input(path.display(), fault)))?;
    }
    Ok(())
}

/// A file's extension in lower case, under any ending such as `.gz`.
pub(crate) fn extension(path: &Path) -> String {
    unpacked_name(path).rsplit_once('.').map_or("", |(_, extension)| extension).to_owned()
}

/// A notice for files that were left out, if there are any.
pub(crate) fn left_out(names: &[impl AsRef<Path>], reason: &str) -> Option<String> {
    Some(format!("{}: left out, as {reason} ({} such files in all)", names.first()?.as_ref().display(), names.len()))
}

/// Whether a file only describes the tables around it. Spark leaves `_SUCCESS`, and people leave notes.
pub(crate) fn is_description(path: &Path) -> bool {
    const NAMES: [&str; 5] = ["dataset_info.json", "dataset_infos.json", "features.json", "sizes.json", "license"];
    let name = self::name(path).to_lowercase();
    let is_note = ["md", "py", "yaml", "yml"].contains(&&*self::extension(path)) || name.starts_with("readme");
    name.starts_with('_') || name.ends_with("_stats.json") || is_note || NAMES.contains(&&*name)
}
