//! Transforms of labels and sequences.

use std::cmp::Ordering;

use mindrecord::with_element;

use crate::kernels::array::{self, element, repeat};
use crate::kernels::scalar::element_bytes;
use crate::parameters::{lengths, require, within};
use crate::registry::{Concatenate, Duplicate, Fill, Form, Mask, OneHot, Operation, PadEnd, Slice};
use crate::{Kind, Relation, Selection};

impl Operation for OneHot {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        lengths("num_classes", &[self.num_classes], 1).and(within(
            "smoothing_rate",
            &[self.smoothing_rate],
            0.0,
            1.0,
        ))?;
        Form::kernel(move |input, _, output| array::one_hot(input, self.num_classes, self.smoothing_rate, output))
    }
}

impl Operation for PadEnd {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        self.pad_shape.iter().try_for_each(|length| lengths("pad_shape", length.as_slice(), 1))?;
        Form::kernel(move |input, _, output| array::pad_end(input, &self.pad_shape, self.pad_value.as_ref(), output))
    }
}

impl Operation for Slice {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        let stands_still = self.slices.iter().any(|slice| matches!(slice, Selection::Range { step: 0, .. }));
        require(!stands_still, "the step of a slice cannot be 0")?;
        Form::kernel(move |input, _, output| array::slice(input, &self.slices, output))
    }
}

impl Operation for Fill {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        Form::kernel(move |input, _, output| {
            let narrowest = match input.kind {
                Kind::Text(_) => Kind::Text(0),
                Kind::Bytes(_) => Kind::Bytes(0),
                other => other,
            };
            let (kind, value) = element(narrowest, Some(&self.fill_value))?;
            repeat(&value, output.push(kind, input.shape));
            Ok(())
        })
    }
}

impl Operation for Mask {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        let answers = [0u8, 1].map(|answer| element_bytes(answer, self.dtype));
        Form::kernel(move |input, _, output| {
            let constant = element(input.kind, Some(&self.constant))?.1;
            let size = input.kind.size();
            for (index, slot) in output.push(self.dtype, input.shape).chunks_exact_mut(self.dtype.size()).enumerate() {
                let order = compare(input.kind, &input.bytes[index * size..][..size], &constant);
                slot.copy_from_slice(&answers[usize::from(self.operator.holds(order))]);
            }
            Ok(())
        })
    }
}

/// A string may be narrower than the constant.
fn compare(kind: Kind, value: &[u8], constant: &[u8]) -> Option<Ordering> {
    let widened = || [value, &vec![0; constant.len() - value.len()]].concat();
    let characters = |bytes: &[u8]| bytemuck::pod_collect_to_vec::<u8, u32>(bytes);
    match kind {
        Kind::Number(dtype) => with_element!(dtype, T => {
            bytemuck::pod_read_unaligned::<T>(value).partial_cmp(&bytemuck::pod_read_unaligned(constant))
        }),
        Kind::Text(_) => Some(characters(&widened()).cmp(&characters(constant))),
        _ => Some(widened().as_slice().cmp(constant)),
    }
}

impl Relation {
    fn holds(self, order: Option<Ordering>) -> bool {
        order.map_or(
            self == Self::Ne,
            match self {
                Self::Eq => Ordering::is_eq,
                Self::Ne => Ordering::is_ne,
                Self::Gt => Ordering::is_gt,
                Self::Ge => Ordering::is_ge,
                Self::Lt => Ordering::is_lt,
                Self::Le => Ordering::is_le,
            },
        )
    }
}

impl Operation for Duplicate {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        Form::columns(2, |inputs, _, outputs| {
            let [input] = inputs else { return Err(format!("it needs one column but got {}", inputs.len()).into()) };
            outputs.iter_mut().for_each(|output| output.push_copy(*input));
            Ok(())
        })
    }
}

impl Operation for Concatenate {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        Form::columns(1, move |inputs, _, outputs| {
            let mut kind = inputs.first().ok_or("it needs a column")?.kind;
            for input in inputs {
                kind = match (kind, input.kind, input.shape) {
                    (Kind::Text(one), Kind::Text(other), [_]) => Kind::Text(one.max(other)),
                    (Kind::Bytes(one), Kind::Bytes(other), [_]) => Kind::Bytes(one.max(other)),
                    (Kind::Number(one), Kind::Number(other), [_]) if one == other => kind,
                    (_, found, shape) => {
                        return Err(format!("it needs {kind} with one axis but got {found} of shape {shape:?}").into());
                    }
                };
            }
            let ends = || self.prepend.iter().chain(&self.append);
            let kind = ends().try_fold(kind, |kind, value| element(kind, Some(value)).map(|(kind, _)| kind))?;
            let ends = ends().map(|value| element(kind, Some(value))).collect::<Result<Vec<_>, _>>()?;
            let mut parts: Vec<(usize, &[u8])> = ends.iter().map(|(_, bytes)| (1, bytes.as_slice())).collect();
            parts.splice(
                self.prepend.len()..self.prepend.len(),
                inputs.iter().map(|input| (input.shape[0], input.bytes)),
            );
            let mut target = outputs[0].push(kind, &[parts.iter().map(|part| part.0).sum()]);
            for (count, bytes) in parts.into_iter().filter(|part| part.0 * kind.size() > 0) {
                let own = target.split_off_mut(..count * kind.size()).expect("the parts add up");
                array::copy_corner(bytes, &[count], own, &[count]);
            }
            Ok(())
        })
    }
}
