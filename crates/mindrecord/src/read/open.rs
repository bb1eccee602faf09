//! Opening: the shards that paths stand for become one reader.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::discover::{self, Discovery};
use super::fetch::RecordKinds;
use super::{Files, ReadOptions, Reader, Shard, View, shard};
use crate::{Error, Result};

impl Reader {
    /// Opens the whole shard set that a file belongs to, or every dataset in a folder, or all the files that
    /// match a pattern such as `data/train*`. The name that a set was written under works too.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &ReadOptions::default())
    }

    /// As [`open`](Self::open), with options.
    pub fn open_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Self::discover(options, |discovery| discovery.expand(path.as_ref(), true))
    }

    /// Opens exactly these files, in this order. They need the same fields, and nothing else in common.
    pub fn open_files(paths: &[impl AsRef<Path>], options: &ReadOptions) -> Result<Self> {
        Self::discover(options, |discovery| {
            let mut shards = Vec::new();
            discovery.open_ahead(paths)?;
            for path in paths {
                crate::check_interrupt()?;
                shards.extend(discovery.expand(path.as_ref(), false)?);
            }
            Ok(shards)
        })
    }

    /// Opens the dataset that `paths` starts with, and returns the paths that are left.
    ///
    /// One shard stands for its whole set. Several in a row, as a shell's `train*` gives, stand for themselves.
    pub fn open_first<'a, P: AsRef<Path>>(paths: &'a [P], options: &ReadOptions) -> Result<(Self, &'a [P])> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let first = paths.first().ok_or_else(|| Error::Usage("the list of files is empty".into()))?;
        let whole = Self::open_with(first, options)?;
        let mut unnamed: HashSet<_> = whole.shards().iter().map(|shard| real(&shard.path())).collect();
        let count = paths.iter().take_while(|path| unnamed.remove(&real(path.as_ref()))).count();
        let (named, rest) = paths.split_at(count.max(1));
        Ok((if named.len() > 1 { Self::open_files(named, options)? } else { whole }, rest))
    }

    /// The rows of several readers, one after the other. Each must give all rows and fields of its files.
    pub(crate) fn joined(readers: &[Self]) -> Result<Self> {
        if readers.iter().any(|reader| reader.view.rows.is_some() || reader.view.positions.contains(&None)) {
            return Err(Error::Usage("only whole datasets can be split or merged; convert a part of one".into()));
        }
        Self::from_shards(readers.iter().flat_map(Self::shards).map(Shard::reopened).collect(), Vec::new(), false)
    }

    pub(crate) fn discover(
        options: &ReadOptions,
        find: impl Fn(&mut Discovery<'_>) -> Result<Vec<Shard>>,
    ) -> Result<Self> {
        let attempt = || {
            let mut discovery = Discovery::new(options);
            let shards = find(&mut discovery)?;
            discover::check_unmixed(&shards)?;
            Self::from_shards(shards, discovery.warnings, options.allow_damage)
        };
        // A commit between two of our reads looks like damage or a mix. It is over by the next try.
        let in_flux = |outcome: &Result<Self>| {
            options.encryption.is_none() && matches!(outcome, Err(Error::Damaged { .. } | Error::Unusable { .. }))
        };
        (0..2).fold(attempt(), |outcome, _| if in_flux(&outcome) { attempt() } else { outcome })
    }

    pub(crate) fn from_shards(shards: Vec<Shard>, mut warnings: Vec<String>, allow_damage: bool) -> Result<Self> {
        let first = shards.first().ok_or_else(|| Error::Usage("the list of files is empty".into()))?;
        let schema = first.header.schema.clone();
        let outline = |shard: &Shard| -> Vec<String> {
            shard.schema().fields().iter().map(|field| format!("{}: {}", field.name(), field.kind())).collect()
        };
        // For each field, the first file that names its classes.
        let mut naming: Vec<Option<&Shard>> = vec![None; schema.fields().len()];
        let mut starts = vec![0];
        for shard in &shards {
            if shard.schema().fields() != schema.fields() {
                let found = outline(shard);
                let expected = outline(first);
                let other = first.path();
                if found != expected {
                    let reason = format!(
                        "its fields are {found:?}, but those of {} are {expected:?}; open the two apart",
                        other.display()
                    );
                    return Err(Error::Unusable { path: shard.path(), reason });
                }
            }
            for (position, field) in
                shard.schema().fields().iter().enumerate().filter(|(_, field)| !field.classes().is_empty())
            {
                let other = *naming[position].get_or_insert(shard);
                if other.schema().fields()[position].classes() != field.classes() {
                    let reason = format!(
                        "the numbers in its field {:?} stand for other classes than in {}. Open the two apart, or \
                         convert their sources together, which gives them one list of classes",
                        field.name(),
                        other.path().display()
                    );
                    return Err(Error::Unusable { path: shard.path(), reason });
                }
            }
            starts.push(starts[starts.len() - 1] + shard.rows());
        }
        for (position, named) in naming.iter().enumerate().filter_map(|(position, named)| Some((position, (*named)?))) {
            if let Some(unnamed) = shards.iter().find(|shard| shard.schema().fields()[position].classes().is_empty()) {
                warnings.push(format!(
                    "{} names the classes of {:?} and {} does not, so they could not be compared",
                    named.path().display(),
                    schema.fields()[position].name(),
                    unnamed.path().display()
                ));
            }
        }
        let positions = (0..schema.fields().len()).map(Some).collect();
        let view = Arc::new(View { want: RecordKinds::of(&schema), schema, positions, rows: None });
        let reader = Self { files: Arc::new(Files { shards, starts, warnings, allow_damage }), view };
        if !allow_damage {
            reader.check_lengths()?;
        }
        Ok(reader)
    }

    /// Fails at once, and not hours into a run, if a file is cut short. The error names the first row that is lost.
    fn check_lengths(&self) -> Result<()> {
        for (shard, start) in self.shards().iter().zip(&self.files.starts) {
            if let Some(group) = shard.groups.iter().find(|group| shard.is_cut_short(group)) {
                let first = start + u64::from(group.first_row);
                let mut scan = self.scan_range(first..first + u64::from(group.rows));
                while scan.next_chunk().transpose()?.is_some() {}
                return Err(shard.damaged(group.first_row, shard::CUT_SHORT));
            }
        }
        Ok(())
    }
}
