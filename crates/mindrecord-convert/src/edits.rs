//! Tables that say what to change in a dataset, read so that their values suit its fields.

use std::path::Path;

use mindrecord::{Field, FieldType, Schema, Table, TableRow, Value};

use crate::{Conversion, ConvertOptions, Error, Loaded, Result};

impl ConvertOptions {
    /// Has the columns that `dataset` has too read in its types, so that `007` stays text where that is a name.
    ///
    /// A label may come as a number or a name, and text such as a path must not pass for the bytes of an image.
    pub fn expect_fields_of(&mut self, dataset: &Schema) {
        let is_plain = |field: &&Field| match field.kind() {
            FieldType::Bytes => false,
            FieldType::Number(_) => field.classes().is_empty(),
            _ => true,
        };
        let hints = dataset.fields().iter().filter(is_plain).map(|field| (field.name().into(), field.kind().clone()));
        self.type_hints.extend(hints);
    }
}

impl Loaded {
    /// The rows, for an [`Editor`](mindrecord::Editor), and the notices.
    pub fn into_table(self, name: String) -> (Table, Vec<String>) {
        let rows = self.rows.into_iter().map(|row| TableRow { place: row.place, values: row.values }).collect();
        (Table { name, fields: self.schema.fields().into(), rows }, self.notices)
    }
}

/// Reads files or folders of any format as a table for an edit of `dataset`. Returns it and the notices.
pub fn load_table(
    paths: &[impl AsRef<Path>],
    dataset: &Schema,
    options: &ConvertOptions,
) -> Result<(Table, Vec<String>)> {
    let mut options = options.clone();
    options.expect_fields_of(dataset);
    let name = paths.iter().map(|path| path.as_ref().display().to_string()).collect::<Vec<_>>().join(", ");
    let (mut table, notices) = Conversion::of_files(paths, &options, &mut drop)?.load()?.into_table(name);
    for column in 0..table.fields.len() {
        let given = &table.fields[column];
        let is_open = given.classes().is_empty() && !options.types.contains_key(given.name());
        if let Some(position) = dataset.position(given.name()).filter(|_| is_open) {
            settle_labels(&mut table, column, &dataset.fields()[position], &options)?;
        }
    }
    Ok((table, notices))
}

/// Class names such as `2019` or `true` are read as numbers. Turns those back into names, if only names make sense.
fn settle_labels(table: &mut Table, column: usize, field: &Field, options: &ConvertOptions) -> Result<()> {
    let as_number = |name: &str| name.parse().ok().or_else(|| name.to_lowercase().parse::<bool>().ok().map(f64::from));
    let named: Vec<(f64, usize)> =
        field.classes().iter().enumerate().filter_map(|(class, name)| Some((as_number(name)?, class))).collect();
    if named.is_empty() {
        return Ok(());
    }
    let read = |row: &TableRow| {
        let (number, is_truth) = match row.values[column] {
            Some(Value::Bool(truth)) => (f64::from(truth), true),
            Some(Value::Int(integer)) => (integer as f64, false),
            Some(Value::Float(float)) => (float, false),
            _ => return None,
        };
        let is_class_number =
            !is_truth && number.fract() == 0.0 && (0.0..field.classes().len() as f64).contains(&number);
        let by_name = named.iter().find(|(own, _)| *own == number).map(|(_, class)| *class);
        Some((is_class_number.then_some(number as usize), by_name))
    };
    let Some(readings) = table.rows.iter().map(read).collect::<Option<Vec<_>>>() else { return Ok(()) };
    let may_be_numbers = readings.iter().all(|(by_number, _)| by_number.is_some());
    let differing = readings.iter().position(|(by_number, by_name)| by_name.is_some() && by_name != by_number);
    match (differing, readings.iter().map(|(_, by_name)| *by_name).collect::<Option<Vec<_>>>()) {
        (None, _) => {}
        (_, Some(classes)) if !may_be_numbers => {
            table
                .rows
                .iter_mut()
                .zip(classes)
                .for_each(|(row, class)| row.values[column] = Some((class as i64).into()));
        }
        (_, None) if may_be_numbers => {}
        (Some(line), _) => {
            let [names, numbers] = ["string", "int64"].map(|kind| options.spelling.kind(field.name(), kind));
            let reason = format!(
                "the classes are named by numbers, so it is unclear whether this is a class's name or its position. \
                 Say {names} for names, or {numbers} for positions"
            );
            return Err(Error::in_column(&table.rows[line].place, field.name(), reason));
        }
    }
    Ok(())
}
