//! What a file system turned out not to offer, on its way to the user.

use std::sync::Mutex;

use crate::pool::lock;

/// Any thread may add to these. Each text is given once.
#[derive(Default)]
pub(crate) struct Warnings(Mutex<Vec<(String, bool)>>);

impl Warnings {
    pub fn add(&self, text: &str) {
        let mut all = lock(&self.0);
        if all.iter().all(|(known, _)| known != text) {
            all.push((text.into(), true));
        }
    }

    pub fn take(&self) -> Vec<String> {
        let mut all = lock(&self.0);
        all.iter_mut().filter_map(|(text, is_new)| std::mem::take(is_new).then(|| text.clone())).collect()
    }
}
