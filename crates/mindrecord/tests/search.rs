//! A search gives what a look at every row gives, whatever has become of the index.

mod common;

use std::path::{Path, PathBuf};

use common::{edit, index_of, small_pages};
use mindrecord::{Cell, DType, Field, FieldType, Filter, Reader, Records, Schema, Value, Writer};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const FLOATS: [f64; 9] = [f64::NEG_INFINITY, -2.5, -0.0, 0.0, 0.1, 0.100_000_001, 3.0, f64::INFINITY, f64::NAN];

fn schema(index: &[&str]) -> Schema {
    let number = |name, dtype| Field::new(name, FieldType::Number(dtype));
    let fields = [number("b", DType::Bool), number("f", DType::Float32), number("i", DType::Int64)];
    Schema::new(fields.into_iter().chain([Field::new("s", FieldType::String)])).unwrap().with_index(index).unwrap()
}

fn row(seed: u64) -> [Value<'static>; 4] {
    let draw = |salt: u64, below: u64| (seed ^ salt).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(23) % below;
    let text = match draw(1, 200) {
        0 => "k".repeat(1024 + draw(2, 2) as usize),
        1 => "k1\0x".into(),
        2 => String::new(),
        _ => format!("k{}猫", draw(2, 3000)),
    };
    let integer = [i64::MIN, i64::MAX].get(draw(3, 500) as usize).copied().unwrap_or(draw(4, 2000) as i64 - 1000);
    [Value::Bool(draw(5, 20) == 0), Value::Float(FLOATS[draw(6, 9) as usize]), Value::Int(integer), text.into()]
}

fn write(path: &Path, index: &[&str], shards: usize, seeds: std::ops::Range<u64>) -> Vec<PathBuf> {
    let mut options = small_pages(shards);
    (options.header_size, options.page_size) = (Some(1 << 18), Some(1 << 18));
    let mut writer = Writer::create(path, schema(index), &options).unwrap();
    seeds.for_each(|seed| writer.write(&row(seed)).unwrap());
    writer.commit().unwrap().files
}

fn numbers(all: &Reader, found: &Reader) -> Vec<(PathBuf, u64)> {
    assert!(found.len() <= all.len());
    (0..found.len()).map(|row| found.locate(row)).map(|(shard, row)| (shard.path(), row)).collect()
}

fn looked_at(reader: &Reader, condition: &str) -> Vec<(PathBuf, u64)> {
    let (filter, mut records) = (Filter::parse(condition, reader.schema()).unwrap(), Records::default());
    let all: Vec<u64> = (0..reader.len()).collect();
    reader.select(filter.fields()).unwrap().fetch(&all, &mut records).unwrap();
    let matches = |&row: &u64| {
        let mut cells = vec![Cell::Bool(false); filter.fields().len()];
        records.decode(row as usize, |position, cell| cells[position] = cell).unwrap();
        filter.matches(&cells)
    };
    numbers(reader, &reader.subset(all.into_iter().filter(matches)))
}

fn conditions() -> impl Strategy<Value = String> {
    let integer = || (-1100..1100).prop_map(|number: i32| number.to_string());
    let float = || prop::sample::select(vec!["-2.5", "0", "-0.0", "0.1", "2.9", "1e39"]).prop_map(String::from);
    let text = || prop_oneof![(0..3000).prop_map(|number| format!("'k{number}猫'")), Just("'kk'".to_owned())];
    let values = prop_oneof![
        (Just("i"), prop::collection::vec(prop_oneof![integer(), float()], 2..5)),
        (Just("f"), prop::collection::vec(prop_oneof![float(), integer()], 2..5)),
        (Just("s"), prop::collection::vec(text(), 2..5)),
    ];
    let comparison = (values, 0..12usize).prop_map(|((field, values), form)| match form {
        0..6 => format!("{field} {} {}", ["==", "!=", "<", "<=", ">", ">="][form], values[0]),
        6 | 7 => format!("{field} in ({})", values.join(", ")),
        8 => format!("{} < {field} <= {}", values[0], values[1]),
        9 => format!("{field} != {field}"),
        10 => "b".into(),
        _ => "i < f".into(),
    });
    comparison.prop_recursive(3, 6, 2, |inner| {
        (inner.clone(), inner, 0..3).prop_map(|(a, b, form)| match form {
            0 => format!("({a}) and ({b})"),
            1 => format!("{a} or {b}"),
            _ => format!("not ({a})"),
        })
    })
}

#[test]
fn any_condition_finds_the_rows_that_meet_it() {
    let folder = tempfile::tempdir().unwrap();
    let reader = |name: &str, index: &[&str], shards| {
        Reader::open(&write(&folder.path().join(name), index, shards, 0..6000)[0]).unwrap()
    };
    let readers = [reader("x", &["s", "i", "f", "b"], 2), reader("y", &["i"], 1)];
    let config = Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(150) };
    proptest!(config, |(condition in conditions())| {
        for reader in &readers {
            prop_assert_eq!(numbers(reader, &reader.filter(&condition).unwrap()), looked_at(reader, &condition));
        }
    });
}

#[test]
fn groups_are_the_same_with_and_without_the_index() {
    let folder = tempfile::tempdir().unwrap();
    let files = write(&folder.path().join("x"), &["s", "i", "f", "b"], 2, 0..3000);
    let groups = || ["b", "f", "i", "s"].map(|field| Reader::open(&files[0]).unwrap().groups(field).unwrap());
    let sorted = groups();
    files.iter().for_each(|file| std::fs::remove_file(index_of(file)).unwrap());
    assert_eq!(format!("{sorted:?}"), format!("{:?}", groups()));
    let floats: Vec<_> = sorted[1].iter().map(|(value, _)| value.as_float().unwrap()).collect();
    assert_eq!(format!("{floats:?}"), "[-inf, -2.5, 0.0, 0.1, 0.100000001, 3.0, inf, NaN]");
    assert!(sorted.iter().all(|groups| groups.iter().map(|(_, rows)| rows.len()).sum::<usize>() == 3000));
}

#[test]
fn a_search_reads_no_row_and_a_wrong_index_does_no_harm() {
    let folder = tempfile::tempdir().unwrap();
    let file = write(&folder.path().join("x"), &["i"], 1, 0..5000).remove(0);
    let other = write(&folder.path().join("y"), &["i"], 1, 1..5001).remove(0);
    let found = || Reader::open(&file).and_then(|reader| Ok(numbers(&reader, &reader.filter("i > 900")?)));
    let (expected, index) = (found().unwrap(), std::fs::read(index_of(&file)).unwrap());
    for end in (8192..=index.len()).step_by(8192) {
        edit(&index_of(&file), |bytes| bytes[end - 1] ^= 1);
        assert_eq!(found().unwrap(), expected);
        std::fs::write(index_of(&file), &index).unwrap();
    }
    std::fs::copy(index_of(&other), index_of(&file)).unwrap();
    assert_eq!(found().unwrap(), expected);

    edit(&file, |bytes| bytes[1 << 18..].fill(0));
    assert!(found().is_err());
    std::fs::write(index_of(&file), &index).unwrap();
    assert_eq!(found().unwrap(), expected);
}

#[test]
fn segments_survive_a_batch_that_is_taken_back_and_an_append() {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), small_pages(1));
    (options.header_size, options.page_size) = (None, None);
    let (path, name) = (folder.path().join("x"), |number: u64| format!("{:01000}", number * 7919 % 5000));
    let fields = [Field::new("s", FieldType::String)];
    let mut writer = Writer::create(&path, Schema::new(fields).unwrap().with_index(&["s"]).unwrap(), &options).unwrap();
    for (rows, is_kept) in [(0..5000, true), (0..12_000, false), (5000..15_000, true)] {
        let (mut batch, total) = (writer.batch().unwrap(), rows.clone().count());
        for number in rows {
            if batch.can_send_on() {
                batch.send_on(total).unwrap();
            }
            batch.push(&[name(number).into()]).unwrap();
        }
        is_kept.then(|| batch.finish().unwrap());
    }
    writer.commit().unwrap();
    let mut writer = Writer::append(&path, &options).unwrap();
    let check = |expected: &[u64]| {
        let reader = Reader::open(&path).unwrap();
        let found = numbers(&reader, &reader.filter(&format!("s == '{}'", name(17))).unwrap());
        assert!(found.iter().map(|(_, row)| row).eq(expected) && reader.schema().is_index_sorted());
    };
    check(&[17, 5017, 10_017]);
    assert_eq!(mindrecord::verify(&path, &Default::default(), |_, _| {}).unwrap().problems.len(), 0);
    writer.write(&[name(17).into()]).and_then(|()| writer.commit()).unwrap();
    check(&[17, 5017, 10_017, 15_000]);
    assert!(mindrecord::verify(&path, &Default::default(), |_, _| {}).unwrap().is_clean());
}
