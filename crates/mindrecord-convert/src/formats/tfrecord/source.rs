//! TFRecord for the loader.

use std::fs::File;
use std::path::Path;

use mindrecord::{Array, DType, FieldType, Shape, check_interrupt};
use mindrecord_loader::Source;
use mindrecord_transforms::{Column, Kind};

use crate::error::{At, Error, Result};
use crate::formats::tfrecord::records::{self, HEADER, Records};
use crate::formats::tfrecord::{Feature, example};
use crate::infer::Target;
use crate::io::spans::Spans;
use crate::table::datum;

/// How a feature becomes a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeatureColumn {
    /// The feature's name.
    pub name: String,
    /// The type of the elements.
    pub kind: FeatureKind,
    /// The shape, in which one axis may be -1.
    pub shape: Vec<i64>,
}

/// The type of the elements of a [`FeatureColumn`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeatureKind {
    /// What the record has: int64, float32, or uint8 for bytes.
    Stored,
    /// Numbers of this type. An integer that does not fit is an error.
    Number(DType),
    /// Text, from bytes that are UTF-8.
    Text,
}

/// The examples of TFRecord files. Each record's checksum is verified when it is read.
pub struct TfRecordSource {
    columns: Vec<FeatureColumn>,
    spans: Spans,
}

/// The start of each record's header, and the end of the file.
fn index(path: &Path) -> Result<Vec<u64>> {
    /// Holds the headers of many small records, and wastes little on large ones.
    const WINDOW: u64 = 8 << 10;
    let file = File::open(path).at(path)?;
    let size = file.metadata().at(path)?.len();
    let mut offsets = vec![0];
    let mut at = 0;
    let mut window = Vec::new();
    let mut window_start = 0;
    while at < size {
        if at + HEADER as u64 > window_start + window.len() as u64 {
            check_interrupt()?;
            window.resize(WINDOW.min(size - at) as usize, 0);
            mindrecord_os::read_at(&file, at, &mut window).at(path)?;
            window_start = at;
        }
        let record = offsets.len() as u64 - 1;
        at += HEADER as u64 + records::checked_size(path, record, &window[(at - window_start) as usize..])?;
        if at > size {
            return Err(records::cut_short(path, record));
        }
        offsets.push(at);
    }
    Ok(offsets)
}

impl TfRecordSource {
    /// Indexes files that are plain or compressed. Without `columns`, each feature of the first record is
    /// one, with one axis and its stored type, in the order of their names.
    pub fn open(paths: &[impl AsRef<Path>], columns: Option<Vec<FeatureColumn>>) -> Result<Self> {
        let mut spans = Spans::default();
        for path in paths.iter().map(AsRef::as_ref) {
            let mut records = Records::open(path)?;
            let mut record = Vec::new();
            if !records.is_compressed {
                spans.add_file(path, index(path)?);
                continue;
            }
            spans.add_copy(path, |copy| {
                while records.read(&mut record)? {
                    check_interrupt()?;
                    copy(&[&[0; HEADER], &record[..]].concat())?;
                }
                Ok(())
            })?;
        }
        let mut source = Self { columns: columns.unwrap_or_default(), spans };
        if source.columns.is_empty() {
            if source.files().iter().sum::<u64>() == 0 {
                return Err(Error::Usage("the TFRecord files are empty, so their columns are unknown".into()));
            }
            let mut found = Vec::new();
            source.for_each(&[0], |_, example| {
                let column =
                    |&name: &&str| FeatureColumn { name: name.into(), kind: FeatureKind::Stored, shape: vec![-1] };
                found.extend(example.keys().map(column));
                Ok(())
            })?;
            source.columns = found;
        }
        Ok(source)
    }

    fn for_each(&self, rows: &[u64], mut visit: impl FnMut(u64, example::Example<'_>) -> Result<()>) -> Result<()> {
        self.spans.read(rows, |row, record| {
            visit(row, example::parse(&record[HEADER..]).map_err(|reason| Error::input(self.describe(row), reason))?)
        })
    }
}

impl FeatureColumn {
    fn shape_of(&self, count: usize) -> Result<Shape, String> {
        let fixed = self
            .shape
            .iter()
            .filter(|&&axis| axis >= 0)
            .fold(1usize, |product, &axis| product.saturating_mul(axis as usize));
        let free = count.checked_div(fixed).unwrap_or(0);
        let shape: Shape = self.shape.iter().map(|&axis| axis.try_into().unwrap_or(free)).collect();
        let fits = shape.iter().try_fold(1usize, |product, &axis| product.checked_mul(axis)) == Some(count);
        if fits {
            Ok(shape)
        } else {
            Err(format!("its {count} values do not fit the shape {:?}; change the schema", self.shape))
        }
    }

    fn push(&self, feature: &Feature<'_>, column: &mut Column) -> Result<(), String> {
        let joined;
        let stored = match (feature, self.kind) {
            (Feature::Bytes(values), FeatureKind::Text) => return self.push_text(values, column),
            (Feature::Empty, FeatureKind::Text) => return self.push_text(&[], column),
            (_, FeatureKind::Text) => return Err("it holds numbers, not text; change the schema".into()),
            (Feature::Bytes(_), FeatureKind::Number(dtype)) if dtype != DType::UInt8 => {
                return Err(format!("it holds bytes, which can be read as uint8 or string but not as {dtype}"));
            }
            (Feature::Bytes(values), _) if values.len() == 1 => Array::new(values[0]),
            (Feature::Bytes(values), _) => {
                joined = values.concat();
                Array::new(&joined)
            }
            (Feature::Floats(values), _) => Array::new(values),
            (Feature::Integers(values), _) => Array::new(values),
            (Feature::Empty, _) => Array::new::<i64>(&[]),
        };
        let dtype = if let FeatureKind::Number(dtype) = self.kind { dtype } else { stored.dtype() };
        let shape = self.shape_of(stored.len())?;
        let target = Target { kind: FieldType::Array(dtype, vec![-1]), fill: None, rounds: true };
        let value = target.value(datum::Datum::from(stored), &[])?;
        column.push(dtype, &shape).copy_from_slice(value.as_array().expect("the target is an array").bytes());
        Ok(())
    }

    fn push_text(&self, values: &[&[u8]], column: &mut Column) -> Result<(), String> {
        let texts: Result<Vec<_>, _> = values.iter().map(|bytes| str::from_utf8(bytes)).collect();
        let texts = texts.map_err(|_| "its bytes are not UTF-8 text; read them as uint8")?;
        let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
        let padded = texts.iter().flat_map(|text| text.chars().chain(std::iter::repeat('\0')).take(width));
        let slots = column.push(Kind::Text(width), &self.shape_of(texts.len())?).as_chunks_mut().0;
        slots.iter_mut().zip(padded).for_each(|(slot, c)| *slot = u32::from(c).to_ne_bytes());
        Ok(())
    }
}

impl Source for TfRecordSource {
    fn columns(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    fn files(&self) -> Vec<u64> {
        self.spans.files.counts()
    }

    fn read(&self, rows: &[u64], _seeds: &[u64], columns: &mut [Column]) -> mindrecord_loader::Result<()> {
        Ok(self.for_each(rows, |row, example| {
            self.columns.iter().zip(&mut *columns).try_for_each(|(own, column)| {
                let absent = || format!("the record lacks it, and has {:?}", example.keys().collect::<Vec<_>>());
                let pushed = example.get(&*own.name).ok_or_else(absent).and_then(|feature| own.push(feature, column));
                pushed.map_err(|reason| Error::input(format!("{}, feature {:?}", self.describe(row), own.name), reason))
            })
        })?)
    }

    fn describe(&self, row: u64) -> String {
        self.spans.files.describe(row)
    }

    fn identity(&self) -> String {
        self.spans.identity()
    }

    fn identity_of(&self, files: &[usize]) -> String {
        self.spans.identity_of(files)
    }
}
