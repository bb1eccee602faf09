//! Sizes as people write them.

use crate::{Error, Result};

/// Reads a size such as `1GB`, `1.5 GiB` or `4096`. `KB`, `MB`, `GB` and `TB` are powers of 1,000, and `KiB`,
/// `MiB`, `GiB` and `TiB` of 1,024.
pub fn parse_size(text: &str) -> Result<u64> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(|c: char| c.is_alphabetic()).unwrap_or(lower.len()));
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, step) = unit.strip_suffix('i').map_or((unit, 1000f64), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number * step.powi(power as i32) >= 1.0 => {
            Ok((number * step.powi(power as i32)).round() as u64)
        }
        _ => Err(Error::Usage(format!("{text:?} is not a size; write it as 500MB, 1GB or 2GiB"))),
    }
}
