//! Runs a list of transforms.

use std::fmt;
use std::ops::RangeFrom;
use std::sync::Arc;

use mindrecord::DType;

use crate::fused::Fused;
use crate::kernels::cpu::Cpu;
use crate::kernels::lookup::Lookup;
use crate::kernels::pointwise::{self, Pointwise};
use crate::random::Stream;
use crate::registry::Form;
use crate::{Cause, Column, Kind, Rng, Tensor, Transform, Undecodable};

/// Transforms that have been checked and are ready to run.
#[derive(Clone)]
pub struct Chain {
    transforms: Vec<Transform>,
    forms: Arc<[Form]>,
    /// For each transform that is random: what it draws from.
    streams: Vec<Option<Stream>>,
    /// For each transform that picks among others: those.
    choices: Vec<Vec<Chain>>,
    /// For each place where pointwise transforms begin: their tables for grey and for colour images.
    lookups: Vec<Vec<Lookup>>,
}

/// Working memory for [`Chain::apply`]. Keep one for each thread; any chain can use it.
#[derive(Default)]
pub struct Scratch {
    /// Spare columns, for what one transform hands to the next.
    columns: Vec<Column>,
    fused: Fused,
}

impl Scratch {
    /// Whether, since the last call, grey was filled in for a part that a JPEG lacks.
    pub fn take_patched(&mut self) -> bool {
        self.fused.decoder.take_patched()
    }

    /// What the next decoding of a JPEG does about its index, and afterwards what it has done.
    pub fn indexing(&mut self) -> &mut crate::Indexing {
        self.fused.decoder.indexing()
    }

    fn with_columns<T>(&mut self, work: impl FnOnce(&mut Self, &mut [Column; 2]) -> T) -> T {
        let mut columns = [(); 2].map(|()| self.columns.pop().unwrap_or_default());
        let outcome = work(self, &mut columns);
        self.columns.extend(columns.into_iter().rev());
        outcome
    }

    /// Passes a tensor through `count` transforms. `run` takes the number of the next, and says how many it has run.
    fn in_turn(
        &mut self,
        count: usize,
        input: Tensor<'_>,
        output: &mut Column,
        mut run: impl FnMut(usize, Tensor<'_>, &mut Self, &mut Column) -> Result<usize, Cause>,
        ends: impl Fn(usize, &Tensor<'_>) -> bool,
    ) -> Result<(), Cause> {
        if count == 0 {
            output.push_copy(input);
            return Ok(());
        } else if ends(0, &input) {
            return run(0, input, self, output).map(drop);
        }
        self.with_columns(|scratch, columns| {
            let [mut latest, mut next] = columns.each_mut();
            let mut done = 0;
            while done < count {
                let input = if done == 0 { input } else { latest.get(0) };
                next.clear();
                done += run(done, input, scratch, if ends(done, &input) { &mut *output } else { &mut *next })?;
                std::mem::swap(&mut latest, &mut next);
            }
            Ok(())
        })
    }
}

fn as_pointwise(form: &Form) -> Option<&Pointwise> {
    if let Form::Pointwise(pointwise) = form { Some(pointwise) } else { None }
}

impl Chain {
    /// Checks the parameters and prepares the fusion.
    pub fn new(transforms: Vec<Transform>) -> Result<Self, Cause> {
        Self::with_streams(transforms, &mut (0..), false)
    }

    fn with_streams(
        transforms: Vec<Transform>,
        numbers: &mut RangeFrom<usize>,
        is_nested: bool,
    ) -> Result<Self, Cause> {
        let prepare = |transform: &Transform| transform.prepare().map_err(|fault| blame(transform, fault.into()));
        let forms: Arc<[Form]> = transforms.iter().map(prepare).collect::<Result<_, _>>()?;
        let mut streams = Vec::new();
        let mut choices = Vec::new();
        for (transform, form) in transforms.iter().zip(&*forms) {
            let number = transform.is_random().then(|| numbers.next()).flatten();
            streams.push(number.map(|number| Stream { number, is_nested }));
            let lists = if let Form::Choice(lists, _) = form { &lists[..] } else { &[] };
            choices.push(
                lists.iter().map(|list| Self::with_streams(list.clone(), numbers, true)).collect::<Result<_, _>>()?,
            );
        }
        let tables = |start: usize| {
            let begins = start == 0 || as_pointwise(&forms[start - 1]).is_none();
            let run: Vec<_> = forms[start..].iter().map_while(as_pointwise).collect();
            let counts = [1, 3].into_iter().filter(|_| begins && !run.is_empty());
            counts.filter_map(|channels| Lookup::new(Cpu::detect(), &run, channels)).collect()
        };
        let lookups = (0..=forms.len()).map(tables).collect();
        Ok(Self { transforms, forms, streams, choices, lookups })
    }

    /// The transforms, in order.
    pub fn transforms(&self) -> &[Transform] {
        &self.transforms
    }

    /// Transforms `input` and pushes the one result onto `output`. After an error nothing has been pushed.
    ///
    /// The result and the draws from `rng` are those of running the transforms one by one.
    pub fn apply(
        &self,
        input: Tensor<'_>,
        rng: &mut Rng,
        scratch: &mut Scratch,
        output: &mut Column,
    ) -> Result<(), Cause> {
        let run = |start: usize, input: Tensor<'_>, scratch: &mut Scratch, output: &mut Column| {
            let (length, outcome) = match self.fusion(start, &input) {
                Some((length, lookup)) => (
                    length,
                    scratch.fused.run(
                        &self.forms[start..][..length],
                        &self.streams[start..],
                        lookup,
                        input,
                        rng,
                        output,
                    ),
                ),
                None => (1, self.single(start, input, rng, scratch, output).map_err(|cause| (0, cause))),
            };
            outcome.map(|()| length).map_err(|(position, cause)| blame(&self.transforms[start + position], cause))
        };
        let count = self.forms.len();
        let ends = |start, input: &Tensor<'_>| start + self.fusion(start, input).map_or(1, |fusion| fusion.0) == count;
        scratch.in_turn(count, input, output, run, ends)
    }

    /// For a chain that is one transform of several columns, such as [`Transform::MixUpBatch`]: how many it makes.
    pub fn outputs(&self) -> Option<usize> {
        if let [Form::Columns(outputs, _)] = self.forms[..] { Some(outputs) } else { None }
    }

    /// Runs such a chain on a tensor of each input, and pushes one onto each of its [`outputs`](Self::outputs).
    pub fn apply_to_columns(&self, inputs: &[Tensor<'_>], rng: &mut Rng, outputs: &mut [Column]) -> Result<(), Cause> {
        match &self.forms[..] {
            [Form::Columns(count, run)] if *count == outputs.len() => {
                run(inputs, &mut rng.draws(self.streams[0]), outputs).map_err(|cause| blame(&self.transforms[0], cause))
            }
            _ => Err(format!("{self:?} is not one transform that makes {} columns", outputs.len()).into()),
        }
    }

    /// How many transforms from `start` on run as one image, and the tables for the last of them.
    fn fusion(&self, start: usize, input: &Tensor<'_>) -> Option<(usize, Option<&Lookup>)> {
        let rest = &self.forms[start..];
        let decodes = matches!(&rest[0], Form::Decode(decoding) if !decoding.unchanged);
        let count = usize::from(decodes)
            + rest[decodes.into()..].iter().take_while(|next| matches!(next, Form::Steps(_))).count();
        let lookup = self.lookups[start + count].iter().find(|lookup| match (input.kind, input.shape) {
            _ if decodes => lookup.channels == 3,
            (Kind::Number(DType::UInt8), &[_, _, channels]) => lookup.channels == channels && !input.bytes.is_empty(),
            _ => false,
        });
        let length = count + lookup.map_or(0, |lookup| lookup.length);
        (count > 0 || length > 1).then_some((length, lookup))
    }

    fn single(
        &self,
        at: usize,
        input: Tensor<'_>,
        rng: &mut Rng,
        scratch: &mut Scratch,
        output: &mut Column,
    ) -> Result<(), Cause> {
        let cpu = scratch.fused.cpu;
        match &self.forms[at] {
            Form::Decode(decoding) => scratch.fused.decoder.decode_unchanged(cpu, input, decoding, output),
            Form::Pointwise(one) => scratch.with_columns(|_, spare| pointwise::apply(cpu, one, input, spare, output)),
            Form::Kernel(run) => run(input, &mut rng.draws(self.streams[at]), output),
            Form::Columns(1, run) => run(&[input], &mut rng.draws(self.streams[at]), std::slice::from_mut(output)),
            Form::Columns(count, _) => Err(format!("it makes {count} columns, so it cannot go among these").into()),
            Form::Choice(_, choose) => {
                let picks = choose(&mut rng.draws(self.streams[at]));
                let run = |turn: usize, input: Tensor<'_>, scratch: &mut Scratch, output: &mut Column| {
                    self.choices[at][picks[turn]].apply(input, rng, scratch, output).map(|()| 1)
                };
                scratch.in_turn(picks.len(), input, output, run, |turn, _| turn + 1 == picks.len())
            }
            Form::Steps(_) => unreachable!("steps always run fused"),
        }
    }
}

/// Names the transform that failed.
fn blame(transform: &Transform, cause: Cause) -> Cause {
    if cause.is::<Undecodable>() { cause } else { format!("{}: {cause}", transform.name()).into() }
}

impl fmt::Debug for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Chain").field(&self.transforms).finish()
    }
}
