//! Columns of tensors, laid out as NumPy lays them out.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use mindrecord::{DType, Element, Shape};

use crate::buffer::{Buffer, Memory};

/// A value that the loader only passes along, such as a Python dictionary.
pub type Object = Arc<dyn Any + Send + Sync>;

/// A column guesses its full size from its first tensors, but trusts the guess only up to this many bytes.
const MAX_GUESS: usize = 1 << 30;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Numbers or truth values.
    Number(DType),
    /// Text of this many characters each, as UTF-32, padded with zeros.
    Text(usize),
    /// Byte strings of this length each, padded with zeros.
    Bytes(usize),
    /// [`Object`]s.
    Object,
}

impl Kind {
    /// Bytes per element.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::Number(dtype) => dtype.size(),
            Self::Text(width) => 4 * width,
            Self::Bytes(width) => width,
            Self::Object => 0,
        }
    }

    #[inline]
    fn alignment(self) -> usize {
        match self {
            Self::Number(dtype) => dtype.size(),
            Self::Text(_) => 4,
            Self::Bytes(_) | Self::Object => 1,
        }
    }
}

impl From<DType> for Kind {
    fn from(dtype: DType) -> Self {
        Self::Number(dtype)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Number(dtype) => dtype.name(),
            Self::Text(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Object => "object",
        })
    }
}

/// A borrowed array in row-major order: one column of one row, or of one batch.
#[derive(Clone, Copy, Debug)]
pub struct Tensor<'a> {
    /// The type of the elements.
    pub kind: Kind,
    /// The length of each axis.
    pub shape: &'a [usize],
    /// The elements, aligned for their type.
    pub bytes: &'a [u8],
    /// The elements, if they are of [`Kind::Object`].
    pub objects: &'a [Object],
}

impl<'a> Tensor<'a> {
    /// A tensor over numbers. `shape` must multiply to their count.
    pub fn new<T: Element>(shape: &'a [usize], elements: &'a [T]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), elements.len(), "the shape does not match the elements");
        Self { kind: T::DTYPE.into(), shape, bytes: bytemuck::cast_slice(elements), objects: &[] }
    }

    /// The elements, if they are of type `T`.
    pub fn elements<T: Element>(&self) -> Option<&'a [T]> {
        (self.kind == Kind::Number(T::DTYPE)).then(|| bytemuck::try_cast_slice(self.bytes).ok()).flatten()
    }

    /// The text, if the tensor is one string.
    pub fn text(&self) -> Option<String> {
        let single = matches!(self.kind, Kind::Text(_)) && self.shape.iter().all(|&axis| axis == 1);
        let characters = self.bytes.chunks_exact(4).map(bytemuck::pod_read_unaligned).map(char::from_u32);
        single.then(|| characters.collect()).flatten()
    }
}

#[derive(Clone)]
struct Cell {
    kind: Kind,
    shape: Shape,
    /// In the buffer, or among the objects.
    span: std::ops::Range<usize>,
}

/// The tensors of one column for a run of rows, back to back in one buffer.
///
/// Tensors of one type and shape therefore lie just as a batch of them does, and batching copies nothing.
#[derive(Default)]
pub struct Column {
    cells: Vec<Cell>,
    buffer: Buffer,
    used: usize,
    objects: Vec<Object>,
    expected: usize,
}

impl Column {
    /// An empty column that will get about `rows` tensors.
    pub fn with_capacity(rows: usize) -> Self {
        Self { cells: Vec::with_capacity(rows), expected: rows, ..Self::default() }
    }

    /// The number of tensors.
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Whether there are no tensors.
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// The tensor at `row`, which must be below [`len`](Self::len).
    #[inline]
    pub fn get(&self, row: usize) -> Tensor<'_> {
        let Cell { kind, shape, span } = &self.cells[row];
        match kind {
            Kind::Object => Tensor { kind: *kind, shape, bytes: &[], objects: &self.objects[span.clone()] },
            _ => Tensor { kind: *kind, shape, bytes: &self.buffer.bytes()[span.clone()], objects: &[] },
        }
    }

    /// The kind and shape of the tensor at `row`, and its distance from [`as_mut_ptr`](Self::as_mut_ptr).
    #[inline]
    pub fn layout(&self, row: usize) -> (Kind, &[usize], usize) {
        let Cell { kind, shape, span } = &self.cells[row];
        (*kind, shape, span.start)
    }

    /// The start of the memory, for handing it to another library. It is valid until the column changes.
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.buffer.bytes_mut().as_mut_ptr()
    }

    /// Every tensor in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Tensor<'_>> + Clone {
        (0..self.len()).map(|row| self.get(row))
    }

    /// Adds a tensor and returns its bytes, aligned. They hold old contents: **fill all of them**.
    /// If memory runs out it unwinds with an [`OutOfMemory`](crate::OutOfMemory).
    #[inline]
    pub fn push(&mut self, kind: impl Into<Kind>, shape: &[usize]) -> &mut [u8] {
        let kind = kind.into();
        let start = self.used.next_multiple_of(kind.alignment());
        let end = start + kind.size() * shape.iter().product::<usize>();
        if end > self.buffer.capacity() {
            self.make_room(end);
        }
        let shape = if shape.is_empty() { Shape::new() } else { Shape::from_slice(shape) };
        self.cells.push(Cell { kind, shape, span: start..end });
        self.used = end;
        &mut self.buffer.bytes_mut()[start..end]
    }

    /// As [`push`](Self::push), with the elements typed.
    pub fn push_elements<T: Element>(&mut self, shape: &[usize]) -> &mut [T] {
        bytemuck::try_cast_slice_mut(self.push(T::DTYPE, shape)).expect("push aligns for the type")
    }

    /// Adds one string, as a tensor with no axes.
    pub fn push_text(&mut self, text: &str) {
        let slots = self.push(Kind::Text(text.chars().count()), &[]).chunks_exact_mut(4);
        slots.zip(text.chars()).for_each(|(slot, c)| slot.copy_from_slice(&u32::from(c).to_ne_bytes()));
    }

    /// Adds a copy of `tensor`.
    pub fn push_copy(&mut self, tensor: Tensor<'_>) {
        if tensor.kind == Kind::Object {
            let span = self.objects.len()..self.objects.len() + tensor.objects.len();
            self.objects.extend_from_slice(tensor.objects);
            self.cells.push(Cell { kind: Kind::Object, shape: Shape::from_slice(tensor.shape), span });
        } else {
            self.push(tensor.kind, tensor.shape).copy_from_slice(tensor.bytes);
        }
    }

    /// Removes every tensor, and takes memory in which the next ones may lie already. See [`adopt`](Self::adopt).
    pub fn borrow_from(&mut self, memory: Box<dyn Memory>) {
        self.clear();
        self.buffer = Buffer::default();
        self.buffer.lent = Some(memory);
    }

    /// Whether its memory is borrowed.
    #[inline]
    pub fn is_borrowing(&self) -> bool {
        self.buffer.lent.is_some()
    }

    /// Adds a tensor without a copy, if it lies in borrowed memory just where the next one belongs.
    #[inline]
    pub fn adopt(&mut self, Tensor { kind, shape, bytes, .. }: Tensor<'_>) -> bool {
        let Some(lent) = &self.buffer.lent else { return false };
        let start = self.used.next_multiple_of(kind.alignment());
        let span = start..start + kind.size() * shape.iter().product::<usize>();
        let is_there =
            kind != Kind::Object && lent.bytes().get(span.clone()).is_some_and(|own| std::ptr::eq(own, bytes));
        if is_there {
            self.used = span.end;
            self.cells.push(Cell { kind, shape: Shape::from_slice(shape), span });
        }
        is_there
    }

    /// Removes every tensor and keeps the memory.
    pub fn clear(&mut self) {
        self.cells.clear();
        self.objects.clear();
        self.used = 0;
    }

    /// A column with a copy of some of the tensors.
    pub fn copy(&self, rows: std::ops::Range<usize>) -> Self {
        let mut copied = Self::with_capacity(rows.len());
        rows.for_each(|row| copied.push_copy(self.get(row)));
        copied
    }

    /// The bytes that the tensors take.
    pub fn size(&self) -> usize {
        self.used
    }

    /// Turns runs of `sizes` tensors into one tensor each, in place, if each run has one type and shape.
    /// The sizes must be above 0, and add up to the tensors.
    pub fn stack_in_place(&mut self, sizes: &[usize]) -> bool {
        let mut stacked = Vec::with_capacity(sizes.len());
        let mut rest = self.cells.as_slice();
        for &size in sizes {
            let run = rest.split_off(..size).expect("the sizes add up to the rows");
            let first = &run[0];
            let last = &run[size - 1];
            if run.iter().any(|cell| cell.kind != first.kind || !cell.shape.iter().eq(&first.shape)) {
                return false;
            }
            let shape = std::iter::once(size).chain(first.shape.iter().copied()).collect();
            stacked.push(Cell { kind: first.kind, shape, span: first.span.start..last.span.end });
        }
        self.cells = stacked;
        true
    }

    #[cold]
    fn make_room(&mut self, needed: usize) {
        let rows = self.cells.len() + 1;
        let guess = (needed.div_ceil(rows) * self.expected).min(MAX_GUESS);
        // A second guess means that sizes vary, so it gets slack.
        let capacity = if self.used == 0 { guess.max(needed) } else { guess.max(needed) / 2 * 3 + 8 };
        self.buffer.grow(capacity, needed, self.used);
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|tensor| format!("{}{:?}", tensor.kind, tensor.shape))).finish()
    }
}
