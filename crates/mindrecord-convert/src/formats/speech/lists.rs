//! Files with a line for each recording: LJSpeech's `metadata.csv`, and LibriSpeech's `.trans.txt`.

use std::collections::HashMap;

use mindrecord::FieldType;

use super::{LACK, Transcript, columns};
use crate::io::files;
use crate::io::text::{TextFile, filled_lines};
use crate::media::is_recording;
use crate::media::listing::{Listing, SplitLists, split_name, split_of, stem};
use crate::media::samples::Samples;
use crate::table::{Column, Indexed, Place};
use crate::{ConvertOptions, Datum, Error, Result};

/// The id of a line's recording, and its texts. Quotes are part of those.
fn cells<'a>(list: &str, line: &'a str) -> (&'a str, Vec<&'a str>) {
    let (id, texts) = match list.ends_with(".trans.txt") {
        true => line.split_once([' ', '\t']).map_or((line, Vec::new()), |(id, text)| (id, vec![text.trim()])),
        false => line
            .split_once('|')
            .map_or((line, Vec::new()), |(id, texts)| (id, texts.split('|').map(str::trim).collect())),
    };
    let id = id.trim();
    (if is_recording(id.as_ref()) { stem(id) } else { id }, texts)
}

pub(super) fn find(listing: &Listing) -> Vec<&str> {
    let has_bars = |name: &&str| {
        let head = files::head(&listing.path(name), 1024).unwrap_or_default();
        let first = head.split(|byte| b"|,;\t\n".contains(byte)).next().unwrap_or_default();
        head.get(first.len()) == Some(&b'|')
    };
    let of_lj_speech =
        listing.names().filter(|name| ["metadata.csv", "metadata.txt"].contains(&split_name(name).1)).filter(has_bars);
    listing.ending_in(".trans.txt").into_iter().chain(of_lj_speech).collect()
}

pub(super) fn list(listing: &Listing, recordings: &[&str], options: &ConvertOptions) -> Result<Samples<Transcript>> {
    let lists = find(listing);
    // Each list is of the recordings in its folder and below it.
    let mut texts = HashMap::new();
    let mut has_normalized = false;
    for &list in &lists {
        let path = listing.path(list);
        for (number, line) in filled_lines(&TextFile::read(&path, options)?) {
            let refuse = |reason: String| {
                Err(Error::input(Place::line(&path.display().to_string(), number), reason + "; fix the line"))
            };
            let (id, own) = cells(list, line);
            has_normalized |= own.len() == 2;
            if !(1..=2).contains(&own.len()) {
                return refuse("it is not a recording's name with its text, and perhaps that text normalized".into());
            } else if texts
                .insert((split_name(list).0, id.to_owned()), (list, Vec::from_iter(own.into_iter().map(String::from))))
                .is_some()
            {
                return refuse(format!("{id:?} has a transcript already"));
            }
        }
    }
    let has_speakers = lists.iter().all(|list| list.ends_with(".trans.txt"));
    let normalized =
        has_normalized.then(|| Column { index: Indexed::No, ..Column::field("normalized_text", FieldType::String) });
    let more = normalized.into_iter().chain(has_speakers.then(|| Column::named("speaker_id")));
    let mut table = Samples::new(&listing.root, columns(more), LACK);
    for &name in recordings {
        let mut folders = name.rmatch_indices('/').map(|(slash, _)| &name[..slash]).chain([""]);
        let transcript = folders.find_map(|folder| texts.remove(&(folder, stem(name).to_owned()))).map(|(_, own)| {
            let normalized = has_normalized.then(|| Datum::from(own[own.len() - 1].clone()));
            let speaker = stem(name).split('-').next().filter(|_| has_speakers);
            let speaker = speaker.map(|id| Datum::Text(id.to_owned().into(), crate::Notation::Plain));
            Transcript { text: own[0].clone(), more: normalized.into_iter().chain(speaker).collect() }
        });
        table.add(name, &SplitLists::default(), Ok(transcript))?;
    }
    let mut unrecorded = Vec::from_iter(texts.into_iter().map(|((_, id), (list, _))| (list, id)));
    unrecorded.sort();
    for (list, id) in unrecorded {
        table.add_stray(list, split_of(list), format!("it lists {id:?}, but there is no such recording"));
    }
    table.sources.extend(lists.iter().map(|name| listing.path(name)));
    Ok(table)
}
