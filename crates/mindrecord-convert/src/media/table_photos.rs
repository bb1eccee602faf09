//! Photos with an EXIF orientation in the rows of WebDataset and TFRecord.
//!
//! The usual readers of these formats ignore the tag, so any boxes or masks in a row belong to the stored pixels. No
//! convention says which values those are. A photo is therefore turned only if all else in its row is plainly a label,
//! a name or a caption.

use mindrecord::Value;
use mindrecord_transforms::{ImageFormat, Orientation, inspect_image, mark_upright};

use super::roles;
use super::shrink::is_marked_upright;
use crate::Datum;
use crate::table::{Place, RowSink};

/// A number is known to be no coordinate if the last word of its name is one of these.
const LABEL_WORDS: [&str; 12] =
    ["category", "channels", "class", "cls", "cls2", "id", "idx", "index", "key", "label", "score", "target"];
/// A text with this many numbers in it may be a box.
const BOX_NUMBERS: usize = 4;
const LEFT_AS_STORED: &str = "the photo has an EXIF orientation, but is left as stored because its row may hold \
    coordinates or a mask; if it holds none, use Decode(upright=True)";

fn needs_turning(value: &Datum<'_>) -> bool {
    let Datum::Value(Value::Bytes(file)) = value else { return false };
    ImageFormat::of(file).is_some()
        && !is_marked_upright(file)
        && inspect_image(file).is_ok_and(|info| info.orientation != Orientation::AS_STORED)
}

fn may_hold_coordinates(name: &str, value: &Datum<'_>) -> bool {
    match value {
        Datum::Null | Datum::Value(Value::Bool(_)) => false,
        Datum::Value(Value::Str(text)) => {
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '.');
            words.filter(|word| word.parse::<f64>().is_ok()).count() >= BOX_NUMBERS
        }
        Datum::Value(Value::Int(_) | Value::Float(_)) | Datum::Text(..) | Datum::Decimal(_) => {
            roles::words(name).last().is_none_or(|word| !LABEL_WORDS.contains(&word.as_str()))
        }
        Datum::Value(Value::Bytes(_) | Value::Array(_)) => true,
        Datum::List(items) => items.iter().any(|item| may_hold_coordinates("", item)),
        Datum::Record(members) => members.iter().any(|(key, member)| may_hold_coordinates(key, member)),
    }
}

/// Marks the row's photo so that `Decode` turns it upright, or tells the user why it was not marked.
pub(crate) fn turn_upright(row: &mut [(impl AsRef<str>, Datum<'_>)], place: Place<'_>, sink: &mut dyn RowSink) {
    let Some(photo) = row.iter().position(|(_, value)| sink.is_writing() && needs_turning(value)) else { return };
    let mut others = row[..photo].iter().chain(&row[photo + 1..]);
    if others.any(|(name, value)| may_hold_coordinates(name.as_ref(), value)) {
        sink.remark(place, LEFT_AS_STORED);
    } else if let Datum::Value(Value::Bytes(file)) = &mut row[photo].1 {
        mark_upright(file);
    }
}
