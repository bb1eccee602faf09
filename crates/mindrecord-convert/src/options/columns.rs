//! The options that give a value for each of some columns. Python has a dict for each, and the command a flag that may
//! be repeated.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use clap::{Arg, ArgAction, ArgMatches, Command};
use mindrecord::FieldType;
use serde::Deserialize;

use crate::{Error, Result};

/// The type of each of some columns.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Types(BTreeMap<String, FieldType>);

/// The class names of each of some columns.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Classes(BTreeMap<String, Vec<String>>);

/// What stands for missing values.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "FillKeyword")]
pub struct Fill {
    /// For every missing number, in place of NaN.
    pub numbers: Option<String>,
    /// For the missing values of some columns.
    pub columns: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum FillKeyword {
    Numbers(String),
    Columns(BTreeMap<String, String>),
}

/// Reads a type as it is displayed: `int32`, `string`, `float32[-1, 4]`.
pub fn parse_type(text: &str) -> Result<FieldType> {
    if text.trim().starts_with("uint64") {
        return Err(Error::Usage("MindRecord has no uint64; int64 holds values below 2^63, and string any".into()));
    }
    let Some((name, axes)) = text.trim().split_once('[') else { return Ok(FieldType::parse(text.trim(), None)?) };
    let lengths = |axes: &str| axes.split_terminator(',').map(|axis| axis.trim().parse().ok()).collect();
    let shape: Option<Vec<i64>> = axes.strip_suffix(']').and_then(lengths);
    let shape = shape.ok_or_else(|| Error::Usage(format!("{text:?} is not a type; write a shape like int32[-1,4]")))?;
    Ok(FieldType::parse(name.trim(), Some(shape))?)
}

impl TryFrom<BTreeMap<String, String>> for Types {
    type Error = Error;

    fn try_from(names: BTreeMap<String, String>) -> Result<Self> {
        names.into_iter().map(|(column, name)| Ok((column, parse_type(&name)?))).collect::<Result<_>>().map(Self)
    }
}

impl From<FillKeyword> for Fill {
    fn from(keyword: FillKeyword) -> Self {
        match keyword {
            FillKeyword::Numbers(value) => Self { numbers: Some(value), ..Self::default() },
            FillKeyword::Columns(columns) => Self { numbers: None, columns },
        }
    }
}

impl Types {
    fn flag() -> Arg {
        let help = "Set a column's type, such as zip=string or 'box=float32[-1,4]'. Floats are rounded to it, and any \
            other value that does not fit is an error. May be repeated";
        Arg::new("types").long("type").value_name("COLUMN=TYPE").help(help)
    }

    fn add(&mut self, text: &str) -> Result<()> {
        let (column, kind) = text.rsplit_once('=').ok_or_else(|| Error::Usage("write it as COLUMN=TYPE".into()))?;
        self.insert(column.into(), parse_type(kind)?);
        Ok(())
    }
}

impl Classes {
    fn flag() -> Arg {
        let help = "Name the classes of a label column, in the order of their labels. The source's own classes are \
            matched by name, or renamed in order if no name matches. Write a comma in a name as \\, and repeat the \
            flag for more columns";
        Arg::new("classes").long("classes").value_name("COLUMN=A,B").help(help)
    }

    /// A comma within a name is written `\,`.
    fn add(&mut self, text: &str) -> Result<()> {
        let (column, names) = text.split_once('=').ok_or_else(|| Error::Usage("write it as COLUMN=A,B".into()))?;
        let names = names.replace("\\,", "\0");
        self.insert(column.into(), names.split(',').map(|name| name.replace('\0', ",")).collect());
        Ok(())
    }
}

impl Fill {
    fn flag() -> Arg {
        let help = "Store this value for all missing numbers instead of NaN, or for the missing values of one column. \
            May be repeated";
        Arg::new("fill").long("fill").value_name("[COLUMN=]VALUE").allow_hyphen_values(true).help(help)
    }

    fn add(&mut self, text: &str) -> Result<()> {
        match text.rsplit_once('=') {
            Some((column, value)) => self.columns.insert(column.into(), value.into()),
            None => self.numbers.replace(text.into()),
        };
        Ok(())
    }
}

/// Lets clap fill each of these types from its `flag`, by calling `add` for every use of it.
macro_rules! repeated_flags {
    ($($option:ty),*) => {$(
        impl clap::Args for $option {
            fn augment_args(command: Command) -> Command {
                let check = |text: &str| Self::default().add(text).map(|()| text.to_owned());
                command.arg(Self::flag().action(ArgAction::Append).value_parser(check))
            }

            fn augment_args_for_update(command: Command) -> Command {
                Self::augment_args(command)
            }
        }

        impl clap::FromArgMatches for $option {
            fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
                let mut option = Self::default();
                option.update_from_arg_matches(matches).map(|()| option)
            }

            fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
                let mut given = matches.get_many::<String>(Self::flag().get_id().as_str()).into_iter().flatten();
                let added = given.try_for_each(|text| self.add(text));
                added.map_err(|error| clap::Error::raw(clap::error::ErrorKind::InvalidValue, error))
            }
        }
    )*};
}
repeated_flags!(Types, Classes, Fill);

macro_rules! maps {
    ($($option:ty: $value:ty),*) => {$(
        impl Deref for $option {
            type Target = BTreeMap<String, $value>;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        impl DerefMut for $option {
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.0
            }
        }
    )*};
}
maps!(Types: FieldType, Classes: Vec<String>);
