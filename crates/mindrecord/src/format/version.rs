//! The two versions of MindRecord.

use serde::{Deserialize, Serialize};

/// The version of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Version {
    /// Integer arrays are plain.
    #[serde(rename = "2.0")]
    Two,
    /// Integer arrays are packed.
    #[serde(rename = "3.0")]
    Three,
}
