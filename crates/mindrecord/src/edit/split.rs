//! Divides a dataset by a hash of its rows' keys, so that a row keeps its side when others come and go.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::keys::{Keys, USUAL_KEYS, extend_key};
use super::merge::distribute;
use crate::format::record::PREFIX;
use crate::format::table;
use crate::write::replace::files_at_stake;
use crate::{Cell, Committed, Error, Reader, Result, WriteOptions};

/// How far the shares may be from adding up to 1, as three of 0.333 are.
const TOLERANCE: f64 = 0.0015;

/// One of the datasets that [`split`] makes.
#[derive(Clone, Debug)]
pub struct Part {
    /// Its name.
    pub path: PathBuf,
    /// Its share of the rows, from 0 to 1.
    pub share: f64,
}

/// How [`split`] assigns rows.
#[derive(Clone, Debug, Default)]
pub struct SplitOptions {
    /// The fields whose hash decides a row's part. Rows that agree in them stay together.
    ///
    /// The default is `file_name`, or else `id`, or else all fields but labels.
    pub on: Vec<String>,
    /// A field each of whose values is to be divided by the shares.
    pub stratify: Option<String>,
    /// Another seed gives another split.
    pub seed: u64,
}

/// What [`split`] made.
#[derive(Clone, Debug)]
pub struct Split {
    /// The new datasets, in the order of the parts.
    pub parts: Vec<Committed>,
    /// The fields whose hash decided.
    pub on: Vec<String>,
}

/// Copies each row of a dataset to one of several new ones, in order. `progress` gets the rows done and the total.
///
/// Each part is a commit of its own, and the first is made only once all rows are copied. The source is only read.
pub fn split(
    source: &Reader,
    parts: &[Part],
    how: &SplitOptions,
    options: &WriteOptions,
    progress: impl FnMut(u64, u64),
) -> Result<Split> {
    let reader = Reader::joined(std::slice::from_ref(source))?;
    let cuts = cuts(parts)?;
    check_names(&reader, parts, options)?;
    let usual = || USUAL_KEYS.into_iter().find(|name| is_scalar(&reader, name)).map(String::from).into_iter().collect();
    let mut on = if how.on.is_empty() { usual() } else { how.on.clone() };
    let mut hashes = Vec::with_capacity(reader.len() as usize);
    if on.is_empty() {
        on = hash_contents(&reader, how, &mut hashes)?;
    } else {
        Keys::new(&reader, &on)?.for_each(|_, key| {
            hashes.push(hash(how.seed, key));
            Ok(())
        })?;
    }
    let assigned: Vec<u16> = match &how.stratify {
        Some(field) if on == [field.as_str()] => {
            return Err(Error::Usage(format!("rows with one {field:?} cannot both stay together and be divided")));
        }
        Some(field) => stratified(&Keys::new(&reader, std::slice::from_ref(field))?, &hashes, &cuts, how.seed)?,
        None => hashes.iter().map(|&hash| part_at(&cuts, fraction(hash))).collect(),
    };
    drop(hashes);

    let mut targets: Vec<(&Path, u64)> = parts.iter().map(|part| (part.path.as_path(), 0)).collect();
    assigned.iter().for_each(|&part| targets[usize::from(part)].1 += 1);
    let mut made = distribute(&reader, &targets, &|row| Some(assigned[row as usize].into()), options, progress)?;
    for (committed, part) in made.iter_mut().zip(parts).filter(|(committed, _)| committed.rows == 0) {
        let path = part.path.display();
        committed.warnings.push(format!("{path} got no rows, since there are too few values of {on:?} for its share"));
    }
    Ok(Split { parts: made, on })
}

fn is_scalar(reader: &Reader, name: &str) -> bool {
    reader.schema().position(name).is_some_and(|position| reader.schema().fields()[position].kind().is_scalar())
}

/// Where each part ends, from 0 to 1.
fn cuts(parts: &[Part]) -> Result<Vec<f64>> {
    let total: f64 = parts.iter().map(|part| part.share).sum();
    if !(2..=usize::from(u16::MAX)).contains(&parts.len()) {
        Err(Error::Usage("a split needs at least two parts".into()))
    } else if !(parts.iter().all(|part| part.share > 0.0) && (total - 1.0).abs() <= TOLERANCE) {
        let shares: Vec<_> = parts.iter().map(|part| part.share).collect();
        Err(Error::Usage(format!("the shares must each be above 0 and add up to 1, but are {shares:?}")))
    } else {
        let add = |end: &mut f64, part: &Part| {
            *end += part.share;
            Some(*end / total)
        };
        Ok(parts.iter().scan(0.0, add).collect())
    }
}

/// The parts are committed one by one, so one that replaced the source or another part could lose rows.
fn check_names(reader: &Reader, parts: &[Part], options: &WriteOptions) -> Result<()> {
    // It resolves links, and where names ignore case it gives the spelling that the file has.
    let real = |path: &Path| {
        let in_real_folder = || Some(Path::new(".").join(path.parent()?).canonicalize().ok()?.join(path.file_name()?));
        path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| path.to_owned())
    };
    let sources: HashSet<_> = reader.shards().iter().map(|shard| real(&shard.path())).collect();
    let mut taken = HashSet::new();
    for part in parts {
        let replaces_source = files_at_stake(&part.path, options)?.iter().any(|file| sources.contains(&real(file)));
        if replaces_source || !taken.insert(real(&part.path)) {
            return Err(Error::Usage(format!(
                "{} is the dataset that is being split, or another of its parts; give each part a new name",
                part.path.display()
            )));
        }
    }
    Ok(())
}

/// The first eight bytes of the SHA-256 of the seed and the key. It must never change between releases.
fn hash(seed: u64, key: &[u8]) -> u64 {
    let digest = Sha256::new().chain_update(seed.to_le_bytes()).chain_update(key).finalize();
    u64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes"))
}

fn fraction(hash: u64) -> f64 {
    (hash >> 11) as f64 / (1u64 << 53) as f64
}

fn part_at(cuts: &[f64], position: f64) -> u16 {
    cuts.partition_point(|&cut| cut <= position).min(cuts.len() - 1) as u16
}

/// Hashes all that each row holds but its labels, which may be corrected. Returns the names of those fields.
fn hash_contents(reader: &Reader, how: &SplitOptions, hashes: &mut Vec<u64>) -> Result<Vec<String>> {
    let fields = reader.schema().fields();
    let is_label = |field: &crate::Field| {
        let is_named_so = field.name() == "label" || how.stratify.as_deref() == Some(field.name());
        field.kind().is_scalar() && (is_named_so || !field.classes().is_empty())
    };
    let is_hashed: Vec<bool> = fields.iter().map(|field| !is_label(field)).collect();
    if !is_hashed.contains(&true) {
        return Err(Error::Usage("the rows hold nothing but labels, so say which fields to split on".into()));
    }
    let mut key = Vec::new();
    for (number, shard) in reader.shards().iter().enumerate() {
        let reads_blobs = shard.checksummed_rows() < shard.rows();
        let mut scan = reader.verbatim(reads_blobs).scan_range(reader.shard_rows(number));
        while let Some(records) = scan.next_chunk().transpose()? {
            let mut cells = vec![None::<Cell<'_>>; fields.len()];
            for row in 0..records.len() {
                (shard.codec.decode_raw(
                    &records.raw(row)[PREFIX..],
                    |position| is_hashed[position],
                    |position, cell| cells[position] = Some(cell),
                ))
                .map_err(|why| records.damaged(row, why))?;
                key.clear();
                key.extend(
                    records.crcs(row).map_or_else(|| table::crc(records.blob(row)), |[_, blob]| blob).to_le_bytes(),
                );
                for (field, cell) in fields.iter().zip(&cells) {
                    cell.inspect(|&cell| extend_key(&mut key, field.kind(), cell));
                }
                hashes.push(hash(how.seed, &key));
            }
        }
    }
    Ok(fields.iter().filter(|field| !is_label(field)).map(|field| field.name().into()).collect())
}

/// Each row's part, with each class cut at its own share of the hashes' order.
fn stratified(labels: &Keys, hashes: &[u64], cuts: &[f64], seed: u64) -> Result<Vec<u16>> {
    let mut classes: BTreeMap<Vec<u8>, Vec<u64>> = BTreeMap::new();
    labels.for_each(|row, label| {
        match classes.get_mut(label) {
            Some(members) => members.push(hashes[row as usize]),
            None => _ = classes.insert(label.into(), vec![hashes[row as usize]]),
        }
        Ok(())
    })?;
    let least_share =
        cuts.iter().scan(0.0, |start, &cut| Some(cut - std::mem::replace(start, cut))).fold(1.0, f64::min);
    // Rows that stay together may be of several classes. They go with the one of which they are the greatest share.
    let mut groups: HashMap<u64, (f64, u16)> = HashMap::new();
    for (label, mut members) in classes {
        crate::check_interrupt()?;
        members.sort_unstable();
        let total = members.len() as f64;
        // Rounded to the nearest row, classes that are too small for a part would all miss it.
        let within_group = if total * least_share >= 1.0 { 0.5 } else { fraction(hash(seed, &label)) };
        // In powers of two, so that a few rows more or less do not change which class leads a group.
        let scale = f64::from(members.len().ilog2()).exp2();
        let mut before = 0.0;
        for group in members.chunk_by(PartialEq::eq) {
            let size = group.len() as f64;
            let claim = (size / scale, part_at(cuts, (before + within_group * size) / total));
            let leading = groups.entry(group[0]).or_insert(claim);
            if claim.0 > leading.0 {
                *leading = claim;
            }
            before += size;
        }
    }
    Ok(hashes.iter().map(|hash| groups[hash].1).collect())
}
