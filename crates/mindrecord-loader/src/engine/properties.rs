//! What a step declares of itself.

/// The version of a state. The outlines of the first hold what fixes a state to a batch size, or to one rank.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Version {
    One,
    Two,
}

/// What is known of the items that leave a step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flow {
    /// Any position can be reached without reading a row.
    pub seeks: bool,
    /// The size can be told without reading a row or running users' code.
    pub sized: bool,
    /// All passes have as many items, provided that users' functions and streams always give the same.
    pub same_length: bool,
    /// On the same terms, all passes have the same items, in some order.
    pub same_items: bool,
    /// The order differs between passes.
    pub shuffled: bool,
    pub endless: bool,
    /// Reads mostly wait on a network.
    pub remote: bool,
    /// A digest of which rank's share this is.
    pub rank: u64,
}

impl Flow {
    /// Of rows that are the same in every pass, and can be read by number.
    pub const STORED: Self = Self {
        seeks: true,
        sized: true,
        same_length: true,
        same_items: true,
        shuffled: false,
        endless: false,
        remote: false,
        rank: 0,
    };

    /// Of items that come from all of `flows`.
    pub fn joined(flows: &[Self]) -> Self {
        flows.iter().fold(Self::STORED, |all, one| Self {
            seeks: all.seeks && one.seeks,
            sized: all.sized && one.sized,
            same_length: all.same_length && one.same_length,
            same_items: all.same_items && one.same_items,
            shuffled: all.shuffled || one.shuffled,
            endless: all.endless || one.endless,
            remote: all.remote || one.remote,
            rank: crate::random::derive(all.rank, one.rank),
        })
    }

    /// After a step that picks or groups items by their position.
    pub fn by_position(self) -> Self {
        Self { same_items: self.same_items && !self.shuffled, ..self }
    }

    /// Whether one length, found by arithmetic, is that of every pass.
    pub fn is_steady(self) -> bool {
        self.seeks && self.same_length && !self.endless
    }
}

/// How many items of its input, over all ranks, one item of a step accounts for. A state may come from others.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spread {
    Ranks(u64),
    Batch(u64),
}

/// What a step needs, in order to go on from a state of other ranks or batch sizes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Needs {
    Nothing,
    /// Its items must account for as many rows as before, because it counts them.
    SameWidth,
    /// The items of its inputs must have grown or shrunk alike, because it pairs them.
    SameProportions,
    /// Nothing before it may change.
    SameInput,
    /// Nothing at all may change, because users' code picks the rows, and may be sharding them.
    SamePipeline,
}

#[derive(Clone, Copy)]
pub(crate) struct Properties {
    pub flow: Flow,
    /// Evaluating it runs code that may keep state. With one worker, that sees its rows in order.
    pub runs_user_code: bool,
    pub spread: Option<Spread>,
    pub needs: Needs,
}

impl Properties {
    /// Of a step that runs nothing of the user's and keeps to its input's rows.
    pub fn new(flow: Flow, needs: Needs) -> Self {
        Self { flow, runs_user_code: false, spread: None, needs }
    }
}
