//! Rows of token ids as text, with the tokens that have labels marked.

use mindrecord::{Reader, Result, Row};
use mindrecord_convert::Tokenizer;

use crate::html::escape;
use crate::summary::for_each_element;
use crate::terminal::{count, grouped};

const IGNORED: i64 = -100;
/// Chats are long, and a few show the mask as well as many.
const MOST_SHOWN: usize = 8;

fn integers(row: &Row, name: &str) -> Option<Vec<i64>> {
    let mut integers = Vec::new();
    for_each_element(row.get(name)?.as_array()?, |figure| integers.push(figure.float() as i64));
    Some(integers)
}

/// The text, with each run of learned tokens in a `mark`.
fn marked(tokenizer: &Tokenizer, ids: &[u32], labels: &[i64]) -> String {
    let whole = tokenizer.decode(ids);
    let mut html = String::new();
    let mut tokens = 0;
    let mut start = 0;
    for run in labels.chunk_by(|a, b| (*a == IGNORED) == (*b == IGNORED)) {
        // A token's text depends on those before it, so runs are not decoded by themselves.
        tokens += run.len();
        let same = tokenizer.decode(&ids[..tokens]);
        let same = whole.chars().zip(same.chars()).take_while(|(a, b)| a == b);
        let end = same.map(|(c, _)| c.len_utf8()).sum::<usize>().max(start);
        let text = whole[start..end].split('\n').map(escape).collect::<Vec<_>>().join("<small>↵</small>\n");
        html += &if run[0] == IGNORED { text } else { format!("<mark>{text}</mark>") };
        start = end;
    }
    html
}

/// Some of `samples` as chats, if the dataset has token ids.
pub fn section(reader: &Reader, samples: &[u64], tokenizer: Option<&Tokenizer>) -> Result<String> {
    let fields = reader.schema().fields().iter().filter(|field| field.kind().shape().is_some());
    let prefixes: Vec<_> = fields.filter_map(|field| field.name().strip_suffix("input_ids")).collect();
    let Some(tokenizer) = tokenizer.filter(|_| !prefixes.is_empty()) else {
        let hint = "<p>With <code>--tokenizer</code>, this page shows the tokens as text and marks those that are learned.</p>\n";
        return Ok(if prefixes.is_empty() { String::new() } else { hint.into() });
    };
    let mut html = "<h2>Text</h2>\n<p>Marked tokens are learned.</p>\n".to_owned();
    for &number in samples.iter().step_by(samples.len().div_ceil(MOST_SHOWN).max(1)) {
        let row = reader.get(number)?;
        for prefix in &prefixes {
            let name = format!("{prefix}input_ids");
            let ids: Vec<_> = integers(&row, &name).into_iter().flatten().map(|id| id as u32).collect();
            let labels = integers(&row, &format!("{prefix}labels")).filter(|labels| labels.len() == ids.len());
            let learned = labels.as_ref().map_or("no labels".into(), |labels| {
                format!("{} learned", grouped(labels.iter().filter(|&&label| label != IGNORED).count() as u64))
            });
            html += &format!(
                "<section class=\"chat\"><p>row {number}, {}: {}, {learned}</p><pre>{}</pre></section>\n",
                escape(&name),
                count(ids.len() as u64, "token"),
                marked(tokenizer, &ids, &labels.unwrap_or_else(|| vec![IGNORED; ids.len()]))
            );
        }
    }
    Ok(html)
}
