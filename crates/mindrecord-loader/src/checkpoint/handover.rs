//! Going on from a state of other ranks or batch sizes, so that every row of the epoch still comes once.

use std::sync::Arc;

use mindrecord::check_interrupt;

use super::{Layout, Place, layout};
use crate::exec::{Execution, Runtime, Stage};
use crate::plan::ResumeConstraint;
use crate::steps::source_sharding::MAX_RANKS;
use crate::{Error, Result};

/// Beyond any epoch, and still exact where JSON numbers are floats.
const PAST_THE_END: u64 = 1 << 53;

/// Retraces the steps of each earlier rank. If their cursors agree, that is where the present ranks start.
pub(super) fn take_over(runtime: &Arc<Runtime>, place: Place, before: Layout) -> Result<Place> {
    let stages = &runtime.stages;
    let is_ranks = |stage: &usize| stages[*stage].plan.properties.is_sharding();
    let ranks = before.iter().filter(|(stage, _)| is_ranks(stage)).map(|(_, &count)| count).max().unwrap_or(1);
    if before.values().any(|&spread| spread == 0) || ranks > MAX_RANKS {
        return Err(Error::changed_state());
    } else if place.position == 0 && place.cursor.is_none() {
        return Ok(place);
    }
    check_constraints(stages, &before, &layout(stages))?;

    let mut first = None;
    let mut agreed = true;
    let mut all_ended = true;
    for rank in 0..ranks {
        check_interrupt()?;
        let mut items =
            place.open(&Execution { retraced: Some((before.clone(), rank)), ..place.run(runtime) }.root())?;
        items.skip(place.position)?;
        let cursor = items.cursor()?;
        all_ended = all_ended && items.skip(1)? == 0;
        agreed &= *first.get_or_insert_with(|| cursor.clone()) == cursor;
    }
    match first {
        Some(cursor) if agreed => Ok(Place { cursor: Some(cursor), position: 0, ..place }),
        _ if all_ended => Ok(Place { cursor: None, position: PAST_THE_END, ..place }),
        _ => Err(Error::State(
            "the ranks had unequal shares, and had come to different places in a repeat or a concatenation; resume with \
             the same ranks and batch size, or from the end of an epoch. With shard after those steps, any will do"
                .into(),
        )),
    }
}

/// How many rows of each source one item of a stage accounts for, over all ranks.
fn widths(stages: &[Stage], layout: &Layout, stage: usize) -> Vec<u128> {
    let own = u128::from(layout.get(&stage).copied().unwrap_or(1));
    let inputs = &stages[stage].inputs;
    let below = inputs.iter().flat_map(|&input| widths(stages, layout, input));
    below.chain(inputs.is_empty().then_some(1)).map(|width| width.saturating_mul(own)).collect()
}

fn check_constraints(stages: &[Stage], before: &Layout, now: &Layout) -> Result<()> {
    for (number, stage) in stages.iter().enumerate() {
        let [old, new] = [before, now].map(|layout| widths(stages, layout, number));
        let step = stage.plan.step.label();
        let in_proportion = old.iter().zip(&new).all(|(a, b)| a.saturating_mul(new[0]) == b.saturating_mul(old[0]));
        let reason = match stage.plan.properties.resume {
            ResumeConstraint::SameWidth if old != new => format!("{step} would then count other rows"),
            ResumeConstraint::SameProportions if !in_proportion => format!("{step} would then pair other rows"),
            ResumeConstraint::SameInput if before.range(number + 1..stage.end).ne(now.range(number + 1..stage.end)) => {
                format!("{step} follows the step that changed, and would then give other rows")
            }
            ResumeConstraint::SamePipeline => {
                "a generator or a sampler of your own picks the rows, and it may shard itself".into()
            }
            _ => continue,
        };
        return Err(Error::State(format!(
            "the number of ranks or the batch size has changed, but {reason}; resume with the same as before, or from \
             the end of an epoch"
        )));
    }
    Ok(())
}
