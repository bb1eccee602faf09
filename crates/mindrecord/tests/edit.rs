//! Edits against a model in memory, and the index that an append goes on with.

mod common;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use common::*;
use mindrecord::*;
use proptest::prelude::*;

type ValuesById = BTreeMap<i64, Value<'static>>;
type Model = Vec<BTreeMap<String, Value<'static>>>;

fn model(reader: &Reader) -> Model {
    let named = |row: Row| row.iter().map(|(name, value)| (name.to_owned(), value.clone())).collect();
    reader.rows().map(|row| named(row.unwrap())).collect()
}

fn edit_with(path: &Path, change: impl FnOnce(&mut Editor) -> Result<()>) -> Result<Edited> {
    let mut editor = Editor::open(path, &small_pages(1))?;
    change(&mut editor)?;
    editor.commit(|_, _| {})
}

fn assert_sound(path: &Path) {
    let report = verify(path, &ReadOptions::default(), |_, _| {}).unwrap();
    assert!(report.is_clean(), "{:?}", report.problems);
}

fn text(name: &str) -> Field {
    Field::new(name, FieldType::String)
}

/// Rows with a sorted index.
fn indexed(path: &Path, shards: usize, ids: std::ops::Range<i64>, size: usize) -> Vec<PathBuf> {
    let schema = schema().with_index(&["id", "name"]).unwrap();
    let mut options = small_pages(shards);
    options.header_size = Some(1 << 20);
    options.page_size = Some((4 * size as u64).max(32 << 10));
    let mut writer = Writer::create(path, schema, &options).unwrap();
    let mut batch = writer.batch().unwrap();
    ids.for_each(|id| batch.push(&plain_row(id, size)).unwrap());
    batch.finish().unwrap();
    writer.commit().unwrap().files
}

fn plain_row(id: i64, size: usize) -> [Value<'static>; 4] {
    let tokens = Value::from(Array::new(&vec![id as i32; id as usize % 5])).into_owned();
    [vec![id as u8; size].into(), id.into(), format!("n{id}").into(), tokens]
}

fn append(path: &Path, rows: impl IntoIterator<Item = [Value<'static>; 4]>) {
    let mut writer = Writer::append(path, &small_pages(1)).unwrap();
    let mut batch = writer.batch().unwrap();
    rows.into_iter().for_each(|row| batch.push(&row).unwrap());
    batch.finish().unwrap();
    writer.commit().unwrap();
}

#[derive(Clone, Debug)]
enum Step {
    /// Every so many rows get a name of this length.
    Rename(usize, usize),
    AddColumn(usize),
    Replace(usize, usize),
    Delete(usize),
    Drop(usize),
    Append(usize),
    Undo,
    Purge,
    Repair,
    /// The next change has to copy the files.
    Link,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => (1..40usize, prop_oneof![0..20usize, 0..5000usize]).prop_map(|(every, length)| Step::Rename(every, length)),
        2 => (0..400usize).prop_map(Step::AddColumn),
        1 => (1..40usize, 0..40_000usize).prop_map(|(every, length)| Step::Replace(every, length)),
        1 => (1..40usize).prop_map(Step::Delete),
        1 => (0..9usize).prop_map(Step::Drop),
        3 => (1..12usize).prop_map(Step::Append),
        5 => Just(Step::Undo),
        1 => Just(Step::Purge),
        1 => Just(Step::Repair),
        1 => Just(Step::Link),
    ]
}

/// A dataset beside what it should hold.
struct Story {
    path: PathBuf,
    rows: Model,
    /// For each edit that can be undone: the column, and its earlier values by id unless it was new.
    undoable: Vec<(String, Option<ValuesById>, usize)>,
    next_id: i64,
}

impl Story {
    fn set(&mut self, field: &Field, every: usize, value: impl Fn(i64) -> Value<'static>) -> ValuesById {
        let mut earlier = BTreeMap::new();
        let change = |editor: &mut Editor| {
            for (number, row) in self.rows.iter_mut().enumerate().rev().step_by(every) {
                let id = row["id"].as_int().unwrap();
                editor.set_value(number as u64, field, &value(id))?;
                earlier.extend(
                    row.insert(field.name().into(), value(id)).filter(|old| *old != value(id)).map(|old| (id, old)),
                );
            }
            Ok(())
        };
        assert_eq!(edit_with(&self.path, change).unwrap().edit.changed_rows, earlier.len() as u64);
        earlier
    }

    fn take(&mut self, number: usize, step: Step) {
        let schema = Reader::open(&self.path).unwrap().schema().clone();
        match step {
            Step::Rename(every, length) if schema.position("name").is_some() => {
                let earlier =
                    self.set(&text("name"), every, |id| format!("{number}-{id}{}", "x".repeat(length)).into());
                self.undoable.extend((!earlier.is_empty()).then(|| ("name".into(), Some(earlier), 0)));
            }
            Step::AddColumn(length) if !self.rows.is_empty() => {
                let name = format!("列 {number}");
                self.set(&text(&name), 1, |id| format!("{id}{}", "y".repeat(length)).into());
                self.undoable.push((name, None, self.rows.len()));
            }
            Step::Replace(every, length) if schema.position("data").is_some() => {
                let earlier = self.set(&schema.fields()[0], every, |_| vec![number as u8; length].into());
                self.undoable.retain(|_| earlier.is_empty());
            }
            Step::Delete(every) if !self.rows.is_empty() => {
                let gone: Vec<u64> = (0..self.rows.len() as u64).step_by(every).collect();
                edit_with(&self.path, |editor| editor.delete(&gone)).unwrap();
                gone.iter().rev().for_each(|&row| drop(self.rows.remove(row as usize)));
                self.undoable.clear();
            }
            Step::Drop(position) if schema.fields().get(position).is_some_and(|field| field.name() != "id") => {
                let name = schema.fields()[position].name();
                edit_with(&self.path, |editor| editor.drop_columns(&[name])).unwrap();
                self.rows.iter_mut().for_each(|row| drop(row.remove(name)));
                self.undoable.clear();
            }
            Step::Append(count) => self.append(&schema, count),
            Step::Undo => self.undo(),
            Step::Purge => {
                let purge = |editor: &mut Editor| {
                    editor.purge();
                    Ok(())
                };
                assert!(!edit_with(&self.path, purge).unwrap().holds_earlier_values);
                self.undoable.clear();
            }
            Step::Repair => drop(repair(&self.path, &RepairOptions::default()).unwrap()),
            Step::Link => fs::hard_link(&self.path, self.path.with_file_name(format!(".link{number}"))).unwrap(),
            _ => {}
        }
    }

    fn append(&mut self, schema: &Schema, count: usize) {
        let mut writer = Writer::append(&self.path, &small_pages(1)).unwrap();
        for id in self.next_id..self.next_id + count as i64 {
            let plain: BTreeMap<_, _> = ["data", "id", "name", "tokens"].into_iter().zip(plain_row(id, 5000)).collect();
            let value = |field: &Field| plain.get(field.name()).cloned().unwrap_or("later".into());
            writer.write(&schema.fields().iter().map(value).collect::<Vec<_>>()).unwrap();
            self.rows.push(schema.fields().iter().map(|field| (field.name().into(), value(field))).collect());
        }
        writer.commit().unwrap();
        self.next_id += count as i64;
        let order = ids(&self.path);
        self.rows.sort_by_key(|row| order.iter().position(|id| Some(*id) == row["id"].as_int()));
    }

    fn undo(&mut self) {
        let outcome = edit_with(&self.path, Editor::undo);
        let is_possible =
            self.undoable.last().is_some_and(|(_, earlier, rows)| earlier.is_some() || *rows == self.rows.len());
        assert_eq!(outcome.is_ok(), is_possible, "{outcome:?}");
        let Some((column, earlier, _)) = self.undoable.pop_if(|_| is_possible) else { return };
        for row in &mut self.rows {
            match earlier.as_ref().map(|earlier| earlier.get(&row["id"].as_int().unwrap())) {
                Some(value) => row.extend(value.map(|value| (column.clone(), value.clone()))),
                None => drop(row.remove(&column)),
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_edits_give_the_rows_of_a_model_and_leave_open_readers_theirs(
        shards in 1..4usize,
        rows in 0..60i64,
        size in prop_oneof![Just(3usize), Just(6000), Just(70_000)],
        is_foreign: bool,
        steps in prop::collection::vec(step(), 1..16),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let files = indexed(&folder.path().join("x"), shards, 0..rows, size);
        files.iter().filter(|_| is_foreign).for_each(|file| unseal(file));
        let path = files[0].clone();
        let mut story = Story { rows: model(&Reader::open(&path).unwrap()), path, undoable: Vec::new(), next_id: 1000 };
        let mut opened = Vec::new();
        for (number, step) in steps.into_iter().enumerate() {
            opened.push((Reader::open(&story.path).unwrap(), story.rows.clone()));
            story.take(number, step);
            let reader = Reader::open(&story.path).unwrap();
            prop_assert!(model(&reader) == story.rows);
            assert_sound(&story.path);
            prop_assert_eq!(reader.edits().iter().filter(|edit| edit.is_undoable).count(), story.undoable.len());
            if !is_foreign {
                prop_assert!(reader.shards().iter().all(|shard| shard.checksummed_rows() == shard.rows()));
                prop_assert!(reader.schema().is_index_sorted());
                if let Ok(lengths) = reader.lengths("tokens", |_, _| {}) {
                    let total: usize = story.rows.iter().map(|row| row["tokens"].as_array().unwrap().len()).sum();
                    prop_assert_eq!((lengths.total(), lengths.scanned().len()), (total as u64, 0));
                }
            }
            if let Some(row) = story.rows.last().filter(|row| row.contains_key("name")) {
                let found = reader.filter(&format!("name == '{}'", row["name"].as_str().unwrap())).unwrap();
                prop_assert!(model(&found) == [row.clone()]);
            }
        }
        for (reader, rows) in opened {
            prop_assert!(model(&reader) == rows);
        }
    }
}

#[test]
fn an_undo_gives_back_the_fingerprint_and_the_content_id() {
    for is_foreign in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let path = indexed(&folder.path().join("x"), 1, 0..200, 2000).remove(0);
        if is_foreign {
            unseal(&path);
        }
        let identity =
            || Reader::open(&path).map(|reader| (reader.fingerprint(), reader.shards()[0].content_id())).unwrap();
        let before = identity();
        // Of the same length, in a row that no sample has.
        edit_with(&path, |editor| editor.set_value(101, &text("name"), &"m101".into())).unwrap();
        assert!(identity().0 != before.0 && identity().1 != before.1);
        edit_with(&path, Editor::undo).unwrap();
        assert_eq!(identity(), before);
    }
}

#[test]
fn a_thousand_edits_fit_a_small_header_and_can_all_be_undone() {
    let folder = tempfile::tempdir().unwrap();
    let path = write(&folder.path().join("x"), &small_pages(1), 0..100, |_| 2000).remove(0);
    let first = model(&Reader::open(&path).unwrap());
    let size = || fs::metadata(&path).unwrap().len();
    let first_size = size();
    for number in 0..1000 {
        edit_with(&path, |editor| editor.set_value(number * 7 % 100, &text("name"), &format!("v{number}").into()))
            .unwrap();
    }
    assert!(size() < 5 * first_size, "{} from {first_size}", size());
    assert_eq!(Reader::open(&path).unwrap().edits().pop().unwrap().number, 1000);
    (0..1000).for_each(|_| drop(edit_with(&path, Editor::undo).unwrap()));
    assert!(model(&Reader::open(&path).unwrap()) == first);
    assert_sound(&path);
}

#[test]
fn damage_in_an_image_that_is_copied_unread_is_still_found() {
    let folder = tempfile::tempdir().unwrap();
    let mut options = small_pages(1);
    options.page_size = Some(256 << 10);
    let path = write(&folder.path().join("x"), &options, 0..6, |_| 80_000).remove(0);
    spoil(&path, 5);
    edit_with(&path, |editor| editor.delete(&[1])).unwrap();
    let report = verify(&path, &ReadOptions::default(), |_, _| {}).unwrap();
    assert_eq!(report.problems.iter().map(|problem| problem.row).collect::<Vec<_>>(), [Some(3)]);
    edit_with(&path, |editor| editor.delete(&[3])).unwrap();
    assert_eq!(ids(&path), [0, 2, 3, 5]);
}

#[test]
fn damaged_earlier_values_are_reported_and_never_restored() {
    let folder = tempfile::tempdir().unwrap();
    let path = write(&folder.path().join("x"), &small_pages(1), 0..6, |_| 10).remove(0);
    for name in ["~~~~~~~~", "last"] {
        edit_with(&path, |editor| editor.set_value(2, &text("name"), &name.into())).unwrap();
    }
    common::edit(&path, |bytes| {
        bytes.iter_mut().skip(16 << 10).filter(|byte| **byte == b'~').take(17).for_each(|byte| *byte = b'!')
    });
    let report = verify(&path, &ReadOptions::default(), |_, _| {}).unwrap();
    assert_eq!(report.problems.iter().map(|problem| problem.kind).collect::<Vec<_>>(), [ProblemKind::History]);
    assert!(edit_with(&path, Editor::undo).unwrap_err().to_string().contains("--purge"));
    let mut editor = Editor::open(&path, &small_pages(1)).unwrap();
    editor.purge();
    editor.commit(|_, _| {}).unwrap();
    assert_sound(&path);
    assert_eq!(rows(&path).unwrap()[2]["name"], "last".into());
}

#[test]
fn appends_go_on_with_the_index_without_reading_the_old_rows() {
    let folder = tempfile::tempdir().unwrap();
    let path = indexed(&folder.path().join("x"), 1, 0..30_000, 1).remove(0);
    let size = || fs::metadata(index_of(&path)).unwrap().len();
    let first_size = size();
    // A rebuilt index would stop at this row.
    let swap = |from: &[u8], to: &[u8]| {
        common::edit(&path, |bytes| {
            let at = bytes.windows(6).position(|window| window == from).unwrap();
            bytes[at..at + 6].copy_from_slice(to);
        })
    };
    swap(b"n12345", b"?12345");
    for id in 30_000..30_100 {
        append(&path, [plain_row(id, 1)]);
    }
    assert!(size() < first_size + (64 << 10), "{} from {first_size}", size());
    append(&path, (30_100..45_000).map(|id| plain_row(id, 1)));
    append(&path, [plain_row(45_000, 1)]);
    let reader = Reader::open(&path).unwrap();
    assert_eq!(reader.filter("id in (7, 30050, 44000, 45000) or name == 'n30099'").unwrap().len(), 5);
    assert_eq!(reader.groups("id").unwrap().len(), 45_001);
    assert_eq!(reader.lengths("tokens", |_, _| {}).unwrap().total(), 90_000);
    swap(b"?12345", b"n12345");
    assert_sound(&path);
}

#[test]
fn an_append_rebuilds_an_index_that_is_wrong_in_any_page() {
    let folder = tempfile::tempdir().unwrap();
    let path = indexed(&folder.path().join("x"), 1, 0..700, 1).remove(0);
    for page in 0..fs::metadata(index_of(&path)).unwrap().len() as usize / 8192 {
        common::edit(&index_of(&path), |bytes| bytes[page * 8192 + 8190] ^= 1);
        append(&path, [plain_row(1000 + page as i64, 1)]);
        assert_sound(&path);
    }
}

#[cfg(unix)]
#[test]
fn a_small_append_leaves_all_indexes_but_one_as_they_are() {
    use std::os::unix::fs::MetadataExt;

    let folder = tempfile::tempdir().unwrap();
    let files = indexed(&folder.path().join("x"), 3, 0..300, 1);
    let inodes = || files.iter().map(|file| fs::metadata(index_of(file)).unwrap().ino()).collect::<Vec<_>>();
    let rows = || Reader::open(&files[0]).unwrap().rows_per_shard();
    let before = inodes();
    append(&files[0], (300..320).map(|id| plain_row(id, 1)));
    assert_eq!((rows(), &inodes()[..2]), (vec![100, 100, 120], &before[..2]));
    append(&files[0], (320..325).map(|id| plain_row(id, 1)));
    append(&files[0], (325..355).map(|id| plain_row(id, 1)));
    assert_eq!(rows(), [110, 115, 130]);
    assert_sound(&files[0]);
}
