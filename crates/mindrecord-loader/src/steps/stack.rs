//! Stacking rows into batches.

use std::ops::Range;

use mindrecord::Shape;
use mindrecord_transforms::{OutOfMemory, PadValue, copy_corner, padding_element, repeat};
use serde::Deserialize;

use crate::plan::Columns;
use crate::{Column, Kind, RowError, Tensor};

/// A padded batch may take this many bytes, so that a mistaken shape is refused and does not exhaust memory.
const MAX_PADDED: usize = 16 << 30;

/// How one column is brought to a common shape: padded at the end of each axis, or cut.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Padding {
    /// The length of each axis. `None`, for one axis or for all, means the batch's largest.
    pub shape: Option<Vec<Option<usize>>>,
    /// What fills the rest, by default zeros or empty strings.
    pub value: Option<PadValue>,
}

/// The padding of each column, by its position.
pub(crate) fn by_column(columns: &Columns, named: &[(String, Padding)]) -> crate::Result<Vec<Option<Padding>>> {
    let mut padding = vec![None; columns.len()];
    for (name, how) in named {
        padding[columns.position(name)?] = Some(how.clone());
    }
    Ok(padding)
}

/// What a spec says of padding. An empty list means all columns, with zeros.
pub(crate) fn named_or_all(columns: &Columns, named: Option<Vec<(String, Padding)>>) -> Vec<(String, Padding)> {
    match named {
        Some(named) if named.is_empty() => {
            columns.names.iter().map(|name| (name.clone(), Padding::default())).collect()
        }
        named => named.unwrap_or_default(),
    }
}

/// Stacks runs of `sizes` tensors. Without padding, tensors that are alike stay where they are.
pub(crate) fn stack(
    mut column: Column,
    sizes: &[usize],
    padding: Option<&Padding>,
    name: &str,
) -> Result<Column, RowError> {
    if padding.is_none() && column.stack_in_place(sizes) {
        return Ok(column);
    }
    let mut stacked = Column::with_capacity(sizes.len());
    let mut start = 0;
    for size in sizes {
        stack_into(&mut stacked, &column, start..start + size, padding)
            .map_err(|(position, reason)| RowError { position, cause: format!("column {name:?} {reason}").into() })?;
        start += size;
    }
    Ok(stacked)
}

/// Copies some of `column`'s tensors into one. Strings and bytes get the width of the widest.
pub(crate) fn stack_into(
    out: &mut Column,
    column: &Column,
    rows: Range<usize>,
    padding: Option<&Padding>,
) -> Result<(), (usize, String)> {
    let first = column.get(rows.start);
    let mut kind = first.kind;
    let mut shape = Shape::from_slice(first.shape);
    for (row, tensor) in rows.clone().map(|row| (row, column.get(row))) {
        let differs = |advice| {
            let [found, expected] = [tensor, first].map(describe);
            Err((row, format!("is {found} here, but {expected} in the batch's first row; {advice}")))
        };
        kind = match (kind, tensor.kind) {
            (Kind::Text(a), Kind::Text(b)) => Kind::Text(a.max(b)),
            (Kind::Bytes(a), Kind::Bytes(b)) => Kind::Bytes(a.max(b)),
            (a, b) if a == b => a,
            _ => return differs("cast the rows to one type first"),
        };
        if tensor.shape.len() != shape.len() {
            return differs("give the rows as many axes first");
        } else if padding.is_none() && tensor.shape != first.shape {
            return differs("resize or pad the rows first, or name the column in padded_batch's pad_info");
        }
        shape.iter_mut().zip(tensor.shape).for_each(|(largest, axis)| *largest = *axis.max(largest));
    }
    if let Some(wanted) =
        padding.and_then(|padding| padding.shape.as_ref()).filter(|wanted| !wanted.is_empty() && !shape.is_empty())
    {
        if wanted.len() != shape.len() {
            return Err((rows.start, format!("has {} axes, but its padded shape {}", shape.len(), wanted.len())));
        }
        shape.iter_mut().zip(wanted).for_each(|(axis, wanted)| *axis = wanted.unwrap_or(*axis));
    }

    let (kind, filler) = match padding.and_then(|padding| padding.value.as_ref()) {
        Some(value) => {
            padding_element(kind, Some(value)).map_err(|cause| (rows.start, format!("cannot be padded: {cause}")))?
        }
        None => (kind, Vec::new()),
    };
    let batch_shape: Shape = std::iter::once(rows.len()).chain(shape.iter().copied()).collect();
    if kind == Kind::Object {
        let objects: Vec<_> = rows.flat_map(|row| column.get(row).objects).cloned().collect();
        out.push_copy(Tensor { kind, shape: &batch_shape, bytes: &[], objects: &objects });
        return Ok(());
    }
    let total = batch_shape.iter().try_fold(kind.size(), |size, axis| size.checked_mul(*axis));
    let Some(total) = total.filter(|&total| total <= MAX_PADDED) else {
        OutOfMemory(format!("a column of shape {batch_shape:?} would pass 16 GiB in one batch")).unwind()
    };
    let target = out.push(kind, &batch_shape);
    if total > 0 {
        match filler.iter().any(|&byte| byte != 0) {
            true => repeat(&filler, target),
            false => target.fill(0),
        }
        for (target, tensor) in target.chunks_exact_mut(total / rows.len()).zip(rows.map(|row| column.get(row))) {
            copy_corner(tensor.bytes, tensor.shape, target, &shape);
        }
    }
    Ok(())
}

fn describe(tensor: Tensor<'_>) -> String {
    format!("{} of shape {:?}", tensor.kind, tensor.shape)
}
