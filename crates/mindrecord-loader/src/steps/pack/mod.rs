//! Rows of tokens, packed into sequences of one length. A pack follows from the seed, the epoch, its position and the
//! rows' lengths alone, so the step reads its rows itself and has no input.

mod documents;
mod end_tokens;
mod fetched;
mod fill;
mod fillers;
mod recipes;
mod ring;
mod settings;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use documents::{Documents, Piece};
use fillers::{Fillers, end_token, fillers};
use mindrecord::Reader;
use recipes::Recipes;
pub(crate) use ring::Ring;
use serde::{Deserialize, Serialize};
pub use settings::{PackMode, Packing, TooLong};

use super::prelude::*;
use crate::exec::Numbered;
use crate::plan::{Classes, Distribution, owned};
use crate::random::derive;
use crate::samplers::Permutation;
use crate::{Progress, Rank, Rng};

/// Packs are read about this many tokens at a time, so that they are unpacked from the processor's cache.
const FETCH_TOKENS: usize = 32 << 10;
/// `actual_seq_len` has a multiple of this many entries. It is what MindFormers expects by default.
pub(crate) const SEGMENTS: usize = 128;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PackSpec {
    packing: Packing,
    progress: Option<Attached<Progress>>,
}

impl StepSpec for PackSpec {
    fn build(self, inputs: &[Dataset], attachments: &Attachments<'_>) -> Result<Dataset> {
        let progress = attachments.optional(self.progress)?;
        let tell = |done, total| progress.iter().for_each(|progress| progress(done, total));
        inputs[0].pack(&self.packing, tell).map(|(packs, _)| packs)
    }
}

/// What an epoch of [`Dataset::pack`] holds.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Packed {
    /// The rows that were given.
    pub rows: u64,
    /// Their tokens, end tokens included.
    pub tokens: u64,
    /// The packs.
    pub packs: u64,
    /// The rows that are longer than a pack, when packing whole.
    pub too_long: u64,
    /// The tokens that are in no pack: of rows that are too long, or after the last whole window.
    pub left_out: u64,
    /// The files whose rows were read for their lengths, since they store none.
    #[serde(skip)]
    pub scanned: Vec<PathBuf>,
}

impl Dataset {
    /// Packs rows of tokens into sequences, with `position_ids` and `actual_seq_len`. They are shuffled if the rows are.
    ///
    /// The rows must be those of [`MindSource`](crate::MindSource)s, unsharded, unchanged and the same in every epoch.
    /// They are all read now if a file stores no lengths, or if rows end in the end token already. `progress`
    /// then gets how many are done, and the total.
    pub fn pack(&self, packing: &Packing, mut progress: impl FnMut(u64, u64)) -> Result<(Self, Packed)> {
        packing.check()?;
        let names = [&packing.columns[..], &owned(&["position_ids", "actual_seq_len"])].concat();
        let columns = Columns::new(names, Classes::default())?;
        let documents = Arc::new(Documents::new(self, &packing.columns, &mut progress)?);
        let ring = match end_token(&fillers(packing, &documents.types)?) {
            Some(token) => Ring::with_end_token(documents, token, progress)?,
            None => Ring::with_gap(documents, packing.gap()),
        };
        let StreamProperties { shuffled, remote, .. } = self.stream();
        let stream = StreamProperties { shuffled, remote, same_items: !shuffled, ..StreamProperties::STORED };
        let step = Pack::new(ring.into(), packing.clone(), stream)?;
        let packed = step.packed.clone();
        let workers = self.steps().filter_map(|dataset| dataset.workers).max();
        Ok((Self { workers, ..Self::new(Arc::new(step), &[], columns) }, packed))
    }
}

/// The datasets, with `actual_seq_len` equally long wherever its length was left open, so that their packs stack.
pub(super) fn with_equal_segments(datasets: &[Dataset]) -> Vec<Dataset> {
    fn open_pack(dataset: &Dataset) -> Option<&Pack> {
        dataset.step.pack().filter(|pack| pack.packing.segments.is_none())
    }
    fn widened(dataset: &Dataset, segments: usize) -> Dataset {
        match open_pack(dataset) {
            Some(pack) => dataset.with_step(Pack { segments, ..pack.clone() }),
            None => {
                dataset.with_inputs(&dataset.inputs.iter().map(|input| widened(input, segments)).collect::<Vec<_>>())
            }
        }
    }
    let most = datasets.iter().flat_map(Dataset::steps).filter_map(open_pack).map(|pack| pack.segments).max();
    datasets.iter().map(|dataset| most.map_or_else(|| dataset.clone(), |most| widened(dataset, most))).collect()
}

#[derive(Clone)]
pub(crate) struct Pack {
    pub packing: Packing,
    pub ring: Arc<Ring>,
    fillers: Arc<[Fillers]>,
    /// None when cutting.
    recipes: Option<Arc<Recipes>>,
    /// The entries of `actual_seq_len`.
    segments: usize,
    /// Whether a window may have more pieces than that, of which the last are then joined.
    pub may_join: bool,
    packed: Packed,
    pub stream: StreamProperties,
}

impl Pack {
    pub fn new(ring: Arc<Ring>, packing: Packing, stream: StreamProperties) -> Result<Self> {
        let documents = &ring.documents;
        let fillers = fillers(&packing, &documents.types)?.into();
        let tokens = ring.len();
        let mut packed =
            Packed { rows: documents.rows(), tokens, scanned: documents.scanned.clone(), ..Packed::default() };
        let recipes =
            (packing.mode == PackMode::Whole).then(|| plan_whole(&ring, &packing, &mut packed)).transpose()?;
        if recipes.is_none() {
            packed.packs = tokens / packing.stride() as u64;
            packed.left_out = tokens % packing.stride() as u64;
        }
        if packed.packs == 0 {
            return Err(Error::Plan(format!(
                "{} rows with {tokens} tokens give no pack of {}; use more rows, or another length",
                packed.rows, packing.length
            )));
        }
        let segments = match (packing.segments, &recipes) {
            (Some(segments), _) => segments,
            // Padding is a piece too.
            (None, Some(recipes)) => (recipes.most_pieces() + 1).next_multiple_of(SEGMENTS),
            (None, None) if packing.stride() <= SEGMENTS => SEGMENTS,
            (None, None) => ring.most_in_window(packing.stride())?.next_multiple_of(SEGMENTS),
        };
        Ok(Self { packing, ring, fillers, recipes: recipes.map(Arc::new), segments, may_join: false, packed, stream })
    }

    /// Adds the packs of these items to a block.
    pub fn append(&self, stage: usize, items: &[ItemPlan], block: &mut Block) -> Result<()> {
        let length = self.packing.length;
        let [packed @ .., positions, ends] = &mut block.columns[..] else {
            unreachable!("a pack has two more columns")
        };
        for items in items.chunks(if self.stream.remote { usize::MAX } else { FETCH_TOKENS.div_ceil(length) }) {
            let mut packs = Vec::with_capacity(items.len());
            for item in items {
                let Content::Drawn(pack, key) = item.content else { unreachable!("a pack stage issues only draws") };
                block.origins.push(Origin { stage, row: pack });
                packs.push(self.pieces(pack, key)?);
            }
            fill::tokens(&self.ring.documents, &self.fillers, &packs, length, packed)?;
            for pack in &packs {
                let positions = positions.push_elements(&[self.packing.stride()]);
                if fill::borders(pack, positions, ends.push_elements(&[self.segments])) && !self.may_join {
                    return Err(Error::Plan(format!(
                        "a pack holds {} documents, but segments is {}; leave it out, or raise it",
                        pack.len(),
                        self.segments
                    )));
                }
            }
        }
        Ok(())
    }

    fn pieces(&self, pack: u64, key: Option<u64>) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        if let Some(recipes) = &self.recipes {
            recipes.pieces(pack, key, &mut pieces);
            return Ok(pieces);
        }
        let tokens = self.packed.tokens;
        let offset = key.map_or(0, |key| Rng::new(derive(key, 0)).below(tokens));
        let mut start = (offset + pack * self.packing.stride() as u64) % tokens;
        let mut room = self.packing.length;
        while room > 0 {
            self.ring.walk(std::mem::take(&mut start), |row, whole, before| {
                let length = room.min((whole - before) as usize);
                pieces.extend((length > 0).then_some(Piece { row, start: before as usize, length }));
                room -= length;
                if room == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        }
        Ok(pieces)
    }
}

fn plan_whole(ring: &Ring, packing: &Packing, packed: &mut Packed) -> Result<Recipes> {
    let capacity = packing.length;
    let mut recipes = Recipes::default();
    let mut first_too_long = None;
    ring.walk(0, |row, length, _| {
        let length = length as usize;
        let kept = match packing.too_long {
            TooLong::Raise | TooLong::Drop if length > capacity => 0,
            TooLong::Truncate => length.min(capacity),
            _ => length,
        };
        (0..kept)
            .step_by(capacity)
            .for_each(|start| recipes.add(Piece { row, start, length: capacity.min(kept - start) }));
        if length > capacity {
            first_too_long.get_or_insert((row, length));
            packed.too_long += 1;
            packed.left_out += (length - kept) as u64;
        }
        ControlFlow::Continue(())
    })?;
    if let Some((row, length)) = first_too_long.filter(|_| packing.too_long == TooLong::Raise) {
        let (corpus, row) = ring.documents.locate(row);
        let (shard, row) = ring.documents.corpora[corpus].reader.locate(row);
        return Err(Error::Plan(format!(
            "{}, row {row}: {:?} has {length} tokens, and a pack holds {capacity} (rows that are too long: {}); use a \
             greater length, or set too_long to \"drop\", \"truncate\" or \"split\"",
            shard.path().display(),
            packing.columns[0],
            packed.too_long
        )));
    }
    packed.packs = recipes.plan(capacity, packing.segments.map_or(u64::MAX, |segments| segments as u64 - 1));
    Ok(recipes)
}

impl Step for Pack {
    fn label(&self) -> String {
        "pack".into()
    }

    fn properties(&self, _: &[StreamProperties]) -> Properties {
        Properties { workload: Workload::Read, ..Properties::new(self.stream, ResumeConstraint::Nothing) }
    }

    fn fingerprint(&self) -> Option<String> {
        let packing = &self.packing;
        let own = match self.recipes {
            Some(_) => serde_json::json!((packing.segments, packing.too_long)),
            None => serde_json::json!(packing.stride()),
        };
        Some(format!("pack {} {} {} {own}", packing.length, self.packed.tokens, self.stream.shuffled))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let stage = context.stage;
        let first = context.first_key(epoch);
        let key = self.stream.shuffled.then(|| derive(epoch.seed.into(), epoch.order()));
        let order = key.map(|key| Permutation::new(self.packed.packs, key));
        Numbered::open(self.packed.packs, move |position| {
            let content = Content::Drawn(order.map_or(position, |order| order.at(position)), key);
            Ok(ItemPlan { stage, key: Key { position, ..first }, content })
        })
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        job.add(context, Vec::new(), move |context, _| {
            let mut block = Block::with_capacity(context.plan().columns.len(), items.len());
            self.append(context.stage, &items, &mut block).map(|()| block)
        })
    }

    fn pack(&self) -> Option<&Pack> {
        Some(self)
    }

    fn readers(&self) -> Vec<&Reader> {
        self.ring.documents.corpora.iter().map(|corpus| &corpus.reader).collect()
    }

    fn data_identity(&self) -> Option<String> {
        Some(self.readers().into_iter().map(Reader::fingerprint).collect())
    }

    fn summary(&self) -> serde_json::Value {
        let scanned: Vec<_> = self.packed.scanned.iter().map(|path| path.display().to_string()).collect();
        serde_json::json!({"counts": self.packed, "scanned": scanned})
    }

    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        let Rank { count, id, equal } = distribution.rank;
        dataset.shard(count, id, equal)
    }
}

/// The Python tests compare packing with a model.
#[cfg(test)]
mod tests {
    use mindrecord::{Array, DType, Field, FieldType, Schema, WriteOptions, Writer};

    use super::*;
    use crate::{Loader, MindSource, MixInput};

    #[test]
    fn a_mix_of_packs_gives_each_its_share_and_room_for_the_most_documents() {
        let folder = tempfile::tempdir().unwrap();
        let input = |name: &str, token: i32, length: usize, mode, weight| {
            let path = folder.path().join(name);
            let schema = Schema::new([Field::new("x", FieldType::Array(DType::Int32, vec![-1]))]).unwrap();
            let mut writer = Writer::create(&path, schema, &WriteOptions::default()).unwrap();
            (0..1200 / length).for_each(|_| writer.write(&[Array::new(&vec![token; length]).into()]).unwrap());
            writer.commit().unwrap();
            let source = MindSource::new(&Reader::open(path).unwrap(), None).unwrap();
            let rows = Dataset::from_source(Arc::new(source), Vec::new()).unwrap();
            let (dataset, packed) = rows.pack(&Packing::new(&["x"], 300, mode), |_, _| {}).unwrap();
            assert_eq!((packed.tokens, packed.packs), (1200, 4));
            MixInput { name: name.into(), dataset, weight }
        };
        let inputs = [input("a", 1, 2, PackMode::Cut, 3.0), input("b", 2, 100, PackMode::Whole, 1.0)];
        let (mixed, _) = Dataset::mix(&inputs, Some(20), None).unwrap();
        let batch = Loader::new(&mixed.batch(20).unwrap(), 1).next().unwrap().unwrap();
        assert_eq!(batch.get("actual_seq_len").unwrap().shape, [20, 256]);
        assert_eq!(batch.get("x").unwrap().elements::<i32>().unwrap().iter().sum::<i32>(), (15 + 2 * 5) * 300);
    }
}
