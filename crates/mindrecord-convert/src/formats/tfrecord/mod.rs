//! TFRecord files of `tf.train.Example`, plain or compressed.

pub(crate) mod example;
pub(crate) mod fixed;
pub(crate) mod records;
mod source;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mindrecord::{DType, FieldType, check_interrupt};

pub use self::example::{Example, Feature};
use self::records::Records;
pub use self::source::{FeatureColumn, FeatureKind, TfRecordSource};
use super::{FileProbe, Format, Sign, Storage, Tables};
use crate::io::files;
use crate::media::table_photos;
use crate::table::{self, Column, Indexed, LONGEST_INDEXED, Piece, PieceSink, Place, RowSink, Table, datum};
use crate::{ConvertOptions, Datum, Error, Result};

pub(super) struct TfRecord;

impl Format for TfRecord {
    fn name(&self) -> &'static str {
        "tfrecord"
    }

    fn storage(&self) -> Storage {
        Storage::Binary
    }

    fn probe_file(&self, file: &FileProbe<'_>) -> Option<Sign> {
        file.by_signature(Records::recognize(file.path), &["tfrecord", "tfrecords", "tfrec"])
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        Ok(super::boxed(TfRecordTable::open(paths, options)?.into_iter().enumerate()))
    }
}

/// Reads the examples of a TFRecord file in order, and verifies every checksum.
pub struct TfRecordReader {
    name: String,
    records: Records,
    record: Vec<u8>,
}

impl TfRecordReader {
    /// Opens a file that is plain or compressed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self { name: path.display().to_string(), records: Records::open(path)?, record: Vec::new() })
    }

    /// The next example, or `None` after the last.
    pub fn read(&mut self) -> Result<Option<Example<'_>>> {
        self.advance()?.then(|| self.parse()).transpose()
    }

    fn advance(&mut self) -> Result<bool> {
        check_interrupt()?;
        self.records.read(&mut self.record)
    }

    fn place(&self) -> Place<'_> {
        Place { file: &self.name, unit: "record", number: self.records.count - 1 }
    }

    fn parse(&self) -> Result<Example<'_>> {
        example::parse(&self.record).map_err(|reason| Error::input(self.place(), reason))
    }
}

/// What all the records say of one feature. Every feature is a list, whatever it stands for.
#[derive(Default)]
struct Usage {
    records: u64,
    shortest: Option<usize>,
    longest: usize,
    dtype: Option<DType>,
    has_bytes: bool,
    is_binary: bool,
    is_prose: bool,
    is_mixed: bool,
}

impl Usage {
    fn observe(&mut self, feature: &Feature<'_>) {
        self.records += 1;
        self.shortest = Some(self.shortest.map_or(feature.len(), |shortest| shortest.min(feature.len())));
        self.longest = self.longest.max(feature.len());
        let dtype = match feature {
            Feature::Empty => return,
            Feature::Floats(_) => Some(DType::Float32),
            Feature::Integers(_) => Some(DType::Int64),
            Feature::Bytes(values) => {
                let is_text = |bytes: &&[u8]| !bytes.contains(&0) && str::from_utf8(bytes).is_ok();
                self.is_binary = self.is_binary || !values.iter().all(is_text);
                self.is_prose |= values.iter().any(|bytes| bytes.len() > LONGEST_INDEXED);
                None
            }
        };
        self.is_mixed |= (self.has_bytes || self.dtype.is_some()) && self.dtype != dtype;
        self.dtype = dtype;
        self.has_bytes = dtype.is_none();
    }

    fn is_single(&self) -> bool {
        self.longest <= 1 && (self.has_bytes || self.shortest == Some(1))
    }

    fn kind(&self) -> Option<FieldType> {
        let length = if self.shortest == Some(self.longest) && self.longest > 0 { self.longest as i64 } else { -1 };
        match self.dtype {
            _ if self.is_mixed => None,
            Some(dtype) if self.is_single() => Some(FieldType::Number(dtype)),
            Some(dtype) => Some(FieldType::Array(dtype, vec![length])),
            None if self.is_single() => Some(if self.is_binary { FieldType::Bytes } else { FieldType::String }),
            None => None,
        }
    }

    fn datum<'a>(&self, feature: &'a Feature<'a>) -> Datum<'a> {
        let item = |bytes: &&'a [u8]| match str::from_utf8(bytes) {
            Ok(text) if !self.is_binary => Datum::from(text),
            _ => Datum::from(*bytes),
        };
        match (feature, self.is_single()) {
            (Feature::Bytes(values), true) => values.first().map_or(Datum::Null, item),
            (Feature::Floats(values), true) if values.len() == 1 => values[0].into(),
            (Feature::Integers(values), true) if values.len() == 1 => values[0].into(),
            (Feature::Bytes(values), false) => Datum::List(values.iter().map(item).collect()),
            (Feature::Floats(values), _) => {
                datum::view(DType::Float32, &[values.len()], bytemuck::cast_slice(values)).into()
            }
            (Feature::Integers(values), _) => {
                datum::view(DType::Int64, &[values.len()], bytemuck::cast_slice(values)).into()
            }
            (Feature::Empty, _) => Datum::Null,
        }
    }
}

/// One shard of a dataset, all of which must agree on what each feature is.
struct TfRecordTable {
    path: PathBuf,
    name: String,
    features: Arc<BTreeMap<String, Usage>>,
    /// The number of rows, if every one has a value of the same type for every feature.
    rows: Option<u64>,
}

impl TfRecordTable {
    /// Reads all the shards once, since only all records tell whether a feature is a number or a list.
    pub fn open(paths: &[PathBuf], options: &ConvertOptions) -> Result<Vec<Self>> {
        let mut features = BTreeMap::<String, Usage>::new();
        let mut counts = Vec::new();
        for path in paths {
            let mut reader = TfRecordReader::open(path)?;
            let mut rows = 0;
            while reader.advance()? {
                let example = match reader.parse() {
                    Ok(example) => example,
                    Err(error) => {
                        crate::table::skip_or_fail(options, error)?;
                        continue;
                    }
                };
                for (&name, feature) in &example {
                    match features.get_mut(name) {
                        Some(usage) => usage.observe(feature),
                        None => features.entry(name.into()).or_default().observe(feature),
                    }
                }
                rows += 1;
            }
            counts.push(rows);
        }
        let all: u64 = counts.iter().sum();
        let is_whole = |usage: &Usage| {
            usage.records == all && usage.kind().is_some() && (usage.shortest != Some(0) || !usage.has_bytes)
        };
        let is_whole = features.values().all(is_whole);
        let features = Arc::new(features);
        let table = |(path, rows): (&PathBuf, u64)| Self {
            path: path.clone(),
            name: path.display().to_string(),
            features: features.clone(),
            rows: is_whole.then_some(rows),
        };
        Ok(paths.iter().zip(counts).map(table).collect())
    }

    fn declare(&self, sink: &mut dyn RowSink) -> Result<Vec<Option<usize>>> {
        let column = |(name, usage): (&String, &Usage)| Column {
            kind: usage.kind(),
            is_field: usage.kind().is_some(),
            index: if usage.is_prose { Indexed::No } else { Indexed::Unknown },
            ..Column::named(name)
        };
        table::declare(sink, &Vec::from_iter(self.features.iter().map(column)))
    }

    fn scan(&self, records: &[Vec<u8>], first: u64, sink: &mut dyn RowSink) -> Result<()> {
        let slots = self.declare(sink)?;
        (first..).zip(records).try_for_each(|(number, record)| {
            let place = Place { file: &self.name, unit: "record", number };
            let example = match example::parse(record) {
                Ok(example) => example,
                Err(reason) => return sink.bad_row(Error::input(place, reason)),
            };
            let cells = self
                .features
                .iter()
                .map(|(name, usage)| (name, example.get(&**name).map_or(Datum::Null, |feature| usage.datum(feature))));
            emit_example(sink, place, &slots, cells.collect())
        })
    }
}

impl Table for TfRecordTable {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn size(&self) -> u64 {
        files::size(&self.path)
    }

    fn declare_if_known(&self, sink: &mut dyn RowSink) -> Result<Option<u64>> {
        self.rows.map(|rows| self.declare(sink).map(|_| rows)).transpose()
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        cut_records(&self.path, pieces, |records, first, sink| self.scan(records, first, sink))
    }
}

/// Gives the sink the values of one example, each with its feature's name.
fn emit_example(
    sink: &mut dyn RowSink,
    place: Place<'_>,
    slots: &[Option<usize>],
    mut cells: Vec<(&String, Datum<'_>)>,
) -> Result<()> {
    table_photos::turn_upright(&mut cells, place, sink);
    table::emit(sink, place, slots, cells.into_iter().map(|(_, value)| value))
}

/// Makes a piece of each run of records. `scan` gets the number of the first too.
fn cut_records<'a>(
    path: &Path,
    pieces: &mut dyn PieceSink<'a>,
    scan: impl Fn(&[Vec<u8>], u64, &mut dyn RowSink) -> Result<()> + Copy + Send + 'a,
) -> Result<()> {
    let mut records = Records::open(path)?;
    let mut bytes_read = records.bytes_read.clone();
    let next = || {
        let mut record = Vec::new();
        Ok(records.read(&mut record)?.then_some(record))
    };
    table::in_runs(next, Vec::len, |records, bytes, first| {
        pieces.push(Piece::new(bytes_read.take(), bytes, move |sink| scan(&records, first, sink)))
    })
}
