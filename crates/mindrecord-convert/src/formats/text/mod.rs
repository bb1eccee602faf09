//! Plain text, with a row for each line that is not blank.

use std::path::PathBuf;

use super::{FileProbe, Format, Sign, Storage, Tables};
use crate::io::files;
use crate::io::text::{self, TextFile};
use crate::table::{self, Column, PIECE_BYTES, Piece, PieceSink, Place, Table};
use crate::{ConvertOptions, Datum, Result};

pub(super) struct Text;

impl Format for Text {
    fn name(&self) -> &'static str {
        "text"
    }

    fn storage(&self) -> Storage {
        Storage::Text
    }

    fn probe_file(&self, file: &FileProbe<'_>) -> Option<Sign> {
        let is_corpus = file.options.tokens.tokenizer.is_some() && file.head.first() != Some(&b'{');
        file.by_extension(&["txt", "text"]).filter(|_| is_corpus)
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        super::open_each(paths, |path| TextFile::open(path, options).map(LineTable))
    }
}

struct LineTable(TextFile);

impl Table for LineTable {
    fn name(&self) -> String {
        self.0.name.clone()
    }

    fn size(&self) -> u64 {
        files::size(&self.0.path)
    }

    fn notices(&self) -> Vec<String> {
        self.0.notice().into_iter().collect()
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        let mut chunks = self.0.chunks(PIECE_BYTES)?;
        while let Some(chunk) = chunks.next(text::whole_lines, "cut it into several lines")? {
            pieces.push(Piece::new(chunk.read, chunk.bytes.len(), move |sink| {
                let slots = table::declare(sink, &[Column::named("text")])?;
                let text = chunk.text()?;
                let mut at = 0;
                let mut place = Place::line(&self.0.name, chunk.line);
                while at < text.len() {
                    let (end, next) = text::line_end(text.as_bytes(), at);
                    match &text[at..end] {
                        blank if blank.trim().is_empty() => sink.remark(place, "left out a blank line"),
                        line => table::emit(sink, place, &slots, [Datum::from(line)])?,
                    }
                    at = next;
                    place.number += 1;
                }
                Ok(())
            }))?;
        }
        Ok(())
    }
}
