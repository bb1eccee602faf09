//! Where a loader is, in a form that can be stored with a checkpoint.

use serde::{Deserialize, Serialize};

use crate::engine::Stage;
use crate::order::Handover;
use crate::plan::Op;
use crate::{BatchSize, Error, Result, Sampler, Sharding};

const VERSION: u32 = 1;

/// A loader's position. It is a few hundred bytes of JSON, whatever the size of the data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    version: u32,
    /// Digests of the sources, and of the steps that decide the order.
    data: String,
    pipeline: String,
    pub(crate) seed: u32,
    /// The number of ranks and the seed of each sharded source.
    pub(crate) shardings: Vec<(u64, u32)>,
    pub(crate) epoch: u64,
    /// The rows or batches of this epoch that were given out, since the handover if there is one.
    pub(crate) position: u64,
    /// The numbers that each buffer shuffle had drawn when the epoch began.
    pub(crate) draws: Vec<u64>,
    pub(crate) handover: Option<Handover>,
}

impl State {
    pub(crate) fn new(stages: &[Stage], seed: u32) -> Self {
        let shardings = shardings(stages).map(|sharding| (sharding.count, sharding.seed)).collect();
        let (data, pipeline) = (String::new(), String::new());
        Self {
            version: VERSION,
            data,
            pipeline,
            seed,
            shardings,
            epoch: 0,
            position: 0,
            draws: Vec::new(),
            handover: None,
        }
    }

    /// Enters the digests, which may read a few rows, so it is left until a state is saved or loaded.
    pub(crate) fn identify(&mut self, stages: &[Stage]) {
        if self.data.is_empty() {
            let identity = |stage: &Stage| {
                if let Op::Source { source, .. } = &stage.step.op { Some(source.identity()) } else { None }
            };
            self.data = digest(stages.iter().filter_map(identity));
            self.pipeline = digest(stages.iter().filter_map(|stage| outline(&stage.step.op, stage.inputs.len())));
        }
    }

    /// Fails unless `saved` is a state of the same data and the same steps.
    pub(crate) fn check_matches(&self, saved: &Self) -> Result<()> {
        let reason = if saved.data != self.data {
            "the state was saved from other data; open the same files with the same condition, or start afresh"
        } else if saved.pipeline != self.pipeline || saved.shardings.len() != self.shardings.len() {
            "the state was saved from a pipeline with other sampling, sharding, batching or repeating; build the same one"
        } else if saved.shardings.iter().any(|(count, _)| *count == 0)
            || saved.handover.is_some_and(|handover| handover.count == 0)
        {
            "the state has been changed"
        } else {
            return Ok(());
        };
        Err(Error::State(reason.into()))
    }

    /// The state as JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a state has only text keys")
    }

    /// Reads what [`to_json`](Self::to_json) of this or an earlier version gave.
    pub fn from_json(json: &str) -> Result<Self> {
        let unreadable = |error: serde_json::Error| Error::State(format!("this is not a loader's state ({error})"));
        let value: serde_json::Value = serde_json::from_str(json).map_err(unreadable)?;
        match value["version"].as_u64() {
            Some(version) if version > VERSION.into() => {
                Err(Error::State("a later version of mindrecord saved the state; upgrade".into()))
            }
            _ => serde_json::from_value(value).map_err(unreadable),
        }
    }
}

pub(crate) fn shardings(stages: &[Stage]) -> impl Iterator<Item = &Sharding> {
    let samplers = stages
        .iter()
        .flat_map(|stage| if let Op::Source { samplers, .. } = &stage.step.op { &samplers[..] } else { &[] });
    samplers.filter_map(|sampler| if let Sampler::Sharded(sharding) = sampler { Some(sharding) } else { None })
}

/// What a step does to the order. Ranks and seeds are left out, because a state carries them or may change them.
/// Stored states depend on these texts.
fn outline(op: &Op, inputs: usize) -> Option<String> {
    let unranked = |sampler: &Sampler| match sampler {
        Sampler::Sharded(sharding) => Sampler::Sharded(Sharding { count: 0, id: 0, seed: 0, ..sharding.clone() }),
        other => other.clone(),
    };
    Some(match op {
        Op::Transform { .. } | Op::Map { .. } | Op::Select(_) => return None,
        Op::Source { samplers, .. } => {
            serde_json::to_string(&samplers.iter().map(unranked).collect::<Vec<_>>()).ok()?
        }
        Op::Part(part) => serde_json::to_string(part).ok()?,
        Op::Stream(_) => "stream".into(),
        Op::SkipDamaged => "skip damaged".into(),
        Op::Filter { .. } => "filter".into(),
        Op::Batch { size: BatchSize::Fixed(size), drop_remainder, .. } => format!("batch {size} {drop_remainder}"),
        Op::Batch { drop_remainder, .. } => format!("batch {drop_remainder}"),
        Op::Repeat(count) => format!("repeat {}", count.unwrap_or(0)),
        Op::Shuffle(buffer) => format!("shuffle {}", u32::try_from(*buffer).unwrap_or(0)),
        Op::Skip(count) => format!("skip {count}"),
        Op::Take(count) => format!("take {count}"),
        Op::Concat => format!("concat {inputs}"),
        Op::Zip => format!("zip {inputs}"),
    })
}

fn digest(texts: impl Iterator<Item = String>) -> String {
    let bytes = texts.flat_map(|text| text.into_bytes().into_iter().chain([0]));
    format!("{:016x}", bytes.fold(0, |digest, byte| crate::random::derive(digest, byte.into())))
}
