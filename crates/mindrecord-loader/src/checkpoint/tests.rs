//! Resuming on other numbers of ranks, with other batch sizes.

use std::sync::Arc;

use crate::testing::*;
use crate::{Dataset, Error, Loader, Sampler, Sharding, Share, Shuffle, Split, State};
use proptest::prelude::*;

const KINDS: u8 = 12;

/// One rank's batches. No kind wraps or drops a row, so all ranks together give each row once.
fn rank(kind: u8, rows: u64, (count, size): (u64, usize), id: u64) -> Dataset {
    let sharding = Sharding { equal: false, ..Sharding::new(count, id, 7) };
    let shuffled = |first| numbers(first, rows, vec![Sampler::Shuffled(Shuffle::Global)]);
    let sharded = |first, share| numbers(first, rows, vec![Sampler::Sharded(Sharding { share, ..sharding.clone() })]);
    let shard = |dataset: Dataset| dataset.shard(count, id, false).unwrap();
    let weighted = Sampler::Weighted { weights: vec![1.0; rows as usize], count: None, replacement: false };
    let split = Split { total: rows, ranges: std::iter::once(2..rows).collect(), randomize: true, seed: 1 };
    let rows = match kind {
        0 => sharded(0, Share::Strided),
        1 => sharded(0, Share::Blocks),
        2 => sharded(0, Share::Offset(0)),
        3 => numbers(0, rows, vec![weighted, Sampler::Sharded(sharding)]),
        4 => zipped(&sharded(0, Share::Strided), &sharded(100, Share::Strided)),
        5 => shard(Dataset::concat(&[shuffled(0), shuffled(100).shuffle(5)]).unwrap()),
        6 => shard(zipped(&shuffled(0), &shuffled(100).skip(1))),
        7 => shard(shuffled(0).split(split).repeat(Some(2))),
        8 => return shard(shuffled(0).batch(size).unwrap()),
        9 => shuffled(0).split_sharded(split, &sharding).unwrap(),
        10 => {
            let inputs = [(sharded(0, Share::Offset(0)), rows), (shuffled(100).skip(2), rows - 2)];
            Dataset::concat_sharded(&inputs, &sharding).unwrap()
        }
        _ => sharded(0, Share::Strided).repeat(Some(2)),
    };
    rows.batch(size).unwrap()
}

fn start(count: u64, state: Option<&State>, rank: impl Fn(u64) -> Dataset) -> Result<Vec<Loader>, Error> {
    let one = |id| {
        let mut loader = Loader::new(&rank(id), 3).with_threads([1, 2, 64][id as usize % 3]);
        state.map_or(Ok(()), |state| loader.restore(&State::from_json(&state.to_json())?)).map(|()| loader)
    };
    (0..count).map(one).collect()
}

fn sorted_rest(ranks: &mut [Loader], mut seen: Vec<u64>) -> Vec<u64> {
    seen.extend(ranks.iter_mut().flat_map(rest).flatten());
    seen.sort_unstable();
    seen
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn every_row_comes_once(
        kind in 0..KINDS,
        rows in 3..60u64,
        epoch in 0..2u64,
        runs in [(1..6u64, 1..4usize), (1..6u64, 1..4usize), (1..6u64, 1..4usize)],
        steps in [0..5usize, 0..5usize],
    ) {
        let open = |run: (u64, usize), state: Option<&State>| start(run.0, state, |id| rank(kind, rows, run, id));
        let [mut whole, mut ranks] = [(); 2].map(|()| open(runs[0], None).unwrap());
        whole.iter_mut().chain(&mut ranks).for_each(|loader| loader.seek(epoch, 0).unwrap());
        let mut seen = Vec::new();
        for (&run, steps) in runs[1..].iter().zip(steps) {
            let mut longest = (0, ranks[0].state());
            for loader in &mut ranks {
                for step in 1..=steps {
                    let Some(batch) = next(loader) else { break };
                    seen.extend(batch);
                    longest = if step > longest.0 { (step, loader.state()) } else { longest };
                }
            }
            ranks = match open(run, Some(&longest.1)) {
                Err(Error::State(reason)) if kind >= 9 && kind != 10 && reason.contains("unequal") => return Ok(()),
                ranks => ranks.unwrap(),
            };
        }
        prop_assert_eq!(sorted_rest(&mut ranks, seen), sorted_rest(&mut whole, Vec::new()));
        let mut fresh = open(runs[2], None).unwrap();
        fresh[0].seek(epoch + 1, 0).unwrap();
        prop_assert_eq!(rest(&mut ranks[0]), rest(&mut fresh[0]));
    }

    #[test]
    fn any_ranks_state_serves_on_the_same_ranks(kind in 0..KINDS, rows in 20..60u64, steps in 0..4usize) {
        let build = |id| without_thirds(&rank(kind, rows, (3, 1), id)).shuffle(4).repeat(Some(3));
        let mut ranks = start(3, None, build).unwrap();
        ranks.iter_mut().for_each(|loader| drop(rest(loader)));
        let in_step = ranks.iter_mut().all(|loader| (0..steps).all(|_| next(loader).is_some()));
        prop_assume!(in_step);
        let mut resumed = start(3, Some(&ranks[0].state()), build).unwrap();
        prop_assert_eq!(rest(&mut resumed[2]), rest(&mut ranks[2]));
    }
}

#[test]
fn with_the_same_global_batch_each_step_holds_the_same_rows() {
    let source = numbers(0, 100, vec![Sampler::Shuffled(Shuffle::Global)]).repeat(None);
    let build = |count: u64, id| source.shard(count, id, true).unwrap().batch(16 / count as usize).unwrap().take(9);
    let step = |ranks: &mut [Loader]| {
        let mut rows: Vec<u64> = ranks.iter_mut().filter_map(next).flatten().collect();
        rows.sort_unstable();
        rows
    };
    let mut eight = start(8, None, |id| build(8, id)).unwrap();
    step(&mut eight);
    let mut four = start(4, Some(&eight[5].state()), |id| build(4, id)).unwrap();
    (0..9).for_each(|_| assert_eq!(step(&mut four), step(&mut eight)));
}

#[test]
fn what_cannot_be_promised_is_refused_with_its_reason() {
    let source = |count| numbers(0, 40, vec![Sampler::Sharded(Sharding::new(count, 0, 1))]);
    let stream = Dataset::from_stream(Arc::new(Numbers { first: 0, rows: 40 })).unwrap();
    let cases: [(&str, &dyn Fn(u64) -> Dataset); 5] = [
        ("shuffle(4)", &|count| source(count).shuffle(4)),
        ("filter(test)", &|count| without_thirds(&source(count))),
        ("take(9)", &|count| source(count).take(9)),
        ("zip", &|count| zipped(&source(count), &numbers(0, 40, vec![]))),
        ("shard itself", &|count| stream.batch(count as usize).unwrap()),
    ];
    for (reason, build) in cases {
        let mut first = Loader::new(&build(2), 0);
        next(&mut first);
        let refusal = Loader::new(&build(4), 0).restore(&first.state()).unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
    assert!(stream.shard(2, 0, true).is_err());
}
