//! What can go wrong in a transform.

/// Any error, as transforms, sources and users' functions give them.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The [`Cause`] when a value is no image that can be decoded.
#[derive(Debug, thiserror::Error)]
#[error("Decode: {0}")]
pub struct Undecodable(pub String);

/// What work that has no way to fail, such as [`Column::push`](crate::Column::push), unwinds with.
#[derive(Debug)]
pub struct OutOfMemory(pub String);

impl OutOfMemory {
    /// Unwinds without the message of a panic.
    pub fn unwind(self) -> ! {
        std::panic::resume_unwind(Box::new(self))
    }
}
