//! Writing an epoch as a MindRecord dataset.

use std::path::Path;

use mindrecord::{Array, Committed, DType, Field, FieldType, Schema, Value, WriteOptions, Writer};

use crate::{Dataset, Error, Item, Kind, Loader, Result, Tensor};

impl Dataset {
    /// Writes the first epoch. Its first row fixes the schema, in which an array's first axis may vary.
    /// The names of classes are kept, and the files are no more open than those that the rows come from.
    ///
    /// With `keep_types`, names and narrow types are kept. Without it they change as in MindSpore: punctuation
    /// becomes `_`, and `uint8` becomes `int32`. Several shards keep the order, unless a filter or stream hides the size.
    pub fn save(
        &self,
        path: impl AsRef<Path>,
        seed: u32,
        keep_types: bool,
        options: &WriteOptions,
    ) -> Result<Committed> {
        Loader::new(self, seed).save(path, keep_types, options, |_, _| {})
    }
}

impl Loader {
    /// Writes the whole of the present epoch, as [`Dataset::save`] does.
    ///
    /// `progress` is told the rows written, and the rows in all if they are known without a pass over the data.
    pub fn save(
        mut self,
        path: impl AsRef<Path>,
        keep_types: bool,
        options: &WriteOptions,
        mut progress: impl FnMut(u64, Option<u64>),
    ) -> Result<Committed> {
        let dataset = self.plan().clone();
        let stream = dataset.stream();
        if stream.endless {
            return Err(Error::Plan("the dataset repeats for ever, so it cannot be saved; use take".into()));
        }
        self = self.with_epochs(1);
        self.seek(self.epoch(), 0)?;
        let first =
            self.next().ok_or_else(|| Error::Plan("the dataset is empty, so it has no schema to save".into()))??;
        let fields = first
            .iter()
            .map(|(name, tensor)| field(name, tensor, dataset.class_names(name), keep_types))
            .collect::<Result<Vec<_>>>()?;
        let schema = Schema::new(fields.clone())?.with_description("mindrecord");
        let column_of = |sorted: &Field| fields.iter().position(|field| field.name() == sorted.name());
        let columns: Vec<usize> = schema.fields().iter().filter_map(column_of).collect();

        let mut options = options.clone();
        for reader in dataset.steps().flat_map(|dataset| dataset.step.readers()) {
            options.access.narrow(&reader.access()?);
        }
        let total = stream.seeks.then(|| self.size()).transpose()?;
        if options.shards > 1 && total.is_some() {
            options.total_rows = total;
        }
        let mut writer = Writer::create(path, schema, &options)?;
        for (done, item) in (1..).zip(std::iter::once(Ok(first)).chain(self)) {
            mindrecord::check_interrupt()?;
            write(&mut writer, &item?, &columns, &fields)?;
            progress(done, total);
        }
        Ok(writer.commit()?)
    }
}

fn field(name: &str, tensor: Tensor<'_>, classes: &[String], keep_types: bool) -> Result<Field> {
    let single = tensor.shape.iter().all(|&axis| axis == 1);
    let kind = match tensor.kind {
        Kind::Text(_) if single => FieldType::String,
        Kind::Bytes(_) if single => FieldType::Bytes,
        Kind::Number(dtype) => {
            let dtype = if keep_types && dtype != DType::UInt64 { dtype } else { dtype.stored() };
            match tensor.shape {
                [] => FieldType::Number(dtype),
                [_, rest @ ..] => {
                    FieldType::Array(dtype, [-1].into_iter().chain(rest.iter().map(|&axis| axis as i64)).collect())
                }
            }
        }
        kind => {
            let shape = tensor.shape;
            return Err(Error::Plan(format!(
                "column {name:?} holds {kind} of shape {shape:?}; only numbers can be saved as arrays, and no dictionaries"
            )));
        }
    };
    let plain = |c: char| if !keep_types && (c.is_ascii_punctuation() || c == ' ') { '_' } else { c };
    Ok(Field::new(name.chars().map(plain).collect::<String>(), kind).with_classes(classes.into()))
}

fn write(writer: &mut Writer, item: &Item, columns: &[usize], fields: &[Field]) -> Result<()> {
    let mut batch = writer.batch()?;
    let value = |&column: &usize| {
        let tensor = item.block.columns[column].get(item.row);
        let field = &fields[column];
        let same_axes = |declared: &[i64]| {
            declared.len() == tensor.shape.len()
                && declared.iter().zip(tensor.shape).all(|(&a, &b)| a == -1 || a == b as i64)
        };
        match (tensor.kind, field.kind()) {
            (Kind::Number(dtype), kind) if same_axes(kind.shape().unwrap_or_default()) => {
                Array::from_bytes(dtype, tensor.shape, tensor.bytes).ok().map(Value::Array)
            }
            (Kind::Bytes(width), _) if width == tensor.bytes.len() => Some(tensor.bytes.into()),
            _ => tensor.text().map(Value::from),
        }
        .ok_or_else(|| {
            let Tensor { kind: found, shape, .. } = tensor;
            let first = field.kind();
            batch.refusal(field.name(), format!("it is {found} of shape {shape:?}, but the first row made the field {first}; only the first axis may vary"))
        })
    };
    let values = columns.iter().map(value).collect::<Result<Vec<_>, _>>()?;
    batch.push(&values)?;
    Ok(batch.finish()?)
}
