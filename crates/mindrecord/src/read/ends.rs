//! What a shard remembers of the groups that have no table.

use std::sync::atomic::AtomicBool;

use once_cell::race::OnceBox;

/// Where each record of a group ends within its page. If the group is damaged, only the first ones are known.
pub(super) type Ends = Vec<u32>;

#[derive(Default)]
pub(super) struct GroupOffsets {
    pub claimed: AtomicBool,
    pub raw: OnceBox<Ends>,
    pub blob: OnceBox<Ends>,
    /// The ends from a walk over the records, which replace `blob` if the index has proved wrong.
    pub walked: OnceBox<Option<Ends>>,
}

/// Threads may race to fill these, which at worst repeats work. No lock means that a fork cannot leave one held.
pub(super) struct Offsets {
    pub groups: Vec<GroupOffsets>,
    /// The whole column of a remote index, which is fetched once.
    pub remote: OnceBox<Option<Ends>>,
}

impl Offsets {
    pub fn new(groups: usize) -> Self {
        Self { groups: std::iter::repeat_with(GroupOffsets::default).take(groups).collect(), remote: OnceBox::new() }
    }
}
