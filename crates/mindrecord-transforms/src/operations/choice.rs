//! Transforms that pick among others.

use crate::parameters::{require, within};
use crate::registry::{Form, Operation, RandomApply, RandomChoice, RandomOrder, RandomSelectSubpolicy};
use crate::{Rng, Transform};

fn choice(
    parts: Vec<Vec<Transform>>,
    choose: impl Fn(&mut Rng) -> Vec<usize> + Send + Sync + 'static,
) -> Result<Form, String> {
    require(!parts.is_empty(), "it needs transforms to pick among").map(|()| Form::Choice(parts, Box::new(choose)))
}

impl Operation for RandomApply {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        within("prob", &[self.prob], 0.0, 1.0)?;
        choice(vec![self.transforms], move |rng| vec![0; rng.chance(self.prob).into()])
    }
}

impl Operation for RandomChoice {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let count = self.transforms.len() as u64;
        choice(self.transforms, move |rng| vec![rng.below(count) as usize])
    }
}

impl Operation for RandomOrder {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let count = self.transforms.len();
        choice(self.transforms, move |rng| {
            let mut order: Vec<usize> = (0..count).collect();
            rng.shuffle(&mut order);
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
        choice(parts, move |rng| {
            spans[rng.below(spans.len() as u64) as usize].clone().filter(|&part| rng.chance(chances[part])).collect()
        })
    }
}
