//! Arrow's tensors of a fixed shape, which it holds as flat lists.

use arrow_schema::{DataType, Field};
use mindrecord::Value;

use crate::Datum;
use crate::table::datum;

pub(super) struct Tensor {
    /// As the user sees it, after any permutation.
    pub shape: Vec<usize>,
    /// How far apart the elements along each of those axes lie, unless they lie in that very order.
    strides: Option<Vec<usize>>,
}

impl Tensor {
    pub fn of(field: &Field) -> Option<Self> {
        let &DataType::FixedSizeList(_, size) = field.data_type() else { return None };
        field.extension_type_name().filter(|&name| name == "arrow.fixed_shape_tensor")?;
        let about: serde_json::Value = serde_json::from_str(field.extension_type_metadata()?).ok()?;
        let stored: Vec<usize> = serde_json::from_value(about["shape"].clone()).ok()?;
        if size == 0 || stored.iter().try_fold(1usize, |count, &axis| count.checked_mul(axis)) != Some(size as usize) {
            return None;
        }
        let order: Option<Vec<usize>> = serde_json::from_value(about["permutation"].clone()).ok()?;
        let order = order.unwrap_or_else(|| (0..stored.len()).collect());
        if order.len() != stored.len() || !(0..stored.len()).all(|axis| order.contains(&axis)) {
            return None;
        }
        let strides = order.iter().map(|&axis| stored[axis + 1..].iter().product());
        let strides = (!order.is_sorted()).then(|| strides.collect());
        Some(Self { shape: order.iter().map(|&axis| stored[axis]).collect(), strides })
    }

    /// Where the element lies that comes at this position in the order of [`shape`](Self::shape).
    fn source(&self, mut position: usize) -> usize {
        let Some(strides) = &self.strides else { return position };
        let offsets = self.shape.iter().zip(strides).rev().map(|(length, stride)| {
            let index = position % length;
            position /= length;
            index * stride
        });
        offsets.sum()
    }

    pub fn arrange<'a>(&self, flat: Datum<'a>) -> Datum<'a> {
        match flat {
            Datum::Value(Value::Array(flat)) if flat.shape().len() == 1 => {
                let size = flat.dtype().size();
                let bytes = flat.bytes();
                let arranged = match self.strides {
                    None => bytes.to_vec(),
                    Some(_) => {
                        (0..flat.len()).flat_map(|at| &bytes[self.source(at) * size..][..size]).copied().collect()
                    }
                };
                datum::view(flat.dtype(), &self.shape, arranged).into()
            }
            Datum::List(items) => nest(&mut (0..items.len()).map(|at| items[self.source(at)].clone()), &self.shape),
            other => other,
        }
    }
}

fn nest<'b>(items: &mut impl Iterator<Item = Datum<'b>>, shape: &[usize]) -> Datum<'b> {
    match shape {
        [] => items.next().unwrap_or(Datum::Null),
        [length, inner @ ..] => Datum::List((0..*length).map(|_| nest(items, inner)).collect()),
    }
}
