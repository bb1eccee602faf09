//! Two hosts whose locks do not see each other. The first stalls at each of its operations in turn, while the second
//! does all of its work or some of it. Whatever is reported as done must have been done whole, one after the other.

use std::thread;

use super::disk::FaultyDisk;
use super::sequences::{Action, Datasets, Places, X, Y, one_folder};
use super::{fill, folder, has_litter, mindspore_views, options, our_view, schema};
use crate::{Result, WriteOptions, Writer};

type Work<'a> = &'a (dyn Fn(&FaultyDisk) -> Result<()> + Sync);

/// What came of two hosts' work.
struct Race {
    disk: FaultyDisk,
    outcomes: [Result<()>; 2],
    /// The disk while the first host was stalled, before and after the second host's turn.
    stalled: [FaultyDisk; 2],
}

/// Each host stalls after so many operations. Then the first goes on to its end, and then the second.
fn race(start: &FaultyDisk, works: [Work<'_>; 2], stalls: [usize; 2]) -> Race {
    let disk = start.restarted(|| true, None);
    let hosts = stalls.map(|operations| disk.other_host(operations));
    thread::scope(|scope| {
        let threads = [0, 1].map(|number| {
            let host = &hosts[number];
            let work = works[number];
            let thread = scope.spawn(move || host.run(work));
            host.wait_for_stall();
            (thread, disk.after_kill())
        });
        let [(first, before), (second, after)] = threads;
        hosts[0].go_on();
        let first = first.join().unwrap();
        hosts[1].go_on();
        Race { outcomes: [first, second.join().unwrap()], stalled: [before, after], disk: disk.clone() }
    })
}

fn operations(start: &FaultyDisk, work: Work<'_>) -> usize {
    let disk = start.restarted(|| true, None);
    drop(work(&disk));
    disk.steps()
}

/// About the operations in which a writer takes over.
const TAKEOVER: usize = 40;

/// Every stall of the first host, each with none of the second and with one that wanders.
fn stalls(start: &FaultyDisk, works: [Work<'_>; 2]) -> impl Iterator<Item = [usize; 2]> {
    // Taking over from another is more work than starting afresh.
    let [first, second] = [operations(start, works[0]), operations(start, works[1]) * 3 / 2];
    (0..first)
        .flat_map(move |at| [[at, usize::MAX], [at, if at % 2 == 0 { at * 7919 % second } else { at * 13 % TAKEOVER }]])
}

fn seen(places: &Places, disk: &FaultyDisk, story: &str) -> Datasets {
    places.seen(disk).map(|seen| seen.unwrap_or_else(|error| panic!("{story}: {error}")))
}

fn overlap(first: Action) {
    overlap_with(first, Action::all(X).into_iter().chain([Action::Overwrite(Y, 2)]));
}

fn overlap_with(first: Action, seconds: impl IntoIterator<Item = Action>) {
    let places = one_folder();
    let start = FaultyDisk::default();
    places.run(&start, Action::Overwrite(X, 2), 0..3).unwrap();
    let old: Datasets = [Some(vec![0, 1, 2]), None];
    for second in seconds {
        let actions = [first, second];
        let ids = [10..13, 20..23];
        let works: [Work<'_>; 2] = [&|disk| places.run(disk, first, 10..13), &|disk| places.run(disk, second, 20..23)];
        let after = |order: &[usize]| {
            let step = |state, &host: &usize| actions[host].expected(state, ids[host].clone());
            order.iter().try_fold(old.clone(), step).map(|state| state.map(|ids| ids.map(sorted)))
        };
        let possible: Vec<_> = [&[][..], &[0], &[1], &[0, 1], &[1, 0]].into_iter().filter_map(after).collect();
        for stalls in stalls(&start, works) {
            let Race { disk, outcomes, stalled } = race(&start, works, stalls);
            let story = format!("{actions:?} stalled at {stalls:?} gave {outcomes:?} and {:?}", disk.names());
            let mut succeeded: Vec<_> = (0..2).filter(|&host| outcomes[host].is_ok()).collect();
            let end = Some(seen(&places, &disk, &story));
            let is_in_order = after(&succeeded) == end;
            succeeded.reverse();
            assert!(is_in_order || after(&succeeded) == end, "{story}: {end:?}");
            assert_eq!(Some(seen(&places, &disk.restarted(|| false, None), &story)), end, "{story}, then a power cut");
            assert!(!has_litter(&disk), "{story}");
            let mut views = mindspore_views(&disk);
            views.dedup();
            assert_eq!(views, end.into_iter().flatten().flatten().collect::<Vec<_>>(), "{story}");

            // Both hosts die there, and a third settles what they have left.
            let settled = places.settled(&stalled[1]).map(|seen| seen.expect(&story));
            assert!(possible.contains(&settled), "{story}");
            // During a rename, the rows may be under both names.
            let is_moving = actions.iter().any(|action| matches!(action, Action::Move(_)));
            assert!(is_moving || seen(&places, &stalled[1], &story) == settled, "{story}");
            for view in mindspore_views(&stalled[1]).into_iter().map(Some) {
                assert!(possible.iter().flatten().any(|ids| *ids == view), "{story} showed MindSpore {view:?}");
            }
            let has = |end: &str| stalled[0].names().iter().any(|name| name.ends_with(end));
            let was_undecided = has("/claims") && !has("/commit") && !has("/indexes-removed") && has("x0.db");
            let is_apart = match actions {
                [Action::Move(_), _] => false,
                // It claims the old shards only once it has found them.
                [Action::Overwrite(_, 1), Action::Move(_)] | [_, Action::Overwrite(Y, _)] => true,
                _ => false,
            };
            if stalls[1] == usize::MAX && was_undecided && !is_apart && seen(&places, &stalled[0], &story) == old {
                assert!(succeeded == [1] || matches!(first, Action::Repair(_)), "{story}: the later writer takes over");
            }
        }
    }
}

fn sorted(mut ids: Vec<i64>) -> Vec<i64> {
    ids.sort_unstable();
    ids
}

#[test]
fn beside_an_overwrite() {
    [1, 2].into_iter().for_each(|shards| overlap(Action::Overwrite(X, shards)));
}

#[test]
fn beside_an_append() {
    overlap(Action::Append(X));
}

#[test]
fn beside_a_correction() {
    overlap_with(Action::Correct(X), [Action::Correct(X), Action::Append(X)]);
}

#[test]
fn beside_a_deletion() {
    overlap_with(Action::Delete(X), [Action::Correct(X)]);
}

#[test]
fn beside_a_repair() {
    overlap(Action::Repair(X));
}

#[test]
fn beside_a_rename() {
    overlap(Action::Move(X));
}

#[test]
fn of_two_new_datasets_with_a_file_in_common_at_most_one_is_made() {
    let create = |disk: &FaultyDisk, (base, shards): (&str, usize), first: i64| {
        let options = WriteOptions { overwrite: false, ..options(shards) };
        fill(Writer::create_in(folder(disk), base.into(), schema(), &options)?, first..first + 2)
    };
    let start = FaultyDisk::default();
    for sets in [[("x", 1), ("x", 1)], [("x", 2), ("x", 3)], [("x", 2), ("x1", 1)], [("x1", 1), ("x", 2)]] {
        let works: [Work<'_>; 2] = [&|disk| create(disk, sets[0], 0), &|disk| create(disk, sets[1], 2)];
        for stalls in stalls(&start, works) {
            let Race { disk, outcomes, .. } = race(&start, works, stalls);
            let story = format!("{sets:?} stalled at {stalls:?} gave {outcomes:?} and {:?}", disk.names());
            match outcomes.map(|outcome| outcome.is_ok()) {
                [true, true] => panic!("{story}"),
                [true, false] => assert_eq!(our_view(&disk, sets[0].0).unwrap(), Some(vec![0, 1]), "{story}"),
                [false, true] => assert_eq!(our_view(&disk, sets[1].0).unwrap(), Some(vec![2, 3]), "{story}"),
                [false, false] => assert!(disk.names().is_empty() && stalls[1] != usize::MAX, "{story}"),
            }
        }
    }
}

#[test]
fn datasets_of_similar_names_do_not_disturb_each_other() {
    let create = |disk: &FaultyDisk, base: &str| {
        fill(Writer::create_in(folder(disk), base.into(), schema(), &options(1))?, 0..2)
    };
    let start = FaultyDisk::default();
    let works: [Work<'_>; 2] = [&|disk| create(disk, "part1"), &|disk| create(disk, "part10")];
    for stalls in stalls(&start, works) {
        let outcomes = race(&start, works, stalls).outcomes;
        assert!(outcomes.iter().all(Result::is_ok), "stalled at {stalls:?}: {outcomes:?}");
    }
}
