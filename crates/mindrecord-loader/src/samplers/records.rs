//! MindSpore's order for files of records, such as TFRecord and CSV. It shuffles the files, deals them or their rows
//! to the ranks, reads several files in turn, and passes the rows through a small shuffle buffer.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;

use super::{Epoch, Order, OrderCache, Permutation, Sampler, Sharding, Share, Shuffle, indexed};
use crate::random::derive;
use crate::{Error, Result};

/// The buffer has the rows of this many files, but no more than the largest.
const BUFFERED_FILES: u64 = 4;
const LARGEST_BUFFER: u64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RecordFiles {
    /// How many files give a row in turn.
    pub interleaved: NonZeroUsize,
    /// Whether a rank with more rows than the largest buffer has them all shuffled. A buffer leaves sorted files sorted.
    pub shuffles_all: bool,
}

impl RecordFiles {
    /// The `length` rows of an epoch, unless the sampler has the same order for every kind of source.
    pub(super) fn order(
        self,
        sampler: &Sampler,
        length: u64,
        epoch: Epoch<'_>,
        cache: &OrderCache,
    ) -> Result<Option<Order>> {
        let alone =
            |shuffle, limit| Sharding { shuffle, limit, share: Share::Blocks, ..Sharding::new(1, 0, epoch.seed) };
        let sharding = match sampler {
            &Sampler::Range { start: 0, count } => alone(Shuffle::Off, count),
            &Sampler::Shuffled(shuffle) => alone(shuffle, None),
            &Sampler::Sample { shuffle, count } => alone(shuffle, Some(count)),
            Sampler::Sharded(sharding @ Sharding { share: Share::Offset(_) | Share::Strided, .. }) => {
                let whole = Epoch { seed: sharding.seed, ..epoch };
                let all = Sampler::Shuffled(sharding.shuffle).order(whole, cache)?;
                return Ok(Some(sharding.in_turn_of(&all).first(length)));
            }
            Sampler::Sharded(sharding) => sharding.clone(),
            _ => return Ok(None),
        };
        let share = epoch.rows().div_ceil(sharding.count);
        let mixes_rows = !matches!(sharding.shuffle, Shuffle::Off | Shuffle::Files);
        let is_buffered = matches!(sharding.shuffle, Shuffle::Global | Shuffle::Adaptive)
            && !(self.shuffles_all && share > LARGEST_BUFFER);
        if mixes_rows && !is_buffered && sharding.share != Share::Files {
            return Ok(None);
        }
        let spans = spans(&sharding, epoch.files, &file_orders(&sharding, epoch.files.len()).at(epoch.number))?;
        let read = interleave(spans, self.interleaved.get())?;
        if !is_buffered {
            let all = Permutation::new(read.len, derive(derive(sharding.seed.into(), epoch.number), sharding.id));
            return Ok(Some(if mixes_rows {
                read.pick(length, move |position| all.at(position))
            } else {
                read.first(length)
            }));
        }
        let capacity = (share / epoch.files.len() as u64 * BUFFERED_FILES).clamp(1, LARGEST_BUFFER);
        let mut generator = cache.generator.after(sharding.seed.into(), rows_before(&sharding, epoch, length))?;
        let mut rest = (0..length).map(|position| read.at(position));
        let mut buffer: Vec<u64> = rest.by_ref().take(capacity as usize).collect();
        let mut rows = Vec::new();
        rows.try_reserve_exact(length as usize)?;
        while !buffer.is_empty() {
            rows.push(buffer.swap_remove((generator.next_u64() % buffer.len() as u64) as usize));
            buffer.extend(rest.next());
        }
        Ok(Some(Order::listed(Arc::new(rows))))
    }
}

/// The order of the files in each epoch.
struct FileOrders {
    files: Vec<usize>,
    is_shuffled: bool,
    /// Several ranks take no notice of the seed, so that they agree.
    seed: Option<u32>,
    epoch: u64,
}

fn file_orders(sharding: &Sharding, files: usize) -> FileOrders {
    let is_shuffled = sharding.shuffle != Shuffle::Off && files > 1;
    FileOrders {
        files: (0..files).collect(),
        is_shuffled,
        seed: (sharding.count == 1).then_some(sharding.seed),
        epoch: 0,
    }
}

impl FileOrders {
    /// Epochs must be asked for in their order.
    fn at(&mut self, epoch: u64) -> Vec<usize> {
        while self.is_shuffled && self.epoch <= epoch {
            self.epoch += 1;
            indexed::shuffle(&mut self.files, self.seed.unwrap_or(self.epoch as u32));
        }
        self.files.clone()
    }
}

fn rows_of_rank(sharding: &Sharding, files: &[u64], order: &[usize]) -> u64 {
    let own = order.iter().skip(sharding.id as usize).step_by(sharding.count as usize);
    own.map(|&file| files[file]).sum::<u64>().min(sharding.limit.unwrap_or(u64::MAX))
}

/// Whether a rank has another number of rows in each epoch, since it has other files.
pub(super) fn length_varies(sharding: &Sharding, files: &[u64]) -> bool {
    let deals_afresh = sharding.share == Share::Files && sharding.count > 1 && sharding.shuffle != Shuffle::Off;
    deals_afresh && files.iter().any(|&rows| rows != files[0])
}

/// The rows of a rank that takes whole files.
pub(super) fn length(sharding: &Sharding, epoch: Epoch<'_>) -> u64 {
    let number = if length_varies(sharding, epoch.files) { epoch.number } else { 0 };
    rows_of_rank(sharding, epoch.files, &file_orders(sharding, epoch.files.len()).at(number))
}

/// The rows that a rank has had in the earlier epochs.
fn rows_before(sharding: &Sharding, epoch: Epoch<'_>, length: u64) -> u64 {
    if !length_varies(sharding, epoch.files) {
        return epoch.number.saturating_mul(length);
    }
    let mut orders = file_orders(sharding, epoch.files.len());
    (0..epoch.number).map(|number| rows_of_rank(sharding, epoch.files, &orders.at(number))).sum()
}

/// The rows that a rank takes of each file.
fn spans(sharding: &Sharding, files: &[u64], order: &[usize]) -> Result<Vec<Range<u64>>> {
    let stored: Vec<_> = files.iter().scan(0, |end, rows| Some(std::mem::replace(end, *end + rows)..*end)).collect();
    let whole = order.iter().map(|&file| stored[file].clone());
    if sharding.share == Share::Files {
        if (files.len() as u64) < sharding.count {
            return Err(Error::Plan(format!("{} files cannot be shared among {} ranks", files.len(), sharding.count)));
        }
        return Ok(whole.skip(sharding.id as usize).step_by(sharding.count as usize).collect());
    }
    let (start, _, mut wanted) = sharding.span(files.iter().sum());
    let mut skipped = start % files.iter().sum::<u64>();
    let mut spans = Vec::new();
    // The last ranks go round to the first files again.
    for file in whole.cycle() {
        let rows = file.end - file.start;
        if wanted == 0 {
            break;
        } else if skipped == 0 || skipped < rows {
            let taken = wanted.min(rows - skipped);
            spans.push(file.start + skipped..file.start + skipped + taken);
            wanted -= taken;
        }
        skipped = skipped.saturating_sub(rows);
    }
    Ok(spans)
}

/// The readers take the files in turn, and then give a row each in turn.
fn interleave(spans: Vec<Range<u64>>, readers: usize) -> Result<Order> {
    let ends = spans.iter().scan(0, |end, span| Some(*end + span.end - span.start).inspect(|next| *end = *next));
    let ends: Vec<u64> = ends.collect();
    let length = ends.last().copied().unwrap_or(0);
    if readers.min(spans.len()) <= 1 {
        return Ok(Order::new(length, move |position| {
            let span = ends.partition_point(|&end| end <= position);
            spans[span].end - (ends[span] - position)
        }));
    }
    let of_reader = |first| spans.iter().skip(first).step_by(readers).cloned().flatten();
    let mut readers: Vec<_> = (0..readers.min(spans.len())).map(of_reader).collect();
    let mut rows = Vec::new();
    rows.try_reserve_exact(length as usize)?;
    while !readers.is_empty() {
        readers.retain_mut(|reader| reader.next().map(|row| rows.push(row)).is_some());
    }
    Ok(Order::listed(Arc::new(rows)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samplers::{OrderRules, SourceKind};

    fn rows(sharding: Sharding, files: &[u64], number: u64) -> Vec<u64> {
        let kind = SourceKind::Records(RecordFiles { interleaved: NonZeroUsize::MIN, shuffles_all: true });
        let epoch = Epoch { number, seed: 0, files, rules: OrderRules { kind, window: None, takes_any_row: false } };
        let order = Sampler::Sharded(sharding).order(epoch, &OrderCache::default()).unwrap();
        (0..order.len).map(|position| order.at(position)).collect()
    }

    #[test]
    fn ranks_get_other_files_in_each_epoch_and_all_rows_together() {
        for files in [[3, 5, 0, 2, 4], [9000, 20_000, 7000, 1, 30_000]] {
            let share = |id, number| rows(Sharding { share: Share::Files, ..Sharding::new(2, id, 7) }, &files, number);
            for number in 0..4 {
                let mut all = [share(0, number), share(1, number)].concat();
                all.sort_unstable();
                assert!(all.into_iter().eq(0..files.iter().sum()));
            }
            assert!((1..4).any(|number| share(0, number).len() != share(0, 0).len()));
        }
    }

    #[test]
    fn a_large_share_is_shuffled_whole() {
        for share in [Share::Files, Share::Blocks] {
            let start = &rows(Sharding { share, ..Sharding::new(1, 0, 7) }, &[50_000], 0)[..100];
            assert!(start.iter().any(|&row| row > 40_000));
        }
    }
}
