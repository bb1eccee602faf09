//! The range, mean and histogram of a stream of numbers, in fixed memory.

use std::fmt;

const BINS: usize = 32;

/// An integer or a float, each shown as such.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Figure {
    Int(i64),
    Float(f64),
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Int(integer) => write!(f, "{integer}"),
            // Six significant digits, without the zeros that pad them.
            Self::Float(float) => write!(f, "{:?}", format!("{float:.5e}").parse().unwrap_or(float)),
        }
    }
}

impl From<Figure> for serde_json::Value {
    fn from(figure: Figure) -> Self {
        match figure {
            Figure::Int(integer) => integer.into(),
            Figure::Float(float) => float.into(),
        }
    }
}

/// The numbers must be all integers or all floats.
#[derive(Default)]
pub struct Numbers {
    /// The least and the greatest finite number.
    pub range: Option<(Figure, Figure)>,
    pub nan: u64,
    pub infinite: u64,
    count: u64,
    sum: f64,
    /// Bin `i` counts the numbers from `(first + i) * width` on. The width doubles whenever the range outgrows
    /// the bins, which merges neighbours, so the counts stay exact.
    bins: [u64; BINS],
    first: f64,
    width: f64,
}

impl Numbers {
    #[inline]
    pub fn add(&mut self, figure: Figure) {
        let float = figure.float();
        if !float.is_finite() {
            *(if float.is_nan() { &mut self.nan } else { &mut self.infinite }) += 1;
            return;
        }
        if self.range.is_none_or(|(least, greatest)| figure < least || figure > greatest) {
            self.stretch(figure);
        }
        self.count += 1;
        self.sum += float;
        self.bins[(((float / self.width).floor() - self.first) as usize).min(BINS - 1)] += 1;
    }

    #[cold]
    fn stretch(&mut self, figure: Figure) {
        let (least, greatest) = match self.range {
            Some((least, greatest)) => {
                if figure < least {
                    (figure, greatest)
                } else {
                    (least, figure)
                }
            }
            None => {
                self.width = if let Figure::Int(_) = figure { 1.0 } else { f64::MIN_POSITIVE };
                (figure, figure)
            }
        };
        self.range = Some((least, greatest));
        let low = least.float();
        let high = greatest.float();
        let old_width = self.width;
        // Bin numbers must stay integers that a double counts in ones.
        let fits = |width: f64| {
            low.abs().max(high.abs()) / width < 2f64.powi(52)
                && (high / width).floor() - (low / width).floor() < BINS as f64
        };
        while !fits(self.width) {
            self.width *= 2.0;
        }
        let old_first = std::mem::replace(&mut self.first, (low / self.width).floor());
        for (bin, count) in std::mem::take(&mut self.bins).into_iter().enumerate().filter(|&(_, count)| count > 0) {
            let start = (old_first + bin as f64) * old_width;
            self.bins[(((start / self.width).floor() - self.first) as usize).min(BINS - 1)] += count;
        }
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }

    /// The start and count of each bin, up to the last that has a number.
    pub fn histogram(&self) -> Vec<(f64, u64)> {
        let used = self.bins.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1);
        (0..used).map(|bin| ((self.first + bin as f64) * self.width, self.bins[bin])).collect()
    }
}

impl Figure {
    #[inline]
    pub fn float(self) -> f64 {
        match self {
            Self::Int(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_stay_exact_as_the_range_grows_both_ways() {
        let floats: Vec<f64> = (0..1000).map(|i| f64::from(i * 37 % 1000 - 400) * f64::from(i) / 7.0).collect();
        let mut numbers = Numbers::default();
        floats.iter().chain(&[f64::NAN]).for_each(|&float| numbers.add(Figure::Float(float)));
        for (start, count) in numbers.histogram() {
            assert_eq!(
                count,
                floats.iter().filter(|&&float| (start..start + numbers.width).contains(&float)).count() as u64
            );
        }
        assert_eq!((numbers.histogram().iter().map(|bin| bin.1).sum::<u64>(), numbers.nan), (1000, 1));
    }

    #[test]
    fn the_ends_of_the_doubles_fit() {
        let mut numbers = Numbers::default();
        [0.0, f64::MAX, f64::MIN, 5e-324].into_iter().for_each(|float| numbers.add(Figure::Float(float)));
        assert_eq!(numbers.histogram().iter().map(|bin| bin.1).sum::<u64>(), 4);
    }
}
