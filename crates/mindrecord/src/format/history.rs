//! What a file remembers of its edits: a log in the seal, and a chain of blocks with the values that they replaced.

use serde::{Deserialize, Serialize};

use super::Malformed;

/// The log keeps this many edits, and fewer in a header that is full.
pub(crate) const LONGEST_LOG: usize = 1000;
/// The bytes that a [`Block`] has before its part of the values.
pub(crate) const BLOCK_HEAD: usize = 24;
/// A row, a field and a length.
const VALUE_HEAD: usize = 12;

/// One edit of a dataset. It names columns and counts rows, but holds no value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Edit {
    /// The dataset's first edit is number 1.
    pub number: u64,
    /// Seconds since 1970, in UTC.
    pub time: u64,
    /// The rows in which a value was replaced by another.
    #[serde(skip_serializing_if = "is_zero")]
    pub changed_rows: u64,
    /// The columns of those values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_columns: Vec<String>,
    /// The columns that were new.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added_columns: Vec<String>,
    /// The rows that were removed.
    #[serde(skip_serializing_if = "is_zero")]
    pub deleted_rows: u64,
    /// The columns that were removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped_columns: Vec<String>,
    /// Whether it can be undone, once those after it have been.
    #[serde(skip)]
    pub is_undoable: bool,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

/// The part of the seal that an edited file has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct History {
    /// The number of the dataset's last edit.
    pub edits: u64,
    /// The edits up to this number cannot be undone.
    pub settled: u64,
    /// This file's newest block.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<BlockLink>,
    /// The bytes of all its blocks.
    pub kept: u64,
    /// The bytes of records and blocks that only earlier versions use.
    pub stale: u64,
    /// Of the changes to rows that have no checksums. It is 0 again once they are undone.
    pub digest: u32,
    /// Only in shard 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<Edit>,
}

impl History {
    /// As long in JSON as any that has no log.
    pub const LONGEST: Self = Self {
        edits: u64::MAX,
        settled: u64::MAX,
        last: Some(BlockLink { at: u64::MAX, size: u32::MAX, crc: u32::MAX }),
        kept: u64::MAX,
        stale: u64::MAX,
        digest: u32::MAX,
        log: Vec::new(),
    };

    /// A file that has no trace of an edit needs no history, and keeps a seal that earlier releases know.
    pub fn unless_empty(self) -> Option<Self> {
        Some(self).filter(|history| *history != Self::default())
    }

    /// Takes note that a row without checksums now has another raw record.
    pub fn note_change(&mut self, row: u32, old_crc: u32, new_crc: u32) {
        let mixed = |crc| super::table::extend_digest(row, crc, row);
        self.digest = self.digest.wrapping_add(mixed(new_crc)).wrapping_sub(mixed(old_crc));
    }
}

/// Where a block is in the file, and its checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BlockLink {
    pub at: u64,
    pub size: u32,
    pub crc: u32,
}

/// A part of one edit's [`EarlierValues`].
pub(crate) struct Block<'a> {
    pub previous: Option<BlockLink>,
    pub edit: u64,
    pub part: &'a [u8],
}

impl<'a> Block<'a> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let BlockLink { at, size, crc } = self.previous.unwrap_or(BlockLink { at: 0, size: 0, crc: 0 });
        [&at.to_le_bytes()[..], &size.to_le_bytes(), &crc.to_le_bytes(), &self.edit.to_le_bytes(), self.part].concat()
    }

    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (head, part) = bytes.split_at_checked(BLOCK_HEAD)?;
        let [at, size_and_crc, edit] = bytemuck::pod_read_unaligned::<[u64; 3]>(head);
        let link = BlockLink { at, size: size_and_crc as u32, crc: (size_and_crc >> 32) as u32 };
        Some(Self { previous: (link.size > 0).then_some(link), edit, part })
    }
}

/// What is needed to undo an edit, apart from the values. It is the same in each shard.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Undoing {
    /// The rows that the whole dataset had.
    pub rows: u64,
    /// The names of the fields after the edit, by which the values are numbered.
    pub fields: Vec<String>,
    pub added: Vec<String>,
}

/// The numbers and strings that one edit has replaced in one shard, as their records held them.
#[derive(Default)]
pub(crate) struct EarlierValues(Vec<u8>);

pub(crate) struct EarlierValue<'a> {
    pub row: u32,
    /// A position in [`Undoing::fields`].
    pub field: u32,
    pub stored: &'a [u8],
}

impl EarlierValues {
    pub fn push(&mut self, EarlierValue { row, field, stored }: EarlierValue<'_>) {
        self.0.extend_from_slice(bytemuck::bytes_of(&[row, field, stored.len() as u32]));
        self.0.extend_from_slice(stored);
    }

    /// What the edit's blocks hold between them.
    pub fn to_bytes(&self, undoing: &Undoing) -> Vec<u8> {
        let json = serde_json::to_vec(undoing).expect("it has only text keys");
        [&(json.len() as u32).to_le_bytes()[..], &json, &self.0].concat()
    }

    /// The reverse of [`to_bytes`](Self::to_bytes).
    pub fn parse(mut bytes: &[u8]) -> Result<(Undoing, Vec<EarlierValue<'_>>), Malformed> {
        let mut parse = || {
            let length: u32 = bytemuck::pod_read_unaligned(bytes.split_off(..4)?);
            let undoing = serde_json::from_slice(bytes.split_off(..length as usize)?).ok()?;
            let mut values = Vec::new();
            while !bytes.is_empty() {
                let [row, field, length] = bytemuck::pod_read_unaligned::<[u32; 3]>(bytes.split_off(..VALUE_HEAD)?);
                values.push(EarlierValue { row, field, stored: bytes.split_off(..length as usize)? });
            }
            Some((undoing, values))
        };
        parse().ok_or_else(|| "they cannot be decoded".into())
    }
}
