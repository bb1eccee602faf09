//! The step of a conversion that puts ids and labels in the place of a chat's columns.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, OnceLock};

use mindrecord::{DType, FieldType, pool};
use minijinja::Value;

use super::forms::{self, Chat, Columns, Example};
use super::lengths::ChatLengths;
use super::model::Model;
use super::{ChatEncoder, Encoded, IGNORED, Refusal};
use crate::steps::RowStep;
use crate::table::{Cells, Column, INPUT_IDS, Place, Reading, RowSink, datum};
use crate::tokens::Tokenizer;
use crate::{ConvertOptions, Datum, Error, Result, Spelling, TrainOn};

/// The columns of ids and of labels: of a single chat, and of the two sides of a pair.
const SINGLE: [[&str; 2]; 1] = [[INPUT_IDS, "labels"]];
const PAIR: [[&str; 2]; 2] = [["chosen_input_ids", "chosen_labels"], ["rejected_input_ids", "rejected_labels"]];
const TYPES: [DType; 2] = [DType::Int32, DType::Int64];

pub(in crate::tokens) struct ChatStep {
    encoder: ChatEncoder,
    /// The column that the user has named as that of the chats.
    chosen: Option<String>,
    spelling: Spelling,
    /// Whether the rows are pairs, once any has been seen.
    are_pairs: OnceLock<bool>,
    lengths: Mutex<ChatLengths>,
}

impl ChatStep {
    /// The step, if the options ask for it.
    pub fn open(options: &ConvertOptions) -> Result<Option<Self>> {
        let settings = &options.tokens;
        let spelling = options.spelling;
        let Some(path) = settings.checked_path(spelling)?.filter(|_| settings.chat) else { return Ok(None) };
        let tokenizer =
            Tokenizer::load(path)?.ending_with(settings.end_token.as_deref().filter(|end| !end.is_empty()))?;
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
        let encoder = ChatEncoder {
            model: Model::open(folder, &tokenizer, options)?,
            tokenizer,
            train_on: settings.train_on.unwrap_or(TrainOn::Answers),
            end_token: settings.end_token.clone(),
        };
        let chosen = settings.text_column.clone();
        Ok(Some(Self { encoder, chosen, spelling, are_pairs: OnceLock::new(), lengths: Mutex::default() }))
    }

    fn lengths(&self) -> MutexGuard<'_, ChatLengths> {
        pool::lock(&self.lengths)
    }

    /// The chat column that `column` is or belongs to. A stored dataset has a dotted column for each member.
    fn root<'a>(&self, column: &'a str) -> Option<&'a str> {
        let parent = column.split('.').next().unwrap_or(column);
        let is_chosen = self.chosen.as_deref() == Some(column);
        if is_chosen { Some(column) } else { forms::known(parent) }
    }

    /// The error, and whether it concerns only this row.
    fn explain(&self, refusal: Refusal, chat: &Chat, place: Place<'_>) -> (Error, bool) {
        let template = &self.encoder.template(chat).name;
        let spelling = self.spelling;
        match refusal {
            Refusal::Chat(reason) => (Error::input(place, reason), true),
            Refusal::Turns(reason) => {
                let advice = format!(
                    "name a template that has {{% generation %}} around each answer with {}, or learn all tokens with \
                     {}",
                    spelling.name("chat_template"),
                    spelling.with("train_on", "all")
                );
                (
                    Error::input(
                        place,
                        format!("the answers cannot be found in the rendered chat: {reason} ({advice})"),
                    ),
                    true,
                )
            }
            Refusal::NoEnd => {
                let token = self.encoder.model.stop_tokens.first().map_or("</s>", String::as_str);
                let reason = format!(
                    "the template puts no end token after the answer at {place}, so a model would never learn to \
                     stop; add the model's own, as with {}, or go without with {}",
                    spelling.with("end_token", token),
                    spelling.with("end_token", "")
                );
                (Error::input(template, reason), false)
            }
            Refusal::Runaway => (
                Error::input(template, format!("the template was stopped at {place}, because it did not finish")),
                false,
            ),
        }
    }
}

impl RowStep for ChatStep {
    fn takes(&self, column: &str) -> bool {
        self.root(column).is_some()
    }

    fn gives(&self, column: &str) -> bool {
        SINGLE.iter().chain(&PAIR).flatten().any(|name| *name == column)
    }

    fn wrap<'s>(&'s self, next: &'s mut dyn RowSink) -> Box<dyn RowSink + 's> {
        let slots = HashMap::new();
        Box::new(ChatSink {
            step: self,
            next,
            columns: Vec::new(),
            slots,
            made: Vec::new(),
            lengths: ChatLengths::default(),
        })
    }

    fn begin_pass(&self) {
        *self.lengths() = ChatLengths::default();
    }

    fn notices(&self) -> Vec<String> {
        self.lengths().describe(self.encoder.model.max_length).into_iter().collect()
    }
}

enum Incoming {
    /// It goes on under this number.
    Other(usize),
    /// It may be part of the chat. If a row shows that it is not, it goes on like any other.
    Taken(Column),
}

struct ChatSink<'s> {
    step: &'s ChatStep,
    next: &'s mut dyn RowSink,
    columns: Vec<Incoming>,
    slots: HashMap<String, usize>,
    /// The numbers of the columns of ids and labels, once they are declared.
    made: Vec<Option<usize>>,
    lengths: ChatLengths,
}

impl ChatSink<'_> {
    /// The chats of a row, and the cells that they leave.
    fn read<'d>(&mut self, cells: &mut Cells<'d>) -> Result<(Result<Example, String>, Cells<'d>)> {
        let mut found = Columns { cells: Vec::new(), bytes: 0 };
        for (slot, datum) in cells.iter().filter(|(_, datum)| *datum != Datum::Null) {
            let Incoming::Taken(column) = &self.columns[*slot] else { continue };
            let root = self.step.root(&column.name).unwrap_or_default();
            let value = datum.as_text().map_or_else(|| forms::to_value(datum, column.pads_objects), Value::from);
            found.bytes += forms::size(&value);
            let Some(member) = column.name[root.len()..].strip_prefix('.') else {
                found.cells.push((root, value));
                continue;
            };
            let earlier = found.cells.iter().position(|(name, _)| *name == root).map(|at| found.cells.remove(at).1);
            let mut members = earlier.as_ref().map(forms::members).unwrap_or_default();
            members.extend((!forms::is_blank(&value)).then(|| (member.into(), value)));
            found.cells.push((root, Value::from_pairs(members)));
        }
        let example = found.take_example(self.step.chosen.as_deref());

        let mut rest = Vec::with_capacity(cells.len() + 4);
        for (slot, datum) in cells.drain(..) {
            let slot = match &self.columns[slot] {
                Incoming::Other(slot) => Some(*slot),
                Incoming::Taken(column) => {
                    let is_left = found.cells.iter().any(|(name, _)| Some(*name) == self.step.root(&column.name));
                    let is_asked =
                        self.next.reading().options.columns.iter().flatten().any(|name| *name == column.name);
                    // A table that has it in some rows only need not have it at all.
                    let column = || Column { is_optional: true, ..column.clone() };
                    if is_asked || (is_left && example.is_ok()) { self.next.column(&column())? } else { None }
                }
            };
            rest.extend(slot.map(|slot| (slot, datum)));
        }
        Ok((example, rest))
    }

    fn declare(&mut self, is_pair: bool, place: Place<'_>) -> Result<()> {
        if *self.step.are_pairs.get_or_init(|| is_pair) != is_pair {
            return Err(Error::input(
                place,
                "some rows are pairs and others single chats; convert each kind by itself",
            ));
        }
        if self.made.is_empty() {
            let names = if is_pair { &PAIR[..] } else { &SINGLE };
            for (name, dtype) in names.iter().flat_map(|names| names.iter().zip(TYPES)) {
                self.made.push(self.next.column(&Column::field(*name, FieldType::Array(dtype, vec![-1])))?);
            }
        }
        Ok(())
    }
}

fn array(dtype: DType, bytes: &[u8]) -> Datum<'_> {
    datum::view(dtype, &[bytes.len() / dtype.size()], bytes).into()
}

impl RowSink for ChatSink<'_> {
    fn reading(&self) -> &Reading<'_> {
        self.next.reading()
    }

    fn is_writing(&self) -> bool {
        self.next.is_writing()
    }

    fn column(&mut self, column: &Column) -> Result<Option<usize>> {
        if let Some(&slot) = self.slots.get(&column.name) {
            return Ok(Some(slot));
        }
        let incoming = if self.step.takes(&column.name) {
            Some(Incoming::Taken(column.clone()))
        } else if self.step.gives(&column.name) {
            let flag = self.step.spelling.name("columns");
            let name = &column.name;
            if self.reading().options.columns.is_none() {
                let reason =
                    format!("the source has a column {name:?} already; name the other columns to keep with {flag}");
                return Err(Error::Usage(reason));
            }
            None
        } else {
            self.next.column(column)?.map(Incoming::Other)
        };
        let slot = incoming.as_ref().map(|_| self.columns.len());
        self.columns.extend(incoming);
        self.slots.extend(slot.map(|slot| (column.name.clone(), slot)));
        Ok(slot)
    }

    fn row(&mut self, place: Place<'_>, cells: &mut Cells<'_>) -> Result<()> {
        mindrecord::check_interrupt()?;
        let (example, rest) = self.read(cells)?;
        let mut chats = match example {
            Ok(Example::Single(chat)) => vec![chat],
            Ok(Example::Pair(pair)) => pair.into(),
            Err(reason) => return self.next.bad_row(Error::input(place, reason)),
        };
        self.declare(chats.len() == 2, place)?;
        // A pass that only counts the rows must still know which are left out.
        let is_needed = self.is_writing() || self.reading().options.skip_bad;
        let mut encoded = Vec::with_capacity(chats.len());
        for chat in &mut chats {
            match if is_needed { self.step.encoder.encode(chat) } else { Ok(Encoded::default()) } {
                Ok(tokens) => encoded.push(tokens),
                Err(refusal) => {
                    let (error, is_of_row) = self.step.explain(refusal, chat, place);
                    return if is_of_row { self.next.bad_row(error) } else { Err(error) };
                }
            }
        }
        let arrays = encoded.iter().flat_map(|one| {
            [array(TYPES[0], bytemuck::cast_slice(&one.ids)), array(TYPES[1], bytemuck::cast_slice(&one.labels))]
        });
        let mut row: Cells<'_> = rest;
        row.extend(self.made.iter().zip(arrays).filter_map(|(&slot, array)| Some((slot?, array))));
        self.next.row(place, &mut row)?;
        if self.next.has_kept_row() {
            for one in &encoded {
                self.lengths.add(one.ids.len(), one.labels.iter().filter(|&&label| label != IGNORED).count());
            }
            encoded[0].remarks.iter().for_each(|remark| self.next.remark(place, remark));
        }
        Ok(())
    }

    fn bad_row(&mut self, error: Error) -> Result<()> {
        self.next.bad_row(error)
    }

    fn remark(&mut self, place: Place<'_>, text: &str) {
        self.next.remark(place, text);
    }
}

impl Drop for ChatSink<'_> {
    fn drop(&mut self) {
        self.step.lengths().merge(std::mem::take(&mut self.lengths));
    }
}
