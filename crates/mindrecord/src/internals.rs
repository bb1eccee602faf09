//! Entry points for the fuzzers and the micro-benchmarks, which cannot reach private modules.

use std::sync::Arc;

use crate::format::header::{Header, Version};
pub use crate::format::packing::{pack, unpack};
use crate::format::record::Codec;
use crate::{Cell, DType, Field, FieldType, ReadOptions, Reader, Records, Schema, Shard};

/// Parses a header. One that is taken must be written and taken again as the same.
pub fn header(json: &[u8]) {
    if let Ok(header) = Header::parse(json, true).or_else(|_| Header::parse(json, false))
        && header.groups().is_ok()
    {
        let header = Header { header_size: 128 << 20, ..header };
        let again = Header::parse(&header.to_bytes()[8..], true).expect("our own header is sound");
        assert_eq!((&again.schema, again.groups()), (&header.schema, header.groups()));
    }
}

/// Decodes bytes as a raw and as a blob record, under a schema that the first byte picks.
pub fn records(bytes: &[u8]) {
    let Some((&choice, record)) = bytes.split_first() else { return };
    let dtype = DType::ALL[usize::from(choice >> 4) % DType::ALL.len()];
    let kinds = [
        FieldType::Number(dtype),
        FieldType::Array(dtype, vec![-1, 1 + i64::from(choice & 2)]),
        FieldType::String,
        FieldType::Bytes,
    ];
    let fields = ["a", "b", "c", "d"].into_iter().zip(kinds).take(if choice & 4 == 0 { 2 } else { 4 });
    let Ok(schema) = Schema::new(fields.map(|(name, kind)| Field::new(name, kind))) else { return };
    let codec = Codec::new(&schema, if choice & 1 == 0 { Version::Three } else { Version::Two });
    let _ = codec.decode_raw(record, |_| true, |_, _| ());
    let _ = codec.decode_blob(record, |_, cell| {
        if let Cell::Array(array) = cell {
            assert!(array.size() <= 8 * record.len());
            let _ = array.copy_to(&mut vec![0; array.size()]);
        }
    });
}

/// Reads bytes as a whole data file, through its table or without one. The header's checksum is not enforced.
pub fn file(bytes: &[u8]) {
    let options = ReadOptions { salvaging: true, ..ReadOptions::default() };
    let folder =
        crate::storage::folder("no-such-folder".as_ref(), &options.storage).expect("naming a folder does not open it");
    let shard = Shard::from_input(&folder, "x", Arc::new(bytes.to_vec()), &options);
    if let Ok(reader) = shard.and_then(|shard| Reader::from_shards(vec![shard], Vec::new(), true)) {
        let rows = (0..reader.len().min(64)).collect::<Vec<_>>();
        let mut records = Records::default();
        for rows in rows.chunks(1).chain([rows.as_slice()]) {
            if reader.fetch(rows, &mut records).is_ok() {
                (0..rows.len()).for_each(|row| drop(records.values(row)));
            }
        }
    }
}
