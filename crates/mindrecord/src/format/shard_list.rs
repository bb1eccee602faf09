//! The names of a set's shards. Each of its headers lists them all, so the last list is remembered and not parsed
//! again, or opening would take quadratic time.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

const KEY: &[u8] = b"\"shard_addresses\":";
/// Takes the place of the remembered list.
const STAND_IN: &str = "null";
/// A shorter list costs less to pass over than to cut out.
const CUT_OUT_FROM: usize = 512;

thread_local! {
    /// As JSON, and parsed.
    static LAST: RefCell<(String, Arc<[String]>)> = RefCell::default();
}

/// A header's JSON, without its list if that is long and the remembered one.
pub(super) fn cut_out(json: &[u8]) -> Cow<'_, [u8]> {
    let shortened = LAST.with_borrow(|(text, _)| {
        let key = (text.len() >= CUT_OUT_FROM).then(|| json.windows(KEY.len()).position(|window| window == KEY))??;
        let (before, rest) = json.split_at(key + KEY.len());
        Some([before, STAND_IN.as_bytes(), rest.strip_prefix(text.as_bytes())?].concat())
    });
    shortened.map_or(json.into(), Cow::Owned)
}

/// The file names in the JSON of a list. `is_cut_out` says whether [`cut_out`] has shortened its header.
pub(super) fn parse(text: &str, is_cut_out: bool) -> serde_json::Result<Arc<[String]>> {
    LAST.with_borrow_mut(|last| {
        if last.0 != text && !(is_cut_out && text == STAND_IN) {
            let addresses: Vec<String> = serde_json::from_str(text)?;
            let base_name = |address: &String| address.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
            *last = (text.into(), addresses.iter().map(base_name).collect());
        }
        Ok(last.1.clone())
    })
}
