//! The `tf.train.Example` message.

use std::collections::BTreeMap;

use super::records;

/// The values of one feature of a `tf.train.Example`.
#[derive(Clone, Debug, PartialEq)]
pub enum Feature<'a> {
    /// A feature of no kind, and so with no values.
    Empty,
    /// A `bytes_list`.
    Bytes(Vec<&'a [u8]>),
    /// A `float_list`.
    Floats(Vec<f32>),
    /// An `int64_list`.
    Integers(Vec<i64>),
}

impl Feature<'_> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Bytes(values) => values.len(),
            Self::Floats(values) => values.len(),
            Self::Integers(values) => values.len(),
        }
    }
}

/// The features of one record, by name.
pub type Example<'a> = BTreeMap<&'a str, Feature<'a>>;

enum Wire<'a> {
    Varint(u64),
    /// A field of fixed or stated length.
    Bytes(&'a [u8]),
}

fn varint(input: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// Calls `visit` with the number and content of each field of a message.
fn for_each_field<'a>(mut input: &'a [u8], mut visit: impl FnMut(u64, Wire<'a>) -> Option<()>) -> Option<()> {
    while !input.is_empty() {
        let tag = varint(&mut input)?;
        let length = match tag & 7 {
            0 => None,
            1 => Some(8),
            2 => Some(varint(&mut input)?.try_into().ok()?),
            5 => Some(4),
            _ => return None,
        };
        let content = match length {
            None => Wire::Varint(varint(&mut input)?),
            Some(length) => Wire::Bytes(input.split_off(..length)?),
        };
        visit(tag >> 3, content)?;
    }
    Some(())
}

/// As [`for_each_field`], for a message whose fields are all messages or strings.
fn for_each_part<'a>(input: &'a [u8], mut visit: impl FnMut(u64, &'a [u8]) -> Option<()>) -> Option<()> {
    for_each_field(input, |number, content| if let Wire::Bytes(part) = content { visit(number, part) } else { None })
}

/// Adds the values of a `Feature` message. Numbers may be packed or each a field of its own.
fn merge<'a>(feature: &mut Feature<'a>, message: &'a [u8]) -> Option<()> {
    for_each_part(message, |kind, list| {
        match (kind, &*feature) {
            (1, Feature::Bytes(_)) | (2, Feature::Floats(_)) | (3, Feature::Integers(_)) => {}
            (1, _) => *feature = Feature::Bytes(Vec::new()),
            (2, _) => *feature = Feature::Floats(Vec::new()),
            (3, _) => *feature = Feature::Integers(Vec::new()),
            _ => return None,
        }
        for_each_field(list, |number, content| {
            match (number, &mut *feature, content) {
                (1, Feature::Bytes(values), Wire::Bytes(bytes)) => values.push(bytes),
                (1, Feature::Floats(values), Wire::Bytes(packed)) if packed.len().is_multiple_of(4) => {
                    values.extend(packed.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
                }
                (1, Feature::Integers(values), Wire::Varint(value)) => values.push(value as i64),
                (1, Feature::Integers(values), Wire::Bytes(mut packed)) => {
                    while !packed.is_empty() {
                        values.push(varint(&mut packed)? as i64);
                    }
                }
                _ => return None,
            }
            Some(())
        })
    })
}

/// Checks and parses a record that is given with its footer.
pub(crate) fn parse(record: &[u8]) -> Result<Example<'_>, &'static str> {
    parse_message(records::content(record)?)
}

pub(crate) fn parse_message(message: &[u8]) -> Result<Example<'_>, &'static str> {
    let mut example = Example::new();
    let mut has_sequences = false;
    let parsed = for_each_part(message, |number, features| {
        has_sequences |= number == 2 && !features.is_empty();
        if number != 1 {
            return (number == 2).then_some(());
        }
        for_each_part(features, |_, entry| {
            let mut name = "";
            let mut feature = Feature::Empty;
            for_each_part(entry, |number, part| match number {
                1 => str::from_utf8(part).ok().map(|text| name = text),
                2 => merge(&mut feature, part),
                _ => None,
            })?;
            example.insert(name, feature);
            Some(())
        })
    });
    match parsed {
        None => Err("the record is not a tf.train.Example, the only kind that is read"),
        Some(()) if has_sequences => Err("the record is a SequenceExample, and only tf.train.Example is read"),
        Some(()) => Ok(example),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_may_be_packed_or_not() {
        let mut feature = Feature::Empty;
        merge(&mut feature, b"\x1a\x07\x08\x05\x0a\x03\xac\x02\x07").unwrap();
        assert_eq!(feature, Feature::Integers(vec![5, 300, 7]));
        merge(&mut feature, b"\x12\x05\x0d\x00\x00\xc0\x3f").unwrap();
        assert_eq!(feature, Feature::Floats(vec![1.5]));
        assert_eq!(merge(&mut feature, b"\x1a\x03\x0a\x01\x80"), None);
    }
}
