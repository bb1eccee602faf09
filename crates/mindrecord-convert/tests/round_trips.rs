//! Exports that convert back, and inputs of any bytes.

#[expect(dead_code, reason = "no message is examined here")]
mod common;

use std::path::Path;

use common::{options, run};
use mindrecord::{DType, Field, FieldType, Reader, Schema, Value, WriteOptions, Writer};
use mindrecord_convert::{ExportFormat, ExportOptions, export, row_to_json};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn write(path: &Path, schema: Schema, rows: &[Vec<Value<'_>>]) -> (Reader, Vec<String>) {
    let mut settings = WriteOptions::default();
    settings.durable = false;
    let mut writer = Writer::create(path, schema, &settings).unwrap();
    rows.iter().for_each(|row| writer.write(row).unwrap());
    writer.commit().unwrap();
    let reader = Reader::open(path).unwrap();
    let rows = reader.rows().map(|row| row_to_json(row.unwrap().iter())).collect();
    (reader, rows)
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

#[test]
#[cfg(feature = "arrow")]
fn parquet_gives_back_every_type_and_the_whole_schema() {
    let shapes: [(&[i64], [usize; 2]); 5] =
        [(&[], [1, 1]), (&[2, 3], [6, 6]), (&[-1], [0, 5]), (&[-1, 2], [4, 0]), (&[2, -1, 3], [0, 12])];
    let mut columns: Vec<(Field, [Value<'_>; 2])> = vec![
        (Field::new("名 字", FieldType::String), ["".into(), "a\0\n007".into()]),
        (Field::new("a.b", FieldType::Bytes), [vec![].into(), vec![0, 255].into()]),
        (Field::new("double in single", FieldType::Number(DType::Float32)), [0.1.into(), f64::NAN.into()]),
        (Field::new("far", FieldType::Number(DType::Int64)), [i64::MIN.into(), i64::MAX.into()]),
        (
            Field::new("label", FieldType::Number(DType::UInt8)).with_classes(vec!["猫".into(), "dog".into()]),
            [1.into(), 0.into()],
        ),
    ];
    for dtype in DType::ALL.into_iter().filter(|&dtype| dtype != DType::UInt64) {
        columns.push((Field::new(dtype.name(), FieldType::Number(dtype)), [0.into(), 1.into()]));
        for (shape, counts) in shapes {
            let array = |count| {
                mindrecord::Array::from_bytes(
                    DType::UInt8,
                    &[count],
                    (0..count).map(|at| u8::from(at % 3 == 1)).collect::<Vec<_>>(),
                )
            };
            let field = Field::new(format!("{dtype}{shape:?}"), FieldType::Array(dtype, shape.into()));
            columns.push((field, counts.map(|count| array(count).unwrap().into())));
        }
    }
    columns.sort_by(|a, b| a.0.name().cmp(b.0.name()));
    let schema = Schema::new(columns.iter().map(|column| column.0.clone())).unwrap();
    let schema = schema.with_description("说明").with_index(&["label", "float64", "far"]).unwrap();
    let rows = [0, 1].map(|row| columns.iter().map(|column| column.1[row].clone()).collect());

    for rows in [&rows[..], &[]] {
        let folder = tempfile::tempdir().unwrap();
        let (reader, expected) = write(&folder.path().join("d"), schema.clone(), rows);
        let parquet = folder.path().join("d.parquet");
        export(&reader, &parquet, ExportFormat::Parquet, &ExportOptions::default(), &mut drop).unwrap();
        let (found, report) = run(&[parquet], &options(|_| {})).unwrap();
        assert_eq!((found, &report.schema, report.notices), (expected, reader.schema(), vec![]));
    }
}

#[test]
fn a_row_larger_than_a_page_gets_larger_pages() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("t.csv");
    std::fs::write(&source, format!("text\na\n{}\n", "x".repeat(100_000))).unwrap();
    let (rows, report) = run(&[source], &options(|options| options.write.page_size = Some(1 << 15))).unwrap();
    assert_eq!((rows[1].len(), report.schema.index().len()), (100_011, 0));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn text_and_numbers_come_back_from_csv_and_json_lines(
        rows in prop::collection::vec((any::<f64>(), any::<i64>(), "[ ,;|\"\t\r\n\\\\a1=é猫\u{1b}]{0,6}"), 1..6),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let kinds = [FieldType::Number(DType::Float64), FieldType::Number(DType::Int64), FieldType::String];
        let schema = Schema::new(["a", "b", "c"].into_iter().zip(kinds).map(|(name, kind)| Field::new(name, kind))).unwrap();
        let rows: Vec<_> = rows.into_iter().map(|(a, b, c)| vec![a.into(), b.into(), c.into()]).collect();
        let (reader, expected) = write(&folder.path().join("d"), schema, &rows);
        let raw = ExportOptions { raw: true, ..ExportOptions::default() };
        for path in ["d.csv", "d.jsonl"].map(|name| folder.path().join(name)) {
            export(&reader, &path, ExportFormat::of_path(&path).unwrap(), &raw, &mut drop).unwrap();
            let as_text = options(|options| drop(options.types.insert("c".into(), FieldType::String)));
            prop_assert_eq!(&run(&[path], &as_text).unwrap().0, &expected);
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_text_is_converted_or_refused_with_its_place(
        text in "(a|b|1|0|-|\\.|,|,|;|\"|\t|\r|\n|\n| |é|\\{|\\}|\\[|\\]|:|\\{\"a\":|null){0,24}",
        name in "t\\.(csv|tsv|jsonl|json)",
    ) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(&name), text).unwrap();
        match run(&[folder.path().join(&name)], &options(|_| {})) {
            Ok((rows, report)) => prop_assert_eq!(rows.len() as u64, report.rows),
            Err(message) => prop_assert!(message.contains(&name), "{}", message),
        }
    }
}
