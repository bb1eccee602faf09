//! A disk in memory that fails on request, and knows what a power cut would leave of it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use crate::storage::disk::{Check, Disk, Lock};
use crate::storage::{Access, Input, Medium, Output, Warnings};

/// What happens at the operation with this number.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// It fails, and later ones work.
    Once(usize),
    /// It fails, and so does every later one that needs space.
    Full(usize),
    /// It and all later ones never happen.
    Cut(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Node {
    Folder,
    File(usize),
}

#[derive(Clone)]
enum Effect {
    Entries(Vec<(PathBuf, Option<Node>)>),
    Write(usize, u64, Vec<u8>),
    Length(usize, u64),
}

#[derive(Clone, Default)]
struct Contents {
    entries: BTreeMap<PathBuf, Node>,
    files: BTreeMap<usize, Vec<u8>>,
}

impl Contents {
    fn apply(&mut self, effect: &Effect) {
        match effect {
            Effect::Entries(entries) => entries.iter().for_each(|(path, node)| match node {
                Some(node) => drop(self.entries.insert(path.clone(), *node)),
                None => drop(self.entries.remove(path)),
            }),
            Effect::Write(file, position, bytes) => {
                let file = self.files.entry(*file).or_default();
                let end = *position as usize + bytes.len();
                file.extend_from_slice(&vec![0; end.saturating_sub(file.len())]);
                file[*position as usize..end].copy_from_slice(bytes);
            }
            Effect::Length(file, length) => self.files.entry(*file).or_default().resize(*length as usize, 0),
        }
    }
}

#[derive(Clone, Default)]
struct State {
    at_start: Contents,
    now: Contents,
    /// Each with whether it has been synced.
    effects: Vec<(Effect, bool)>,
    /// Processes have numbers. Those below this one are known to have ended.
    first_alive: usize,
    processes: usize,
    files_made: usize,
    operations: usize,
    fault: Option<Fault>,
}

impl State {
    fn record(&mut self, effect: Effect) {
        self.now.apply(&effect);
        self.effects.push((effect, false));
    }

    fn file(&self, path: &Path) -> io::Result<usize> {
        match self.now.entries.get(path) {
            Some(Node::File(file)) => Ok(*file),
            Some(Node::Folder) => Err(ErrorKind::IsADirectory.into()),
            None => Err(ErrorKind::NotFound.into()),
        }
    }

    fn add(&mut self, path: &Path, node: Node) -> io::Result<()> {
        if self.now.entries.contains_key(path) {
            return Err(ErrorKind::AlreadyExists.into());
        } else if !has_parent(&self.now.entries, path) {
            return Err(ErrorKind::NotFound.into());
        }
        self.record(Effect::Entries(vec![(path.into(), Some(node))]));
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> io::Result<usize> {
        self.files_made += 1;
        self.add(path, Node::File(self.files_made)).map(|()| self.files_made)
    }
}

pub const ROOT: &str = "/data";

fn has_parent(entries: &BTreeMap<PathBuf, Node>, path: &Path) -> bool {
    path.parent().is_some_and(|parent| parent == Path::new(ROOT) || entries.get(parent) == Some(&Node::Folder))
}

/// The disk as one process sees it. Each has a host of its own, whose locks the others do not see.
#[derive(Clone, Default)]
pub struct FaultyDisk {
    state: Arc<Mutex<State>>,
    warnings: Arc<Warnings>,
    process: usize,
    locked: Arc<Mutex<BTreeSet<usize>>>,
    pace: Arc<(Mutex<Pace>, Condvar)>,
}

#[derive(Default)]
struct Pace {
    /// How many more operations the process makes before it stalls, if it does.
    allowed: Option<usize>,
    /// Whether it has stalled or ended.
    rests: bool,
    steps: usize,
}

impl FaultyDisk {
    fn of(mut state: State) -> Self {
        state.processes += 1;
        Self { process: state.processes, state: Arc::new(Mutex::new(state)), ..Self::default() }
    }

    /// The same disk for a process that stalls after so many operations.
    pub fn other_host(&self, operations: usize) -> Self {
        let mut state = self.state.lock().unwrap();
        state.processes += 1;
        let pace = Arc::new((Mutex::new(Pace { allowed: Some(operations), ..Pace::default() }), Condvar::new()));
        Self { state: self.state.clone(), process: state.processes, pace, ..Self::default() }
    }

    pub fn run<T>(&self, work: impl FnOnce(&Self) -> T) -> T {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(self)));
        self.pace.0.lock().unwrap().rests = true;
        self.pace.1.notify_all();
        outcome.unwrap()
    }

    /// Waits until the process stalls, or its [`run`](Self::run) ends.
    pub fn wait_for_stall(&self) {
        drop(self.pace.1.wait_while(self.pace.0.lock().unwrap(), |pace| !pace.rests));
    }

    pub fn go_on(&self) {
        self.pace.0.lock().unwrap().allowed = None;
        self.pace.1.notify_all();
    }

    /// The operations before which the process could have stalled. Reads from an open file are not among them.
    pub fn steps(&self) -> usize {
        self.pace.0.lock().unwrap().steps
    }

    fn keep_pace(&self) {
        let mut pace = self.pace.0.lock().unwrap();
        pace.steps += 1;
        while pace.allowed == Some(0) {
            pace.rests = true;
            self.pace.1.notify_all();
            pace = self.pace.1.wait(pace).unwrap();
        }
        pace.allowed = pace.allowed.map(|allowed| allowed - 1);
    }

    /// The disk after a restart. Of what was never synced, `survives` picks what is there all the same.
    pub fn restarted(&self, mut survives: impl FnMut() -> bool, fault: Option<Fault>) -> Self {
        let state = self.state.lock().unwrap();
        let mut contents = state.at_start.clone();
        state.effects.iter().filter(|(_, synced)| *synced || survives()).for_each(|(effect, _)| contents.apply(effect));
        // A folder comes before what is in it.
        for (path, node) in std::mem::take(&mut contents.entries) {
            if has_parent(&contents.entries, &path) {
                contents.entries.insert(path, node);
            }
        }
        contents.files.retain(|file, _| contents.entries.values().any(|node| *node == Node::File(*file)));
        let State { files_made, processes, .. } = *state;
        Self::of(State { at_start: contents.clone(), now: contents, files_made, processes, fault, ..State::default() })
    }

    /// The disk after its process was killed. What was never synced can still be lost.
    pub fn after_kill(&self) -> Self {
        let state = self.state.lock().unwrap().clone();
        Self::of(State { first_alive: state.processes + 1, fault: None, ..state })
    }

    /// The kind of each change, and whether it is synced. Runs of one job that agree in this have left the same disk.
    pub fn progress(&self) -> Vec<(u8, bool)> {
        let kind = |effect: &Effect| match effect {
            Effect::Entries(entries) => entries.len() as u8 + u8::from(entries[0].1.is_some()),
            Effect::Write(..) => 4,
            Effect::Length(..) => 5,
        };
        self.state.lock().unwrap().effects.iter().map(|(effect, synced)| (kind(effect), *synced)).collect()
    }

    pub fn operations(&self) -> usize {
        self.state.lock().unwrap().operations
    }

    pub fn names(&self) -> Vec<String> {
        let state = self.state.lock().unwrap();
        state.now.entries.keys().map(|path| path.strip_prefix(ROOT).unwrap().to_str().unwrap().into()).collect()
    }

    fn operation(&self, needs_space: bool) -> io::Result<MutexGuard<'_, State>> {
        self.keep_pace();
        self.operation_at_once(needs_space)
    }

    fn operation_at_once(&self, needs_space: bool) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock().unwrap();
        let number = state.operations;
        state.operations += 1;
        match state.fault {
            Some(Fault::Once(at)) if number == at => Err(io::Error::other("injected")),
            Some(Fault::Full(at)) if number >= at && needs_space => Err(ErrorKind::StorageFull.into()),
            Some(Fault::Cut(at)) if number >= at => Err(io::Error::other("cut off")),
            _ => Ok(state),
        }
    }

    fn handle(&self, state: &State, file: usize, durable: bool) -> Handle {
        Handle {
            disk: self.clone(),
            file,
            length: state.now.files.get(&file).map_or(0, |bytes| bytes.len() as u64),
            durable,
        }
    }
}

impl Disk for FaultyDisk {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn Input>> {
        let state = self.operation(false)?;
        Ok(Arc::new(self.handle(&state, state.file(path)?, false)))
    }

    fn create(&self, path: &Path, _: &Access, durable: bool) -> io::Result<Box<dyn Output>> {
        let mut state = self.operation(true)?;
        let file = state.add_file(path)?;
        Ok(Box::new(self.handle(&state, file, durable)))
    }

    fn edit(&self, path: &Path, durable: bool, check: Check) -> io::Result<Box<dyn Output>> {
        let handle = self.operation(false).and_then(|state| Ok(self.handle(&state, state.file(path)?, durable)))?;
        check()?;
        Ok(Box::new(handle))
    }

    fn access(&self, path: &Path) -> io::Result<Access> {
        self.state.lock().unwrap().file(path).map(|_| Access::default())
    }

    fn exists(&self, path: &Path) -> io::Result<bool> {
        Ok(self.operation(false)?.now.entries.contains_key(path))
    }

    fn link_target(&self, _: &Path) -> io::Result<Option<PathBuf>> {
        Ok(None)
    }

    fn is_shared(&self, path: &Path) -> io::Result<bool> {
        let state = self.operation(false)?;
        let file = Node::File(state.file(path)?);
        Ok(state.now.entries.values().filter(|node| **node == file).count() > 1)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(String, bool)>> {
        let state = self.operation(false)?;
        if folder != Path::new(ROOT) && !state.now.entries.contains_key(folder) {
            return Err(ErrorKind::NotFound.into());
        }
        let within = state.now.entries.iter().filter(|(path, _)| path.parent() == Some(folder));
        Ok(within
            .map(|(path, node)| (path.file_name().unwrap().to_str().unwrap().into(), *node == Node::Folder))
            .collect())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.operation(false)?;
        let file = state.file(from)?;
        if !has_parent(&state.now.entries, to) {
            return Err(ErrorKind::NotFound.into());
        }
        state.record(Effect::Entries(vec![(to.into(), Some(Node::File(file))), (from.into(), None)]));
        Ok(())
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.operation(true)?;
        let file = state.file(from)?;
        state.add(to, Node::File(file))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.operation(false)?;
        state.file(path).map(|_| state.record(Effect::Entries(vec![(path.into(), None)])))
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.operation(true)?.add(path, Node::Folder)
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        let mut state = self.operation(false)?;
        if state.now.entries.keys().any(|entry| entry.parent() == Some(path)) {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        } else if !state.now.entries.contains_key(path) {
            return Err(ErrorKind::NotFound.into());
        }
        state.record(Effect::Entries(vec![(path.into(), None)]));
        Ok(())
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        let mut state = self.operation(false)?;
        if path != Path::new(ROOT) && !state.now.entries.contains_key(path) {
            return Err(ErrorKind::NotFound.into());
        }
        for (effect, synced) in &mut state.effects {
            *synced |= matches!(effect, Effect::Entries(entries) if entries.iter().any(|entry| entry.0.parent() == Some(path)));
        }
        Ok(())
    }

    fn try_lock(&self, path: &Path) -> io::Result<Option<Lock>> {
        struct Held(FaultyDisk, usize);
        impl Drop for Held {
            fn drop(&mut self) {
                self.0.locked.lock().unwrap().remove(&self.1);
            }
        }
        let mut state = self.operation(true)?;
        let file = state.file(path).or_else(|_| state.add_file(path))?;
        let is_free = self.locked.lock().unwrap().insert(file);
        Ok(is_free.then(|| Box::new(Held(self.clone(), file)) as Lock))
    }

    fn process_name(&self) -> String {
        format!("{:04}", self.process)
    }

    fn has_ended(&self, process: &str) -> bool {
        process.parse::<usize>().unwrap() < self.state.lock().unwrap().first_alive
    }

    fn warnings(&self) -> &Warnings {
        &self.warnings
    }
}

struct Handle {
    disk: FaultyDisk,
    file: usize,
    length: u64,
    durable: bool,
}

impl Input for Handle {
    fn len(&self) -> u64 {
        self.length
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.disk.operation_at_once(false)?.now.files.get(&self.file).unwrap_or(&Vec::new()).read_at(position, buffer)
    }

    fn medium(&self) -> Medium {
        Medium::Memory
    }
}

impl Output for Handle {
    fn write_at(&mut self, position: u64, bytes: &[u8]) -> io::Result<()> {
        // In two halves, so that a write can be torn.
        let (front, back) = bytes.split_at(bytes.len() / 2);
        self.disk.operation(true)?.record(Effect::Write(self.file, position, front.into()));
        self.disk.operation(true)?.record(Effect::Write(self.file, position + front.len() as u64, back.into()));
        Ok(())
    }

    fn settle(&mut self, _: Range<u64>) -> io::Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>, length: u64) -> io::Result<()> {
        self.disk.operation(false)?.record(Effect::Length(self.file, length));
        if self.durable {
            for (effect, synced) in &mut self.disk.operation(false)?.effects {
                *synced |= matches!(effect, Effect::Write(file, ..) | Effect::Length(file, _) if *file == self.file);
            }
        }
        Ok(())
    }
}
