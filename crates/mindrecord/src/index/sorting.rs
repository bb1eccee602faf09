//! Makes the sorted index as the rows go by.
//!
//! Rows are sorted a segment at a time, and segments are never merged. So memory is bounded without a temporary file,
//! which an encrypted dataset could not have.

use super::btree::{self, LONGEST_BLOB, Pages, Table, Tail};
use crate::format::sorted::{self, BRANCH, Child, Key, LEAF, Link};
use crate::format::{Cell, table};

/// A last segment of up to this many bytes is sorted again with the rows of an append. So many small appends do not
/// leave a segment each.
const REOPENED: usize = 256 << 10;

#[derive(Clone, Copy)]
struct Posting {
    /// The value's first bytes, which are all of a number.
    head: u64,
    row: u32,
    /// Where its key is among the segment's.
    at: u32,
}

/// Rows that are not sorted yet.
#[derive(Default)]
struct Segment {
    /// For each field.
    postings: Vec<Vec<Posting>>,
    keys: Vec<u8>,
}

impl Segment {
    fn key(&self, posting: &Posting) -> Key<'_> {
        Key::read(&mut &self.keys[posting.at as usize..]).expect("a key was written there")
    }

    #[inline]
    fn push(&mut self, key: Key<'_>, row: u32) {
        let field = usize::from(key.field);
        if field >= self.postings.len() {
            self.postings.resize_with(field + 1, Vec::new);
        }
        let head = key.value.first_chunk().copied();
        let head = head.unwrap_or_else(|| std::array::from_fn(|at| key.value.get(at).copied().unwrap_or(0)));
        self.postings[field].push(Posting { head: u64::from_be_bytes(head), row, at: self.keys.len() as u32 });
        key.write(&mut self.keys);
    }

    /// Keeps the rows whose keys are the first `size` bytes.
    fn truncate(&mut self, size: usize) {
        self.keys.truncate(size);
        for postings in &mut self.postings {
            postings.retain(|posting| (posting.at as usize) < size);
        }
    }
}

#[derive(Default)]
pub(super) struct Sorter {
    segment: Segment,
    nodes: Table,
    /// For each finished segment and field, the entry that leads to it.
    finished: Vec<Vec<u8>>,
    /// The size of the segment's keys at the last mark, and that segment once it is finished.
    marked: Option<usize>,
    kept: Option<Segment>,
}

pub(super) struct Mark(btree::Mark, usize, usize);

impl Sorter {
    #[inline(always)]
    pub fn push(&mut self, field: usize, row: u32, cell: &Cell<'_>) {
        sorted::with_value_bytes(*cell, |value| self.segment.push(Key::new(field as u16, value), row));
    }

    /// A sorter as it was before it wrote the nodes in `tail`. `table` is the root page of all nodes.
    pub fn reopen(table: u32, root: Link, tail: &Tail) -> Option<Self> {
        let mut sorter = Self { nodes: Table::reopen_blobs(table, tail)?, ..Self::default() };
        let unknown = Key::new(0, &[]);
        let root = Some(root).filter(|root| root.at >= tail.start)?;
        let mut waiting = vec![Child { least: unknown, greatest: unknown, link: root }];
        let mut unread = tail.bytes.len();
        while let Some(entry) = waiting.pop() {
            if entry.link.at < tail.start {
                sorter.finished.push(entry.to_bytes());
                continue;
            }
            unread = unread.checked_sub(entry.link.size.into())?;
            let (&kind, mut rest) = tail.get(entry.link.at, entry.link.size.into())?.split_first()?;
            while !rest.is_empty() {
                if kind == BRANCH {
                    waiting.push(Child::read(&mut rest)?);
                } else {
                    let (key, rows) = sorted::read_rows(&mut rest)?;
                    rows.iter().for_each(|row| sorter.segment.push(key, u32::from_le_bytes(*row)));
                }
            }
        }
        sorter.finished.reverse();
        Some(sorter)
    }

    /// The bytes that wait to be sorted.
    pub fn size(&self) -> usize {
        self.segment.keys.len() + self.segment.postings.iter().map(|field| size_of_val(&**field)).sum::<usize>()
    }

    /// Sorts the rows that wait, and adds their nodes to `pages`.
    pub fn end_segment(&mut self, pages: &mut Pages) {
        let mut segment = std::mem::take(&mut self.segment);
        for field in 0..segment.postings.len() {
            let mut postings = std::mem::take(&mut segment.postings[field]);
            if postings.iter().all(|posting| segment.key(posting).value.len() == size_of::<u64>()) {
                postings.sort_unstable_by_key(|posting| u128::from(posting.head) << 32 | u128::from(posting.row));
            } else {
                let rest = |posting: &Posting| (segment.key(posting).value, posting.row);
                postings.sort_unstable_by(|a, b| a.head.cmp(&b.head).then_with(|| rest(a).cmp(&rest(b))));
            }
            let leaves = self.add_leaves(&segment, &postings, pages);
            let top = self.add_branches(leaves, pages);
            self.finished.extend(top);
            segment.postings[field] = postings;
        }
        if let Some(size) = self.marked.take() {
            segment.truncate(size);
            self.kept = Some(segment);
        }
    }

    fn add_node(&mut self, node: &[u8], [least, greatest]: [Key<'_>; 2], pages: &mut Pages) -> Vec<u8> {
        let link = Link { at: self.nodes.push_blob(node, pages), size: node.len() as u16, crc: table::crc(node) };
        Child { least, greatest, link }.to_bytes()
    }

    /// Returns an entry for each leaf.
    fn add_leaves(&mut self, segment: &Segment, mut postings: &[Posting], pages: &mut Pages) -> Vec<Vec<u8>> {
        let mut leaves = Vec::new();
        let mut node = Vec::with_capacity(LONGEST_BLOB);
        while let Some(least) = postings.first().map(|first| segment.key(first)) {
            let mut greatest = least;
            node.clear();
            node.push(LEAF);
            while let Some(first) = postings.first() {
                let key = segment.key(first);
                let room = LONGEST_BLOB.saturating_sub(node.len() + key.value.len() + 6) / 4;
                if room == 0 {
                    break;
                }
                let is_alike = |other: &&Posting| other.head == first.head && segment.key(other) == key;
                let count = 1 + postings[1..].iter().take(room - 1).take_while(is_alike).count();
                key.write(&mut node);
                node.extend((count as u16).to_le_bytes());
                postings[..count].iter().for_each(|posting| node.extend(posting.row.to_le_bytes()));
                greatest = key;
                postings = &postings[count..];
            }
            leaves.push(self.add_node(&node, [least, greatest], pages));
        }
        leaves
    }

    /// Returns the one entry that leads to all of these.
    fn add_branches(&mut self, mut level: Vec<Vec<u8>>, pages: &mut Pages) -> Option<Vec<u8>> {
        while level.len() > 1 {
            let mut rest = level.iter().peekable();
            let mut above = Vec::new();
            while let Some(first) = rest.peek().map(|entry| child(entry)) {
                let mut node = vec![BRANCH];
                let mut range = [first.least, first.greatest];
                while let Some(entry) = rest.next_if(|entry| node.len() + entry.len() <= LONGEST_BLOB) {
                    range = [range[0].min(child(entry).least), range[1].max(child(entry).greatest)];
                    node.extend_from_slice(entry);
                }
                above.push(self.add_node(&node, range, pages));
            }
            level = above;
        }
        level.pop()
    }

    pub fn mark(&mut self, pages: &Pages) -> Mark {
        self.marked = Some(self.segment.keys.len());
        self.kept = None;
        Mark(self.nodes.mark(pages), self.finished.len(), self.segment.keys.len())
    }

    /// Takes only the last mark.
    pub fn go_back(&mut self, Mark(nodes, finished, size): Mark, pages: &mut Pages) {
        self.nodes.go_back(nodes, pages);
        self.finished.truncate(finished);
        self.segment = self.kept.take().unwrap_or_else(|| std::mem::take(&mut self.segment));
        self.segment.truncate(size);
        self.marked = None;
    }

    /// Sorts the rows that wait, unless they are few enough for an append to [take up again](Self::reopen).
    pub fn end_large_segment(&mut self, pages: &mut Pages) {
        if self.size() > REOPENED {
            self.end_segment(pages);
        }
    }

    /// Returns the table of all nodes, and the link to the root.
    pub fn finish(mut self, pages: &mut Pages) -> (Table, Link) {
        self.end_segment(pages);
        let mut finished = std::mem::take(&mut self.finished);
        finished.sort_by_key(|entry| child(entry).least.field);
        let top = match &finished[..] {
            [] => self.add_node(&[LEAF], [Key::new(0, &[]); 2], pages),
            // The root is always written here, so that the range of each segment is in a branch.
            [only] => self.add_node(&[&[BRANCH], &only[..]].concat(), [child(only).least, child(only).greatest], pages),
            _ => self.add_branches(finished, pages).expect("there are entries"),
        };
        (self.nodes, child(&top).link)
    }
}

fn child(mut entry: &[u8]) -> Child<'_> {
    Child::read(&mut entry).expect("the entry is our own")
}
