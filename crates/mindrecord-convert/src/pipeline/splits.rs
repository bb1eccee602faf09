//! A dataset for each split of the sources, all with one list of classes.

use std::collections::BTreeMap;
use std::path::Path;

use super::{GUESS_BYTES, OpenSources, check_destination};
use crate::discover::{Inputs, Sources};
use crate::infer::classes::{self, ClassLists};
use crate::steps::Steps;
use crate::tokens::Tokenizer;
use crate::{ConvertOptions, Progress, Report, Result, split_destinations};

/// The first report is that of the training split, if there is one.
pub(super) fn convert(
    inputs: &Inputs,
    names: &[String],
    destination: &Path,
    tokenizer: Option<Tokenizer>,
    steps: Steps,
    options: &ConvertOptions,
    progress: &mut dyn FnMut(Progress),
) -> Result<Report> {
    let mut splits: Vec<_> = names.iter().zip(split_destinations(destination, names)).collect();
    splits.sort_by_key(|(_, path)| path != destination);
    splits.iter().try_for_each(|(_, path)| check_destination(path, options))?;
    let of_split = |name: &String| ConvertOptions { split: Some(name.clone()), ..options.clone() };

    let mut all_sources = Vec::new();
    let mut class_lists = BTreeMap::<String, ClassLists>::new();
    let mut columns_with_classes = Vec::new();
    for (name, _) in &splits {
        let options = of_split(name);
        let mut opened = OpenSources::new(Sources::open(inputs, &options)?, None, Steps::default(), &options);
        let found = opened.infer(GUESS_BYTES, progress)?;
        let mut own_columns = Vec::new();
        for (column, lists) in found.stats.class_lists() {
            for (source, list) in lists.iter().filter(|(_, list)| !list.is_empty()) {
                let known = class_lists.entry(column.into()).or_default();
                if known.iter().all(|(_, other)| other != list) {
                    known.push((source.clone(), list.clone()));
                }
                own_columns.push(column.to_owned());
            }
        }
        columns_with_classes.push(own_columns);
        all_sources.push(opened.sources);
    }
    for (column, lists) in class_lists.iter().filter(|(column, _)| options.classes.contains_key(*column)) {
        classes::check(column, lists, false, options)?;
    }

    let mut staged = Vec::new();
    for (((name, path), sources), columns) in splits.iter().zip(all_sources).zip(columns_with_classes) {
        let mut options = of_split(name);
        for column in columns.into_iter().filter(|column| class_lists[column].len() > 1) {
            let all = classes::union(&class_lists[&column]);
            options.classes.entry(column).or_insert(all);
        }
        // The tables may have applied a condition to labels that now change.
        let sources = if options.filter.is_some() { Sources::open(inputs, &options)? } else { sources };
        let mut opened = OpenSources::new(sources, tokenizer.clone(), steps.clone(), &options);
        let first = opened.infer_first(progress)?;
        let mut dataset = opened.write_all(first, path, progress)?;
        dataset.report.split.clone_from(&options.split);
        staged.push(dataset);
    }
    let mut others = staged.into_iter().map(|dataset| dataset.commit()).collect::<Result<Vec<_>>>()?;
    let first = others.remove(0);
    Ok(Report { others, ..first })
}
