//! Transforms that pick among others.

use crate::parameters::{require, within};
use crate::registry::{Form, Operation, RandomApply, RandomChoice, RandomOrder, RandomSelectSubpolicy};
use crate::{Draws, Transform};

fn choice(
    parts: Vec<Vec<Transform>>,
    choose: impl Fn(&mut Draws<'_>) -> Vec<usize> + Send + Sync + 'static,
) -> Result<Form, String> {
    require(!parts.is_empty(), "it needs transforms to pick among").map(|()| Form::Choice(parts, Box::new(choose)))
}

impl Operation for RandomApply {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        within("prob", &[self.prob], 0.0, 1.0)?;
        choice(vec![self.transforms], move |draws| vec![0; draws.chance(self.prob).into()])
    }
}

impl Operation for RandomChoice {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let count = self.transforms.len();
        choice(self.transforms, move |draws| vec![draws.below(count)])
    }
}

impl Operation for RandomOrder {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let count = self.transforms.len();
        choice(self.transforms, move |draws| {
            let mut order: Vec<usize> = (0..count).collect();
            draws.shuffle(&mut order);
            order
        })
    }
}

impl Operation for RandomSelectSubpolicy {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let ends =
            self.policy.iter().scan(0, |end, subpolicy| Some(std::mem::replace(end, *end + subpolicy.len())..*end));
        let spans: Vec<_> = ends.collect();
        let (parts, chances): (Vec<_>, Vec<f64>) = self.policy.into_iter().flatten().unzip();
        within("a probability", &chances, 0.0, 1.0)?;
        choice(parts, move |draws| {
            spans[draws.below(spans.len())].clone().filter(|&part| draws.chance(chances[part])).collect()
        })
    }
}
