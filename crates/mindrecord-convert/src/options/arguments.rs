//! All that the command and `mindrecord.write` take.

use clap::{ArgAction, Args, Command};
use mindrecord::{ReadOptions, WriteOptions};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::{ConvertOptions, Spelling};
use crate::{Error, Result};

/// The options of a conversion, and the writer's settings that users may change, from flags or from keywords.
#[derive(Debug, Args, Deserialize)]
pub struct Arguments {
    #[command(flatten)]
    #[serde(flatten)]
    options: ConvertOptions,
    #[command(flatten, next_help_heading = "The new dataset")]
    #[serde(flatten)]
    output: Output,
}

#[derive(Debug, Default, Args, Deserialize)]
#[serde(default)]
struct Output {
    /// Split the dataset into this many files (shards), each with consecutive rows
    #[arg(long, value_name = "N")]
    shards: Option<usize>,
    /// Start a new shard at this size, such as 500MB or 2GiB
    #[arg(long, value_name = "SIZE", value_parser = mindrecord::parse_size)]
    shard_size: Option<u64>,
    /// Fit the header and page sizes to the data, for the smallest files. MindSpore opens several datasets together
    /// only if their sizes agree
    #[arg(long)]
    compact: bool,
    /// Replace an existing dataset of the same name, once the new one is complete
    #[arg(long)]
    overwrite: bool,
    /// Skip fsync. This is faster, but a power cut soon afterwards may damage the output
    #[arg(long)]
    no_sync: bool,
    /// Read MindRecord sources as unencrypted, although a key is set. Use this to encrypt a dataset
    #[arg(long)]
    plain_source: bool,
    /// Write the new dataset unencrypted, although a key is set. Use this to decrypt a dataset
    #[arg(long)]
    plain_output: bool,
}

impl Arguments {
    /// The keyword and the help of each option, and whether it is a switch.
    pub fn keywords() -> Vec<(String, String, bool)> {
        let command = Self::augment_args(Command::new("convert"));
        let describe = |option: &clap::Arg| {
            let help = option.get_help().map(ToString::to_string).unwrap_or_default();
            (option.get_id().to_string(), help, matches!(option.get_action(), ArgAction::SetTrue))
        };
        command.get_arguments().map(describe).collect()
    }

    /// Reads [`keywords`](Self::keywords), and passes over any others. Messages will name options by them.
    pub fn from_keywords(keywords: Map<String, Json>) -> Result<Self> {
        // Each is tried alone, so that a refusal names it.
        for (keyword, value) in &keywords {
            let alone = Json::from_iter([(keyword, value.clone())]);
            Self::deserialize(alone).map_err(|reason| Error::Usage(format!("{keyword}: {reason}")))?;
        }
        let mut arguments =
            Self::deserialize(Json::Object(keywords)).map_err(|reason| Error::Usage(reason.to_string()))?;
        arguments.options.spelling = Spelling::Keywords;
        Ok(arguments)
    }

    /// `read` and `write` have what no argument gives, such as keys.
    pub fn into_options(self, mut read: ReadOptions, mut write: WriteOptions) -> Result<ConvertOptions> {
        let Self { options, output } = self;
        let conflicts = [
            ("header_line", "no_header", options.csv.header_line.is_some() && options.csv.no_header),
            ("quotes", "no_quotes", options.csv.quotes == Some(true) && options.csv.no_quotes),
        ];
        if let Some((one, other, _)) = conflicts.into_iter().find(|&(.., are_both_given)| are_both_given) {
            let [one, other] = [one, other].map(|option| options.spelling.name(option));
            return Err(Error::Usage(format!("{one} and {other} contradict each other; give only one")));
        }
        write.shards = output.shards.unwrap_or(write.shards);
        write.shard_size = output.shard_size.or(write.shard_size);
        write.compact |= output.compact;
        write.overwrite |= output.overwrite;
        write.durable &= !output.no_sync;
        write.encryption.take_if(|_| output.plain_output);
        read.encryption.take_if(|_| output.plain_source);
        write.check()?;
        Ok(ConvertOptions { read, write, ..options })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_is_a_keyword() {
        // Serde passes over a keyword that it does not know, and no option takes this value.
        let unfit = serde_json::json!([[{"": []}]]);
        for (keyword, help, _) in Arguments::keywords() {
            let refusal =
                Arguments::from_keywords(Map::from_iter([(keyword.clone(), unfit.clone())])).expect_err(&keyword);
            assert!(refusal.to_string().starts_with(&keyword) && !help.is_empty(), "{refusal}");
        }
    }
}
