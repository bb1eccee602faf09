//! Transforms of labels and sequences.

use mindrecord::{DType, Shape, with_element};

use super::scalar::{Scalar, element_bytes, number_type};
use crate::{Cause, Column, Kind, PadValue, Selection, Tensor};

/// The most bytes in an array that one of these transforms makes.
const MAX_BYTES: usize = 1 << 31;

fn push<'a>(output: &'a mut Column, kind: Kind, shape: &[usize]) -> Result<&'a mut [u8], Cause> {
    if shape.iter().fold(kind.size().max(1), |bytes, &length| bytes.saturating_mul(length.max(1))) > MAX_BYTES {
        return Err(format!("a {kind} array of shape {shape:?} is past the limit of {MAX_BYTES} bytes").into());
    }
    Ok(output.push(kind, shape))
}

pub(crate) fn one_hot(input: Tensor<'_>, classes: usize, smoothing: f64, output: &mut Column) -> Result<(), Cause> {
    let dtype = number_type(&input)?;
    if dtype.is_float() || dtype == DType::Bool {
        return Err(format!("it needs integer labels but got {dtype}; put TypeCast first").into());
    }
    let mut shape: Shape = input.shape.iter().copied().filter(|&length| length != 1).collect();
    if shape.len() > 1 {
        return Err(format!("it needs one label or a list of them but got the shape {:?}", input.shape).into());
    }
    shape.push(classes);
    with_element!(dtype, T => {
        let labels = input.bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>);
        if let Some(label) = labels.clone().find(|&label| !(0..classes as i64).contains(&label.to_i64())) {
            return Err(format!("the label {label} is not from 0 to {}; check num_classes", classes - 1).into());
        }
        let labels = labels.map(|label| label.to_i64() as usize);
        if smoothing == 0.0 {
            mark(labels, classes, [T::cast(0), T::cast(1)], push(output, dtype.into(), &shape)?);
        } else {
            if labels.len() > 1 {
                crate::Correction::SeveralLabels.note();
            }
            let share = smoothing / classes as f64;
            mark(labels, classes, [share, 1.0 - smoothing + share], push(output, DType::Float64.into(), &shape)?);
        }
    });
    Ok(())
}

fn mark<T: Scalar>(labels: impl Iterator<Item = usize>, classes: usize, [off, on]: [T; 2], target: &mut [u8]) {
    for (row, label) in target.chunks_exact_mut(classes * size_of::<T>()).zip(labels) {
        let row = bytemuck::cast_slice_mut(row);
        row.fill(off);
        row[label] = on;
    }
}

pub(crate) fn pad_end(
    input: Tensor<'_>,
    lengths: &[Option<usize>],
    value: Option<&PadValue>,
    output: &mut Column,
) -> Result<(), Cause> {
    let (kind, fill) = padding_element(input.kind, value)?;
    if input.shape.is_empty() {
        output.push_copy(input);
        return Ok(());
    }
    if lengths.len() != input.shape.len() {
        return Err(format!("pad_shape has {} axes but the shape is {:?}", lengths.len(), input.shape).into());
    }
    let shape: Shape = lengths.iter().zip(input.shape).map(|(length, &old)| length.unwrap_or(old)).collect();
    let target = push(output, kind, &shape)?;
    if !target.is_empty() {
        repeat(&fill, target);
        copy_corner(input.bytes, input.shape, target, &shape);
    }
    Ok(())
}

/// A value, by default zero, as one element of an array of this kind. A long string widens the kind.
pub(crate) fn element(kind: Kind, value: Option<&PadValue>) -> Result<(Kind, Vec<u8>), Cause> {
    let (kind, mut bytes) = match (kind, value) {
        (Kind::Object, _) => return Err("it needs an array but got an object".into()),
        (kind, None) => (kind, Vec::new()),
        (Kind::Number(dtype), Some(&PadValue::Int(value))) => (kind, element_bytes(value, dtype)),
        (Kind::Number(dtype), Some(&PadValue::Float(value))) => (kind, element_bytes(value, dtype)),
        (Kind::Bytes(width), Some(PadValue::Bytes(value))) => (Kind::Bytes(width.max(value.len())), value.clone()),
        (Kind::Text(width), Some(PadValue::Text(value))) => {
            let bytes: Vec<u8> = value.chars().flat_map(|character| u32::from(character).to_ne_bytes()).collect();
            (Kind::Text(width.max(bytes.len() / 4)), bytes)
        }
        (Kind::Text(_), Some(PadValue::Bytes(value))) if str::from_utf8(value).is_ok() => {
            return element(kind, Some(&PadValue::Text(String::from_utf8_lossy(value).into())));
        }
        (kind, Some(value)) => return Err(format!("an array of {kind} cannot hold {value:?}").into()),
    };
    bytes.resize(kind.size(), 0);
    Ok((kind, bytes))
}

/// The bytes of one element of padding, by default zero, and the kind that the padded array needs: a long string
/// widens it. A number that an integer type cannot hold is an error, since -100 would wrap to a real label.
pub fn padding_element(kind: Kind, value: Option<&PadValue>) -> Result<(Kind, Vec<u8>), Cause> {
    let (kind, bytes) = element(kind, value)?;
    let (dtype, wanted) = match (kind, value) {
        (Kind::Number(dtype), Some(&PadValue::Int(value))) => (dtype, value as f64),
        (Kind::Number(dtype), Some(&PadValue::Float(value))) => (dtype, value.trunc()),
        _ => return Ok((kind, bytes)),
    };
    let held = with_element!(dtype, T => Scalar::to_f64(bytemuck::pod_read_unaligned::<T>(&bytes)));
    if dtype.is_float() || dtype == DType::Bool || held == wanted {
        return Ok((kind, bytes));
    }
    Err(format!("{dtype} has no value {wanted}; cast the array to a type that has, or pad with another value").into())
}

/// Fills `target` with copies of an element.
pub fn repeat(element: &[u8], target: &mut [u8]) {
    let mut filled = element.len().min(target.len());
    target[..filled].copy_from_slice(&element[..filled]);
    while 0 < filled && filled < target.len() {
        target.copy_within(..filled.min(target.len() - filled), filled);
        filled *= 2;
    }
}

/// Copies the elements that both shapes have. Those of `target` may be wider, and then end in zeros.
pub fn copy_corner(source: &[u8], from: &[usize], target: &mut [u8], to: &[usize]) {
    let (Some(&old), Some(&new)) = (from.first(), to.first()) else {
        target[..source.len()].copy_from_slice(source);
        return target[source.len()..].fill(0);
    };
    if old == 0 {
        return;
    }
    let source_step = source.len() / old;
    let target_step = target.len() / new;
    if source_step == target_step && from[1..] == to[1..] {
        let common = source.len().min(target.len());
        return target[..common].copy_from_slice(&source[..common]);
    }
    for (index, part) in target.chunks_exact_mut(target_step).take(old).enumerate() {
        copy_corner(&source[index * source_step..][..source_step], &from[1..], part, &to[1..]);
    }
}

/// Positions along one axis.
enum Positions<'a> {
    Listed(&'a [i64]),
    Spaced { start: i64, step: i64, count: usize },
}

impl<'a> Positions<'a> {
    fn new(selection: &'a Selection, length: usize) -> Result<Self, Cause> {
        let length = length as i64;
        match *selection {
            Selection::Indices(ref indices) => match indices.iter().find(|index| !(-length..length).contains(index)) {
                Some(index) => Err(format!("the index {index} is outside an axis of length {length}").into()),
                None => Ok(Self::Listed(indices)),
            },
            Selection::Range { start, stop, step } => {
                let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
                let place = |end: i64| if end < 0 { end + length } else { end }.clamp(low, high);
                let (first, last) = if step > 0 { (low, high) } else { (high, low) };
                let start = start.map_or(first, place);
                let stop = stop.map_or(last, place);
                let count = (((stop - start) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs()) as usize;
                Ok(Self::Spaced { start, step, count })
            }
        }
    }

    fn count(&self) -> usize {
        match *self {
            Self::Listed(indices) => indices.len(),
            Self::Spaced { count, .. } => count,
        }
    }

    fn get(&self, index: usize, length: usize) -> usize {
        match *self {
            Self::Listed(indices) => indices[index].rem_euclid(length as i64) as usize,
            Self::Spaced { start, step, .. } => (start + step * index as i64) as usize,
        }
    }
}

pub(crate) fn slice(input: Tensor<'_>, selections: &[Selection], output: &mut Column) -> Result<(), Cause> {
    if input.kind == Kind::Object || selections.len() > input.shape.len() {
        let count = selections.len();
        let Tensor { kind, shape, .. } = input;
        return Err(format!("it needs an array of at least {count} axes but got {kind} of shape {shape:?}").into());
    }
    let axes = selections.iter().zip(input.shape).map(|(selection, &length)| Positions::new(selection, length));
    let axes = axes.collect::<Result<smallvec::SmallVec<[_; 4]>, _>>()?;
    let shape: Shape = axes.iter().map(Positions::count).chain(input.shape[axes.len()..].iter().copied()).collect();
    let target = push(output, input.kind, &shape)?;
    if !target.is_empty() {
        gather(input.bytes, input.shape, &axes, target);
    }
    Ok(())
}

fn gather(source: &[u8], shape: &[usize], axes: &[Positions<'_>], target: &mut [u8]) {
    let Some((axis, inner)) = axes.split_first() else { return target.copy_from_slice(source) };
    let step = source.len() / shape[0];
    if let (Positions::Spaced { start, step: 1, .. }, []) = (axis, inner) {
        return target.copy_from_slice(&source[*start as usize * step..][..target.len()]);
    }
    for (index, part) in target.chunks_exact_mut(target.len() / axis.count()).enumerate() {
        gather(&source[axis.get(index, shape[0]) * step..][..step], &shape[1..], inner, part);
    }
}
