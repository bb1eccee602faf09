//! The scheduler's promises. Tasks meet each other, or fail to within a long time, so no test depends on speed.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::testing::*;
use crate::{Dataset, Loader};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Attendance {
    present: usize,
    most: usize,
    rows: Vec<u64>,
    threads: HashSet<std::thread::ThreadId>,
}

/// Notes who is in some code at once.
#[derive(Clone, Default)]
struct Room(Arc<(Mutex<Attendance>, Condvar)>);

impl Room {
    /// Stays until `company` have been in at once, or for `patience`.
    fn visit(&self, row: u64, company: usize, patience: Duration) {
        let (attendance, changed) = &*self.0;
        let mut attendance = attendance.lock().unwrap();
        attendance.present += 1;
        attendance.most = attendance.most.max(attendance.present);
        attendance.rows.push(row);
        attendance.threads.insert(std::thread::current().id());
        changed.notify_all();
        changed.wait_timeout_while(attendance, patience, |attendance| attendance.most < company).unwrap().0.present -=
            1;
    }

    fn read<T>(&self, read: impl FnOnce(&Attendance) -> T) -> T {
        read(&self.0.0.lock().unwrap())
    }

    /// Whether this many rows come within `patience`.
    fn gets(&self, rows: usize, patience: Duration) -> bool {
        let waited =
            self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), patience, |attendance| attendance.rows.len() < rows);
        !waited.unwrap().1.timed_out()
    }

    fn map(&self, dataset: &Dataset, company: usize, patience: Duration) -> Dataset {
        let room = self.clone();
        mapped(dataset, move |id, _| {
            room.visit(id[0], company, patience);
            id
        })
    }

    fn source(&self, rows: u64, is_user_code: bool, company: usize, patience: Duration) -> Dataset {
        let room = self.clone();
        watched(rows, is_user_code, move |row| {
            room.visit(row, company, patience);
            Ok(())
        })
    }
}

const MOMENT: Duration = Duration::from_millis(5);

#[test]
fn each_step_has_its_own_workers_and_no_more() {
    let rooms = [(); 3].map(|()| Room::default());
    let mut dataset = in_order(300);
    for (room, workers) in rooms.iter().zip([8, 3, 5]) {
        let room = room.clone();
        let visit = move |id: Vec<u64>, _| {
            room.visit(id[0], workers, PATIENCE);
            room.visit(id[0], usize::MAX, MOMENT);
            id
        };
        dataset = mapped(&dataset, visit).with_workers(workers);
    }
    assert!(rest(&mut Loader::new(&dataset, 0).with_threads(24)).concat().into_iter().eq(0..300));
    assert_eq!(rooms.map(|room| room.read(|attendance| attendance.most)), [8, 3, 5]);
}

#[test]
fn steps_work_at_the_same_time() {
    let room = Room::default();
    // Rows move on after a while, since one that stayed could keep an earlier row from the later steps.
    let step = |dataset: &Dataset| room.map(dataset, 12, 10 * MOMENT).with_workers(4);
    let dataset = step(&step(&step(&in_order(3000)))).batch(100).unwrap();
    rest(&mut Loader::new(&dataset, 0).with_threads(24));
    assert_eq!(room.read(|attendance| attendance.most), 12);
}

#[test]
fn the_first_batch_is_split_among_the_workers() {
    let room = Room::default();
    let dataset = room.map(&in_order(256), 32, PATIENCE).with_workers(32).batch(256).unwrap();
    assert!(next(&mut Loader::new(&dataset, 0).with_threads(96)).unwrap().into_iter().eq(0..256));
    assert_eq!(room.read(|attendance| attendance.most), 32);
}

#[test]
fn one_worker_is_one_thread_that_sees_its_rows_in_order() {
    let [source, slow, last] = [(); 3].map(|()| Room::default());
    let rows = source.source(100, true, 0, MOMENT).with_workers(1);
    let rows = last.map(&slow.map(&rows, 8, MOMENT).with_workers(8), 0, MOMENT).with_workers(1);
    let mut loader = Loader::new(&rows.batch(30).unwrap(), 0).with_threads(64);
    (0..3).for_each(|_| drop(rest(&mut loader)));
    for room in [source, last] {
        assert_eq!(room.read(|attendance| attendance.threads.len()), 1);
        assert!(room.read(|attendance| attendance.rows.iter().copied().eq((0..3).flat_map(|_| 0..100))));
    }
}

#[test]
fn native_work_runs_into_the_next_epoch_and_users_code_does_not() {
    let [native, user] = [(); 2].map(|()| Room::default());
    let mut loader = Loader::new(&user.map(&native.source(4, false, 0, MOMENT), 0, MOMENT), 0).with_threads(8);
    rest(&mut loader);
    assert!(native.gets(8, PATIENCE) && !user.gets(5, 20 * MOMENT));
    loader.seek(1, 0).unwrap();
    assert_eq!(rest(&mut loader).concat(), [0, 1, 2, 3]);
    assert!(native.gets(12, PATIENCE) && !native.gets(13, 20 * MOMENT));
}

#[test]
fn no_work_is_spent_after_the_last_epoch() {
    let native = Room::default();
    let mut loader = Loader::new(&native.source(4, false, 0, MOMENT), 0).with_epochs(2);
    (0..2).for_each(|_| drop(rest(&mut loader)));
    assert!(!native.gets(9, 20 * MOMENT));
}

#[cfg(target_os = "linux")]
#[test]
fn reads_that_wait_overlap_whatever_the_workers() {
    let room = Room::default();
    let watching = room.clone();
    let slow = watched(400, false, move |row| {
        watching.visit(row, if row < 100 { usize::MAX } else { 32 }, if row < 100 { MOMENT } else { PATIENCE });
        Ok(())
    });
    assert_eq!(rest(&mut Loader::new(&slow.with_workers(1), 0).with_threads(1)).len(), 400);
    assert!(room.read(|attendance| attendance.most) >= 32);
}

#[test]
fn work_runs_only_so_far_ahead_of_its_consumer() {
    let room = Room::default();
    let batches = room.map(&in_order(1000).batch(10).unwrap().repeat(None), usize::MAX, MOMENT).with_workers(2);
    let mut loader = Loader::new(&batches, 0).with_threads(2).with_prefetch(3);
    next(&mut loader);
    // Beside the one that was taken: three that wait, and one for each worker that there is work for.
    assert!(room.gets(1 + 3 + 2, PATIENCE) && !room.gets(1 + 3 + 4 + 1, 20 * MOMENT));
}
