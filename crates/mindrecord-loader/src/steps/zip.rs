//! The columns of several datasets side by side.

use std::sync::Arc;

use mindrecord::check_interrupt;

use super::prelude::*;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ZipSpec {}

impl StepSpec for ZipSpec {
    const INPUTS: Option<usize> = None;

    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        Dataset::zip(inputs)
    }
}

impl Dataset {
    /// The columns of all the datasets side by side, as far as the shortest goes.
    pub fn zip(datasets: &[Self]) -> Result<Self> {
        if datasets.is_empty() {
            return Err(Error::Plan("at least one dataset is needed".into()));
        }
        let names = datasets.iter().flat_map(|dataset| dataset.columns().iter().cloned()).collect();
        let classes = crate::plan::Classes::joined(datasets.iter().map(|dataset| &dataset.columns.classes));
        Ok(Self::new(Arc::new(Zip(datasets.len())), datasets, Columns::new(names, classes)?))
    }
}

struct Zip(usize);

impl Step for Zip {
    fn label(&self) -> String {
        "zip".into()
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let endless = inputs.iter().all(|input| input.endless);
        let stream = StreamProperties { endless, ..StreamProperties::joined(inputs).by_position() };
        Properties::new(stream, ResumeConstraint::SameProportions)
    }

    fn fingerprint(&self) -> Option<String> {
        Some(format!("zip {}", self.0))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let mut streams = (0..self.0).map(|input| context.input_stream(input));
        let epoch = EpochSpec { once: epoch.once && streams.clone().all(|stream| stream.endless), ..epoch.cut() };
        let inputs = (0..self.0).map(|input| context.input(input).open(epoch)).collect::<Result<_>>()?;
        let leaps = streams.all(|stream| stream.seeks && stream.same_length);
        Ok(Box::new(Pairs { stage: context.stage, inputs, leaps }))
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        let mut shares: Vec<Vec<ItemPlan>> = (0..self.0).map(|_| Vec::with_capacity(items.len())).collect();
        for item in items {
            let Content::Zip(members) = item.content else { unreachable!("a zip stage issues only pairings") };
            shares.iter_mut().zip(members).for_each(|(share, member)| share.push(member));
        }
        let inputs = shares.into_iter().enumerate().map(|(input, share)| job.schedule(&context.input(input), share));
        let inputs = inputs.collect();
        job.add(context, inputs, |_, mut blocks| {
            let origins = std::mem::take(&mut blocks[0].origins);
            Ok(Block { columns: blocks.into_iter().flat_map(|block| block.columns).collect(), origins })
        })
    }
}

struct Pairs {
    stage: usize,
    inputs: Vec<Box<dyn PlanStream>>,
    /// Whether every input skips by arithmetic. Otherwise none may get ahead, since it could be endless.
    leaps: bool,
}

impl PlanStream for Pairs {
    fn next(&mut self) -> Result<Option<ItemPlan>> {
        let rows = self.inputs.iter_mut().map(|input| input.next()).collect::<Result<Option<Vec<_>>>>()?;
        Ok(rows.map(|rows| ItemPlan { stage: self.stage, key: rows[0].key, content: Content::Zip(rows) }))
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        let mut skipped = 0;
        while skipped < count {
            check_interrupt()?;
            let wanted = if self.leaps { count } else { 1 };
            let found = self.inputs.iter_mut().try_fold(wanted, |most, input| input.skip(most))?;
            skipped += found;
            if found < wanted {
                break;
            }
        }
        Ok(skipped)
    }

    fn cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor::new([], self.inputs.iter_mut().map(|input| input.cursor()).collect::<Result<Vec<_>>>()?))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        self.inputs.iter_mut().enumerate().try_for_each(|(number, input)| input.seek(cursor.input(number)?))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn it_ends_with_the_shortest_input() {
        let pairs = zipped(&in_order(2).repeat(None), &numbers(7, 3, vec![]));
        assert_eq!(ids(&mapped(&pairs, |pair, _| pair)), [0, 7, 1, 8, 0, 9]);
        assert_eq!(pairs.size().unwrap(), 3);
    }
}
