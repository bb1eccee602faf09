//! Walks the sorted index. Each node's checksum is in the one above it, and the root's in the data file's header. So
//! a `.db` that is stale, foreign or damaged gives no answer, and never a wrong one.

use crate::format::sorted::{self, BRANCH, Child, LEAF, Link};
use crate::format::{Cell, table};
use crate::storage::{Input, Request, read_all};
use crate::{FieldType, check_interrupt};

/// Nodes that are read together.
const TOGETHER: usize = 128;
/// Branches have three children or more, and a shard under 2³¹ rows.
const MAX_DEPTH: usize = 48;

/// Takes a value, unless it was too long to keep, and some of its rows. It ends the search by giving nothing.
type Found<'a> = dyn FnMut(Option<Cell<'_>>, &[[u8; 4]]) -> Option<()> + 'a;

/// One search of one field.
pub(crate) struct Search<'a> {
    pub input: &'a dyn Input,
    /// Its number among the index fields.
    pub field: u16,
    pub kind: &'a FieldType,
    /// Whether any value from the first to the second may be of use.
    pub wants: &'a dyn Fn([Cell<'_>; 2]) -> bool,
    pub found: &'a mut Found<'a>,
}

impl Search<'_> {
    /// Returns whether it came to the end.
    pub fn run(mut self, root: Link) -> bool {
        let mut unread = self.input.len();
        self.visit(&[root], 0, &mut unread).is_some()
    }

    fn visit(&mut self, links: &[Link], depth: usize, unread: &mut u64) -> Option<()> {
        for links in links.chunks(TOGETHER) {
            check_interrupt().ok().filter(|()| depth < MAX_DEPTH)?;
            *unread = unread.checked_sub(links.iter().map(|link| u64::from(link.size)).sum())?;
            let mut nodes: Vec<_> = links.iter().map(|link| vec![0; link.size.into()]).collect();
            let mut requests = Vec::new();
            for (link, buffer) in links.iter().zip(&mut nodes) {
                self.input.len().checked_sub(link.at)?.checked_sub(link.size.into())?;
                requests.push(Request { input: self.input, position: link.at, buffer });
            }
            read_all(&mut requests).ok()?;
            let mut below = Vec::new();
            for (link, node) in links.iter().zip(&nodes) {
                let (&kind, mut rest) = node.split_first().filter(|_| table::crc(node) == link.crc)?;
                while !rest.is_empty() {
                    match kind {
                        LEAF => sorted::read_rows(&mut rest).and_then(|(key, rows)| match key.field == self.field {
                            true => (self.found)(sorted::value(key.value, self.kind), rows),
                            false => Some(()),
                        })?,
                        BRANCH => below.extend(Some(Child::read(&mut rest)?).filter(|child| self.leads_on(child))),
                        _ => return None,
                    }
                }
            }
            self.visit(&below.iter().map(|child| child.link).collect::<Vec<_>>(), depth + 1, unread)?;
        }
        Some(())
    }

    fn leads_on(&self, &Child { least, greatest, .. }: &Child<'_>) -> bool {
        let values =
            [least, greatest].map(|key| sorted::value(key.value, self.kind).filter(|_| key.field == self.field));
        match values {
            [Some(least), Some(greatest)] => (self.wants)([least, greatest]),
            _ => (least.field..=greatest.field).contains(&self.field),
        }
    }
}
