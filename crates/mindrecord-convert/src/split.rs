//! The parts into which published datasets are divided.

/// The training or the test part of CIFAR or MNIST.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Split {
    /// The rows to train on.
    Train,
    /// The rows held out.
    Test,
}

impl Split {
    /// `train` or `test`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Test => "test",
        }
    }

    /// The part with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Train, Self::Test].into_iter().find(|split| split.name() == name)
    }
}
