//! Arguments that several commands share.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mindrecord::{Encryption, ReadOptions, Reader, WriteOptions};

use crate::terminal;

const KEY_VARIABLE: &str = "MINDRECORD_KEY";

/// There is no flag for the key itself, since other users of a machine can see a command's arguments.
#[derive(Args)]
pub struct Key {
    /// A file that holds the encryption key [default: the variable MINDRECORD_KEY]
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
}

impl Key {
    pub fn encryption(&self) -> Result<Option<Encryption>> {
        let key = match &self.key_file {
            Some(path) => {
                let text = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
                text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()
            }
            None => match std::env::var_os(KEY_VARIABLE).filter(|key| !key.is_empty()) {
                Some(key) => key.into_string().ok().with_context(|| format!("{KEY_VARIABLE} is not UTF-8"))?,
                None => return Ok(None),
            },
        };
        Ok(Some(Encryption::new(&key)?))
    }

    pub fn read_options(&self) -> Result<ReadOptions> {
        let mut options = ReadOptions::default();
        options.encryption = self.encryption()?;
        Ok(options)
    }
}

#[derive(Args)]
pub struct Dataset {
    /// The dataset: any of its files, its name without the shard number, a folder of datasets, or a quoted glob
    #[arg(value_name = "DATASET")]
    pub path: PathBuf,
    #[command(flatten)]
    pub key: Key,
}

impl Dataset {
    pub fn open(&self) -> Result<Reader> {
        self.open_with(&self.key.read_options()?)
    }

    pub fn open_with(&self, options: &ReadOptions) -> Result<Reader> {
        open(&self.path, options)
    }
}

/// Opens a dataset, and prints its warnings.
pub fn open(path: &Path, options: &ReadOptions) -> Result<Reader> {
    let reader = Reader::open_with(path, options)?;
    terminal::warn(reader.warnings());
    Ok(reader)
}

#[derive(Args)]
pub struct Durability {
    /// Skip fsync. This is faster, but a power cut soon afterwards may damage the output
    #[arg(long)]
    pub no_sync: bool,
}

/// For commands that copy rows into new datasets.
#[derive(Args)]
pub struct NewDatasets {
    /// Split the dataset into this many files (shards), each with consecutive rows
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "shard_size")]
    shards: usize,
    /// Start a new shard at this size, such as 500MB or 2GiB
    #[arg(long, value_name = "SIZE", value_parser = mindrecord::parse_size)]
    shard_size: Option<u64>,
    /// Replace an existing dataset of the same name, once the new one is complete
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    durability: Durability,
}

impl NewDatasets {
    pub fn write_options(&self, key: &Key) -> Result<WriteOptions> {
        let mut options = self.durability.write_options(key)?;
        options.shards = self.shards;
        options.shard_size = self.shard_size;
        options.overwrite = self.overwrite;
        Ok(options)
    }
}

impl Durability {
    pub fn write_options(&self, key: &Key) -> Result<WriteOptions> {
        let mut options = WriteOptions::default();
        options.durable = !self.no_sync;
        options.encryption = key.encryption()?;
        Ok(options)
    }
}

#[derive(Args)]
pub struct Subset {
    /// Use only these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Option<Vec<String>>,
    /// Use only the rows that meet a condition, such as "label in (1, 4) and id >= 50"
    #[arg(long = "where", value_name = "CONDITION")]
    pub filter: Option<String>,
}

impl Subset {
    pub fn of(&self, mut reader: Reader) -> Result<Reader> {
        if let Some(condition) = &self.filter {
            reader = reader.filter(condition)?;
        }
        if let Some(columns) = &self.columns {
            reader = reader.select(columns)?;
        }
        Ok(reader)
    }
}

/// Parses one of some names into what it stands for.
pub fn choice<T: Copy + Send + Sync + 'static>(
    names: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    let value = |given: String| names.iter().find(|(name, _)| *name == given).expect("clap has checked the name").1;
    PossibleValuesParser::new(names.iter().map(|(name, _)| name)).map(value)
}

pub fn usage(message: impl Into<String>) -> anyhow::Error {
    mindrecord::Error::Usage(message.into()).into()
}
