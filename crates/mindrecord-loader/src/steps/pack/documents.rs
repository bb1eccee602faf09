//! The rows that are packed: which they are, and how long.

use std::path::PathBuf;

use mindrecord::{DType, FieldType, Lengths, Reader, check_interrupt};

use crate::checkpoint::Place;
use crate::exec::{EpochSpec, Runtime, Stage, Threads};
use crate::plan::KeptRows;
use crate::{Dataset, Error, Result, Source};

/// The rows that one source contributes, in their stored order.
pub(super) struct Corpus {
    pub reader: Reader,
    /// For each packed column, its position in the reader's schema.
    pub fields: Vec<usize>,
    pub lengths: Lengths,
}

pub(crate) struct Documents {
    pub(super) corpora: Vec<Corpus>,
    pub types: Vec<DType>,
    /// The files that store no lengths.
    pub scanned: Vec<PathBuf>,
    pub(super) indexes: super::fetched::Indexes,
}

fn refusal(reason: impl std::fmt::Display) -> Error {
    Error::Plan(format!("pack cannot {reason}"))
}

/// The reader of a source that has no rows of its own beside.
fn whole_reader(source: &dyn Source) -> Option<&Reader> {
    source.reader().filter(|reader| reader.len() == source.files().iter().sum::<u64>())
}

/// Adds each source's rows, with the names that these columns have there. Returns whether all its rows come.
fn trace(dataset: &Dataset, columns: &[usize], found: &mut Vec<(Reader, Vec<String>)>) -> Result<bool> {
    let label = dataset.step.label();
    let keeps_all = dataset.properties.kept_rows == KeptRows::All;
    if dataset.properties.is_sharding() {
        return Err(refusal(
            "follow sharding, since the ranks would take unequal steps; pack first, and then use shard",
        ));
    } else if let Some(reader) = dataset.step.source().and_then(whole_reader) {
        found.push((reader.clone(), columns.iter().map(|&at| dataset.columns()[at].clone()).collect()));
        return Ok(keeps_all);
    } else if dataset.properties.kept_rows != KeptRows::None && !dataset.inputs.is_empty() {
        let columns: Vec<usize> = columns.iter().map(|&column| dataset.step.input_column(column)).collect();
        return dataset.inputs.iter().try_fold(keeps_all, |all, input| Ok(trace(input, &columns, found)? && all));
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

/// The numbers of the rows that an epoch takes from each source.
fn chosen_rows(dataset: &Dataset) -> Result<Vec<Vec<u64>>> {
    if !dataset.stream().same_items {
        return Err(refusal("take rows that differ from epoch to epoch; choose them with split, or with shuffle off"));
    }
    let runtime = Runtime::new(Stage::all(dataset), Threads::default());
    let mut items = Place::default().run(&runtime).root().open(EpochSpec::default())?;
    let mut rows = vec![Vec::new(); runtime.stages.len()];
    while let Some(item) = items.next()? {
        rows[item.stage].push(item.stored_row());
        if rows[item.stage].len().is_multiple_of(1 << 16) {
            check_interrupt()?;
        }
    }
    Ok(rows
        .into_iter()
        .zip(&*runtime.stages)
        .filter(|(_, stage)| stage.inputs.is_empty())
        .map(|(rows, _)| rows)
        .collect())
}

impl Documents {
    pub fn new(dataset: &Dataset, columns: &[String], mut progress: impl FnMut(u64, u64)) -> Result<Self> {
        let mut found = Vec::new();
        if !trace(dataset, &dataset.columns.positions(columns)?, &mut found)? {
            for ((reader, _), rows) in found.iter_mut().zip(chosen_rows(dataset)?) {
                *reader = reader.subset(rows.iter().copied());
                if reader.len() < rows.len() as u64 {
                    return Err(refusal("take a row twice; repeat or mix the packs instead"));
                }
            }
        }
        let mut documents =
            Self { corpora: Vec::new(), types: Vec::new(), scanned: Vec::new(), indexes: Default::default() };
        for (reader, names) in &found {
            // A pack reads much for each call, so a map would gain little, and swell the resident size.
            documents.add(reader.select(names)?.with_mapping(false), names, &mut progress)?;
        }
        Ok(documents)
    }

    fn add(&mut self, reader: Reader, names: &[String], progress: &mut impl FnMut(u64, u64)) -> Result<()> {
        let schema = reader.schema();
        let path = reader.shards()[0].path();
        let fields: Vec<usize> = names.iter().filter_map(|name| schema.position(name)).collect();
        for (number, field) in fields.iter().map(|&at| &schema.fields()[at]).enumerate() {
            match field.kind() {
                FieldType::Array(dtype, shape) if shape.len() == 1 && number == self.types.len() => {
                    self.types.push(*dtype)
                }
                FieldType::Array(dtype, shape) if shape.len() == 1 && self.types[number] == *dtype => {}
                kind => {
                    return Err(refusal(format!(
                        "take {:?} of {}, which holds {kind}; it needs arrays of one axis and one type",
                        field.name(),
                        path.display()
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

    /// A row's corpus, and its number there.
    pub fn locate(&self, mut row: u64) -> (usize, u64) {
        let mut corpus = 0;
        while row >= self.corpora[corpus].reader.len() {
            row -= self.corpora[corpus].reader.len();
            corpus += 1;
        }
        (corpus, row)
    }
}

/// Consecutive tokens of one row, among which its end token counts as the last.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub row: u64,
    pub start: usize,
    pub length: usize,
}
