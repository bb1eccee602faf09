//! A pipeline as data, which is how other languages build one.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Deserialize;

use crate::steps::AnySpec;
use crate::{Dataset, Error, Result};

/// What JSON cannot hold, and a spec names by its position as `{"attachment": 0}`.
///
/// It is an `Arc<dyn` [`Function`](crate::Function)`>`, an `Arc<dyn` [`Source`](crate::Source)`>`, an `Arc<dyn`
/// [`Stream`](crate::Stream)`>`, a [`CustomSampler`](crate::CustomSampler), a [`BatchSize`](crate::BatchSize), a
/// [`Progress`] or a [`Dataset`].
pub type Attachment = Arc<dyn Any + Send + Sync>;

/// Is told how much of a long piece of work is done, and the total.
pub type Progress = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// The place of an [`Attachment`] of this type.
#[derive(Deserialize)]
#[serde(bound = "", deny_unknown_fields)]
pub(crate) struct Attached<T> {
    attachment: usize,
    #[serde(skip)]
    kind: PhantomData<T>,
}

pub(crate) struct Attachments<'a>(&'a [Attachment]);

impl Attachments<'_> {
    pub fn get<T: Any + Clone>(&self, Attached { attachment, .. }: Attached<T>) -> Result<T> {
        let found = self.0.get(attachment).and_then(|any| any.downcast_ref());
        found
            .cloned()
            .ok_or_else(|| Error::Plan(format!("attachment {attachment} is no {}", std::any::type_name::<T>())))
    }

    pub fn optional<T: Any + Clone>(&self, attached: Option<Attached<T>>) -> Result<Option<T>> {
        attached.map(|attached| self.get(attached)).transpose()
    }
}

/// The settings of one kind of step. Each is registered in `steps/mod.rs`.
pub(crate) trait StepSpec {
    /// How many inputs it takes, or `None` for any number.
    const INPUTS: Option<usize> = Some(1);

    fn build(self, inputs: &[Dataset], attachments: &Attachments<'_>) -> Result<Dataset>;
}

/// A pipeline that has been built before, because that takes long.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PrebuiltSpec {
    dataset: Attached<Dataset>,
}

impl StepSpec for PrebuiltSpec {
    const INPUTS: Option<usize> = Some(0);

    fn build(self, _: &[Dataset], attachments: &Attachments<'_>) -> Result<Dataset> {
        attachments.get(self.dataset)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    step: AnySpec,
    #[serde(default)]
    inputs: Vec<usize>,
    workers: Option<usize>,
}

impl Dataset {
    /// Builds a pipeline from a JSON list of steps, each of which names earlier ones as its inputs:
    /// `[{"step": {"source": {"source": {"attachment": 0}}}}, {"step": {"take": {"count": 5}}, "inputs": [0]}]`.
    /// An entry may also have `workers`. The last one is the result.
    pub fn from_spec(json: &str, attachments: &[Attachment]) -> Result<Self> {
        let unreadable = |reason: &dyn std::fmt::Display| Error::Plan(format!("this is no pipeline: {reason}"));
        let entries: Vec<Entry> = serde_json::from_str(json).map_err(|error| unreadable(&error))?;
        let mut built: Vec<Self> = Vec::with_capacity(entries.len());
        for Entry { step, inputs, workers } in entries {
            let inputs: Option<Vec<Self>> = inputs.iter().map(|&input| built.get(input).cloned()).collect();
            let inputs = inputs.filter(|inputs| step.inputs().is_none_or(|count| count == inputs.len()));
            let inputs = inputs.ok_or_else(|| unreadable(&format!("step {} has the wrong inputs", built.len())))?;
            built.push(step.build(&inputs, &Attachments(attachments))?.with_optional_workers(workers));
        }
        built.pop().ok_or_else(|| unreadable(&"it has no step"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Source;
    use crate::testing::{Numbers, ids};

    fn built(steps: &str) -> Result<Dataset> {
        let source: Arc<dyn Source> = Arc::new(Numbers { first: 0, rows: 9 });
        let json = format!(r#"[{{"step": {{"source": {{"source": {{"attachment": 0}}}}}}}}, {steps}]"#);
        Dataset::from_spec(&json, &[Arc::new(source)])
    }

    #[test]
    fn steps_name_their_inputs() {
        let steps = r#"{"step": {"take": {"count": 2}}, "inputs": [0]}, {"step": {"concat": {}}, "inputs": [1, 1]}"#;
        assert_eq!(ids(&built(steps).unwrap()), [0, 1, 0, 1]);
    }

    #[test]
    fn a_wrong_spec_is_an_error() {
        for (steps, reason) in [
            (r#"{"step": {"take": {"count": 2}}}"#, "wrong inputs"),
            (r#"{"step": {"take": {"count": 2}}, "inputs": [1]}"#, "wrong inputs"),
            (r#"{"step": {"take": {"count": 2, "other": 1}}, "inputs": [0]}"#, "unknown field"),
            (r#"{"step": {"filter": {"predicate": {"attachment": 0}}}, "inputs": [0]}"#, "attachment 0 is no"),
        ] {
            assert!(built(steps).err().unwrap().to_string().contains(reason), "{steps}");
        }
    }
}
