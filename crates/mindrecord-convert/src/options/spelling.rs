//! Options in messages, written so that the reader can paste them.

/// How a message names the option that would settle a matter. Messages give it an option by its keyword.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spelling {
    /// As the command's flags: `--type price=float64`.
    #[default]
    Flags,
    /// As Python's keyword arguments: `types={"price": "float64"}`.
    Keywords,
    /// For callers that have no options, and so must turn to the command: `mindrecord convert --type price=float64`.
    Command,
}

/// Text as one word of a shell.
fn shell_word(text: &str) -> String {
    match !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_.-,=".contains(c)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// Text as a string of Python's.
fn python_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl Spelling {
    fn spell(self, option: &str, for_shell: Option<&str>, for_python: &str) -> String {
        let name = if option == "types" { "type".into() } else { option.replace('_', "-") };
        let flag = for_shell.map_or(format!("--{name}"), |value| format!("--{name} {}", shell_word(value)));
        match self {
            Self::Flags => flag,
            Self::Keywords => format!("{option}={for_python}"),
            Self::Command => format!("`mindrecord convert {flag}`"),
        }
    }

    /// An option whose value is for the reader to choose.
    pub(crate) fn name(self, option: &str) -> String {
        self.spell(option, None, "")
    }

    /// A switch that is on.
    pub(crate) fn on(self, option: &str) -> String {
        self.spell(option, None, "True")
    }

    /// An option with this text.
    pub(crate) fn with(self, option: &str, text: &str) -> String {
        self.spell(option, Some(text), &python_string(text))
    }

    pub(crate) fn with_number(self, option: &str, number: u64) -> String {
        self.spell(option, Some(&number.to_string()), &number.to_string())
    }

    /// An option that takes a list, with this one number.
    pub(crate) fn with_line(self, option: &str, line: u64) -> String {
        self.spell(option, Some(&line.to_string()), &format!("[{line}]"))
    }

    fn for_column(self, option: &str, column: &str, for_shell: &str, for_python: &str) -> String {
        let for_python = format!("{{{}: {for_python}}}", python_string(column));
        self.spell(option, Some(&format!("{column}={for_shell}")), &for_python)
    }

    pub(crate) fn kind(self, column: &str, kind: &str) -> String {
        self.for_column("types", column, kind, &python_string(kind))
    }

    pub(crate) fn fill(self, column: &str) -> String {
        self.for_column("fill", column, "VALUE", "VALUE")
    }

    /// With the names themselves, unless they are too many for a message.
    pub(crate) fn classes(self, column: &str, names: &[String]) -> String {
        if names.len() > 50 {
            return self.for_column("classes", column, "ALL_NAMES", "ALL_NAMES");
        }
        let for_shell = Vec::from_iter(names.iter().map(|name| name.replace(',', "\\,")));
        let for_python = Vec::from_iter(names.iter().map(|name| python_string(name)));
        self.for_column("classes", column, &for_shell.join(","), &format!("[{}]", for_python.join(", ")))
    }
}
