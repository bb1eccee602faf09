//! A dataset as a folder of files.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::Path;

use mindrecord::{Access, DType, Field, FieldType, Reader, Row, Schema, Value};
use mindrecord_transforms::ImageFormat;

use super::METADATA;
use crate::Progress;
use crate::discover::split::is_split;
use crate::error::{At, Error, Result};
use crate::export::{for_each, parent, staging};
use crate::formats::json::nest::Nesting;
use crate::formats::json::write::is_terminal_control;
use crate::media::picture;
use crate::table::datum;

/// File systems allow 255 bytes in a name. The rest is room for a row number and an extension.
const LONGEST_NAME: usize = 200;
const DEEPEST: usize = 12;

fn becomes_file(field: &Field) -> bool {
    match field.kind() {
        FieldType::Bytes => true,
        FieldType::Array(DType::UInt8, shape) => {
            picture::layout(&shape.iter().map(|&axis| axis as u32 as usize).collect::<Vec<_>>()).is_some()
        }
        _ => false,
    }
}

pub(crate) fn export(reader: &Reader, path: &Path, progress: &mut dyn FnMut(Progress)) -> Result<()> {
    let schema = reader.schema();
    let file_fields = schema.fields().iter().filter(|field| becomes_file(field)).count();
    if file_fields == 0 {
        let reason = "no field holds bytes or uint8 images, so there are no files; export to .parquet, .jsonl or .csv";
        return Err(Error::Usage(reason.into()));
    }
    if path.exists() && !fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::Usage(format!("{} exists and is not an empty folder; choose another name", path.display())));
    }
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let mut access = reader.access()?;
    if let Ok(replaced) = Access::of(path) {
        access.narrow(&replaced);
    }
    // The names of the files come from the rows too.
    let mut builder = staging();
    mindrecord_os::permissions(if access.is_private() { 0o700 } else { 0o777 }).map(|mode| builder.permissions(mode));
    let mut staged = builder.tempdir_in(parent(path)?).at(path)?;
    let mut metadata = BufWriter::new(access.create(&staged.path().join(METADATA)).at(path)?);
    let nesting = Nesting::new(schema, false);
    let label = LabelField::of(schema);
    for_each(reader, progress, |number, row| {
        let mut shown = Vec::new();
        for (field, value) in schema.fields().iter().zip(row.values()) {
            let bytes = match value {
                Value::Bytes(bytes) => Some(Cow::from(&**bytes)),
                Value::Array(array) if becomes_file(field) => {
                    picture::to_png(array.shape(), array.bytes()).map(Cow::from)
                }
                _ => None,
            };
            let Some(bytes) = bytes else {
                shown.push(datum::borrow(value));
                continue;
            };
            let folder = if file_fields > 1 { safe_name(field.name()) + "/" } else { String::new() };
            let name = file_name(label.as_ref(), &row, number, extension(&bytes));
            shown.push(write_new(staged.path(), &access, &folder, &name, number, &bytes).at(&path.join(&name))?.into());
        }
        writeln!(metadata, "{}", nesting.line(number, &shown)?).at(path)
    })?;
    metadata.into_inner().map_err(Into::into).and_then(mindrecord_os::close).at(path)?;
    super::describe(schema, staged.path()).at(path)?;
    // On Windows, a rename may not replace even an empty folder.
    let _ = fs::remove_dir(path);
    mindrecord_os::on_path(|| fs::rename(staged.path(), path)).at(path)?;
    staged.disable_cleanup(true);
    Ok(())
}

fn extension(bytes: &[u8]) -> &'static str {
    match ImageFormat::of(bytes) {
        Some(ImageFormat::Jpeg) => "jpg",
        Some(format) => format.mime_type().trim_start_matches("image/"),
        None => "bin",
    }
}

/// One name that is neither special, hidden nor too long on any system.
fn safe_name(name: &str) -> String {
    let is_special = |c: char| is_terminal_control(c) || r#"/\:*?"<>|"#.contains(c);
    let mut name = name.replace(is_special, "_");
    if name.starts_with('.') || name.is_empty() {
        name.insert(0, '_');
    }
    if mindrecord_os::is_reserved_name(&name) {
        name = format!("_{}", name.trim_end_matches(['.', ' ']));
    }
    // The end is kept, as it has the extension.
    let start = (name.len().saturating_sub(LONGEST_NAME)..).find(|&start| name.is_char_boundary(start)).unwrap_or(0);
    if start == 0 { name } else { format!("_{}", &name[start..]) }
}

/// The field that tells each row's class.
struct LabelField<'a> {
    field: &'a Field,
    /// The folders of its classes.
    folders: HashSet<String>,
}

impl<'a> LabelField<'a> {
    fn of(schema: &'a Schema) -> Option<Self> {
        let with_classes = |field: &&Field| field.kind().is_scalar() && !field.classes().is_empty();
        let field = schema
            .position("label")
            .map(|position| &schema.fields()[position])
            .or_else(|| schema.fields().iter().rfind(with_classes))?;
        Some(Self { field, folders: field.classes().iter().map(|class| safe_name(class)).collect() })
    }

    fn folder(&self, row: &Row) -> Option<String> {
        let label = &row[self.field.name()];
        let name = label.as_int().and_then(|label| self.field.classes().get(usize::try_from(label).ok()?));
        name.cloned()
            .or(label.as_int().map(|label| label.to_string()))
            .or(label.as_str().map(String::from))
            .map(|class| safe_name(&class))
    }
}

/// The row's own `file_name` as a path that stays below the folder, or else its number. It lies in the folder of the
/// row's present class, whichever it came from.
fn file_name(label: Option<&LabelField<'_>>, row: &Row, number: u64, extension: &str) -> String {
    let own = row.get("file_name").and_then(Value::as_str).unwrap_or_default();
    let mut folders: Vec<_> =
        own.split(['/', '\\']).filter(|part| !["", ".", ".."].contains(part)).map(safe_name).collect();
    folders.drain(..folders.len().saturating_sub(DEEPEST));
    let file = folders.pop().unwrap_or_else(|| format!("{number:08}.{extension}"));
    if let Some((label, class)) = label.and_then(|label| Some((label, label.folder(row)?))) {
        // A class may have the name of a split, as `train` has.
        let split = row
            .get("split")
            .and_then(Value::as_str)
            .and_then(|split| folders.iter().position(|folder| folder == split));
        let is_class = |&position: &usize| {
            Some(position) != split && (folders[position] == class || label.folders.contains(&folders[position]))
        };
        match (0..folders.len()).find(is_class) {
            Some(position) => folders[position] = class,
            None => {
                folders = split
                    .or(folders.iter().position(|folder| is_split(folder)))
                    .map(|split| folders.swap_remove(split))
                    .into_iter()
                    .collect();
                folders.push(class);
            }
        }
    }
    folders.push(file);
    folders.join("/")
}

/// Writes a file without replacing any, and returns the name that it got.
fn write_new(
    root: &Path,
    access: &Access,
    folder: &str,
    name: &str,
    number: u64,
    bytes: &[u8],
) -> std::io::Result<String> {
    let (parents, last) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
    let mut candidates = [name.to_owned(), format!("{parents}{number}_{last}")]
        .into_iter()
        // Another row's file may have the name of one of this row's folders.
        .chain((0u64..1000).map(|attempt| format!("{number}_{attempt}_{last}")));
    loop {
        let name = folder.to_owned() + &candidates.next().ok_or(ErrorKind::AlreadyExists)?;
        let path = root.join(&name);
        match fs::create_dir_all(path.with_file_name("")).and_then(|()| access.create(&path)) {
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotADirectory) => {}
            file => {
                let mut file = file?;
                return file.write_all(bytes).and_then(|()| mindrecord_os::close(file)).map(|()| name);
            }
        }
    }
}
