//! Packing and mixing, as a Rust program uses them. The Python tests compare them with a model.

use std::sync::Arc;

use mindrecord::{Array, DType, Field, FieldType, Reader, Schema, WriteOptions, Writer};
use mindrecord_loader::{Dataset, Ingredient, Loader, MindSource, PackMode, Packing};

#[test]
fn a_mix_of_packs_gives_each_its_share() {
    let folder = tempfile::tempdir().unwrap();
    let ingredient = |name: &str, token: i32, mode, weight| {
        let (path, fields) = (folder.path().join(name), [Field::new("x", FieldType::Array(DType::Int32, vec![-1]))]);
        let mut writer = Writer::create(&path, Schema::new(fields).unwrap(), &WriteOptions::default()).unwrap();
        (1..8).for_each(|length| writer.write(&[Array::new(&vec![token; length]).into()]).unwrap());
        writer.commit().unwrap();
        let source = MindSource::new(&Reader::open(path).unwrap(), None).unwrap();
        let rows = Dataset::from_source(Arc::new(source), Vec::new()).unwrap();
        let (dataset, packed) = rows.pack(&Packing::new(&["x"], 7, mode), |_, _| {}).unwrap();
        assert_eq!((packed.tokens, packed.packs), (28, 4));
        Ingredient { name: name.into(), dataset, weight }
    };
    let ingredients = [ingredient("a", 1, PackMode::Cut, 3.0), ingredient("b", 2, PackMode::Whole, 1.0)];
    let (mixed, quotas) = Dataset::mix(&ingredients, Some(20), None).unwrap();
    assert_eq!((quotas[0].items, quotas[1].items), (15, 5));
    let (mut loader, mut tokens) = (Loader::new(&mixed, 1), Vec::new());
    while let Some(columns) = loader.next_columns().unwrap() {
        tokens.extend((0..columns[0].len()).flat_map(|row| columns[0].get(row).bytes.iter().step_by(4).copied()));
    }
    tokens.sort_unstable();
    assert_eq!(tokens, [vec![1; 15 * 7], vec![2; 5 * 7]].concat());
}
