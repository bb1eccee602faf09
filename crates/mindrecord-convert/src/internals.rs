//! Entry points for the fuzzers, which cannot reach private modules.

use crate::formats::cifar::pickle::Pickle;
use crate::formats::csv::records::{Dialect, check_boundaries};
use crate::formats::json::objects::Objects;
use crate::formats::{json, megatron, tfrecord};
use crate::media::geometry::Movement;

/// Splits text in the dialect that its first byte chooses, and checks where it would be cut.
pub fn csv(bytes: &[u8]) {
    let Some((&choice, Ok(text))) = bytes.split_first().map(|(choice, text)| (choice, str::from_utf8(text))) else {
        return;
    };
    let quotes = [None, Some(true), Some(false), None][usize::from(choice >> 2 & 3)];
    check_boundaries(
        text,
        Dialect {
            delimiter: b",;\t "[usize::from(choice & 3)],
            quotes,
            spaced: choice & 16 != 0,
            spelling: crate::Spelling::Flags,
        },
    );
}

/// Cuts and parses text, and checks it against another parser and against our own writer.
pub fn json(bytes: &[u8]) {
    for spans_lines in [false, true] {
        assert!(Objects { spans_lines, ..Objects::default() }.boundary(bytes) <= bytes.len());
    }
    let Ok(text) = str::from_utf8(bytes) else { return };
    let (model, row) = text.split_once('\n').unwrap_or((text, text));
    json::check_flat_row(model, row);
    let _ = (json::split_object(text), json::split_list(text));
    let ours = json::parse(text);
    let theirs = serde_json::from_str::<serde_json::Value>(text);
    match (ours, theirs) {
        (Ok(datum), theirs) => {
            let written = json::to_text(&datum);
            assert_eq!(json::parse(&written), Ok(datum));
            theirs.into_iter().for_each(|theirs| assert_eq!(serde_json::from_str(&written).ok(), Some(theirs)));
        }
        (Err(reason), theirs) => assert!(theirs.is_err() || reason.contains("nested"), "{reason}"),
    }
}

/// Halves the shapes in JSON text, as for an image of 8 by 6 pixels.
pub fn annotations(bytes: &[u8]) {
    let Some(mut value) = str::from_utf8(bytes).ok().and_then(|text| json::parse(text).ok()) else { return };
    let movement = Movement { point: &|point| point.map(|number| number / 2.0), resized: Some([[8, 6], [4, 3]]) };
    if movement.within(&mut value).is_some() {
        assert!(json::parse(&json::to_text(&value)).err().is_none_or(|reason| reason.contains("nested")));
    }
}

/// Reads a pickle as a batch of CIFAR.
pub fn pickle(bytes: &[u8]) {
    let Ok(pickle) = Pickle::parse(bytes) else { return };
    for found in ["data", "labels", "label_names"].into_iter().filter_map(|key| pickle.get(key)) {
        let _ = (pickle.array(found), pickle.small_integers(found), pickle.items(found), pickle.bytes(found));
    }
}

/// Reads a `tf.train.Example`.
pub fn protobuf(bytes: &[u8]) {
    if let Ok(example) = tfrecord::example::parse_message(bytes) {
        assert!(example.values().all(|feature| feature.len() <= bytes.len()));
    }
}

/// Reads Megatron's index for a `.bin` of 1,000 bytes.
pub fn megatron(bytes: &[u8]) {
    let from = |offset: u64| Ok(bytes.get(offset as usize..).unwrap_or_default());
    let Ok(mut index) = megatron::Index::new(bytes.len() as u64, from) else { return };
    let mut documents = 0;
    while let Ok(Some(spans)) = index.next(1000) {
        documents += 1;
        assert!(documents <= index.documents && spans.iter().all(|span| span.start <= span.end && span.end <= 1000));
    }
}
