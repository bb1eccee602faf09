//! Files with a line for each recording: LJSpeech's `metadata.csv`, and LibriSpeech's `.trans.txt`.

use std::collections::HashMap;

use mindrecord::FieldType;

use super::{NO_TRANSCRIPT, Transcript, columns};
use crate::io::files;
use crate::io::text::{TextFile, filled_lines};
use crate::media::is_recording;
use crate::media::listing::{Listing, SplitLists, split_name, split_of, stem};
use crate::media::samples::Samples;
use crate::table::{Column, Indexed, Place};
use crate::{ConvertOptions, Datum, Error, Result};

/// The id of a line's recording, and then its texts.
fn cells<'a>(list: &str, line: &'a str) -> Vec<&'a str> {
    let mut cells: Vec<_> = match list.ends_with(".trans.txt") {
        true => line.splitn(2, [' ', '\t']).map(str::trim).collect(),
        false => line.split('|').map(str::trim).collect(),
    };
    while cells.len() > 3 && cells.last() == Some(&"") {
        cells.pop();
    }
    cells
}

/// The content of a cell, if it is quoted as in CSV.
fn unquoted(cell: &str) -> Option<String> {
    let within = cell.strip_prefix('"')?.strip_suffix('"')?;
    (!within.replace("\"\"", "").contains('"')).then(|| within.replace("\"\"", "\""))
}

/// The number and the cells of each line. Quotes are part of the texts, unless a program for CSV has saved the list:
/// then they all follow its rules, and some are doubled or stand around an id.
fn rows(list: &str, text: &str) -> Vec<(u64, Vec<String>)> {
    let mut rows = Vec::from_iter(filled_lines(text).map(|(number, line)| (number, cells(list, line))));
    rows.retain(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()));
    let with_quotes =
        || rows.iter().flat_map(|(_, cells)| cells.iter().enumerate()).filter(|(_, cell)| cell.contains('"'));
    let is_quoted = with_quotes().all(|(_, cell)| unquoted(cell).is_some())
        && with_quotes().any(|(column, cell)| column == 0 || cell.contains("\"\""));
    let content = |cell: &&str| unquoted(cell).filter(|_| is_quoted).unwrap_or_else(|| (*cell).to_owned());
    rows.iter().map(|(number, cells)| (*number, cells.iter().map(content).collect())).collect()
}

pub(super) fn find(listing: &Listing) -> Vec<&str> {
    // One that begins with a recording's name but has no bars is taken too, to be refused rather than left out.
    let is_list = |name: &&str| {
        let head = files::head(&listing.path(name), 1024).unwrap_or_default();
        let head = String::from_utf8_lossy(&head);
        let (first, rest) = head.split_at(head.find(['|', ',', ';', '\t', '\n']).unwrap_or_default());
        let id = first.trim_matches(|c: char| !c.is_alphanumeric());
        rest.starts_with('|') || listing.names().any(|name| is_recording(name.as_ref()) && stem(name) == id)
    };
    let of_lj_speech =
        listing.names().filter(|name| ["metadata.csv", "metadata.txt"].contains(&split_name(name).1)).filter(is_list);
    listing.ending_in(".trans.txt").into_iter().chain(of_lj_speech).collect()
}

pub(super) fn list(listing: &Listing, recordings: &[&str], options: &ConvertOptions) -> Result<Samples<Transcript>> {
    let lists = find(listing);
    // Each list is of the recordings in its folder and below it.
    let mut texts = HashMap::new();
    let mut has_normalized = false;
    for &list in &lists {
        let path = listing.path(list);
        for (number, mut own) in rows(list, &TextFile::read(&path, options)?) {
            let refuse = |reason: String| {
                Err(Error::input(Place::line(&path.display().to_string(), number), reason + "; fix the line"))
            };
            let name = own.remove(0);
            let id = if is_recording(name.as_ref()) { stem(&name) } else { &name };
            has_normalized |= own.get(1).is_some_and(|normalized| !normalized.is_empty());
            if !(1..=2).contains(&own.len()) {
                let form = if list.ends_with(".trans.txt") { "NAME TEXT" } else { "NAME|TEXT or NAME|TEXT|NORMALIZED" };
                return refuse(format!("it is not a recording with its transcript, as in {form}"));
            } else if texts.insert((split_name(list).0, id.to_owned()), (list, own)).is_some() {
                return refuse(format!("{id:?} has a transcript already"));
            }
        }
    }
    let has_speakers = lists.iter().all(|list| list.ends_with(".trans.txt"));
    let normalized =
        has_normalized.then(|| Column { index: Indexed::No, ..Column::field("normalized_text", FieldType::String) });
    let more = normalized.into_iter().chain(has_speakers.then(|| Column::named("speaker_id")));
    let mut table = Samples::new(&listing.root, columns(more), NO_TRANSCRIPT);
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
        table.reject(list, split_of(list), format!("it lists {id:?}, but there is no such recording"));
    }
    table.sources.extend(lists.iter().map(|name| listing.path(name)));
    Ok(table)
}
