//! Values that a forked child must neither use nor drop.

use once_cell::race::OnceBox;

/// One value for each process in a line of forks. Finding it takes no lock, so a fork cannot leave one held.
pub(super) struct PerProcess<T>(OnceBox<Link<T>>);

struct Link<T> {
    process: u32,
    /// Absent only while it is dropped.
    value: Option<T>,
    child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// This process's value. Threads may race to make it, and one wins.
    pub fn get<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        let link = match self.0.get() {
            Some(link) if !link.is_ours() => return link.child.get(make),
            Some(link) => link,
            None => {
                let link = Link { process: std::process::id(), value: Some(make()?), child: Self::new() };
                self.0.get_or_init(|| Box::new(link))
            }
        };
        Ok(link.value.as_ref().expect("only dropping takes the value"))
    }
}

impl<T> Link<T> {
    /// A descendant can get the number of an ancestor that has ended.
    fn is_ours(&self) -> bool {
        self.process == std::process::id() && self.child.0.get().is_none()
    }
}

impl<T> Drop for Link<T> {
    fn drop(&mut self) {
        if !self.is_ours() {
            // Its threads are gone, and may have left any lock held.
            std::mem::forget(self.value.take());
        }
    }
}
