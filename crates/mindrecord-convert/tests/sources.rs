//! The loader's file sources, on small files in each layout.

use std::fs;

use mindrecord_convert::sources::{CifarSource, MnistSource};
use mindrecord_convert::{CifarKind, Split};
use mindrecord_loader::Source;
use mindrecord_transforms::Column;

fn read(source: &dyn Source, rows: &[u64]) -> Vec<Column> {
    let mut columns: Vec<_> = source.columns().iter().map(|_| Column::default()).collect();
    source.read(rows, rows, &mut columns).unwrap();
    columns
}

#[test]
fn cifar_planes_become_pixels() {
    let folder = tempfile::tempdir().unwrap();
    let record =
        |label: u8| [vec![label], vec![label + 1; 1024], vec![label + 2; 1024], vec![label + 3; 1024]].concat();
    fs::write(folder.path().join("data_batch_1.bin"), [record(0), record(4)].concat()).unwrap();
    fs::write(folder.path().join("test_batch.bin"), record(7)).unwrap();

    let source = CifarSource::open(&folder, CifarKind::Ten, None).unwrap();
    assert_eq!(source.files(), [2, 1]);
    let columns = read(&source, &[2, 1]);
    assert_eq!(columns[0].get(0).bytes, [8, 9, 10].repeat(1024));
    assert_eq!(columns[1].get(1).elements::<u32>().unwrap(), [4]);
    assert_eq!(CifarSource::open(&folder, CifarKind::Ten, Some(Split::Test)).unwrap().files(), [1]);

    fs::write(folder.path().join("test_batch.bin"), &record(7)[1..]).unwrap();
    let message = CifarSource::open(&folder, CifarKind::Ten, None).err().unwrap().to_string();
    assert!(message.contains("test_batch.bin"), "{message}");
}

#[test]
fn mnist_pairs_images_with_labels() {
    let folder = tempfile::tempdir().unwrap();
    let images = folder.path().join("train-images-idx3-ubyte");
    let bytes = [0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 2, 10, 11, 20, 21];
    fs::write(&images, bytes).unwrap();
    fs::write(folder.path().join("train-labels.idx1-ubyte"), [0, 0, 8, 1, 0, 0, 0, 2, 5, 6]).unwrap();

    let columns = read(&MnistSource::open(&folder, None).unwrap(), &[1]);
    assert_eq!((columns[0].get(0).shape, columns[0].get(0).bytes), (&[1, 2, 1][..], &[20, 21][..]));
    assert_eq!(columns[1].get(0).elements::<u32>().unwrap(), [6]);

    fs::write(&images, &bytes[..19]).unwrap();
    assert!(MnistSource::open(&folder, None).err().unwrap().to_string().contains("cut short"));
}
