//! Writes SQLite's file format directly, for tables whose rows come in key order.
//!
//! This is many times faster than `INSERT`, needs no file of its own (so the bytes can be encrypted or uploaded
//! as they come), and holds no descriptor. The format is described at <https://sqlite.org/fileformat2.html>.

use crate::format::table;

pub(super) const PAGE: usize = 8192;
/// SQLite keeps the page at 1 GiB for locks.
const LOCK_PAGE: u32 = (1 << 30) / PAGE as u32 + 1;
const FILE_HEADER: usize = 100;
/// Where page 1 has the number of pages, and the `user_version`, which holds our sum of the other pages.
const PAGE_COUNT_AT: usize = 28;
const SUM_AT: usize = 60;
const INTERIOR: u8 = 5;
const LEAF: u8 = 13;
/// Far above the depth of a table of 2³¹ rows.
const MAX_DEPTH: usize = 16;
/// A payload above the first limit keeps at least the second on its leaf, and the rest on overflow pages.
const MAX_LOCAL: usize = PAGE - 35;
const MIN_LOCAL: usize = (PAGE - 12) * 32 / 255 - 23;
/// The longest blob that lies whole on a leaf, as the only value of its row.
pub(super) const LONGEST_BLOB: usize = MAX_LOCAL - 4;
/// A child takes at most 15 bytes: a pointer to the cell, a page number and a key.
const MAX_CHILDREN: usize = (PAGE - 12) / 15;

#[inline]
fn push_varint(value: u64, out: &mut Vec<u8>) {
    debug_assert!(value < 1 << 56, "the nine-byte form is never needed");
    let mut shift = (63 - (value | 1).leading_zeros()) / 7 * 7;
    while shift > 0 {
        out.push((value >> shift) as u8 | 0x80);
        shift -= 7;
    }
    out.push(value as u8 & 0x7f);
}

/// A number of at most 32 bits.
fn read_varint(bytes: &[u8]) -> Option<u32> {
    let length = bytes.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes[..length].iter().fold(0, |value, byte| value << 7 | u32::from(byte & 0x7f)))
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// Takes whole pages into the sum of a database's pages from the second on.
pub(super) fn extend_sum(sum: u32, pages: &[u8]) -> u32 {
    pages.chunks(PAGE).fold(sum, |sum, page| table::extend_digest(sum, table::crc(page), 0))
}

/// The length of a database and the sum of its other pages, as its page 1 gives them.
pub(super) fn size_and_sum(first_page: &[u8]) -> (u64, u32) {
    let number = |at| u32_at(first_page, at).expect("a page is longer than its header");
    (u64::from(number(PAGE_COUNT_AT)) * PAGE as u64, number(SUM_AT))
}

/// The last pages of a database, which were written to finish it.
pub(super) struct Tail {
    /// Their position in the file.
    pub start: u64,
    pub bytes: Vec<u8>,
}

impl Tail {
    /// Nothing if the range is not within the tail.
    pub fn get(&self, position: u64, length: usize) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(position.checked_sub(self.start)?).ok()?..)?.get(..length)
    }
}

/// One row of a table, being put together.
#[derive(Default)]
pub(super) struct Record {
    types: Vec<u8>,
    values: Vec<u8>,
}

impl Record {
    pub fn null(&mut self) {
        self.types.push(0);
    }

    /// The type of an integer, the bytes that it takes, and a word that starts with those.
    #[inline(always)]
    fn code(value: i64) -> (u8, usize, [u8; 8]) {
        let bytes = (72 - (value ^ (value >> 63)).leading_zeros() as usize) / 8;
        let (serial_type, width) = match (value, bytes) {
            (0 | 1, _) => (8 + value as u8, 0),
            (_, ..=4) => (bytes as u8, bytes),
            (_, ..=6) => (5, 6),
            _ => (6, 8),
        };
        (serial_type, width, value.wrapping_shl(64 - 8 * width as u32).to_be_bytes())
    }

    #[inline(always)]
    pub fn integer(&mut self, value: i64) {
        let (serial_type, width, word) = Self::code(value);
        self.types.push(serial_type);
        let end = self.values.len() + width;
        self.values.extend_from_slice(&word);
        self.values.truncate(end);
    }

    /// As [`integer`](Self::integer) for each, with one look at the room that there is.
    #[inline(always)]
    pub fn integers(&mut self, values: &[u32]) {
        let first = self.types.len();
        let mut end = self.values.len();
        self.types.resize(first + values.len(), 0);
        self.values.resize(end + 8 * values.len(), 0);
        let bytes = &mut self.values[..];
        for (&value, own_type) in values.iter().zip(&mut self.types[first..]) {
            let (serial_type, width, word) = Self::code(value.into());
            *own_type = serial_type;
            bytes[end..end + 8].copy_from_slice(&word);
            end += width;
        }
        self.values.truncate(end);
    }

    pub fn real(&mut self, value: f64) {
        self.types.push(7);
        self.values.extend_from_slice(&value.to_be_bytes());
    }

    pub fn text(&mut self, text: &str) {
        push_varint(text.len() as u64 * 2 + 13, &mut self.types);
        self.values.extend_from_slice(text.as_bytes());
    }
}

/// The pages of one database. Page 1 comes last, from [`Table::finish_as_catalogue`].
pub(super) struct Pages {
    count: u32,
    /// Finished pages that follow those already taken.
    ready: Vec<u8>,
    /// The checksum of the pages that have been taken.
    sum: u32,
}

impl Pages {
    pub fn new() -> Self {
        Self::resumed(1, 0)
    }

    /// After so many pages that are in the file already.
    pub fn resumed(count: u32, sum: u32) -> Self {
        Self { count, ready: Vec::new(), sum }
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// The pages finished since the last call, and their position in the file.
    pub fn take(&mut self) -> (u64, Vec<u8>) {
        self.sum = extend_sum(self.sum, &self.ready);
        (self.size() - self.ready.len() as u64, std::mem::take(&mut self.ready))
    }

    pub fn size(&self) -> u64 {
        u64::from(self.count) * PAGE as u64
    }

    fn after(number: u32) -> u32 {
        if number + 1 == LOCK_PAGE { number + 2 } else { number + 1 }
    }

    fn add(&mut self) -> (u32, &mut [u8]) {
        let number = Self::after(self.count);
        let end = self.ready.len() + (number - self.count) as usize * PAGE;
        self.ready.resize(end, 0);
        self.count = number;
        (number, &mut self.ready[end - PAGE..])
    }

    fn add_node(&mut self, node: &Node) -> u32 {
        let (number, page) = self.add();
        node.write(page, 0);
        number
    }

    /// Writes a chain of overflow pages and returns the first.
    fn add_overflow(&mut self, bytes: &[u8]) -> u32 {
        let first = Self::after(self.count);
        let mut chunks = bytes.chunks(PAGE - 4).peekable();
        while let Some(chunk) = chunks.next() {
            let (number, page) = self.add();
            page[..4].copy_from_slice(&chunks.peek().map_or(0, |_| Self::after(number)).to_be_bytes());
            page[4..4 + chunk.len()].copy_from_slice(chunk);
        }
        first
    }
}

/// A page of the tree: a leaf, or an interior page if it has a last child.
#[derive(Clone, Default)]
struct Node {
    cells: Vec<u8>,
    starts: Vec<u16>,
    last_child: Option<u32>,
}

impl Node {
    /// `children` are page numbers with their largest keys.
    fn interior(children: &[(u32, u32)]) -> Self {
        let mut node = Self { last_child: children.last().map(|child| child.0), ..Self::default() };
        for (page, key) in &children[..children.len() - 1] {
            node.starts.push(node.cells.len() as u16);
            node.cells.extend_from_slice(&page.to_be_bytes());
            push_varint((*key).into(), &mut node.cells);
        }
        node
    }

    /// The reverse of [`write`](Self::write), for any page but the first.
    fn parse(page: &[u8]) -> Option<Self> {
        let number = |at: usize| u16::from_be_bytes([page[at], page[at + 1]]);
        let content = number(5);
        let last_child = u32_at(page, 8).filter(|_| page[0] == INTERIOR);
        let mut node = Self { cells: page.get(content.into()..)?.into(), starts: Vec::new(), last_child };
        let pointers = page.get(node.head()..content.into())?.get(..2 * usize::from(number(3)))?.as_chunks().0;
        let start = |pointer: &[u8; 2]| u16::from_be_bytes(*pointer).checked_sub(content);
        node.starts = pointers.iter().map(start).collect::<Option<_>>()?;
        node.starts.iter().all(|&start| usize::from(start) < node.cells.len()).then_some(node)
    }

    fn head(&self) -> usize {
        if self.last_child.is_some() { 12 } else { 8 }
    }

    fn size(&self) -> usize {
        self.head() + 2 * self.starts.len() + self.cells.len()
    }

    fn write(&self, page: &mut [u8], at: usize) {
        let content = PAGE - self.cells.len();
        page[content..].copy_from_slice(&self.cells);
        page[at] = if self.last_child.is_some() { INTERIOR } else { LEAF };
        page[at + 3..at + 5].copy_from_slice(&(self.starts.len() as u16).to_be_bytes());
        page[at + 5..at + 7].copy_from_slice(&(content as u16).to_be_bytes());
        if let Some(child) = self.last_child {
            page[at + 8..at + 12].copy_from_slice(&child.to_be_bytes());
        }
        for (pointer, start) in page[at + self.head()..].chunks_exact_mut(2).zip(&self.starts) {
            pointer.copy_from_slice(&(content as u16 + start).to_be_bytes());
        }
    }
}

/// A table being filled in the order of its keys.
#[derive(Default)]
pub(super) struct Table {
    leaf: Node,
    last_key: u32,
    full_leaves: Vec<(u32, u32)>,
    cell: Vec<u8>,
}

/// A saved state of a table and of its database's pages, to go back to.
pub(super) struct Mark {
    leaf: Node,
    last_key: u32,
    full_leaves: usize,
    pages: u32,
    sum: u32,
}

impl Table {
    /// No finished page may be waiting in `pages`.
    pub fn mark(&self, pages: &Pages) -> Mark {
        Mark {
            leaf: self.leaf.clone(),
            last_key: self.last_key,
            full_leaves: self.full_leaves.len(),
            pages: pages.count,
            sum: pages.sum,
        }
    }

    /// Forgets the rows since `mark`. Their pages will be written over.
    pub fn go_back(&mut self, mark: Mark, pages: &mut Pages) {
        self.leaf = mark.leaf;
        self.last_key = mark.last_key;
        pages.count = mark.pages;
        pages.sum = mark.sum;
        self.full_leaves.truncate(mark.full_leaves);
    }

    /// A table as it was before it was finished, from its root page and its last key.
    pub fn reopen(root: u32, last_key: u32, tail: &Tail) -> Option<Self> {
        let mut table = Self { last_key, ..Self::default() };
        let mut unread = tail.bytes.len() / PAGE;
        table.take_in(root, last_key, tail, 0, &mut unread).map(|()| table)
    }

    /// As [`reopen`](Self::reopen), for a table of [blobs](Self::push_blob). Those in the tail are left out.
    pub fn reopen_blobs(root: u32, tail: &Tail) -> Option<Self> {
        let leaves = Self::reopen(root, 0, tail)?.full_leaves;
        let full_leaves: Vec<_> = leaves.into_iter().map(|(page, _)| page).zip(1..).collect();
        Some(Self { last_key: full_leaves.len() as u32, full_leaves, ..Self::default() })
    }

    fn take_in(&mut self, page: u32, last_key: u32, tail: &Tail, depth: usize, unread: &mut usize) -> Option<()> {
        let position = u64::from(page.checked_sub(1)?) * PAGE as u64;
        if position < tail.start {
            self.full_leaves.push((page, last_key));
            return Some(());
        }
        *unread = unread.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        let node = Node::parse(tail.get(position, PAGE)?)?;
        let Some(last_child) = node.last_child else {
            self.leaf = node;
            return Some(());
        };
        for cell in node.starts.iter().map(|&start| &node.cells[start.into()..]) {
            self.take_in(u32_at(cell, 0)?, read_varint(&cell[4..])?, tail, depth + 1, unread)?;
        }
        self.take_in(last_child, last_key, tail, depth + 1, unread)
    }

    /// Adds a row and empties `record`.
    pub fn push(&mut self, key: u32, record: &mut Record, pages: &mut Pages) {
        let cell = &mut self.cell;
        // The length of the type list counts itself. It takes two bytes at most, for 2,000 columns.
        let types = record.types.len() + if record.types.len() < 127 { 1 } else { 2 };
        let payload = types + record.values.len();
        cell.clear();
        push_varint(payload as u64, cell);
        push_varint(key.into(), cell);
        let payload_start = cell.len();
        push_varint(types as u64, cell);
        cell.append(&mut record.types);
        cell.append(&mut record.values);
        if payload > MAX_LOCAL {
            let filling = MIN_LOCAL + (payload - MIN_LOCAL) % (PAGE - 4);
            let local_end = payload_start + if filling <= MAX_LOCAL { filling } else { MIN_LOCAL };
            let overflow = pages.add_overflow(&cell[local_end..]);
            cell.truncate(local_end);
            cell.extend_from_slice(&overflow.to_be_bytes());
        }
        if self.leaf.size() + 2 + cell.len() > PAGE {
            self.end_leaf(pages);
        }
        self.leaf.starts.push(self.leaf.cells.len() as u16);
        self.leaf.cells.extend_from_slice(&self.cell);
        self.last_key = key;
    }

    fn end_leaf(&mut self, pages: &mut Pages) {
        self.full_leaves.push((pages.add_node(&self.leaf), self.last_key));
        self.leaf.cells.clear();
        self.leaf.starts.clear();
    }

    /// Adds a row of one blob on a page of its own, and returns where the blob is in the file.
    pub fn push_blob(&mut self, blob: &[u8], pages: &mut Pages) -> u64 {
        let mut record = Record { types: Vec::new(), values: blob.into() };
        push_varint(blob.len() as u64 * 2 + 12, &mut record.types);
        self.push(self.last_key + 1, &mut record, pages);
        self.end_leaf(pages);
        pages.size() - blob.len() as u64
    }

    fn into_root(self, pages: &mut Pages) -> Node {
        let mut level = self.full_leaves;
        if level.is_empty() {
            return self.leaf;
        }
        if !self.leaf.starts.is_empty() {
            level.push((pages.add_node(&self.leaf), self.last_key));
        }
        while level.len() > MAX_CHILDREN {
            // Even shares, because an interior page needs two children.
            let count = level.len();
            let parents = level.len().div_ceil(MAX_CHILDREN);
            let shares = (0..parents).map(|parent| &level[parent * count / parents..(parent + 1) * count / parents]);
            level = shares.map(|share| (pages.add_node(&Node::interior(share)), share[share.len() - 1].1)).collect();
        }
        Node::interior(&level)
    }

    /// Writes what is left and returns the number of the root page.
    pub fn finish(self, pages: &mut Pages) -> u32 {
        if let ([(only, _)], []) = (&self.full_leaves[..], &self.leaf.starts[..]) {
            return *only;
        }
        let root = self.into_root(pages);
        pages.add_node(&root)
    }

    /// Finishes the table of tables, and returns page 1: the file's header and that table's root.
    pub fn finish_as_catalogue(self, pages: &mut Pages) -> Vec<u8> {
        let mut root = self.into_root(pages);
        if FILE_HEADER + root.size() > PAGE {
            // Page 1 alone may have a single child, for this very case.
            root = Node::interior(&[(pages.add_node(&root), 0)]);
        }
        let mut page = vec![0; PAGE];
        root.write(&mut page, FILE_HEADER);
        page[..16].copy_from_slice(b"SQLite format 3\0");
        page[16..18].copy_from_slice(&(PAGE as u16).to_be_bytes());
        // Rollback journal, no reserved bytes, and the three fixed payload fractions.
        page[18..24].copy_from_slice(&[1, 1, 0, 64, 32, 32]);
        // Change counter, schema cookie, schema format, UTF-8, the counter again, a library version.
        let fixed = [(24, 1), (40, 1), (44, 4), (56, 1), (92, 1), (96, 3_008_000)];
        let own = [(PAGE_COUNT_AT, pages.count), (SUM_AT, extend_sum(pages.sum, &pages.ready))];
        for (at, value) in fixed.into_iter().chain(own) {
            page[at..at + 4].copy_from_slice(&value.to_be_bytes());
        }
        page
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overflow_chain_steps_over_the_lock_page() {
        let mut pages = Pages::resumed(LOCK_PAGE - 2, 0);
        assert_eq!(pages.add_overflow(&[7; PAGE]), LOCK_PAGE - 1);
        let (position, bytes) = pages.take();
        assert_eq!((position, bytes.len()), ((1 << 30) - PAGE as u64, 3 * PAGE));
        assert_eq!(bytes[..4], (LOCK_PAGE + 1).to_be_bytes());
        assert_eq!(bytes[PAGE..2 * PAGE], [0; PAGE]);
    }
}
