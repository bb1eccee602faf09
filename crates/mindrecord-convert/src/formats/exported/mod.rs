//! A folder that we exported. A hidden file in it has the schema, so that it converts back as it was.

mod table;
pub(crate) mod write;

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use mindrecord::{FieldType, Schema};
use serde_json::{Value as Json, json};

use self::table::{Cell, ListedTable};
use super::folder::metadata;
use super::{Contents, FolderProbe, Format, Storage, Tables};
use crate::error::{At, Error, Result};
use crate::io::files::{self, left_out};
use crate::io::privacy::Privacy;
use crate::table::{Column, Place, origin, saved_field};
use crate::{ConvertOptions, Datum};

const METADATA: &str = "metadata.jsonl";
const SCHEMA: &str = ".mindrecord.json";

pub(super) struct Exported;

impl Format for Exported {
    fn name(&self) -> &'static str {
        "export"
    }

    fn storage(&self) -> Storage {
        Storage::Whole
    }

    fn probe_folder(&self, folder: &FolderProbe<'_>) -> Result<Option<Contents>> {
        let is_export = folder.path.join(SCHEMA).is_file() && folder.path.join(METADATA).is_file();
        Ok(is_export.then(|| Contents::of([folder.path])))
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        super::open_each(paths, |path| open(path, options))
    }
}

/// Leaves the schema in a folder.
fn describe(schema: &Schema, folder: &Path) -> io::Result<()> {
    let fields = schema.fields().iter().map(|field| {
        let mut saved = saved_field::to_json(schema, field);
        saved["name"] = field.name().into();
        saved
    });
    let about = json!({"version": 1, "description": schema.description(), "fields": fields.collect::<Vec<_>>()});
    fs::write(folder.join(SCHEMA), about.to_string())
}

fn open(folder: &Path, options: &ConvertOptions) -> Result<ListedTable> {
    let schema = folder.join(SCHEMA);
    let list = folder.join(METADATA);
    let about: Json = serde_json::from_slice(&fs::read(&schema).at(&schema)?).unwrap_or_default();
    let fields = about["fields"].as_array().filter(|_| about["version"] == 1);
    let column = |saved: &Json| saved_field::to_column(saved["name"].as_str()?, saved);
    let mut columns =
        fields.and_then(|fields| fields.iter().map(column).collect::<Option<Vec<_>>>()).ok_or_else(|| {
            Error::input(
                schema.display(),
                "it is damaged, or of a later version; remove it to convert the folder as any other",
            )
        })?;
    let name = list.display().to_string();
    let is_json = |column: &Column| origin::form(&column.metadata) == Some(origin::JSON_TEXT);
    // Such objects stay whole.
    let mut options = options.clone();
    options
        .types
        .extend(columns.iter().filter(|column| is_json(column)).map(|column| (column.name.clone(), FieldType::String)));
    let (listed, mut notices) = metadata::rows(&list, &options)?;
    let mut rows = Vec::new();
    let mut used = HashSet::from([list.clone()]);
    // Columns may have been added since.
    let mut known: HashSet<_> = columns.iter().map(|column| column.name.clone()).collect();
    for (name, _) in listed.iter().flatten() {
        if !known.contains(&**name) {
            known.insert(name.to_string());
            columns.push(Column::named(&**name));
        }
    }
    for (number, members) in (0..).zip(listed) {
        let mut members: HashMap<_, _> = members.into_iter().collect();
        let mut cell = |column: &Column| {
            let datum = members.remove(&*column.name).unwrap_or(Datum::Null);
            if is_json(column) && datum.as_text().is_none() {
                return Ok(Cell::Value(super::json::to_text(&datum).into()));
            }
            let (Some(kind @ (FieldType::Bytes | FieldType::Array(..))), Some(file)) = (&column.kind, datum.as_text())
            else {
                return Ok(Cell::Value(datum));
            };
            if kind.shape().is_some_and(|shape| shape.len() < 2) {
                return Ok(Cell::Value(datum));
            } else if !Path::new(file).components().all(|part| matches!(part, Component::Normal(_))) {
                let reason = format!("{file:?} is not within the folder; move the file there");
                return Err(Error::in_column(Place::row(&name, number), &column.name, reason));
            }
            used.insert(folder.join(file));
            Ok(if *kind == FieldType::Bytes { Cell::File } else { Cell::Pixels }(folder.join(file)))
        };
        rows.push(columns.iter().map(&mut cell).collect::<Result<_>>()?);
    }
    let mut others = files::walk(folder)?;
    others.retain(|path| !used.contains(path));
    notices.extend(left_out(&others, &format!("{METADATA} does not list it")));
    let description = about["description"].as_str().map(String::from);
    Ok(ListedTable { name, columns, rows, description, notices, access: Privacy::of(&used, folder) })
}
