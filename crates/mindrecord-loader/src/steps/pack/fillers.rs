//! What is put into each packed column besides its rows. It follows from what the column holds.

use mindrecord::{Cell, DType};

use super::Packing;
use super::end_tokens::EndToken;
use crate::sources::write_number;
use crate::{Error, Result};

/// The label that MindFormers, transformers and PyTorch leave out of the loss.
const IGNORED_LABEL: f64 = -100.0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Tokens,
    Labels,
    /// Labels if another column holds the tokens, and otherwise the tokens themselves.
    Targets,
    /// Says how much each token counts in the loss.
    LossMask,
    /// Says something else of each token, which also holds for an end token after it.
    Mask,
    Unknown,
}

impl Role {
    fn of(name: &str) -> Self {
        let name = name.to_lowercase();
        let ends_with = |endings: &[&str]| {
            let is_word = |start: &str| start.is_empty() || start.ends_with('_');
            endings.iter().any(|ending| name.strip_suffix(ending).is_some_and(is_word))
        };
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let loss_masks =
            ["label_mask", "labels_mask", "target_mask", "targets_mask", "completion_mask", "assistant_mask"];
        if has(&["loss", "weight"]) || has(&loss_masks) {
            Self::LossMask
        } else if has(&["mask", "type_ids", "segment_ids"]) {
            Self::Mask
        } else if ends_with(&["labels", "label", "label_ids"]) {
            Self::Labels
        } else if ends_with(&["targets", "target", "target_ids"]) {
            Self::Targets
        } else if ends_with(&["input_ids", "token_ids", "tokens"]) {
            Self::Tokens
        } else {
            Self::Unknown
        }
    }
}

/// What follows each row.
pub(super) enum Ending {
    Nothing,
    Value(Vec<u8>),
    /// This, unless the row is empty or ends with padding.
    ValueUnlessIgnored(Vec<u8>),
    LastValue,
}

/// Each value is an element's bytes.
pub(super) struct Fillers {
    role: Role,
    pub stored: DType,
    /// Wider than the stored type, if that cannot hold the ignored label.
    pub packed: DType,
    pub pad: Vec<u8>,
    pub ending: Ending,
    pub masks_first: bool,
}

/// The fillers of each column, given its stored type.
pub(super) fn fillers(packing: &Packing, types: &[DType]) -> Result<Vec<Fillers>> {
    let mut roles: Vec<Role> = packing.columns.iter().map(|name| Role::of(name)).collect();
    let first = |wanted| roles.iter().position(|&role| role == wanted);
    if let Some(tokens) = first(Role::Tokens).or(first(Role::Unknown)).or(first(Role::Targets)) {
        roles[tokens] = Role::Tokens;
    }
    for (role, dtype) in roles.iter_mut().zip(types).filter(|(role, _)| **role == Role::Targets) {
        // Floats are for a regression, whose loss ignores no value.
        *role = if dtype.is_float() { Role::Unknown } else { Role::Labels };
    }
    (packing.columns.iter().zip(roles).zip(types))
        .map(|((name, role), &stored)| Fillers::new(packing, name, role, stored))
        .collect()
}

/// What is put after the rows in the first column of tokens, if anything is.
pub(super) fn end_token(fillers: &[Fillers]) -> Option<EndToken<'_>> {
    let column = fillers.iter().position(|fillers| fillers.role == Role::Tokens)?;
    let Ending::Value(bytes) = &fillers[column].ending else { return None };
    Some(EndToken { column, bytes })
}

impl Fillers {
    fn new(packing: &Packing, name: &str, role: Role, stored: DType) -> Result<Self> {
        // A token goes only into a column of tokens, and integers of another name may or may not be such.
        let token = |setting: &str, token: f64| match role {
            Role::Tokens => Ok(token),
            Role::Unknown if token != 0.0 && !stored.is_float() && stored != DType::Bool => Err(Error::Plan(format!(
                "pack cannot tell whether column {name:?} holds tokens; give {setting} as a dict, with a value for each column"
            ))),
            _ => Ok(0.0),
        };
        let pad = match (packing.pad.get(name), role) {
            (Some(&pad), _) => pad,
            (None, Role::Labels) => IGNORED_LABEL,
            (None, _) => token("pad", packing.pad_token)?,
        };
        let packed = match stored {
            DType::Bool | DType::UInt8 | DType::UInt16 if role == Role::Labels && pad < 0.0 => DType::Int32,
            DType::UInt32 | DType::UInt64 if role == Role::Labels && pad < 0.0 => DType::Int64,
            _ => stored,
        };
        let element = |number| element(number, packed, name);
        let ending = match (packing.eos.get(name), packing.eos_token, role) {
            (Some(&eos), ..) => Ending::Value(element(eos)?),
            (None, None, _) => Ending::Nothing,
            (None, Some(eos), Role::Labels) => Ending::ValueUnlessIgnored(element(eos)?),
            (None, Some(_), Role::LossMask | Role::Mask) => Ending::LastValue,
            (None, Some(eos), _) => Ending::Value(element(token("eos", eos)?)?),
        };
        let is_target = matches!(role, Role::Labels | Role::LossMask);
        let masks_first = match &packing.mask_first {
            Some(named) => named.iter().any(|other| other == name) || (is_target && !named.is_empty()),
            None => is_target,
        };
        Ok(Self { role, stored, packed, pad: element(pad)?, ending, masks_first })
    }
}

/// A number as an element of a column.
fn element(number: f64, dtype: DType, column: &str) -> Result<Vec<u8>> {
    let values = 256f64.powi(dtype.size() as i32);
    let range = match dtype {
        DType::Bool => 0.0..2.0,
        DType::UInt8 | DType::UInt16 | DType::UInt32 => 0.0..values,
        _ if dtype.size() < 8 => -values / 2.0..values / 2.0,
        // Beyond this a float stands for several integers.
        _ => -2f64.powi(53)..2f64.powi(53),
    };
    if !(dtype.is_float() || (range.contains(&number) && number.fract() == 0.0)) {
        return Err(Error::Plan(format!(
            "column {column:?} holds {dtype}, which has no value {number}; choose another, or store a wider type"
        )));
    }
    let mut bytes = vec![0; dtype.size()];
    write_number(if dtype.is_float() { Cell::Float(number) } else { Cell::Int(number as i64) }, dtype, &mut bytes);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_what_a_column_holds() {
        for (role, names) in [
            (Role::Tokens, &["input_ids", "chosen_input_ids", "tokens"][..]),
            (Role::Labels, &["labels", "Label", "rejected_labels", "label_ids"]),
            (Role::Targets, &["targets", "target_ids", "lm_target"]),
            (Role::LossMask, &["loss_mask", "target_mask", "completion_mask", "assistant_masks", "label_weights"]),
            (Role::Mask, &["attention_mask", "input_mask", "token_type_ids"]),
            (Role::Unknown, &["text", "relabel", "ner_tags"]),
        ] {
            names.iter().for_each(|name| assert_eq!(Role::of(name), role, "{name}"));
        }
    }
}
