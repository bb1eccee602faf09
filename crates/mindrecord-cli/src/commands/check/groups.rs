//! Puts rows with the same content into groups, and says what is wrong with each row of a group.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use mindrecord::pool;

use super::likeness::are_alike;
use super::neighbours::candidates;
use super::survey::{Digests, Input, Photo, RowId, Survey};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    Undecodable,
    Leak,
    Conflict,
    Duplicate,
    NearDuplicate,
}

/// A row that should go.
pub struct Finding {
    pub problem: Problem,
    pub id: RowId,
    /// The row with its content that stays.
    pub other: Option<RowId>,
    /// Whether the two have the same bytes, and not only the same picture.
    pub is_exact: bool,
    pub labels_differ: bool,
    /// Why it cannot be decoded.
    pub reason: Option<String>,
}

/// For each of some photos, the first of its `candidates` that a close look confirms.
fn confirm(
    inputs: &[Input],
    survey: &Survey,
    photos: &[&Photo],
    candidates: &[(usize, Vec<usize>)],
    mut progress: impl FnMut(u64),
) -> Result<Vec<Option<usize>>> {
    let read = |photo: &Photo| {
        let id = survey.rows[photo.row].id;
        inputs[id.input].reader.get(id.row).map(|row| row.into_values().swap_remove(photo.field))
    };
    let first_alike = |(own, others): &(usize, Vec<usize>)| {
        let file = read(photos[*own])?;
        for &other in others {
            let other_file = read(photos[other])?;
            let files = [&file, &other_file].map(|file| file.as_bytes().unwrap_or_default());
            if are_alike([&photos[*own].sketch, &photos[other].sketch], files) {
                return Ok(Some(other));
            }
        }
        Ok(None)
    };
    Ok(pool::map(candidates, pool::cores(), first_alike, |done| progress(done as u64))?)
}

/// For each row, the first row that has the same content, which may be itself.
fn originals(inputs: &[Input], survey: &Survey, mut progress: impl FnMut(u64, u64)) -> Result<Vec<usize>> {
    let mut firsts = HashMap::with_capacity(survey.rows.len());
    let mut originals: Vec<_> =
        survey.rows.iter().zip(0..).map(|(row, at)| *firsts.entry(row.content).or_insert(at)).collect();
    drop(firsts);

    let photos: Vec<_> = survey.photos.iter().filter(|photo| originals[photo.row] == photo.row).collect();
    let near = candidates(&photos)?.into_iter().map(|near| near.into_iter().map(|(_, at)| at).collect::<Vec<_>>());
    let near: Vec<_> = near.enumerate().filter(|(_, near)| !near.is_empty()).collect();
    let parents = confirm(inputs, survey, &photos, &near, |done| progress(done, near.len() as u64))?;
    let links: Vec<_> = near.iter().zip(parents).filter_map(|((own, _), parent)| Some((*own, parent?))).collect();

    // Each frame of a film is like the one before it. So a copy of a copy must also be like the first of its chain.
    let mut roots: Vec<_> = (0..photos.len()).collect();
    links.iter().for_each(|&(own, parent)| roots[own] = roots[parent]);
    let distant = links.iter().filter(|&&(own, parent)| roots[own] != parent).map(|&(own, _)| (own, vec![roots[own]]));
    let distant: Vec<_> = distant.collect();
    let confirmed = confirm(inputs, survey, &photos, &distant, |done| progress(done, distant.len() as u64))?;
    let confirmed: HashMap<_, _> = distant.iter().map(|(own, _)| *own).zip(confirmed).collect();
    for (own, parent) in links {
        let original = photos[confirmed.get(&own).copied().flatten().unwrap_or(parent)].row;
        if originals[original] == original {
            originals[photos[own].row] = original;
        }
    }
    // The exact copies of a photo follow it.
    (0..originals.len()).for_each(|at| originals[at] = originals[originals[at]]);
    Ok(originals)
}

/// The row to keep: one with the commonest label, then the largest photo, then the first.
fn best<'a>(rows: &[&'a Digests]) -> &'a Digests {
    let mut votes = HashMap::new();
    rows.iter().for_each(|row| *votes.entry(row.labels).or_insert(0) += 1);
    rows.iter().min_by_key(|row| (Reverse((votes[&row.labels], row.pixels)), row.id)).expect("a group has rows")
}

/// All that is wrong, by row. Content that several inputs have stays in the last of them.
pub fn findings(inputs: &[Input], survey: &Survey, progress: impl FnMut(u64, u64)) -> Result<Vec<Finding>> {
    let originals = originals(inputs, survey, progress)?;
    let mut sorted: Vec<_> = originals.into_iter().zip(&survey.rows).collect();
    sorted.sort_by_key(|&(original, row)| (original, row.id.input, row.context));

    let mut findings = Vec::new();
    for group in sorted.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1) {
        let rows: Vec<_> = group.iter().map(|&(_, row)| row).collect();
        let last_input = rows[rows.len() - 1].id.input;
        let (leaked, staying) = rows.split_at(rows.partition_point(|row| row.id.input < last_input));
        let mut kept_by_context = Vec::new();
        let mut found = |row: &Digests, kept: &Digests| {
            let [own, other] = [row, kept].map(|row| inputs[row.id.input].roles.labels.len());
            let labels_differ = own == other && row.labels != kept.labels;
            let is_exact = row.content == kept.content;
            let problem = match () {
                () if row.id.input != kept.id.input => Problem::Leak,
                () if labels_differ => Problem::Conflict,
                () if is_exact => Problem::Duplicate,
                () => Problem::NearDuplicate,
            };
            findings.push(Finding { problem, id: row.id, other: Some(kept.id), is_exact, labels_differ, reason: None });
        };
        for same in staying.chunk_by(|a, b| a.context == b.context) {
            let kept = best(same);
            same.iter().filter(|row| row.id != kept.id).for_each(|row| found(row, kept));
            kept_by_context.push(kept);
        }
        leaked.iter().for_each(|row| found(row, kept_by_context[0]));
    }
    findings.extend(survey.broken.iter().map(|broken| {
        let field = inputs[broken.id.input].reader.schema().fields()[broken.field].name();
        let reason = Some(format!("in {field:?}, {}", broken.reason));
        Finding {
            problem: Problem::Undecodable,
            id: broken.id,
            other: None,
            is_exact: false,
            labels_differ: false,
            reason,
        }
    }));
    findings.sort_by_key(|finding| (finding.problem, finding.id));
    Ok(findings)
}
