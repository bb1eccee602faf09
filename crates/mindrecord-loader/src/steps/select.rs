//! Keeping, ordering and renaming columns.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;

use super::prelude::*;
use crate::plan::owned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProjectSpec {
    columns: Vec<String>,
}

impl StepSpec for ProjectSpec {
    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        inputs[0].project(&self.columns)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RenameSpec {
    /// By default the first.
    input_columns: Option<Vec<String>>,
    output_columns: Vec<String>,
}

impl StepSpec for RenameSpec {
    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        let first = || inputs[0].columns().iter().take(1).cloned().collect();
        inputs[0].rename(&self.input_columns.unwrap_or_else(first), &self.output_columns)
    }
}

impl Dataset {
    /// Keeps these columns, in this order.
    pub fn project(&self, names: &[impl AsRef<str>]) -> Result<Self> {
        let step = Select { label: "project", positions: self.columns.positions(names)? };
        Ok(self.then_with_columns(step, Columns::new(owned(names), self.columns.classes.clone())?))
    }

    /// Gives each column of `from` the name at its position in `to`.
    pub fn rename(&self, from: &[impl AsRef<str>], to: &[impl AsRef<str>]) -> Result<Self> {
        if from.len() != to.len() {
            return Err(Error::Plan(format!("{} columns cannot get {} names", from.len(), to.len())));
        }
        self.columns.positions(from)?;
        let new_names: HashMap<&str, &str> = from.iter().map(AsRef::as_ref).zip(to.iter().map(AsRef::as_ref)).collect();
        let renamed = |name: &str| new_names.get(name).copied().unwrap_or(name).to_owned();
        let names = self.columns().iter().map(|name| renamed(name)).collect();
        let columns = Columns::new(names, self.columns.classes.renamed(|name| Some(renamed(name))))?;
        Ok(self.then_with_columns(Select { label: "rename", positions: (0..columns.len()).collect() }, columns))
    }
}

struct Select {
    label: &'static str,
    positions: Vec<usize>,
}

impl Step for Select {
    fn label(&self) -> String {
        self.label.into()
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        Properties { kept_rows: KeptRows::All, ..Properties::new(inputs[0], ResumeConstraint::Nothing) }
    }

    fn fingerprint(&self) -> Option<String> {
        None
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        context.input(0).open(epoch)
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        let input = job.input(context, items);
        job.then(context, input, move |_, Block { mut columns, origins }| {
            let columns = self.positions.iter().map(|&column| std::mem::take(&mut columns[column])).collect();
            Ok(Block { columns, origins })
        })
    }

    fn input_column(&self, column: usize) -> usize {
        self.positions[column]
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn columns_can_swap_their_names() {
        let pairs = zipped(&in_order(2), &numbers(7, 2, vec![]));
        let swapped = pairs.rename(&["id", "other"], &["other", "id"]).unwrap();
        assert_eq!(swapped.columns(), ["other", "id"]);
        assert_eq!(ids(&swapped.project(&["id"]).unwrap()), [7, 8]);
    }

    #[test]
    fn a_missing_or_doubled_name_is_refused() {
        let pairs = zipped(&in_order(2), &in_order(2));
        assert!(pairs.project(&["none"]).is_err() && pairs.project(&["id", "id"]).is_err());
        assert!(pairs.rename(&["id"], &["other"]).is_err() && pairs.rename(&["none"], &["x"]).is_err());
    }
}
