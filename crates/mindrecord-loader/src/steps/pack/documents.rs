//! The rows that are packed: which they are, and how long.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use mindrecord::{DType, FieldType, Lengths, Reader, check_interrupt};

use crate::engine::Spread;
use crate::engine::{self, Execution, Pass};
use crate::steps::concat::Concat;
use crate::steps::part::Chosen;
use crate::steps::select::Select;
use crate::steps::shuffle::BufferShuffle;
use crate::steps::skip::Skip;
use crate::steps::source::Stored;
use crate::steps::take::Take;
use crate::{Dataset, Error, Result, Sampler};

/// The rows that one source contributes, in their stored order.
pub(super) struct Corpus {
    pub reader: Reader,
    /// For each packed column, its position in the reader's schema.
    pub fields: Vec<usize>,
    pub lengths: Lengths,
}

pub(super) struct Documents {
    pub corpora: Vec<Corpus>,
    pub types: Vec<DType>,
    /// The files that store no lengths.
    pub scanned: Vec<PathBuf>,
}

fn refusal(reason: impl std::fmt::Display) -> Error {
    Error::Plan(format!("pack cannot {reason}"))
}

/// Adds each source's rows, with the names that these columns have there. Returns whether all its rows come.
fn trace(dataset: &Dataset, columns: &[usize], found: &mut Vec<(Reader, Vec<String>)>) -> Result<bool> {
    let label = dataset.step.label();
    if let Some(Spread::Ranks(_)) = dataset.properties.spread {
        return Err(refusal(
            "follow sharding, since the ranks would take unequal steps; pack first, and then use shard",
        ));
    } else if let Some(select) = dataset.last::<Select>() {
        return trace(&dataset.inputs[0], &columns.iter().map(|&at| select.positions[at]).collect::<Vec<_>>(), found);
    } else if let Some((stored, reader)) = dataset.last::<Stored>().and_then(|one| Some((one, one.source.reader()?))) {
        found.push((reader.clone(), columns.iter().map(|&at| dataset.columns[at].clone()).collect()));
        return Ok(stored
            .samplers
            .iter()
            .all(|one| matches!(one, Sampler::Shuffled(_) | Sampler::Range { start: 0, count: None })));
    }
    let keeps_all = dataset.last::<BufferShuffle>().is_some() || dataset.last::<Concat>().is_some();
    if keeps_all
        || dataset.last::<Chosen>().is_some()
        || dataset.last::<Take>().is_some()
        || dataset.last::<Skip>().is_some()
    {
        return dataset.inputs.iter().try_fold(keeps_all, |all, input| Ok(trace(input, columns, found)? && all));
    }
    let advice = "since it needs the rows' lengths before it reads them";
    Err(refusal(if dataset.inputs.is_empty() {
        format!("take this source, {advice}; save the rows, and pack a MindDataset of them")
    } else {
        format!(
            "follow {label}, {advice}; select rows with where or split, or save them and pack a MindDataset of them"
        )
    }))
}

/// The numbers of the rows that a pass takes from each source.
fn chosen_rows(dataset: &Dataset) -> Result<Vec<Vec<u64>>> {
    if !dataset.flow().same_items {
        return Err(refusal("take rows that differ from epoch to epoch; choose them with split, or with shuffle off"));
    }
    let run = Arc::new(Execution::new(engine::stages(dataset), 0, 0));
    let (mut tickets, mut rows) = (run.open(Pass::default())?, vec![Vec::new(); run.stages.len()]);
    while let Some(ticket) = tickets.next()? {
        rows[ticket.stage].push(ticket.stored_row());
        if rows[ticket.stage].len().is_multiple_of(1 << 16) {
            check_interrupt()?;
        }
    }
    Ok(rows.into_iter().zip(&*run.stages).filter(|(_, stage)| stage.inputs.is_empty()).map(|(rows, _)| rows).collect())
}

impl Documents {
    pub fn new(dataset: &Dataset, columns: &[String], mut progress: impl FnMut(u64, u64)) -> Result<Self> {
        let mut found = Vec::new();
        if !trace(dataset, &dataset.positions(columns)?, &mut found)? {
            for ((reader, _), rows) in found.iter_mut().zip(chosen_rows(dataset)?) {
                *reader = reader.subset(rows.iter().copied());
                if reader.len() < rows.len() as u64 {
                    return Err(refusal("take a row twice; repeat or mix the packs instead"));
                }
            }
        }
        let mut documents = Self { corpora: Vec::new(), types: Vec::new(), scanned: Vec::new() };
        for (reader, names) in &found {
            // A pack reads much for each call, so a map would gain little, and swell the resident size.
            documents.add(reader.select(names)?.with_mapping(false), names, &mut progress)?;
        }
        Ok(documents)
    }

    fn add(&mut self, reader: Reader, names: &[String], progress: &mut impl FnMut(u64, u64)) -> Result<()> {
        let (schema, path) = (reader.schema(), reader.shards()[0].path());
        let fields: Vec<usize> = names.iter().filter_map(|name| schema.position(name)).collect();
        for (number, field) in fields.iter().map(|&at| &schema.fields()[at]).enumerate() {
            let (path, name, kind) = (path.display(), field.name(), field.kind());
            match kind {
                FieldType::Array(dtype, shape) if shape.len() == 1 && number == self.types.len() => {
                    self.types.push(*dtype)
                }
                FieldType::Array(dtype, shape) if shape.len() == 1 && self.types[number] == *dtype => {}
                _ => {
                    return Err(refusal(format!(
                        "take {name:?} of {path}, which holds {kind}; it needs arrays of one axis and one type"
                    )));
                }
            }
        }
        let lengths = reader.lengths(&names[0], &mut *progress)?;
        for name in &names[1..] {
            if let Some((row, [first, other])) = lengths.first_difference(&reader.lengths(name, &mut *progress)?)? {
                let (shard, row) = reader.locate(row);
                return Err(refusal(format!(
                    "take columns of unequal length: in {}, row {row}, {:?} has {first} values and {name:?} has {other}; \
                     write them equally long, or leave one out",
                    shard.path().display(),
                    names[0]
                )));
            }
        }
        self.scanned.extend_from_slice(lengths.scanned());
        self.corpora.push(Corpus { reader, fields, lengths });
        Ok(())
    }

    pub fn rows(&self) -> u64 {
        self.corpora.iter().map(|corpus| corpus.reader.len()).sum()
    }

    /// The tokens of all rows, with `gap` more for each.
    pub fn total(&self, gap: u64) -> u64 {
        self.corpora.iter().map(|corpus| corpus.lengths.total()).sum::<u64>() + self.rows() * gap
    }

    /// A row's corpus, and its number there.
    pub fn locate(&self, mut row: u64) -> (usize, u64) {
        let mut corpus = 0;
        while row >= self.corpora[corpus].reader.len() {
            (row, corpus) = (row - self.corpora[corpus].reader.len(), corpus + 1);
        }
        (corpus, row)
    }

    /// As [`Lengths::walk`], through all corpora.
    pub fn walk(
        &self,
        mut start: u64,
        gap: u64,
        mut visit: impl FnMut(u64, u64, u64) -> ControlFlow<()>,
    ) -> Result<()> {
        let (mut first_row, mut flow) = (0, ControlFlow::Continue(()));
        for Corpus { reader, lengths, .. } in &self.corpora {
            lengths.walk(start, gap, |row, length, before| {
                flow = visit(first_row + row, length, before);
                flow
            })?;
            if flow.is_break() {
                break;
            }
            (start, first_row) = (start.saturating_sub(lengths.total() + reader.len() * gap), first_row + reader.len());
        }
        Ok(())
    }
}

/// Consecutive tokens of one row, among which its end token counts as the last.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub row: u64,
    pub start: usize,
    pub length: usize,
}
