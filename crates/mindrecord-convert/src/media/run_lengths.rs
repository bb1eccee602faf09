//! COCO's masks in run-length form: the lengths of alternate runs of 0 and 1, down each column in turn.

use super::geometry::number;
use super::masks::nearest;
use crate::Datum;

/// Reads the compact form, in which each length is letters of five bits, and mostly the difference to the last run of
/// the same value.
fn from_letters(letters: &str) -> Option<Vec<i64>> {
    let mut runs = Vec::new();
    let mut length = 0;
    let mut bits = 0;
    for letter in letters.bytes() {
        let code = i64::from(letter.checked_sub(b'0').filter(|_| bits < 55)?);
        length |= (code & 0x1f) << bits;
        bits += 5;
        if code & 0x20 == 0 {
            let signed = if code & 0x10 == 0 { length } else { length - (1 << bits) };
            runs.push(signed.checked_add(if runs.len() > 2 { runs[runs.len() - 2] } else { 0 })?);
            length = 0;
            bits = 0;
        }
    }
    Some(runs)
}

fn to_letters(runs: &[i64]) -> String {
    let mut letters = String::new();
    for (position, run) in runs.iter().enumerate() {
        let mut rest = run - if position > 2 { runs[position - 2] } else { 0 };
        loop {
            let code = (rest & 0x1f) as u8;
            rest >>= 5;
            let is_last = rest == if code & 0x10 == 0 { 0 } else { -1 };
            letters.push((b'0' + code + if is_last { 0 } else { 0x20 }).into());
            if is_last {
                break;
            }
        }
    }
    letters
}

/// A mask of the width and height `from` at the size `to`, in the same form. Nothing, if it is no such mask.
pub(super) fn resized(mask: &Datum<'_>, from: [usize; 2], to: [usize; 2]) -> Option<Datum<'static>> {
    let counts = mask.member("counts")?;
    let runs = match counts {
        Datum::List(items) => items.iter().map(|item| number(item).map(|run| run as i64)).collect::<Option<_>>()?,
        letters => from_letters(letters.as_text()?)?,
    };
    let mut ends = Vec::with_capacity(runs.len());
    for run in runs {
        ends.push(usize::try_from(run).ok()?.checked_add(*ends.last().unwrap_or(&0))?);
    }
    if ends.last() != Some(&(from[0] * from[1])) {
        return None;
    }
    let mut runs = vec![0];
    let mut run = 0;
    for x in nearest(from[0], to[0]) {
        for y in nearest(from[1], to[1]) {
            run += ends[run..].iter().take_while(|&&end| end <= x * from[1] + y).count();
            if runs.len() % 2 == run % 2 {
                runs.push(0);
            }
            *runs.last_mut()? += 1;
        }
    }
    let counts = match counts {
        Datum::List(_) => Datum::List(runs.into_iter().map(Datum::from).collect()),
        _ => to_letters(&runs).into(),
    };
    let size = Datum::List(vec![(to[1] as i64).into(), (to[0] as i64).into()]);
    Some(Datum::Record(vec![("size".into(), size), ("counts".into(), counts)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn letters_give_their_runs_back(runs in proptest::collection::vec(0..1i64 << 30, 0..20), noise in "[ -~]{0,30}") {
            assert_eq!(from_letters(&to_letters(&runs)), Some(runs));
            resized(&Datum::Record(vec![("counts".into(), noise.into())]), [4, 4], [2, 2]);
        }
    }
}
