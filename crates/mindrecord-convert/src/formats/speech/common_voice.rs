//! Common Voice: a folder `clips`, and a table with tabs and no quotes for each split.

use std::collections::{HashMap, HashSet};

use super::{Transcript, columns};
use crate::formats::folder::metadata;
use crate::io::files;
use crate::media::listing::{Listing, split_name, stem};
use crate::media::samples::{Sample, Samples};
use crate::table::Column;
use crate::{ConvertOptions, Datum, Error, Result};

/// The tables to read: those of the splits, or else that of all clips which passed review.
pub(super) fn tables(listing: &Listing) -> Vec<&str> {
    let has_columns = |name: &str| {
        let head = files::head(&listing.path(name), 1024).unwrap_or_default();
        let head = String::from_utf8_lossy(&head).replace('\0', "");
        let names = Vec::from_iter(head.lines().next().unwrap_or_default().split('\t').map(str::trim));
        names.iter().any(|name| name.ends_with("path")) && names.contains(&"sentence")
    };
    // Beside a folder of clips, a table without the columns is refused rather than left out.
    let is_table = |name: &str| {
        let clips = format!("{}clips/", name.strip_suffix(split_name(name).1).unwrap_or_default());
        has_columns(name) || listing.names().any(|other| other.starts_with(&clips))
    };
    let named = |stems: &[&str]| {
        Vec::from_iter(
            listing.ending_in(".tsv").into_iter().filter(|name| stems.contains(&stem(name)) && is_table(name)),
        )
    };
    Some(named(&["train", "dev", "test"])).filter(|splits| !splits.is_empty()).unwrap_or_else(|| named(&["validated"]))
}

pub(super) fn list(listing: &Listing, recordings: &[&str], options: &ConvertOptions) -> Result<Samples<Transcript>> {
    let mut options = options.clone();
    options.csv.delimiter = Some(b'\t');
    options.csv.quotes.get_or_insert(false);
    let mut names = Vec::<String>::new();
    let mut samples = Vec::new();
    let mut notices = Vec::new();
    let tables = tables(listing);
    for &table in &tables {
        let (rows, own_notices) = metadata::rows(&listing.path(table), &options)?;
        notices.extend(own_notices);
        for row in rows {
            for (name, _) in &row {
                if !["path", "sentence", "split"].contains(&&**name) && !names.iter().any(|known| known == name) {
                    names.push(name.to_string());
                }
            }
            let mut cells: HashMap<_, _> = row.into_iter().collect();
            let mut text = |name: &str| cells.remove(name).as_ref().and_then(Datum::as_text).map(String::from);
            let (Some(clip), Some(sentence)) = (text("path"), text("sentence")) else {
                return Err(Error::input(listing.path(table).display(), "it lacks the column path or sentence"));
            };
            let more = names.iter().map(|name| cells.remove(name.as_str()).unwrap_or(Datum::Null)).collect();
            let name = format!("{}/clips/{}", split_name(table).0, split_name(clip.trim()).1)
                .trim_start_matches('/')
                .to_owned();
            let split = Some(stem(table).to_owned()).filter(|stem| stem != "validated");
            samples.push(Sample { name, split, annotation: Some(Transcript { text: sentence, more }) });
        }
    }
    let mut table = Samples::new(&listing.root, columns(names.into_iter().map(Column::named)), super::NO_TRANSCRIPT);
    let listed: HashSet<_> = samples.iter().map(|sample| sample.name.as_str()).collect();
    let others =
        Vec::from_iter(recordings.iter().filter(|name| !listed.contains(*name)).map(|name| listing.path(name)));
    notices.extend(files::left_out(&others, "the tables that were read do not list it"));
    table.notices = notices;
    table.samples = samples;
    table.sources.extend(tables.iter().map(|name| listing.path(name)));
    Ok(table)
}
