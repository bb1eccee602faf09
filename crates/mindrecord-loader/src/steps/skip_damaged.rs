//! Leaving out the rows that a source finds damaged, and the images that cannot be decoded.

use std::sync::Arc;

use mindrecord_transforms::{Transform, Undecodable};

use super::prelude::*;
use crate::Skipped;
use crate::exec::{ReadyRows, Retrying, lock, ready_items, schedule_ready};
use crate::plan::Distribution;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SkipDamagedSpec {}

impl StepSpec for SkipDamagedSpec {
    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        inputs[0].skip_damaged()
    }
}

impl Dataset {
    /// Goes on past the rows of a source that are damaged; [`Loader::skipped`](crate::Loader::skipped) lists them.
    /// Sizes are then upper bounds, and resuming reads the epoch's earlier rows again.
    pub fn skip_damaged(&self) -> Result<Self> {
        if !self.steps().all(|dataset| dataset.step.source().is_some() || dataset.properties.is_sharding()) {
            return Err(Error::Plan("damaged rows can be skipped only right after their source".into()));
        }
        Ok(self.then(SkipDamaged { damage: Damage::Rows, makes_up: false }))
    }

    /// If damaged rows are skipped, so are those on which the steps so far fail with [`Undecodable`].
    /// A transform that decodes adds this by itself.
    pub(crate) fn skip_undecodable(&self) -> Self {
        match self.stream().skips_damage {
            true => self.then(SkipDamaged { damage: Damage::Images, makes_up: false }),
            false => self.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Damage {
    Rows,
    /// Skipping them changes neither the fingerprint nor the seeds of the steps around it.
    Images,
}

#[derive(Clone, Copy)]
struct SkipDamaged {
    damage: Damage,
    /// Whether to repeat one of the epoch's first rows for each that was left out, so that all ranks have equally many.
    makes_up: bool,
}

impl Step for SkipDamaged {
    fn label(&self) -> String {
        if self.damage == Damage::Rows { "skip damaged" } else { "skip undecodable" }.into()
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let same_length = if self.damage == Damage::Rows { inputs[0].same_items } else { inputs[0].same_length };
        let stream = StreamProperties { seeks: false, same_length, skips_damage: true, ..inputs[0] };
        Properties { shifts_seeds: self.damage == Damage::Rows, ..Properties::new(stream, ResumeConstraint::SameInput) }
    }

    fn fingerprint(&self) -> Option<String> {
        (self.damage == Damage::Rows).then(|| self.label())
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        if epoch.counting {
            return context.input(0).open(epoch);
        }
        let mut intact = IntactRows::new(context, epoch, self.damage)?;
        let context = context.clone();
        let mut owed = None;
        ready_items(context.stage, move || {
            loop {
                match (owed, if owed == Some(0) { None } else { intact.next()? }) {
                    (None, Some(rows)) => return Ok(Some(rows)),
                    (Some(count), Some(mut rows)) => {
                        rows.keys.truncate(count);
                        owed = Some(count - rows.keys.len());
                        return Ok(Some(rows));
                    }
                    (_, None) if !self.makes_up || intact.kept == 0 || owed.unwrap_or(intact.left_out) == 0 => {
                        return Ok(None);
                    }
                    (_, None) => {
                        owed.get_or_insert(intact.left_out);
                        intact = IntactRows::new(&context, epoch, self.damage)?;
                    }
                }
            }
        })
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        schedule_ready(context, job, items)
    }

    fn with_workers(&self, dataset: &Dataset, workers: usize) -> Dataset {
        dataset.with_inputs(&[dataset.inputs[0].clone().with_workers(workers)])
    }

    fn fuse(&self, dataset: &Dataset, column: usize, more: &[Transform], salt: Option<u64>) -> Option<Result<Dataset>> {
        let input = &dataset.inputs[0];
        Some(input.step.fuse(input, column, more, salt)?.map(|fused| fused.then(*self)))
    }

    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        let share = dataset.distribute_inputs(distribution)?;
        Ok(share.with_step(Self { makes_up: distribution.evens_out(&share), ..*self }))
    }
}

/// The rows of one epoch that can be made.
struct IntactRows {
    context: StepContext,
    damage: Damage,
    jobs: Retrying,
    kept: usize,
    left_out: usize,
}

impl IntactRows {
    fn new(context: &StepContext, epoch: EpochSpec, damage: Damage) -> Result<Self> {
        let jobs = Retrying::new(context, epoch, is_damage)?;
        Ok(Self { context: context.clone(), damage, jobs, kept: 0, left_out: 0 })
    }

    fn next(&mut self) -> Result<Option<ReadyRows>> {
        loop {
            match self.jobs.next()? {
                None => return Ok(None),
                Some((items, Ok(block))) => {
                    self.kept += items.len();
                    return Ok(Some(ReadyRows { block, keys: ItemPlan::keys(&items) }));
                }
                Some((items, Err(error))) => {
                    let Some(skipped) = self.skipped(&items[0], &error) else { return Err(error) };
                    lock(&self.context.runtime().skipped).insert(skipped);
                    self.left_out += 1;
                }
            }
        }
    }

    /// The row, if it is one that may be left out.
    fn skipped(&self, item: &ItemPlan, error: &Error) -> Option<Skipped> {
        match (error, &item.content) {
            (Error::Dataset(mindrecord::Error::Damaged { path, row, reason }), _) if self.damage == Damage::Rows => {
                Some(Skipped { path: path.clone(), row: (*row)?, reason: reason.clone() })
            }
            (Error::Stage { cause, .. }, Content::Ready(block, row)) if cause.is::<Undecodable>() => {
                let origin = block.origins[*row];
                let (path, row) = self.context.of_stage(origin.stage).plan().step.source()?.locate(origin.row)?;
                Some(Skipped { path, row, reason: cause.to_string() })
            }
            (_, Content::Zip(members)) => members.iter().find_map(|member| self.skipped(member, error)),
            _ => None,
        }
    }
}

fn is_damage(error: &Error) -> bool {
    match error {
        Error::Stage { cause, .. } => cause.is::<Undecodable>(),
        other => matches!(other, Error::Dataset(mindrecord::Error::Damaged { .. })),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Loader;
    use crate::testing::*;

    fn with_damage(is_damaged: fn(u64) -> bool) -> Dataset {
        let check = move |row| match is_damaged(row) {
            true => {
                Err(mindrecord::Error::Damaged { path: "x".into(), row: Some(row), reason: "on purpose".into() }.into())
            }
            false => Ok(()),
        };
        watched(300, false, check).skip_damaged().unwrap()
    }

    #[test]
    fn only_the_damaged_rows_are_left_out_and_listed() {
        let mut loader = Loader::new(&with_damage(|row| row % 70 == 9), 0);
        assert!(rest(&mut loader).concat().into_iter().eq((0..300).filter(|row| row % 70 != 9)));
        assert!(loader.skipped().iter().map(|skipped| skipped.row).eq([9, 79, 149, 219, 289]));
    }

    #[test]
    fn ranks_make_up_for_what_they_leave_out() {
        // The first rank has 10 intact rows of 100.
        let shares = of_ranks(3, true, |_| with_damage(|row| row % 3 == 0 && row >= 30));
        assert!(shares.iter().all(|share| share.len() == 100));
        assert_eq!(distinct(shares.concat()).len(), 210);
        assert_eq!(of_ranks(3, false, |_| with_damage(|row| row == 0)).concat().len(), 299);
        assert!(of_ranks(3, true, |_| with_damage(|_| true)).concat().is_empty());
    }

    #[test]
    fn ranks_share_a_split_of_the_intact_rows() {
        let split = crate::Split { total: 300, ranges: std::iter::once(0..280).collect(), randomize: true, seed: 4 };
        let part = || with_damage(|row| row % 3 == 0).split(split.clone());
        let shares = of_ranks(3, true, |_| part());
        assert!(shares.iter().all(|share| share.len() == shares[0].len()));
        assert_eq!(distinct(shares.concat()), sorted(ids(&part())));
    }
}
