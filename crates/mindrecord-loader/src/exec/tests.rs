//! What must hold for every plan: its stream is a function of the data, the plan, the seed and the position.

use std::sync::Arc;

use crate::testing::*;
use crate::{BatchSize, Batching, Dataset, Error, Loader, Sampler, Sharding, Share, Shuffle, Split, State};
use proptest::prelude::*;

#[derive(Clone, Debug)]
enum Plan {
    Source(u64, u8),
    Stream(u64),
    Then(Box<Plan>, u8, u64),
    Concat(Box<Plan>, Box<Plan>),
    Zip(Box<Plan>, Box<Plan>),
}

fn plans() -> impl Strategy<Value = Plan> {
    let leaf = prop_oneof![
        5 => (0..24u64, 0..9u8).prop_map(|(rows, sampling)| Plan::Source(rows, sampling)),
        1 => (0..24u64).prop_map(Plan::Stream),
    ];
    leaf.prop_recursive(6, 12, 1, |inner| {
        prop_oneof![
            8 => (inner.clone(), 0..14u8, 1..5u64).prop_map(|(plan, step, n)| Plan::Then(plan.into(), step, n)),
            1 => (inner.clone(), inner.clone()).prop_map(|(a, b)| Plan::Concat(a.into(), b.into())),
            1 => (inner.clone(), inner).prop_map(|(a, b)| Plan::Zip(a.into(), b.into())),
        ]
    })
}

fn sampler(rows: u64, sampling: u8) -> Vec<Sampler> {
    let share = if sampling == 4 { Share::Blocks } else { Share::Strided };
    let sharding = Sharding { equal: sampling != 3, share, ..Sharding::new(3, rows % 3, 7) };
    let weights = (0..rows).map(|row| row as f64).collect();
    match sampling {
        0 => vec![],
        1 => vec![Sampler::Shuffled(Shuffle::Global)],
        2..=4 => vec![Sampler::Sharded(sharding)],
        5 => vec![Sampler::Draws(Some(9))],
        6 => vec![Sampler::Weighted { weights, count: None, replacement: false }, Sampler::Sharded(sharding)],
        7 => vec![Sampler::Sample { shuffle: Shuffle::Global, count: 9 }],
        _ => vec![Sampler::Shuffled(Shuffle::Files), Sampler::Range { start: 1, count: Some(9) }],
    }
}

/// Folds an item into one number, in which its rows, their order and its seed all show.
fn folded(dataset: &Dataset) -> Dataset {
    mapped(dataset, |values, seed| vec![values.iter().fold(seed, |sum, value| sum.rotate_left(7) ^ value)])
}

fn build(plan: &Plan, workers: usize) -> Dataset {
    let (input, step, n) = match plan {
        &Plan::Source(rows, sampling) => return numbers(0, rows, sampler(rows, sampling)).with_workers(workers),
        &Plan::Stream(rows) => return Dataset::from_stream(Arc::new(Numbers { first: 0, rows })).unwrap(),
        Plan::Concat(a, b) => return Dataset::concat(&[build(a, workers), build(b, workers)]).unwrap(),
        Plan::Zip(a, b) => return folded(&zipped(&build(a, workers), &build(b, workers))),
        Plan::Then(input, step, n) => (build(input, workers), *step, *n),
    };
    let mut batching = Batching::from(n as usize);
    batching.drop_remainder = step == 1;
    let half = |total| Split { total, ranges: vec![0..1, total / 2..total], randomize: n > 2, seed: 5 };
    match step {
        0 | 1 => folded(&input.batch(batching).unwrap()),
        2 => {
            folded(&input.batch(BatchSize::Chosen(Arc::new(|at| Ok(1 + (at.epoch + at.number) as usize % 3)))).unwrap())
        }
        3 => input.repeat(Some(n.min(3))),
        4 => input.repeat(None).take(n * 7),
        5 | 6 => input.shuffle(n as usize * 3),
        7 => input.take(n * 2),
        8 => input.skip(n),
        9 | 10 => without_thirds(&input).with_workers(workers),
        11 => input.split(half(input.size_with_seed(5).unwrap())),
        12 => input.shard(n, n / 2, n.is_multiple_of(2)).unwrap_or(input),
        _ => folded(&input),
    }
}

/// As on a host with this many cores, all of which each step may use.
fn on_host(plan: &Plan, threads: usize, seed: u32) -> Loader {
    Loader::new(&build(plan, threads), seed).with_threads(threads)
}

fn threads() -> impl Strategy<Value = usize> {
    prop::sample::select(&[1, 2, 64][..])
}

fn epochs(mut loader: Loader, count: usize) -> Vec<Vec<Vec<u64>>> {
    (0..count).map(|_| rest(&mut loader)).collect()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_size_equals_the_count(plan in plans(), threads in threads()) {
        let loader = on_host(&plan, threads, 3);
        prop_assert_eq!(loader.size().unwrap(), epochs(loader, 1)[0].len() as u64);
    }

    #[test]
    fn workers_and_read_ahead_change_nothing(plan in plans()) {
        let narrow = epochs(on_host(&plan, 1, 3).with_prefetch(1).with_epochs(1), 3);
        for threads in [2, 64] {
            prop_assert_eq!(&epochs(on_host(&plan, threads, 3), 3), &narrow);
        }
    }

    #[test]
    fn seeking_equals_stepping(
        plan in plans(),
        threads in threads(),
        places in prop::collection::vec((0..3usize, 0..12usize), 3),
    ) {
        let expected = epochs(on_host(&plan, 2, 3), 4);
        let mut loader = on_host(&plan, threads, 3);
        for (epoch, step) in places {
            loader.seek(epoch as u64, step as u64).unwrap();
            prop_assert_eq!(rest(&mut loader), expected[epoch].get(step..).unwrap_or_default());
            prop_assert_eq!(&rest(&mut loader), &expected[epoch + 1]);
        }
    }

    #[test]
    fn steps_count_through_the_epochs(plan in plans(), threads in threads(), step in 0..40usize) {
        let expected = epochs(on_host(&plan, 2, 3), 4);
        if expected.iter().all(|epoch| !epoch.is_empty()) && let Some(item) = expected.concat().get(step) {
            let mut loader = on_host(&plan, threads, 3);
            loader.seek_through_epochs(step as u64).unwrap();
            prop_assert_eq!(next(&mut loader), Some(item.clone()));
        }
    }

    #[test]
    fn a_resume_equals_the_rest(plan in plans(), threads in [threads(), threads()], steps in 0..50usize) {
        let mut first = on_host(&plan, threads[0], 3);
        (0..steps).for_each(|_| drop(next(&mut first)));
        let mut resumed = on_host(&plan, threads[1], 4);
        resumed.restore(&State::from_json(&first.state().to_json()).unwrap()).unwrap();
        prop_assert_eq!([rest(&mut resumed), rest(&mut resumed)], [rest(&mut first), rest(&mut first)]);
    }

    #[test]
    fn another_batch_size_gives_the_rest(
        plan in plans(),
        threads in threads(),
        sizes in [1..5usize, 1..5usize],
        steps in 0..6usize,
    ) {
        let dataset = build(&plan, threads);
        let [mut first, mut second] = sizes.map(|size| Loader::new(&dataset.batch(size).unwrap(), 3).with_threads(threads));
        (0..steps).for_each(|_| drop(next(&mut first)));
        match second.restore(&first.state()) {
            Ok(()) => prop_assert_eq!(rest(&mut second).concat(), rest(&mut first).concat()),
            Err(error) => {
                let plan = format!("{plan:?}");
                let explained = matches!(error, Error::State(_)) && (plan.contains("Stream") || error.to_string().contains("ranks"));
                prop_assert!(explained, "{error}");
            }
        }
    }
}
