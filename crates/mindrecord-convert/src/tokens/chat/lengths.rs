//! The lengths of the chats that were written, and how much of them is learned.

use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct ChatLengths {
    /// How many chats there are of each length.
    counts: BTreeMap<usize, u64>,
    learned: u64,
}

impl ChatLengths {
    pub fn add(&mut self, length: usize, learned: usize) {
        *self.counts.entry(length).or_default() += 1;
        self.learned += learned as u64;
    }

    pub fn merge(&mut self, other: Self) {
        other.counts.into_iter().for_each(|(length, count)| *self.counts.entry(length).or_default() += count);
        self.learned += other.learned;
    }

    /// `limit` is the most tokens that the model takes.
    pub fn describe(&self, limit: Option<usize>) -> Option<String> {
        let shortest = self.counts.first_key_value()?.0;
        let chats: u64 = self.counts.values().sum();
        let tokens: u64 = self.counts.iter().map(|(&length, count)| length as u64 * count).sum();
        let [median, most, longest] = [50, 99, 100].map(|percent| {
            let mut seen = 0;
            let reached = self.counts.iter().find(|(_, count)| {
                seen += *count;
                100 * seen >= percent * chats
            });
            reached.map_or(0, |(&length, _)| length)
        });
        let mut text = format!(
            "the chats have {tokens} tokens, of which {:.1}% are learned; the shortest has {shortest}, half have at \
             most {median}, 99% at most {most}, and the longest has {longest}",
            100.0 * self.learned as f64 / tokens as f64
        );
        if let Some(limit) = limit.filter(|&limit| limit < longest) {
            let count: u64 = self.counts.range(limit + 1..).map(|(_, count)| count).sum();
            text += &format!(". The model's limit of {limit} is exceeded by {count}, and none was truncated");
        }
        Some(text)
    }
}
