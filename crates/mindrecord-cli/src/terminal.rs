//! All that reaches the terminal. A dataset's text passes through [`escape_controls`] on the way.

use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use mindrecord_convert::{Progress, is_terminal_control};
use unicode_width::UnicodeWidthStr;

pub const STDOUT: &str = "standard output";
const TICK: Duration = Duration::from_millis(120);

/// The text with every character that a terminal would obey spelled out.
pub fn escape_controls(text: &str) -> String {
    text.chars().map(|c| if is_terminal_control(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Prints a line to standard error. There is nowhere to report a failure of that.
pub fn tell(kind: &str, text: &str) {
    let _ = writeln!(io::stderr(), "{kind}: {}", escape_controls(text));
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| tell("warning", warning));
}

pub fn stdout_error(cause: io::Error) -> mindrecord::Error {
    mindrecord::Error::Io { path: STDOUT.into(), cause }
}

/// Prints a report. A reader that leaves early does not change the command's outcome.
fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(stdout_error(cause).into()),
        _ => Ok(()),
    }
}

pub fn print_lines(lines: &[String]) -> Result<()> {
    print(&lines.iter().map(|line| escape_controls(line.trim_end()) + "\n").collect::<String>())
}

pub fn print_json(report: &serde_json::Value) -> Result<()> {
    let escape =
        |c: char| if c != '\n' && is_terminal_control(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    print(&format!("{report:#}\n").chars().map(escape).collect::<String>())
}

/// Lines with their cells aligned.
pub fn table(indent: usize, rows: &[Vec<String>]) -> Vec<String> {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| escape_controls(cell)).collect()).collect();
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let pad = |(cell, width): (&String, &usize)| format!("{cell}{}", " ".repeat(width - cell.width() + 2));
    rows.iter().map(|row| " ".repeat(indent) + &row.iter().zip(&widths).map(pad).collect::<String>()).collect()
}

/// `1,234,567`
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 row`, `1,200 rows`
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}

/// A progress bar on standard error, if that is a terminal. It is gone once dropped.
pub struct Bar {
    bar: ProgressBar,
    verb: &'static str,
    /// The total that the present style was chosen for, and whether it is of bytes.
    shown: Option<(Option<u64>, bool)>,
}

impl Bar {
    /// Shows a spinner until the total is known.
    pub fn new(verb: &'static str) -> Self {
        let bar =
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_finish(ProgressFinish::AndClear);
        let mut bar = Self { bar, verb, shown: None };
        bar.set(0, None);
        if !bar.bar.is_hidden() {
            bar.bar.enable_steady_tick(TICK);
        }
        bar
    }

    /// Shows how far a conversion or an export has come.
    pub fn advance(&mut self, progress: Progress) {
        match progress.total_bytes {
            Some(total) => {
                self.bar.set_message(count(progress.rows, "row"));
                self.show(progress.bytes.min(total), Some(total), true);
            }
            None => self.set(progress.rows, progress.total),
        }
    }

    /// Shows how many rows are done.
    pub fn set(&mut self, rows: u64, total: Option<u64>) {
        self.show(rows, total, false);
    }

    fn show(&mut self, done: u64, total: Option<u64>, are_bytes: bool) {
        // A further pass starts again, and so does the estimate of the time left.
        if self.shown != Some((total, are_bytes)) || done < self.bar.position() {
            let verb = self.verb;
            let template = match total {
                Some(_) if are_bytes => {
                    format!("{verb} {{wide_bar}} {{decimal_bytes}}/{{decimal_total_bytes}}, {{msg}}, {{eta}} left")
                }
                Some(_) => format!("{verb} {{wide_bar}} {{human_pos}}/{{human_len}} rows, {{eta}} left"),
                None => format!("{verb} {{spinner}} {{human_pos}} rows"),
            };
            self.bar.set_style(ProgressStyle::with_template(&template).expect("the template is well formed"));
            self.bar.set_length(total.unwrap_or(0));
            self.bar.reset();
            self.shown = Some((total, are_bytes));
        }
        self.bar.set_position(done);
    }
}

/// Shows a spinner during work that reports no progress.
pub fn while_busy<T>(verb: &'static str, work: impl FnOnce() -> T) -> T {
    let spinner = ProgressBar::new_spinner().with_message(verb).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(TICK);
    work()
}
