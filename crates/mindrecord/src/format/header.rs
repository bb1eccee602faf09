//! The header: a length, then JSON.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::fields::{self, IndexEntry, SchemaEntry};
use super::history::History;
use super::lengths::DirectoryLink;
use super::page::{self, Group, Page, PageType, list_or_null};
use super::record::PREFIX;
use super::sorted::Link;
pub(crate) use super::version::Version;
use super::{Malformed, layout, shard_list};
use crate::Schema;

/// The header sizes that MindSpore writes and appends to.
pub(crate) const HEADER_SIZES: RangeInclusive<u64> = 16 << 10..=128 << 20;
/// The page sizes that MindSpore writes and appends to.
pub(crate) const PAGE_SIZES: RangeInclusive<u64> = 32 << 10..=256 << 20;
pub(crate) const MAX_SHARDS: usize = 1000;

/// The versions of our additions that are read.
const SEAL_VERSIONS: RangeInclusive<u32> = 1..=EDITED_SEAL;
/// The version that a file needs only once it has been edited, and that of all others.
const EDITED_SEAL: u32 = 3;
const UNEDITED_SEAL: u32 = 2;
/// A sealed header of any version ends with eight hexadecimal digits, the CRC32C of the JSON before them, then this.
const SEAL_END: &str = "\"}}";

/// What we add to a header. MindSpore's append drops it, so it cannot go stale.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Seal {
    /// Shared by the shards of one commit.
    pub commit: String,
    /// Rows before this one were written by MindSpore, and have no table slots.
    pub first_row: u32,
    /// Of the rows from `first_row` on. It tells a resume state whether the data is the same.
    pub digest: u32,
    pub lengths: Option<DirectoryLink>,
    /// The root of the sorted index in the `.db`.
    pub sorted: Option<Link>,
    /// Stands for the rows before `first_row`, which have no digest: the stamp that their file had when we took it over.
    pub origin: Option<u64>,
    pub index: Option<IndexLink>,
    pub history: Option<History>,
}

/// What tells the `.db` that was made with a header from any other, and what is needed to go on with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IndexLink {
    /// Of its page 1.
    pub crc: u32,
    /// The number of pages that stay as they are when rows are added.
    pub kept: u32,
    /// The root pages of the tables `INDEXES` and `SORTED`.
    pub rows: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nodes: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub version: Version,
    pub header_size: u32,
    pub page_size: u32,
    pub schema: Arc<Schema>,
    /// Other writers' entries, which an append keeps.
    pub statistics: Vec<Json>,
    pub compression_size: u64,
    pub shard_names: Arc<[String]>,
    pub shard_id: Option<usize>,
    pub pages: Vec<Page>,
    pub seal: Option<Seal>,
}

#[derive(Serialize, Deserialize)]
struct Document<Names> {
    header_size: u32,
    #[serde(deserialize_with = "list_or_null", serialize_with = "null_if_empty")]
    index_fields: Vec<IndexEntry>,
    #[serde(deserialize_with = "list_or_null", serialize_with = "null_if_empty")]
    page: Vec<Page>,
    page_size: u32,
    #[serde(default)]
    compression_size: Json,
    schema: [SchemaEntry; 1],
    shard_addresses: Names,
    shard_id: Option<usize>,
    #[serde(default, deserialize_with = "list_or_null", serialize_with = "null_if_empty")]
    statistics: Vec<Json>,
    version: Version,
    #[serde(skip_serializing_if = "Option::is_none")]
    mindrecord: Option<SealEntry>,
}

#[derive(Serialize, Deserialize)]
struct SealEntry {
    version: u32,
    commit: String,
    #[serde(default)]
    first_row: u32,
    #[serde(default)]
    digest: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lengths: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sorted: Option<Json>,
    /// In hexadecimal, since not every parser of JSON keeps 64 bits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    index: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    history: Option<Box<RawValue>>,
    crc: String,
}

impl From<SealEntry> for Seal {
    fn from(entry: SealEntry) -> Self {
        let SealEntry { commit, first_row, digest, .. } = entry;
        let origin = entry.origin.and_then(|digits| u64::from_str_radix(&digits, 16).ok());
        // A later table is unknown to us, but the file is plain MindRecord all the same.
        if !SEAL_VERSIONS.contains(&entry.version) {
            return Self { commit, digest, origin, first_row: u32::MAX, ..Self::default() };
        }
        Self {
            commit,
            first_row,
            digest,
            origin,
            lengths: entry.lengths.and_then(|link| serde_json::from_value(link).ok()),
            sorted: entry.sorted.and_then(|link| serde_json::from_value(link).ok()),
            index: entry.index.and_then(|link| serde_json::from_value(link).ok()),
            history: entry.history.and_then(|history| serde_json::from_str(history.get()).ok()),
        }
    }
}

impl From<&Seal> for SealEntry {
    fn from(seal: &Seal) -> Self {
        Self {
            version: if seal.history.is_some() { EDITED_SEAL } else { UNEDITED_SEAL },
            commit: seal.commit.clone(),
            first_row: seal.first_row,
            digest: seal.digest,
            lengths: seal.lengths.map(|link| serde_json::json!(link)),
            sorted: seal.sorted.map(|link| serde_json::json!(link)),
            origin: seal.origin.map(|stamp| format!("{stamp:x}")),
            index: seal.index.map(|link| serde_json::json!(link)),
            history: seal.history.as_ref().and_then(|history| serde_json::value::to_raw_value(history).ok()),
            crc: String::new(),
        }
    }
}

fn null_if_empty<S: Serializer, T: Serialize>(list: &[T], to: S) -> Result<S::Ok, S::Error> {
    (!list.is_empty()).then_some(list).serialize(to)
}

fn seal_ending(json_before: &[u8]) -> String {
    format!("{:08x}{SEAL_END}", crc_fast::crc32_iscsi(json_before))
}

/// The length of the JSON, if these first bytes of a file look like a header.
pub(crate) fn json_length(start: &[u8]) -> Option<usize> {
    let (length, json) = start.split_first_chunk::<PREFIX>()?;
    let length = u64::from_le_bytes(*length);
    let opens = json.trim_ascii_start().first() == Some(&b'{');
    (opens && length <= *HEADER_SIZES.end()).then_some(length as usize)
}

impl Header {
    /// Parses the JSON. Without `check_sum`, a sealed header is taken even if it has changed.
    pub fn parse(json: &[u8], check_sum: bool) -> Result<Self, Malformed> {
        let unreadable = |error| format!("the header cannot be read: {error}");
        let shortened = shard_list::cut_out(json);
        let mut document: Document<&RawValue> = serde_json::from_slice(&shortened).map_err(unreadable)?;
        let shard_names =
            shard_list::parse(document.shard_addresses.get(), shortened.len() < json.len()).map_err(unreadable)?;
        if document.mindrecord.is_some() && check_sum {
            let (before, ending) = json.split_at(json.len() - 8 - SEAL_END.len());
            if seal_ending(before).as_bytes() != ending {
                return Err("the header does not match its checksum".into());
            }
        }
        let Document { header_size, page_size, .. } = document;
        if (header_size as usize) < PREFIX + json.len() || u64::from(header_size) > *HEADER_SIZES.end() {
            return Err(format!("the header size of {header_size} is impossible"));
        }
        if page_size == 0 || u64::from(page_size) > *PAGE_SIZES.end() {
            return Err(format!("the page size of {page_size} is impossible"));
        }
        if !(1..=MAX_SHARDS).contains(&shard_names.len()) {
            return Err(format!("the header lists {} shards", shard_names.len()));
        }
        let [entry] = document.schema;
        let schema = fields::from_entries(entry, &document.index_fields, &mut document.statistics)?;
        let seal = document.mindrecord.map(Seal::from);
        let schema = schema.with_sorted_index(seal.as_ref().is_some_and(|seal| seal.sorted.is_some()));
        Ok(Self {
            version: document.version,
            header_size,
            page_size,
            schema: Arc::new(schema),
            statistics: document.statistics,
            compression_size: document.compression_size.as_u64().unwrap_or(0),
            shard_names,
            shard_id: document.shard_id.or(document.page.first().map(|page| page.shard_id as usize)),
            pages: document.page,
            seal,
        })
    }

    /// The bytes that start the file. The caller checks that they fit `header_size`.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (entry, index_fields, note) = fields::to_entries(&self.schema);
        let shard_id = self.shard_id.unwrap_or(0);
        let document = Document {
            header_size: self.header_size,
            index_fields,
            page: self.pages.iter().map(|page| Page { shard_id: shard_id as u32, ..page.clone() }).collect(),
            page_size: self.page_size,
            compression_size: self.compression_size.into(),
            schema: [entry],
            shard_addresses: &self.shard_names[..],
            shard_id: Some(shard_id),
            statistics: self.statistics.iter().cloned().chain(note).collect(),
            version: self.version,
            mindrecord: self.seal.as_ref().map(SealEntry::from),
        };
        let mut json = serde_json::to_vec(&document).expect("a header has only text keys");
        if self.seal.is_some() {
            json.truncate(json.len() - SEAL_END.len());
            json.extend(seal_ending(&json).bytes());
        }
        [&(json.len() as u64).to_le_bytes(), json.as_slice()].concat()
    }

    /// Checks the page list and returns the row groups.
    pub fn groups(&self) -> Result<Vec<Group>, Malformed> {
        page::groups(&self.pages, self.page_size, self.seal.as_ref().map(|seal| seal.first_row))
    }

    /// The position in the file of `offset` within a page.
    #[inline]
    pub fn position(&self, page: u32, offset: u32) -> u64 {
        u64::from(self.header_size) + u64::from(page) * u64::from(self.page_size) + u64::from(offset)
    }

    /// Just past the last byte that any page uses, if there are pages.
    pub fn data_end(&self) -> Option<u64> {
        let last = match &self.pages[..] {
            [.., before, mark] if layout::has_end_mark(&self.pages) => {
                let has_table = self.seal.as_ref().is_some_and(|seal| seal.first_row < mark.end_row_id);
                if before.page_type == PageType::Raw && has_table { mark } else { before }
            }
            pages => pages.last()?,
        };
        Some(self.position(last.page_id, last.used))
    }

    /// What the seal says of edits, if there have been any.
    pub fn history(&self) -> Option<&History> {
        self.seal.as_ref()?.history.as_ref()
    }
}
