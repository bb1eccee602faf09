//! Files that are samples: images, sounds and videos.

mod average;
pub(crate) mod detection;
pub(crate) mod geometry;
pub(crate) mod listing;
pub(crate) mod masks;
pub(crate) mod picture;
pub(crate) mod roles;
mod run_lengths;
pub(crate) mod samples;
pub(crate) mod shrink;
pub(crate) mod table_photos;
mod turning;

use std::fs;
use std::path::{Path, PathBuf};

use mindrecord_transforms::{ImageFormat, ImageInfo, check_image, inspect_image};

use crate::io::files;
use crate::table::{LONGEST_ROW, Place, RowSink};
use crate::{Error, Result};

const EXTENSIONS: [&str; 9] = ["jpg", "jpeg", "jpe", "jfif", "png", "bmp", "tif", "tiff", "webp"];
/// Images that nothing here decodes. They count, so that they are reported and not passed over.
const UNDECODED: [&str; 7] = ["gif", "heic", "heif", "avif", "jxl", "ppm", "pgm"];
const RECORDINGS: [&str; 17] = [
    "wav", "flac", "mp3", "ogg", "opus", "m4a", "aac", "aif", "aiff", "au", "sph", "mp4", "avi", "mkv", "mov", "webm",
    "mpg",
];

/// Whether a file is an image by its extension, in any letter case, or failing that by its first bytes.
pub(crate) fn is_image(path: &Path) -> bool {
    // Two letters are all that marks a BMP file, and text may start with them.
    let looks_it = |head: Vec<u8>| ImageFormat::of(&head).is_some_and(|format| format != ImageFormat::Bmp);
    is_named_as_image(&files::name(path))
        || (!is_recording(path)
            && path.is_file()
            && fs::File::open(path).and_then(|file| files::read_up_to(file, 16)).is_ok_and(looks_it))
}

/// Whether an extension in lower case is that of an image which can be decoded.
pub(crate) fn is_image_extension(extension: &str) -> bool {
    EXTENSIONS.contains(&extension)
}

/// Whether a name is that of an image, decoded or not.
pub(crate) fn is_named_as_image(name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    EXTENSIONS.iter().chain(&UNDECODED).any(|known| known.eq_ignore_ascii_case(extension))
}

/// Whether a file is a sound or a video, by its extension.
pub(crate) fn is_recording(path: &Path) -> bool {
    RECORDINGS.contains(&&*files::extension(path))
}

/// The images in a folder and in all folders below it, sorted, and the other files.
/// Hidden files and those that systems leave, such as `Thumbs.db`, are in neither list.
pub fn list_images(folder: impl AsRef<Path>) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    Ok(files::walk(folder.as_ref())?.into_iter().partition(|path| is_image(path)))
}

/// Whether some bytes start as an image of a format that is not decoded: GIF, HEIF, AVIF, JPEG XL or Netpbm.
fn is_undecoded(bytes: &[u8]) -> bool {
    let is_netpbm = matches!(bytes, [b'P', b'1'..=b'6', next, ..] if next.is_ascii_whitespace());
    let marks: [(usize, &[u8]); 4] = [(0, b"GIF8"), (4, b"ftyp"), (4, b"JXL "), (0, b"\xff\x0a")];
    is_netpbm || marks.iter().any(|(at, mark)| bytes.get(*at..).is_some_and(|rest| rest.starts_with(mark)))
}

/// What shows that a sample with this extension was not downloaded whole, if anything does.
pub(crate) fn download_fault(extension: &str, bytes: &[u8]) -> Option<&'static str> {
    const ARRAYS: [&str; 4] = ["npy", "npz", "pt", "dcm"];
    /// A recorder that writes to a pipe leaves a size of 2 GiB or more in the header.
    const UNKNOWN_SIZE: usize = 0x7fff_0000;
    let is_media =
        EXTENSIONS.iter().chain(&UNDECODED).chain(&RECORDINGS).chain(&ARRAYS).any(|&known| known == extension);
    let start = bytes[..bytes.len().min(64)].trim_ascii_start().to_ascii_lowercase();
    let promised = match *bytes {
        [b'R', b'I', b'F', b'F', a, b, c, d, ..] => u32::from_le_bytes([a, b, c, d]) as usize,
        _ => 0,
    };
    files::placeholder_fault(bytes).or(match bytes {
        _ if !is_media => None,
        [] => Some("it is empty; get a new copy"),
        _ if start.starts_with(b"<!doctype") || start.starts_with(b"<html") => {
            Some("it is a web page, as a download that was refused leaves; get a new copy")
        }
        _ if bytes.iter().all(|&byte| byte == 0) => Some("it has nothing but zeros; get a new copy"),
        _ if (bytes.len() + 1..UNKNOWN_SIZE).contains(&promised) => Some("it is cut short; get a new copy"),
        _ => None,
    })
}

/// The bytes of a sample's file, or nothing if it was reported as a bad row.
pub(crate) fn read(path: &Path, sink: &mut dyn RowSink) -> Result<Option<Vec<u8>>> {
    mindrecord::check_interrupt()?;
    let bytes = match fs::metadata(path) {
        Ok(about) if !about.is_file() => Err("it is not a regular file".into()),
        Ok(about) if about.len() > LONGEST_ROW as u64 => Err("it is over 256 MiB, the limit for one row".into()),
        _ => fs::read(path).map_err(|cause| format!("it cannot be read: {cause}")),
    };
    let bytes = bytes
        .and_then(|bytes| download_fault(&files::extension(path), &bytes).map_or(Ok(bytes), |fault| Err(fault.into())));
    bytes.map(Some).or_else(|reason| sink.bad_row(Error::input(path.display(), reason)).map(|()| None))
}

/// The same for an image, which is decoded as a check, with what that found if its format is one that is decoded.
pub(crate) fn read_image(path: &Path, sink: &mut dyn RowSink) -> Result<Option<(Vec<u8>, Option<ImageInfo>)>> {
    let Some(bytes) = read(path, sink)? else { return Ok(None) };
    // Shrinking decodes it, and is then the check.
    let side = sink.reading().options.resize.filter(|_| sink.is_writing() && sink.reading().wants("data"));
    let will_shrink = |info: &ImageInfo| side.is_some_and(|side| info.width.min(info.height) > side.get() as usize);
    match inspect_image(&bytes).and_then(|info| if will_shrink(&info) { Ok(info) } else { check_image(&bytes) }) {
        Ok(info) => Ok(Some((bytes, Some(info)))),
        Err(_) if is_undecoded(&bytes) && !sink.reading().options.skip_bad => {
            let option = sink.reading().options.spelling.on("skip_bad");
            let text = &format!("kept as it is, but Decode does not read its format; {option} leaves such images out");
            sink.remark(Place::whole(&path.display().to_string()), text);
            Ok(Some((bytes, None)))
        }
        Err(cause) => sink.bad_row(Error::input(path.display(), cause)).map(|()| None),
    }
}

/// An image that `Decode` will turn as viewers do.
pub(crate) fn upright(file: Vec<u8>) -> Vec<u8> {
    let mut file = file.into();
    mindrecord_transforms::mark_upright(&mut file);
    file.into_owned()
}

/// The width and height that `Decode` gives an image, if it follows the image's tag or not.
pub(crate) fn decoded_size(info: &ImageInfo, is_turned: bool) -> [usize; 2] {
    if is_turned && info.orientation.transposes() { [info.height, info.width] } else { [info.width, info.height] }
}

/// The bytes of a sample's file, which is checked and turned upright if it is named as an image.
pub(crate) fn read_sample(path: &Path, sink: &mut dyn RowSink) -> Result<Option<Vec<u8>>> {
    match is_named_as_image(&files::name(path)) {
        true => Ok(read_image(path, sink)?.map(|(file, _)| upright(file))),
        false => read(path, sink),
    }
}
