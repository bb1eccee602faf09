//! One large array as the pages of a Parquet column. The library takes a row whole, at 30 bytes for each element.

use std::io::Write;
use std::ops::Range;

use bytes::Bytes;
use mindrecord::{Array, DType, Value};
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

const LARGE: usize = 1 << 21;
const PAGE_ELEMENTS: usize = 1 << 18;

/// The array, if the value is a large one.
pub(super) fn of<'a>(value: &'a Value<'_>) -> Option<&'a Array<'a>> {
    value.as_array().filter(|array| array.len() > LARGE)
}

/// Appends levels in runs, after their length in bytes. A level fits one byte.
fn write_levels(levels: impl Iterator<Item = u8>, out: &mut Vec<u8>) {
    let start = out.len();
    let mut levels = levels.peekable();
    out.extend([0; 4]);
    while let Some(level) = levels.next() {
        let mut header = (1 + std::iter::from_fn(|| levels.next_if_eq(&level)).count()) << 1;
        while header >= 0x80 {
            out.push(header as u8 | 0x80);
            header >>= 7;
        }
        out.extend([header as u8, level]);
    }
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

fn page(array: &Array<'_>, elements: Range<usize>, column: &ColumnDescPtr) -> Vec<u8> {
    let shape = array.shape();
    let mut out = Vec::new();
    // An element repeats at the first axis at which it begins a new entry.
    let strides: Vec<usize> = (0..=shape.len()).map(|axis| shape[axis..].iter().product()).collect();
    let repetition =
        |element: usize| strides.iter().take_while(|&&stride| !element.is_multiple_of(stride)).count() as u8;
    write_levels(elements.clone().map(repetition), &mut out);
    write_levels(elements.clone().map(|_| column.max_def_level() as u8), &mut out);

    let size = array.dtype().size();
    let bytes = &array.bytes()[elements.start * size..elements.end * size];
    let ones = bytes.iter().copied();
    let twos = bytes.as_chunks::<2>().0.iter().copied();
    match array.dtype() {
        DType::Bool => {
            out.extend(bytes.chunks(8).map(|bits| bits.iter().rfold(0, |byte, &bit| byte << 1 | u8::from(bit != 0))))
        }
        DType::Int8 => out.extend(ones.flat_map(|byte| i32::from(byte as i8).to_le_bytes())),
        DType::UInt8 => out.extend(ones.flat_map(|byte| i32::from(byte).to_le_bytes())),
        DType::Int16 => out.extend(twos.flat_map(|pair| i32::from(i16::from_le_bytes(pair)).to_le_bytes())),
        DType::UInt16 => out.extend(twos.flat_map(|pair| i32::from(u16::from_le_bytes(pair)).to_le_bytes())),
        _ => out.extend_from_slice(bytes),
    }
    out
}

/// Writes the array as the next column of a group that has one row.
pub(super) fn append(
    array: &Array<'_>,
    column: &ColumnDescPtr,
    group: &mut SerializedRowGroupWriter<'_, impl Write + Send>,
) -> Result<()> {
    let mut chunk = TrackedWrite::new(Vec::new());
    let mut plain_size = 0;
    for start in (0..array.len()).step_by(PAGE_ELEMENTS) {
        let elements = start..array.len().min(start + PAGE_ELEMENTS);
        let plain = page(array, elements.clone(), column);
        let packed =
            snap::raw::Encoder::new().compress_vec(&plain).map_err(|error| ParquetError::External(error.into()))?;
        let page = Page::DataPage {
            buf: packed.into(),
            num_values: elements.len() as u32,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let written = SerializedPageWriter::new(&mut chunk).write_page(CompressedPage::new(page, plain.len()))?;
        plain_size += written.uncompressed_size;
    }
    let chunk = Bytes::from(chunk.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(column.clone())
        .set_compression(Compression::SNAPPY)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE])
        .set_num_values(array.len() as i64)
        .set_data_page_offset(0)
        .set_total_compressed_size(chunk.len() as i64)
        .set_total_uncompressed_size(plain_size as i64)
        .build()?;
    let bytes_written = chunk.len() as u64;
    let rows_written = 1;
    let closed = ColumnCloseResult {
        bytes_written,
        rows_written,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    group.append_column(&chunk, closed)
}
