//! Recordings with their transcripts.

mod common_voice;
mod lists;

use std::path::{Path, PathBuf};

use mindrecord::FieldType;

use super::{Contents, FolderProbe, Format, Storage, Tables};
use crate::io::files;
use crate::io::text::TextFile;
use crate::media::listing::{self, Listing, Paired, SplitLists};
use crate::media::samples::{self, Annotation, Samples};
use crate::table::{Column, Indexed, RowSink};
use crate::{ConvertOptions, Datum, Result, media};

const NO_TRANSCRIPT: &str = "it has no transcript";

pub(super) struct Speech;

impl Format for Speech {
    fn name(&self) -> &'static str {
        "speech"
    }

    fn storage(&self) -> Storage {
        Storage::Whole
    }

    fn probe_folder(&self, folder: &FolderProbe<'_>) -> Result<Option<Contents>> {
        folder.whole_if(has_transcripts)
    }

    fn has_own_splits(&self) -> bool {
        true
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        samples::open(paths, options, |listing| list(listing, options)).map(super::boxed)
    }
}

struct Transcript {
    text: String,
    /// The cells of the columns after `text`.
    more: Vec<Datum<'static>>,
}

/// The columns that follow `data`.
fn columns(more: impl IntoIterator<Item = Column>) -> Vec<Column> {
    std::iter::once(Column { index: Indexed::No, ..Column::field("text", FieldType::String) }).chain(more).collect()
}

impl Annotation for Transcript {
    fn cells(&self, path: &Path, sink: &mut dyn RowSink) -> Result<Option<Vec<Datum<'_>>>> {
        let file = if sink.reading().wants("data") { media::read(path, sink)? } else { Some(Vec::new()) };
        let more = self.more.iter().map(Datum::borrowed);
        Ok(file.map(|file| [file.into(), self.text.as_str().into()].into_iter().chain(more).collect()))
    }
}

fn recordings(listing: &Listing) -> Vec<&str> {
    listing.names().filter(|name| media::is_recording(name.as_ref())).collect()
}

/// The recordings with the text files of their names.
fn paired<'a>(listing: &'a Listing, recordings: &[&'a str]) -> Paired<'a> {
    let mut texts = [listing.ending_in(".txt"), listing.ending_in(".lab")].concat();
    texts.retain(|name| !files::is_description(name.as_ref()));
    Paired::new(recordings, &texts)
}

fn has_transcripts(listing: &Listing) -> bool {
    let recordings = recordings(listing);
    !recordings.is_empty()
        && (!lists::find(listing).is_empty()
            || !common_voice::tables(listing).is_empty()
            || paired(listing, &recordings).is_annotated_dataset())
}

fn list(listing: &Listing, options: &ConvertOptions) -> Result<Samples<Transcript>> {
    let recordings = recordings(listing);
    if !lists::find(listing).is_empty() {
        return lists::list(listing, &recordings, options);
    } else if !common_voice::tables(listing).is_empty() {
        return common_voice::list(listing, &recordings, options);
    }
    let paired = paired(listing, &recordings);
    let mut table = Samples::new(&listing.root, columns([]), NO_TRANSCRIPT);
    for (recording, own) in &paired.samples {
        mindrecord::check_interrupt()?;
        let read = |name| {
            let text = TextFile::read(&listing.path(name), options)?;
            Ok(Transcript { text: text.trim().replace("\r\n", "\n").replace('\r', "\n"), more: Vec::new() })
        };
        let transcript = listing::only(listing, recording, own).and_then(|name| name.map(read).transpose());
        table.add(recording, &SplitLists::default(), transcript)?;
    }
    table.sources.extend(paired.annotations().map(|name| listing.path(name)));
    let others = Vec::from_iter(paired.orphans.iter().map(|name| listing.path(name)));
    table.notices.extend(files::left_out(&others, "no recording has its name"));
    Ok(table)
}
