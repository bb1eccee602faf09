//! What is written is what is read, and SQLite agrees with the index.

mod common;

use common::*;
use mindrecord::{Array, DType, Error, Field, FieldType, ReadOptions, Reader, Records, Schema, Value, Writer, verify};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn field_type() -> impl Strategy<Value = FieldType> {
    let dtype =
        || prop::sample::select(DType::ALL.to_vec()).prop_filter("no field has it", |dtype| *dtype != DType::UInt64);
    let shape = prop::sample::select(vec![vec![-1], vec![3], vec![2, -1], vec![-1, 2, 2], vec![]]);
    prop_oneof![
        Just(FieldType::String),
        Just(FieldType::Bytes),
        dtype().prop_map(FieldType::Number),
        (dtype(), shape).prop_map(|(dtype, shape)| FieldType::Array(dtype, shape)),
    ]
}

fn value(kind: &FieldType) -> BoxedStrategy<Value<'static>> {
    match kind.clone() {
        FieldType::String => prop_oneof![".{0,8}", "[a\0]{0,9000}"].prop_map(Value::from).boxed(),
        FieldType::Bytes => {
            (any::<u8>(), prop_oneof![0..4usize, 0..6000usize]).prop_map(|(byte, size)| vec![byte; size].into()).boxed()
        }
        FieldType::Number(DType::Bool) => any::<bool>().prop_map(Value::from).boxed(),
        FieldType::Number(dtype) if dtype.is_float() => (-6e4..6e4).prop_map(Value::Float).boxed(),
        FieldType::Number(DType::Int64) => {
            (any::<i64>(), 0..64u32).prop_map(|(bits, shift): (i64, u32)| (bits >> shift).into()).boxed()
        }
        FieldType::Number(_) => (0..128i64).prop_map(Value::Int).boxed(),
        FieldType::Array(dtype, declared) => {
            (0..6usize, prop::array::uniform32(prop_oneof![Just(0), Just(255), any::<u8>()]))
                .prop_map(move |(free, bytes)| {
                    let shape: Vec<usize> =
                        declared.iter().map(|&axis| usize::try_from(axis).unwrap_or(free)).collect();
                    // Floats stay finite, because NaN has many forms; truth values stay 0 or 1.
                    let mask = if dtype.is_float() {
                        0xbb
                    } else if dtype == DType::Bool {
                        1
                    } else {
                        0xff
                    };
                    let data = bytes
                        .iter()
                        .cycle()
                        .take(shape.iter().product::<usize>() * dtype.size())
                        .map(|byte| byte & mask);
                    Array::from_bytes(dtype, &shape, data.collect::<Vec<_>>()).unwrap().into()
                })
                .boxed()
        }
    }
}

fn dataset() -> impl Strategy<Value = (Schema, Vec<Vec<Value<'static>>>)> {
    prop::collection::btree_map("[a-bA1 名]{1,3}", field_type(), 1..4).prop_flat_map(|fields| {
        let schema = Schema::new(fields.into_iter().map(|(name, kind)| Field::new(name, kind))).unwrap();
        let row: Vec<_> = schema.fields().iter().map(|field| value(field.kind())).collect();
        (Just(schema), prop::collection::vec(row, 0..50))
    })
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn rows_come_back_in_order((schema, rows) in dataset(), batch_size in 1..20usize, layout in 0..4, shards in 1..5usize) {
        let (folder, mut options) = (tempfile::tempdir().unwrap(), small_pages(if layout == 0 { shards } else { 1 }));
        options.total_rows = Some(rows.len() as u64);
        options.shard_size = (layout == 1).then_some(20_000);
        options.compact = layout == 2;
        options.header_size = Some(64 << 10);
        let path = folder.path().join("x");
        let mut writer = Writer::create(&path, schema.clone(), &options).unwrap();
        for part in rows.chunks(batch_size) {
            if layout == 3 {
                writer.commit().unwrap();
                writer = Writer::append(&path, &options).unwrap();
            }
            let mut batch = writer.batch().unwrap();
            part.iter().for_each(|row| batch.push(row).unwrap());
            batch.finish().unwrap();
        }
        let files = writer.commit().unwrap().files;

        for sealed in [true, false] {
            if !sealed {
                files.iter().for_each(|file| unseal(file));
            }
            let reader = Reader::open(&path).unwrap();
            prop_assert_eq!(reader.schema(), &schema);
            prop_assert_eq!(&reader.rows().map(|row| row.unwrap().into_values()).collect::<Vec<_>>(), &rows);
            let (mut records, backwards) = (Records::default(), (0..reader.len()).rev().collect::<Vec<_>>());
            reader.fetch(&backwards, &mut records).unwrap();
            prop_assert!(rows.iter().rev().enumerate().all(|(position, row)| records.values(position).unwrap() == *row));
            let report = verify(&path, &ReadOptions::default(), |_, _| ()).unwrap();
            prop_assert!(report.is_clean(), "{:?}", report);
        }
    }
}

#[test]
fn an_index_of_three_levels_and_one_of_the_most_columns_are_sound() {
    let folder = tempfile::tempdir().unwrap();
    for (fields, rows, text) in [(1, 700, "x".repeat(5000)), (1000, 3, String::new()), (270, 1, String::new())] {
        let (path, mut options) = (folder.path().join(format!("x{fields}")), small_pages(1));
        options.header_size = Some(1 << 20);
        let schema =
            Schema::new((0..fields).map(|number| Field::new(format!("f{number}"), FieldType::String))).unwrap();
        let mut writer = Writer::create(&path, schema, &options).unwrap();
        (0..rows).for_each(|_| writer.write(&vec![text.as_str().into(); fields]).unwrap());
        writer.commit().unwrap();
        let report = verify(&path, &ReadOptions::default(), |_, _| ()).unwrap();
        assert!(report.is_clean(), "{report:?}");
    }
}

#[test]
fn the_remainder_of_a_batch_rotates() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(folder.path().join("x"), schema(), &small_pages(3)).unwrap();
    [0..4, 4..8, 8..9].into_iter().for_each(|ids| fill(&mut writer, ids, |_| 1).unwrap());
    assert_eq!(ids(&writer.commit().unwrap().files[2]), [0, 1, 4, 2, 5, 6, 3, 7, 8]);
}

#[test]
fn a_batch_that_would_overflow_the_header_is_refused_whole() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(folder.path().join("x"), schema(), &small_pages(2)).unwrap();
    fill(&mut writer, 0..100, |_| 20_000).unwrap();
    assert!(fill(&mut writer, 100..200, |_| 20_000).unwrap_err().to_string().contains("header"));
    assert!(matches!(
        fill(&mut writer, 100..102, |id| id as usize % 2 * 40_000),
        Err(Error::RowTooLarge { row: 101, .. })
    ));
    fill(&mut writer, 100..102, |_| 1).unwrap();
    assert_eq!(ids(&writer.commit().unwrap().files[0]).len(), 102);
}

#[test]
fn an_encoded_row_that_is_too_large_is_named_with_its_field() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(folder.path().join("x"), schema(), &small_pages(1)).unwrap();
    fill(&mut writer, 0..3, |_| 1).unwrap();
    let mut rows = mindrecord::EncodedRows::default();
    for name in ["short".to_owned(), "long".repeat(10_000)] {
        let values = [vec![0; 100].into(), 0.into(), name.into(), Array::new(&[1]).into()];
        mindrecord::RowEncoder::new(&schema()).push(&values, &mut rows).unwrap();
    }
    let message = writer.write_encoded(&mut rows).unwrap_err().to_string();
    assert!(message.contains(r#"row 4, field "name""#), "{message}");
}

#[test]
fn compact_files_are_little_larger_than_their_rows() {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), mindrecord::WriteOptions::default());
    options.compact = true;
    let path = write(&folder.path().join("x"), &options, 0..200, |_| 10_000).remove(0);
    assert!(path.metadata().unwrap().len() < 2_300_000);
    assert_eq!(ids(&path), (0..200).collect::<Vec<_>>());
}
