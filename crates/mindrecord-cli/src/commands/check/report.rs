//! What a check found: for the terminal, as JSON, as a table of rows to delete, and as a page.

use std::collections::BTreeMap;

use anyhow::Result;
use mindrecord::Value;
use serde_json::json;

use super::groups::{Finding, Problem};
use super::survey::{Input, RowId};
use crate::html::{self, brief, escape};
use crate::terminal::{count, grouped};

pub const TABLE_HEADER: &str = "dataset,row,version,name,problem,other_dataset,other_row,other_name\n";
/// How many of each problem the terminal and the page show.
const MOST_PRINTED: usize = 20;
const MOST_ON_PAGE: usize = 200;

impl Problem {
    const ALL: [Self; 5] = [Self::Undecodable, Self::Leak, Self::Conflict, Self::Duplicate, Self::NearDuplicate];

    fn key(self) -> &'static str {
        ["undecodable", "leak", "label_conflict", "duplicate", "near_duplicate"][self as usize]
    }

    fn title(self) -> &'static str {
        match self {
            Self::Undecodable => "Images that cannot be decoded",
            Self::Leak => "Rows that leak into another dataset",
            Self::Conflict => "Equal content with different labels",
            Self::Duplicate => "Exact duplicates",
            Self::NearDuplicate => "The same photo in another size or encoding",
        }
    }
}

/// How people know a row.
struct About {
    name: Option<String>,
    labels: Vec<String>,
}

pub struct Report<'a> {
    inputs: &'a [Input],
    findings: &'a [Finding],
    about: BTreeMap<RowId, About>,
}

fn names<'a>(input: &'a Input, fields: &[usize]) -> Vec<&'a str> {
    fields.iter().map(|&at| input.reader.schema().fields()[at].name()).collect()
}

impl<'a> Report<'a> {
    pub fn new(inputs: &'a [Input], findings: &'a [Finding]) -> Result<Self> {
        let ids = findings.iter().flat_map(|finding| [Some(finding.id), finding.other]).flatten();
        let mut about: BTreeMap<_, _> = ids.map(|id| (id, About { name: None, labels: Vec::new() })).collect();
        for (number, input) in inputs.iter().enumerate() {
            let fields = input.reader.schema().fields();
            let mut shown: Vec<_> = input.roles.labels.iter().copied().chain(input.roles.name).collect();
            shown.sort_unstable();
            shown.dedup();
            if shown.is_empty() {
                continue;
            }
            let own: Vec<_> = about.iter_mut().filter(|(id, _)| id.input == number).collect();
            let rows = input.reader.subset(own.iter().map(|(id, _)| id.row)).select(&names(input, &shown))?.rows();
            for ((_, about), row) in own.into_iter().zip(rows) {
                let row = row?;
                let text = |at: usize| match row.get(fields[at].name()) {
                    Some(Value::Str(name)) if Some(at) == input.roles.name => name.to_string(),
                    value => value.map(|value| brief(&fields[at], value)).unwrap_or_default(),
                };
                *about = About {
                    name: input.roles.name.map(text),
                    labels: input.roles.labels.iter().map(|&at| text(at)).collect(),
                };
            }
        }
        Ok(Self { inputs, findings, about })
    }

    fn by_problem(&self) -> impl Iterator<Item = &[Finding]> {
        self.findings.chunk_by(|a, b| a.problem == b.problem)
    }

    /// `train.mindrecord, row 7 (cat/a.jpg)`
    fn describe(&self, id: RowId, with_labels: bool) -> String {
        let about = &self.about[&id];
        let name = about.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let labels = if with_labels { format!(" labelled {}", about.labels.join(", ")) } else { String::new() };
        format!("{}, row {}{name}{labels}", self.inputs[id.input].name, id.row)
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for input in self.inputs {
            let mut line = format!("{}: {}", input.name, count(input.reader.len(), "row"));
            let roles = &input.roles;
            line +=
                &format!(", compared by {}", names(input, &[&roles.content[..], &roles.context].concat()).join(", "));
            if !roles.labels.is_empty() {
                line += &format!(", labelled by {}", names(input, &roles.labels).join(", "));
            }
            lines.push(line);
        }
        for findings in self.by_problem() {
            lines.push(format!("{}: {}", findings[0].problem.title(), grouped(findings.len() as u64)));
            for finding in findings.iter().take(MOST_PRINTED) {
                let own = self.describe(finding.id, finding.labels_differ);
                let verb = if finding.is_exact { "is the same as" } else { "looks the same as" };
                lines.push(match finding.other {
                    Some(other) => format!("  {own} {verb} {}", self.describe(other, finding.labels_differ)),
                    None => format!("  {own}: {}", finding.reason.as_deref().unwrap_or_default()),
                });
            }
            if let Some(more @ 1..) = findings.len().checked_sub(MOST_PRINTED) {
                lines.push(format!("  and {} more, which --json and --table list", grouped(more as u64)));
            }
        }
        lines.extend(self.findings.is_empty().then(|| "OK: nothing was found".into()));
        lines
    }

    pub fn json(&self) -> serde_json::Value {
        let row = |id: RowId| {
            let about = &self.about[&id];
            json!({"dataset": self.inputs[id.input].name, "row": id.row, "name": about.name, "labels": about.labels})
        };
        let finding = |finding: &Finding| {
            let mut entry = row(finding.id);
            entry["problem"] = finding.problem.key().into();
            entry["other"] = finding.other.map(row).into();
            entry["exact"] = finding.is_exact.into();
            entry["labels_differ"] = finding.labels_differ.into();
            entry["reason"] = finding.reason.clone().into();
            entry
        };
        let dataset = |input: &Input| {
            let roles = &input.roles;
            let content = names(input, &[&roles.content[..], &roles.context].concat());
            json!({"path": input.name, "rows": input.reader.len(), "content": content, "labels": names(input, &roles.labels)})
        };
        let counted = |problem: Problem| self.findings.iter().filter(|finding| finding.problem == problem).count();
        json!({
            "clean": self.findings.is_empty(),
            "datasets": self.inputs.iter().map(dataset).collect::<Vec<_>>(),
            "counts": BTreeMap::from(Problem::ALL.map(|problem| (problem.key(), counted(problem)))),
            "findings": self.findings.iter().map(finding).collect::<Vec<_>>(),
        })
    }

    /// CSV with a line for each row to delete. The version keeps it from being applied once the rows have moved.
    pub fn table(&self) -> String {
        let versions: Vec<_> = self.inputs.iter().map(|input| format!("v{}", input.reader.fingerprint())).collect();
        let cells = |id: RowId| {
            [self.inputs[id.input].name.clone(), id.row.to_string(), self.about[&id].name.clone().unwrap_or_default()]
        };
        let mut table = TABLE_HEADER.to_owned();
        for finding in self.findings {
            let [dataset, row, name] = cells(finding.id);
            let own = [dataset, row, versions[finding.id.input].clone(), name, finding.problem.key().into()];
            let other = finding.other.map(cells).unwrap_or_default();
            table += &mindrecord_convert::csv_line(own.iter().chain(&other).map(String::as_str));
        }
        table
    }

    fn figure(&self, id: RowId, note: &str) -> Result<String> {
        let input = &self.inputs[id.input];
        let row = input.reader.get(id.row)?;
        let shown = |&at: &usize| match html::picture(&row.values()[at]) {
            Some(address) => format!("<img alt=\"\" src=\"{address}\">"),
            None => format!("<p>{}</p>", escape(&brief(&input.reader.schema().fields()[at], &row.values()[at]))),
        };
        let content: String = input.roles.content.iter().map(shown).collect();
        let caption = escape(&format!("{note}: {}", self.describe(id, !input.roles.labels.is_empty())));
        Ok(format!("<figure>{content}<figcaption>{caption}</figcaption></figure>"))
    }

    pub fn page(&self) -> Result<String> {
        let mut body = if self.findings.is_empty() { "<p>Nothing was found.</p>\n".to_owned() } else { String::new() };
        for findings in self.by_problem() {
            body += &format!("<h2>{}: {}</h2>\n", findings[0].problem.title(), grouped(findings.len() as u64));
            if findings.len() > MOST_ON_PAGE {
                body += &format!("<p>The first {MOST_ON_PAGE} are shown.</p>\n");
            }
            body += "<div class=\"cards\">\n";
            for finding in findings.iter().take(MOST_ON_PAGE) {
                mindrecord::check_interrupt()?;
                let second = match finding.other {
                    Some(other) => self.figure(other, "Stays")?,
                    None => format!("<p>{}</p>", escape(finding.reason.as_deref().unwrap_or_default())),
                };
                body += &format!("<section class=\"pair\">{}{second}</section>\n", self.figure(finding.id, "Goes")?);
            }
            body += "</div>\n";
        }
        let names: Vec<_> = self.inputs.iter().map(|input| input.name.as_str()).collect();
        Ok(html::page("check", &names.join(", "), &body))
    }
}
