//! Fields and schemas, under the names and types that the user chose.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use smallvec::SmallVec;

use crate::{DType, Error, Result};

/// SQLite allows 2,000 columns: eight are fixed, and an index field takes two.
const MAX_INDEX_FIELDS: usize = 996;
/// NumPy 1 allows 32 axes, and batching adds one.
const MAX_AXES: usize = 31;

/// The length of each axis of an array.
pub type Shape = SmallVec<[usize; 4]>;

/// What a field holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldType {
    /// One number.
    Number(DType),
    /// UTF-8 text.
    String,
    /// Any bytes.
    Bytes,
    /// An array. Axes are positive, except that one may be -1, for a length that differs between rows.
    Array(DType, Vec<i64>),
}

impl FieldType {
    /// The type that a schema writes as `{"type": name, "shape": shape}`.
    pub fn parse(name: &str, shape: Option<Vec<i64>>) -> Result<Self> {
        match (name, DType::from_name(name), shape) {
            (_, Some(dtype), None) => Ok(Self::Number(dtype)),
            (_, Some(dtype), Some(shape)) => Ok(Self::Array(dtype, shape)),
            ("string", _, None) => Ok(Self::String),
            ("bytes", _, None) => Ok(Self::Bytes),
            ("string" | "bytes", _, Some(_)) => Err(Error::Schema(format!("{name} takes no shape; leave it out"))),
            _ => Err(Error::Schema(format!(
                "{name:?} is not a type; use int32, int64, float32, float64, string, bytes, \
                 bool, int8, uint8, int16, uint16, uint32 or float16"
            ))),
        }
    }

    /// The name of the type, or of an array's elements.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Number(dtype) | Self::Array(dtype, _) => dtype.name(),
            Self::String => "string",
            Self::Bytes => "bytes",
        }
    }

    /// An array's declared shape.
    pub fn shape(&self) -> Option<&[i64]> {
        if let Self::Array(_, shape) = self { Some(shape) } else { None }
    }

    /// Whether this is a number or a string. Only those can be indexed and filtered on.
    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Number(_) | Self::String)
    }

    /// The type that is in the file.
    pub(crate) fn stored(&self) -> Self {
        match self {
            Self::Number(dtype) => Self::Number(dtype.stored()),
            Self::Array(dtype, shape) => Self::Array(dtype.stored(), shape.clone()),
            other => other.clone(),
        }
    }

    fn check(&self) -> Result<(), &'static str> {
        let shape = self.shape().unwrap_or_default();
        let fixed = shape.iter().try_fold(1i64, |count, axis| count.checked_mul(axis.checked_abs()?));
        if self.name() == "uint64" {
            Err("the format has no uint64; use int64")
        } else if shape.iter().any(|&axis| axis == 0 || axis < -1) {
            Err("each axis of a shape must be positive or -1")
        } else if shape.iter().filter(|&&axis| axis == -1).count() > 1 {
            Err("only one axis can be -1; store the other lengths in fields of their own")
        } else if shape.len() > MAX_AXES || fixed.is_none_or(|count| count > i32::MAX.into()) {
            Err("the shape is too large: the limits are 31 axes and 2^31 - 1 elements")
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for FieldType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.shape().map_or(Ok(()), |shape| write!(f, "{shape:?}"))
    }
}

/// The shape that `count` elements take under a declared shape, if they fit it.
#[inline]
pub(crate) fn resolve_shape(declared: &[i64], count: usize) -> Option<Shape> {
    if declared == [-1] {
        return Some(Shape::from_slice(&[count]));
    }
    let fixed: usize = declared.iter().map(|axis| axis.unsigned_abs() as usize).product();
    let fits = if declared.contains(&-1) { count.is_multiple_of(fixed) } else { count == fixed };
    fits.then(|| declared.iter().map(|&axis| usize::try_from(axis).unwrap_or(count / fixed)).collect())
}

/// A named column of a dataset.
#[derive(Clone, Debug, Eq)]
pub struct Field {
    name: String,
    kind: FieldType,
    classes: Vec<String>,
    metadata: BTreeMap<String, String>,
    pub(crate) stored_name: String,
}

/// Metadata does not count, so that files with and without it are read together.
impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.kind, &self.classes, &self.stored_name)
            == (&other.name, &other.kind, &other.classes, &other.stored_name)
    }
}

impl Field {
    /// A field with any name that is not empty.
    pub fn new(name: impl Into<String>, kind: FieldType) -> Self {
        Self { name: name.into(), kind, classes: Vec::new(), metadata: BTreeMap::new(), stored_name: String::new() }
    }

    /// Names the classes of a label field: value `i` stands for `classes[i]`.
    pub fn with_classes(mut self, classes: Vec<String>) -> Self {
        self.classes = classes;
        self
    }

    /// Sets free text by key, which is kept with the schema as Arrow keeps a field's.
    pub fn with_metadata(mut self, metadata: BTreeMap<String, String>) -> Self {
        self.metadata = metadata;
        self
    }

    /// What [`with_metadata`](Self::with_metadata) has set.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// The name that the user chose.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name in the file, which MindSpore sees. It differs where the format forbids the user's.
    pub fn stored_name(&self) -> &str {
        &self.stored_name
    }

    /// What the field holds.
    pub fn kind(&self) -> &FieldType {
        &self.kind
    }

    /// The class names, or none.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The value that stands for a class, or a message that lists some of them.
    pub(crate) fn class_number(&self, class: &str) -> Result<usize, String> {
        self.classes.iter().position(|known| known == class).ok_or_else(|| self.no_such_class(class))
    }

    pub(crate) fn no_such_class(&self, class: &str) -> String {
        const SHOWN: usize = 12;
        let more = if self.classes.len() > SHOWN { " and more, which `mindrecord info --json` lists" } else { "" };
        let shown = &self.classes[..self.classes.len().min(SHOWN)];
        format!("{:?} has no class {class:?}; its classes are {shown:?}{more}", self.name)
    }
}

/// A dataset's fields, **sorted by name**, with its description and its index fields.
#[derive(Clone, Debug, Eq)]
pub struct Schema {
    fields: Vec<Field>,
    description: String,
    pub(crate) index: Vec<usize>,
    is_index_sorted: bool,
}

/// Whether the index is sorted changes only how fast a search is, so it does not count.
impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        (&self.fields, &self.description, &self.index) == (&other.fields, &other.description, &other.index)
    }
}

impl Schema {
    /// A schema in which every number and string is indexed, as far as the index can name them.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Result<Self> {
        let mut fields: Vec<Field> = fields.into_iter().collect();
        fields.sort_by(|a, b| a.name.cmp(&b.name));
        if fields.is_empty() || fields[0].name.is_empty() {
            return Err(Error::Schema("a schema needs at least one field, and each field a name".into()));
        }
        if let Some(pair) = fields.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return Err(Error::Schema(format!("two fields are called {:?}; rename one", pair[0].name)));
        }
        for field in &fields {
            field.kind.check().map_err(|reason| Error::Schema(format!("field {:?}: {reason}", field.name)))?;
        }
        choose_stored_names(&mut fields);

        let mut columns = IndexColumns::default();
        let index = (0..fields.len()).filter(|&position| columns.add(&fields[position]).is_ok()).collect();
        Ok(Self { fields, description: String::new(), index, is_index_sorted: false })
    }

    /// Sets the free-text description.
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = description.into();
        self
    }

    /// Indexes just these fields, which must be numbers or strings, and [sorts](Self::with_sorted_index) the index.
    pub fn with_index<S: AsRef<str>>(mut self, names: &[S]) -> Result<Self> {
        let mut columns = IndexColumns::default();
        self.index.clear();
        for name in names.iter().map(S::as_ref) {
            let position = self.require(name)?;
            columns
                .add(&self.fields[position])
                .map_err(|reason| Error::Schema(format!("field {name:?} cannot be indexed: {reason}")))?;
            self.index.push(position);
        }
        Ok(self.with_sorted_index(true))
    }

    /// Sets whether the index fields' values are also stored sorted, so that a search need not read the rows.
    pub fn with_sorted_index(self, is_index_sorted: bool) -> Self {
        Self { is_index_sorted, ..self }
    }

    /// Whether the index is [sorted](Self::with_sorted_index).
    pub fn is_index_sorted(&self) -> bool {
        self.is_index_sorted && !self.index.is_empty()
    }

    /// The schema of just these fields, with the description and those of the index fields that remain.
    pub fn select<S: AsRef<str>>(&self, names: &[S]) -> Result<Self> {
        let fields = names.iter().map(|name| Ok(self.fields[self.require(name.as_ref())?].clone()));
        self.with_fields(fields.collect::<Result<Vec<_>>>()?)
    }

    /// The schema of other fields, with the description and those of the index fields that are among them.
    pub(crate) fn with_fields(&self, fields: Vec<Field>) -> Result<Self> {
        let mut schema = Self::new(fields)?.with_description(&self.description);
        schema.index = self.index().filter_map(|field| schema.position(&field.name)).collect();
        Ok(schema.with_sorted_index(self.is_index_sorted))
    }

    /// The fields, sorted by name.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Where a field is in [`fields`](Self::fields).
    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.binary_search_by(|field| field.name.as_str().cmp(name)).ok()
    }

    /// As [`position`](Self::position), with an error that lists the fields.
    pub fn require(&self, name: &str) -> Result<usize> {
        self.position(name).ok_or_else(|| {
            let names: Vec<_> = self.fields.iter().map(Field::name).collect();
            Error::Usage(format!("there is no field {name:?}; the fields are {names:?}"))
        })
    }

    /// The free-text description.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The indexed fields, in the order in which they were given.
    pub fn index(&self) -> impl ExactSizeIterator<Item = &Field> {
        self.index.iter().map(|&position| &self.fields[position])
    }
}

/// Whether the format allows this field name.
pub(crate) fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Gives a stored name to each field that has none: its own if allowed, else one that the index can use too.
fn choose_stored_names(fields: &mut [Field]) {
    let mut exact: HashSet<String> = HashSet::new();
    // A name that is stored already goes first, so that a new field cannot take it.
    let (stored, new): (Vec<_>, Vec<_>) = fields.iter_mut().partition(|field| !field.stored_name.is_empty());
    for field in stored.into_iter().chain(new) {
        if is_plain_name(&field.name) && field.stored_name.is_empty() {
            field.stored_name = field.name.clone();
        }
        if !exact.insert(field.stored_name.clone()) {
            field.stored_name.clear();
        }
    }
    let mut taken: HashSet<String> = exact.iter().map(|name| name.to_ascii_lowercase()).collect();
    // Each stem goes on counting where it left off, since thousands of Chinese names may share one.
    let mut unused_numbers = HashMap::new();
    for field in fields.iter_mut().filter(|field| field.stored_name.is_empty()) {
        let plain: String = field.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let stem = match plain.trim_start_matches('_').chars().next() {
            None => "field".to_owned(),
            Some(_) if plain.starts_with(|c: char| c.is_ascii_digit()) => format!("_{plain}"),
            Some(_) => plain,
        };
        let numbers = unused_numbers.entry(stem.to_ascii_lowercase()).or_insert(2u64..);
        let mut candidates = std::iter::once(stem.clone()).chain(numbers.map(|number| format!("{stem}_{number}")));
        field.stored_name =
            candidates.find(|name| taken.insert(name.to_ascii_lowercase())).expect("the candidates never end");
    }
}

/// The SQL columns that index fields have claimed. SQL ignores letter case.
#[derive(Default)]
struct IndexColumns(HashSet<String>);

impl IndexColumns {
    fn add(&mut self, field: &Field) -> Result<(), &'static str> {
        let name = field.stored_name.to_ascii_lowercase();
        if !field.kind.is_scalar() {
            Err("only numbers and strings can be")
        } else if name.starts_with(|c: char| c.is_ascii_digit()) || name == "inc" {
            Err("the index has no room for a name that starts with a digit or is INC; rename the field")
        } else if self.0.len() == MAX_INDEX_FIELDS {
            Err("an index holds at most 996 fields")
        } else if !self.0.insert(name) {
            Err("it is in the index already, or a field is whose name differs only in letter case")
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings(names: &[&str]) -> Schema {
        Schema::new(names.iter().map(|&name| Field::new(name, FieldType::String))).unwrap()
    }

    #[test]
    fn forbidden_names_get_distinct_stored_names() {
        let schema = strings(&["a b", "a_b", "标签", "图片", "1 st"]);
        let stored: Vec<_> = schema.fields().iter().map(Field::stored_name).collect();
        assert_eq!(stored, ["_1_st", "a_b_2", "a_b", "field", "field_2"]);
        assert_eq!(schema.index().len(), 5);
    }

    #[test]
    fn the_default_index_leaves_out_what_sql_cannot_name() {
        let schema = strings(&["1a", "A", "INC", "a", "b"]);
        assert_eq!(schema.index().map(Field::name).collect::<Vec<_>>(), ["A", "b"]);
        assert!(schema.with_index(&["a", "A"]).is_err());
    }

    #[test]
    fn a_free_axis_takes_what_is_left() {
        assert_eq!(resolve_shape(&[2, -1], 6).unwrap().as_slice(), [2, 3]);
        assert_eq!(resolve_shape(&[2, -1], 7), None);
        assert_eq!(resolve_shape(&[], 1).unwrap().as_slice(), [0usize; 0]);
        assert_eq!(resolve_shape(&[3], 0), None);
    }
}
