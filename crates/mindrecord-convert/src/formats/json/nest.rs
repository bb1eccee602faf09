//! Stored rows as the JSON that they came as.

use mindrecord::{Schema, Value};

use super::{parse, to_text};
use crate::Datum;
use crate::table::datum;
use crate::table::origin::{self, Member, Object};

pub(crate) struct Nesting<'a> {
    schema: &'a Schema,
    row: Object,
    /// For each field that holds the elements of uneven lists, the one that holds their sizes.
    sizes: Vec<Option<usize>>,
}

/// The JSON that a text of a field with that origin holds.
fn stored_json(text: &str) -> Option<Datum<'_>> {
    (text.starts_with(['[', '{']) || text == "null").then(|| parse(text).ok())?
}

/// The lists of a field whose elements were stored flat. Nothing, if the sizes do not fit them.
fn lists<'v>(elements: &'v Value<'_>, sizes: &Value<'_>, is_ragged: bool) -> Option<Datum<'v>> {
    let (elements, sizes) = elements.as_array().zip(sizes.as_array())?;
    let dtype = elements.dtype();
    let lengths = datum::elements(sizes)
        .map(|length| if let Datum::Value(length) = length { usize::try_from(length.as_int()?).ok() } else { None });
    let lengths: Vec<usize> = lengths.collect::<Option<_>>()?;
    let mut rest = elements.bytes();
    let mut take = |shape: &[usize]| {
        // Below an empty list there is nothing, and no count of empty lists is believed that the row has no bytes for.
        let shape = &shape[..shape.iter().position(|&length| length == 0).map_or(shape.len(), |empty| empty + 1)];
        let count = |axes: &[usize]| axes.iter().try_fold(1usize, |count, &length| count.checked_mul(length));
        count(&shape[..shape.len().saturating_sub(1)]).filter(|&lists| lists <= elements.bytes().len() + (1 << 20))?;
        Some(Datum::from(datum::view(dtype, shape, rest.split_off(..count(shape)?.checked_mul(dtype.size())?)?)))
    };
    let nest = match is_ragged {
        true => Datum::List(
            lengths.chunks(sizes.shape().get(1).copied().unwrap_or(1)).map(&mut take).collect::<Option<_>>()?,
        ),
        false => take(&lengths)?,
    };
    rest.is_empty().then_some(nest)
}

impl<'a> Nesting<'a> {
    /// With `joins_lists`, uneven lists are put together again from their two fields.
    pub fn new(schema: &'a Schema, joins_lists: bool) -> Self {
        let sizes_of = |field: &mindrecord::Field| {
            let endings: &[&str] = match origin::form(field.metadata()).filter(|_| joins_lists)? {
                origin::SHAPED => &["shape"],
                origin::RAGGED => &["lengths", "shapes"],
                _ => &[],
            };
            endings.iter().find_map(|ending| schema.position(&format!("{}.{ending}", field.name())))
        };
        let sizes: Vec<_> = schema.fields().iter().map(sizes_of).collect();
        let mut is_wanted = vec![true; sizes.len()];
        sizes.iter().flatten().for_each(|&position| is_wanted[position] = false);
        Self { schema, row: origin::objects(schema.fields(), |position| is_wanted[position]), sizes }
    }

    fn field<'v>(&self, position: usize, values: &'v [Value<'_>]) -> Result<Datum<'v>, String> {
        let field = &self.schema.fields()[position];
        let value = &values[position];
        let form = origin::form(field.metadata());
        if let Some(sizes) = self.sizes[position] {
            let [own, other] = [position, sizes].map(|position| self.schema.fields()[position].name());
            return lists(value, &values[sizes], form == Some(origin::RAGGED)).ok_or_else(|| {
                format!("the sizes in {other:?} do not fit the elements in {own:?}; correct them, or leave them out")
            });
        }
        let json = value.as_str().filter(|_| form == Some(origin::JSON_TEXT)).and_then(stored_json);
        Ok(json.unwrap_or_else(|| datum::borrow(value).into()))
    }

    fn object<'v>(&'v self, object: &'v Object, values: &'v [Value<'_>]) -> Result<Datum<'v>, String> {
        let member = |(key, member): (&'v String, &'v Member)| {
            let value = match member {
                Member::Field(position) => self.field(*position, values),
                Member::Object(inner) => self.object(inner, values),
            };
            value.map(|value| (key.into(), value))
        };
        object.iter().map(member).collect::<Result<_, _>>().map(Datum::Record)
    }

    /// A row as one line, in the manner of [`row_to_json`](crate::row_to_json).
    pub fn line(&self, number: u64, values: &[Value<'_>]) -> crate::Result<String> {
        let row =
            self.object(&self.row, values).map_err(|reason| crate::Error::input(format!("row {number}"), reason))?;
        Ok(to_text(&row))
    }
}
