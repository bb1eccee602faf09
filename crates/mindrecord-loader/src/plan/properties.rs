//! What a step declares of itself.

/// What is known of the items that leave a step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StreamProperties {
    /// Any position can be reached without reading a row.
    pub seeks: bool,
    /// The size can be told without reading a row or running users' code.
    pub sized: bool,
    /// All epochs have as many items, provided that users' functions and streams always give the same.
    pub same_length: bool,
    /// On the same terms, all epochs have the same items, in some order.
    pub same_items: bool,
    /// The order differs between epochs.
    pub shuffled: bool,
    pub endless: bool,
    /// Reads mostly wait on a network.
    pub remote: bool,
    /// Damaged rows are left out, so images that cannot be decoded are too.
    pub skips_damage: bool,
    /// Items may come twice, so that all ranks have as many.
    pub may_fill_up: bool,
    /// It is sharded already, or comes from users' code, which may be sharding it.
    pub may_be_share: bool,
    /// A digest of which rank's share this is.
    pub rank: u64,
}

impl StreamProperties {
    /// Of rows that are the same in every epoch, and can be read by number.
    pub const STORED: Self = Self {
        seeks: true,
        sized: true,
        same_length: true,
        same_items: true,
        shuffled: false,
        endless: false,
        remote: false,
        skips_damage: false,
        may_fill_up: true,
        may_be_share: false,
        rank: 0,
    };

    /// Of items that come from all of `streams`.
    pub fn joined(streams: &[Self]) -> Self {
        streams.iter().fold(Self::STORED, |all, one| Self {
            seeks: all.seeks && one.seeks,
            sized: all.sized && one.sized,
            same_length: all.same_length && one.same_length,
            same_items: all.same_items && one.same_items,
            shuffled: all.shuffled || one.shuffled,
            endless: all.endless || one.endless,
            remote: all.remote || one.remote,
            skips_damage: all.skips_damage || one.skips_damage,
            may_fill_up: all.may_fill_up && one.may_fill_up,
            may_be_share: all.may_be_share || one.may_be_share,
            rank: crate::random::derive(all.rank, one.rank),
        })
    }

    /// After a step that picks or groups items by their position.
    pub fn by_position(self) -> Self {
        Self { same_items: self.same_items && !self.shuffled, ..self }
    }

    /// After a step that picks or groups items by their values.
    pub fn by_value(self) -> Self {
        Self { seeks: false, sized: false, same_length: self.same_items, ..self }
    }

    /// Whether one length, found by arithmetic, is that of every epoch.
    pub fn is_steady(self) -> bool {
        self.seeks && self.same_length && !self.endless
    }
}

/// How many input items one item of a step consumes, over all ranks. A resume state may have been saved with another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spread {
    Ranks(u64),
    Batch(u64),
}

/// What must be as before, for a step to go on from a state of other ranks or batch sizes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ResumeConstraint {
    Nothing,
    /// Ranks times batch size must be the same at this step, because it counts its items.
    SameWidth,
    /// The items of its inputs must have grown or shrunk alike, because it pairs them.
    SameProportions,
    /// Nothing before it may change.
    SameInput,
    /// Nothing at all may change, because users' code picks the rows, and may be sharding them.
    SamePipeline,
}

/// What a step's tasks spend their time on, which decides how many of them run at once.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Workload {
    /// Our own code, which keeps a core busy.
    Native,
    /// Our own code, which may turn out to wait for storage.
    Read,
    /// Code that may wait, keep state, and be changed between epochs.
    UserCode,
}

/// Which rows of its inputs or its source a step passes on as they are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KeptRows {
    /// Each of them once.
    All,
    /// Some of them, chosen by position.
    Some,
    /// It changes them, or chooses among them by value.
    None,
}

#[derive(Clone, Copy)]
pub(crate) struct Properties {
    pub stream: StreamProperties,
    pub resume: ResumeConstraint,
    pub workload: Workload,
    /// Users' code runs while it works out the order.
    pub orders_by_user_code: bool,
    pub spread: Option<Spread>,
    pub kept_rows: KeptRows,
    /// Adding it to a pipeline changes the seeds of the steps after it.
    pub shifts_seeds: bool,
    /// It gets the same seed for a row as every other step with this property, as `draws="same"` asks.
    pub shares_draws: bool,
}

impl Properties {
    /// Of a step that runs nothing of the user's, and has one item for each of its input's.
    pub fn new(stream: StreamProperties, resume: ResumeConstraint) -> Self {
        Self {
            stream,
            resume,
            workload: Workload::Native,
            orders_by_user_code: false,
            spread: None,
            kept_rows: KeptRows::None,
            shifts_seeds: true,
            shares_draws: false,
        }
    }

    /// Of a step that takes one rank's share. The seeds of a row do not depend on the ranks.
    pub fn of_sharding(stream: StreamProperties, resume: ResumeConstraint, ranks: u64) -> Self {
        let stream = StreamProperties { may_be_share: true, ..stream };
        Self { spread: Some(Spread::Ranks(ranks)), shifts_seeds: false, ..Self::new(stream, resume) }
    }

    pub fn is_sharding(&self) -> bool {
        matches!(self.spread, Some(Spread::Ranks(_)))
    }
}
