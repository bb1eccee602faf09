//! The one pass over all rows, which keeps digests of their columns and a sketch of each photo.

use anyhow::Result;
use mindrecord::{Field, FieldType, Number, Reader, Value, pool, with_element};
use mindrecord_transforms::ImageFormat;
use xxhash_rust::xxh3::Xxh3;

use super::columns::Roles;
use super::likeness::Sketch;
use crate::summary::class_name;

/// A thread takes rows of about this many bytes at a time.
const RUN_BYTES: u64 = 1 << 20;
const IMAGE_WORDS: [&str; 6] = ["image", "img", "photo", "jpg", "jpeg", "png"];

pub struct Input {
    pub name: String,
    pub reader: Reader,
    pub roles: Roles,
}

/// A row of one of the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowId {
    pub input: usize,
    pub row: u64,
}

pub struct Digests {
    pub id: RowId,
    pub content: u128,
    pub context: u64,
    pub labels: u64,
    /// The pixels of its photo, or 0.
    pub pixels: u32,
}

pub struct Photo {
    /// The position of its row's digests.
    pub row: usize,
    pub field: usize,
    /// The digest of the row's other content.
    pub rest: u64,
    pub sketch: Sketch,
}

pub struct Broken {
    pub id: RowId,
    pub field: usize,
    pub reason: String,
}

#[derive(Default)]
pub struct Survey {
    pub rows: Vec<Digests>,
    pub photos: Vec<Photo>,
    pub broken: Vec<Broken>,
}

/// Equal numbers count as the same, whatever types they are stored in.
fn add_number(bytes: &mut Vec<u8>, number: Number) {
    bytes.extend(match number {
        Number::Int(integer) => (integer as i64).to_le_bytes(),
        Number::Float(float) if float.fract() == 0.0 && float.abs() < 1e18 => (float as i64).to_le_bytes(),
        Number::Float(float) => float.to_le_bytes(),
    });
}

fn digest<'a>(values: impl IntoIterator<Item = &'a Value<'a>>) -> u128 {
    let mut digest = Xxh3::new();
    let mut numbers = Vec::new();
    for value in values {
        numbers.clear();
        match *value {
            Value::Bool(truth) => add_number(&mut numbers, Number::Int(truth.into())),
            Value::Int(integer) => add_number(&mut numbers, Number::Int(integer.into())),
            Value::Float(float) => add_number(&mut numbers, Number::Float(float)),
            Value::Array(ref array) => with_element!(array.dtype(), T => {
                let elements = array.bytes().chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>);
                elements.for_each(|element| add_number(&mut numbers, mindrecord::Element::widen(element)));
            }),
            _ => {}
        }
        let bytes = value.as_bytes().or(value.as_str().map(str::as_bytes)).unwrap_or(&numbers);
        digest.update(&(bytes.len() as u64).to_le_bytes());
        digest.update(bytes);
    }
    digest.digest128()
}

/// The fields of bytes that hold images, by a sample of the rows. In these, whatever is no image is a broken one.
fn image_fields(reader: &Reader) -> Result<Vec<usize>> {
    let fields = reader.schema().fields();
    let files: Vec<_> = (0..fields.len()).filter(|&at| *fields[at].kind() == FieldType::Bytes).collect();
    let mut images = vec![0; fields.len()];
    let mut others = vec![0; fields.len()];
    let sampled = if files.is_empty() { 0 } else { reader.len() };
    for row in reader.subset((0..sampled).step_by(sampled.div_ceil(64).max(1) as usize)).rows() {
        let row = row?;
        for &at in &files {
            let bytes = row.values()[at].as_bytes().unwrap_or_default();
            let counts = if ImageFormat::of(bytes).is_some() { &mut images } else { &mut others };
            counts[at] += usize::from(!bytes.is_empty());
        }
    }
    let is_named = |field: &Field| IMAGE_WORDS.iter().any(|word| field.name().to_lowercase().contains(word));
    Ok(files.into_iter().filter(|&at| images[at] > 0 && (images[at] >= others[at] || is_named(&fields[at]))).collect())
}

impl Survey {
    /// `by_class_name` compares labels by their names, which holds where datasets number them differently.
    pub fn of(inputs: &[Input], by_class_name: bool, mut progress: impl FnMut(u64)) -> Result<Self> {
        let mut all = Self::default();
        let mut before = 0;
        for (number, input) in inputs.iter().enumerate() {
            let reader = &input.reader;
            let images = image_fields(reader)?;
            let bytes: u64 = reader.shards().iter().map(|shard| shard.data_size()).sum();
            let budget = if reader.is_remote() { 8 * RUN_BYTES } else { RUN_BYTES };
            let step = (budget * reader.len() / bytes.max(1)).clamp(1, 4096);
            let starts = Vec::from_iter((0..reader.len()).step_by(step as usize));
            let survey = |&start: &u64| {
                let rows = start..start + step;
                let mut part = Self::default();
                let mut ids = rows.clone().map(|row| RowId { input: number, row });
                let mut scan = reader.scan_range(rows);
                while let Some(records) = scan.next_chunk().transpose()? {
                    for (row, id) in (0..records.len()).zip(&mut ids) {
                        part.add(input, &images, by_class_name, id, &records.values(row)?);
                    }
                }
                Ok(part)
            };
            let tell = |runs: usize| progress(before + reader.len().min(runs as u64 * step));
            for part in pool::map(&starts, pool::cores(), survey, tell)? {
                all.photos
                    .extend(part.photos.into_iter().map(|photo| Photo { row: all.rows.len() + photo.row, ..photo }));
                all.rows.extend(part.rows);
                all.broken.extend(part.broken);
            }
            before += reader.len();
        }
        Ok(all)
    }

    fn add(&mut self, input: &Input, images: &[usize], by_class_name: bool, id: RowId, values: &[Value<'_>]) {
        let roles = &input.roles;
        let mut photo = None;
        for &field in images {
            let bytes = values[field].as_bytes().unwrap_or_default();
            let is_content = roles.content.contains(&field);
            // A row may lack a mask, or one of several files.
            if bytes.is_empty() && roles.content != [field] {
                continue;
            }
            match Sketch::of(bytes) {
                Ok(sketches) if is_content && photo.is_none() => photo = Some((field, sketches)),
                Ok(_) => {}
                Err(reason) => return self.broken.push(Broken { id, field, reason }),
            }
        }
        let of = |fields: &[usize]| digest(fields.iter().map(|&at| &values[at]));
        let label = |&at: &usize| {
            let name = class_name(&input.reader.schema().fields()[at], &values[at]).filter(|_| by_class_name);
            name.map_or_else(|| of(&[at]), |name| digest([&name.into()]))
        };
        let labels: Vec<u128> = roles.labels.iter().map(label).collect();
        let mut pixels = 0;
        if let Some((field, sketches)) = photo {
            let rest = digest(roles.content.iter().filter(|&&at| at != field).map(|&at| &values[at])) as u64;
            pixels = sketches.first().map_or(0, Sketch::pixels);
            self.photos.extend(sketches.into_iter().map(|sketch| Photo { row: self.rows.len(), field, rest, sketch }));
        }
        let labels = xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&labels));
        self.rows.push(Digests { id, content: of(&roles.content), context: of(&roles.context) as u64, labels, pixels });
    }
}
