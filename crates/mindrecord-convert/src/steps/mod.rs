//! Steps that change rows on their way from a table to the writer. They run on the workers, before types are inferred.

mod resize;

use std::sync::Arc;

use crate::table::{RowSink, ScanPiece};
use crate::{ConvertOptions, Result, tokens};

pub(crate) trait RowStep: Send + Sync {
    /// Whether it needs this column. Such a column is read even if it is not to be written, and objects in it stay
    /// whole.
    fn takes(&self, column: &str) -> bool;

    /// Whether it makes this column, which is then written even if the user's list of columns lacks it.
    fn gives(&self, _column: &str) -> bool {
        false
    }

    /// The sink for one piece, which passes the changed columns and rows on to `next`.
    fn wrap<'s>(&'s self, next: &'s mut dyn RowSink) -> Box<dyn RowSink + 's>;

    /// Called before each pass over the rows. What it has counted so far no longer holds.
    fn begin_pass(&self) {}

    /// What the user should know of the last pass.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The steps of a conversion, in the order in which rows meet them.
#[derive(Clone, Default)]
pub(crate) struct Steps(Arc<[Box<dyn RowStep>]>);

impl Steps {
    /// The steps that the options ask for.
    pub fn open(options: &ConvertOptions) -> Result<Self> {
        let mut steps: Vec<Box<dyn RowStep>> = Vec::new();
        steps.extend(resize::Resize::open(options)?.map(|step| Box::new(step) as _));
        // It comes last, since it asks which rows were kept.
        steps.extend(tokens::chat_step(options)?);
        Ok(Self(steps.into()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn takes(&self, column: &str) -> bool {
        self.0.iter().any(|step| step.takes(column))
    }

    pub fn gives(&self, column: &str) -> bool {
        self.0.iter().any(|step| step.gives(column))
    }

    pub fn begin_pass(&self) {
        self.0.iter().for_each(|step| step.begin_pass());
    }

    pub fn notices(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|step| step.notices())
    }

    /// Scans a piece through all steps into `sink`.
    pub fn scan(&self, piece: ScanPiece<'_>, sink: &mut dyn RowSink) -> Result<()> {
        fn through(steps: &[Box<dyn RowStep>], piece: ScanPiece<'_>, sink: &mut dyn RowSink) -> Result<()> {
            match steps.split_last() {
                Some((last, before)) => through(before, piece, &mut *last.wrap(sink)),
                None => piece(sink),
            }
        }
        through(&self.0, piece, sink)
    }
}
