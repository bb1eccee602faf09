//! Shards that exist already, and become part of a new version of their set.

use super::indexer::Indexer;
use super::lengths::Measuring;
use super::set::{KeptIndex, NewSet, StagedFiles};
use super::shard::ShardWriter;
use crate::format::header::{Header, Seal};
use crate::format::history::History;
use crate::format::table;
use crate::storage::{Output, io_error, optional};
use crate::{Error, Reader, Result, Shard, check_interrupt, index, names};

const COPIED: &str =
    "a data file is linked to another name, so it is copied, and the other name keeps the old contents";

/// How an existing data file becomes part of the new set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Adoption<'a> {
    /// Under its name, and with more rows to come.
    Extend,
    /// Under its name, with its rows' lengths added and a new index.
    Measure,
    /// Under its name, with a new header and a new index.
    Reindex,
    /// Under its name, with just a new header, which has this history.
    Reseal(&'a History),
    /// Under another name.
    Move,
}

impl NewSet {
    /// Adds one of `reader`'s shards as it is, under `name`.
    pub fn adopt(&mut self, reader: &Reader, number: usize, name: &str, how: Adoption<'_>) -> Result<()> {
        let shard = &reader.shards()[number];
        let live = match how {
            Adoption::Move => {
                is_changeable(shard)? && shard.input.local_path().is_some_and(|path| self.transaction.link(path, name))
            }
            _ => self.can_change(shard)?,
        };
        let mut seal = self.seal_after(shard);
        if let Adoption::Reseal(history) = how {
            seal.history = history.clone().unless_empty();
        }
        let data = match how {
            _ if !live => Some(self.copy_file(shard, name, &seal)?),
            Adoption::Extend | Adoption::Measure => Some(self.extend(shard)?),
            // The header is written once the commit is decided, and that must not fail.
            Adoption::Reindex | Adoption::Reseal(_) => self.extend(shard).map(|_| None)?,
            Adoption::Move => None,
        };
        let lengths = match how {
            Adoption::Measure => Measuring::after(reader, number)?,
            _ if data.is_some() => Measuring::if_stored(reader, number)?,
            _ => None,
        };
        let old_seal = shard.header.seal.clone().unwrap_or_default();
        seal.lengths = old_seal.lengths.filter(|_| data.is_none());

        let header = self.own_copy(&shard.header);
        let keeps_index = matches!(how, Adoption::Extend | Adoption::Reseal(_)) && has_current_index(shard);
        let mut indexer = None;
        if keeps_index {
            seal.index = old_seal.index;
            seal.sorted = old_seal.sorted;
        } else {
            indexer = Some(Indexer::rebuilt(reader, number, &header, self.create(&names::index_name(name))?)?);
        }
        let staging = StagedFiles {
            name: name.into(),
            has_data: !live || how == Adoption::Move,
            live,
            kept_index: keeps_index.then(|| KeptIndex { reader: reader.clone(), number }),
        };
        self.push(ShardWriter::new(data, indexer, header, seal, lengths), staging);
        Ok(())
    }

    /// Whether a data file can be written in place. If a link is why not, the user is told.
    pub fn can_change(&self, shard: &Shard) -> Result<bool> {
        let is_shared = is_shared(shard)?;
        self.folder.warnings().filter(|_| is_shared).inspect(|warnings| warnings.add(COPIED));
        Ok(!shard.wrapped && !is_shared)
    }

    pub(super) fn extend(&mut self, shard: &Shard) -> Result<Box<dyn Output>> {
        self.transaction.extend(&shard.name).map_err(io_error(shard.path()))
    }

    /// The seal that goes on from a shard's own. It has none of the links to what is written anew.
    pub(super) fn seal_after(&self, shard: &Shard) -> Seal {
        let rows = shard.rows() as u32;
        let known = shard.header.seal.as_ref().filter(|seal| seal.first_row <= rows);
        let first_row = known.map_or(rows, |seal| seal.first_row);
        Seal {
            first_row,
            digest: known.map_or(0, |seal| seal.digest),
            origin: (first_row > 0).then_some(shard.origin),
            history: shard.header.history().cloned(),
            ..self.empty_seal()
        }
    }

    /// Copies what is in use to the same places of a new file, and leaves the rest as holes.
    fn copy_file(&mut self, shard: &Shard, name: &str, seal: &Seal) -> Result<Box<dyn Output>> {
        let Header { page_size, pages, .. } = &shard.header;
        let span = |page, start, length| {
            let start = shard.header.position(page, start);
            start..start + u64::from(length)
        };
        let mut spans: Vec<_> = pages.iter().map(|page| span(page.page_id, 0, page.used)).collect();
        spans.extend(shard.groups.iter().filter_map(|group| {
            let start = table::slots_start(*page_size, group.first_slot?, group.rows);
            Some(span(group.raw_page, start, group.rows * table::SLOT as u32))
        }));
        let blocks = shard.history_blocks(seal.history.as_ref().and_then(|history| history.last))?;
        spans.extend(blocks.iter().map(|link| link.at..link.at + u64::from(link.size)));

        let mut output = self.create(name)?;
        for span in spans {
            check_interrupt()?;
            output.copy_from(shard.input.as_ref(), span.clone(), span.start).map_err(io_error(shard.path()))?;
        }
        Ok(output)
    }

    /// Stages a shard's index as it is, so that the commit takes it away while the header changes.
    pub(super) fn stage_kept_index(&mut self, KeptIndex { reader, number }: &KeptIndex, staged: &str) -> Result<()> {
        let shard = &reader.shards()[*number];
        let name = names::index_name(&shard.name);
        let mut stage = || {
            if self.transaction.keep(&name, staged)? {
                return Ok(());
            }
            let input = shard.folder.open(&name)?;
            let mut output = self.transaction.create(staged)?;
            output.copy_from(input.as_ref(), 0..input.len(), 0)?;
            output.finish(input.len())
        };
        match optional(stage()).map_err(io_error(shard.folder.path(&name)))? {
            Some(()) => Ok(()),
            None => Err(Error::Busy { path: self.path.clone() }),
        }
    }
}

fn is_shared(shard: &Shard) -> Result<bool> {
    shard.folder.is_shared(&shard.name).map_err(io_error(shard.path()))
}

/// Whether a data file can be written in place.
pub(crate) fn is_changeable(shard: &Shard) -> Result<bool> {
    Ok(!is_shared(shard)? && !shard.wrapped)
}

/// Whether the `.db` is the one that was written with the header, for a file of this name.
fn has_current_index(shard: &Shard) -> bool {
    let has_its_name = shard.position().is_some_and(|position| shard.header.shard_names[position] == shard.name);
    let link = shard.header.seal.as_ref().and_then(|seal| seal.index).filter(|_| has_its_name);
    link.is_some_and(|link| shard.index_input().is_ok_and(|input| index::is_current(input.as_ref(), &link)))
}
