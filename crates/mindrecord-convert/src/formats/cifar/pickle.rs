//! Reads a pickle of plain containers and NumPy arrays as data. Nothing is imported or called.

use std::borrow::Cow;
use std::collections::HashMap;

type Result<T> = std::result::Result<T, String>;

/// A position in [`Pickle::nodes`]. Nodes refer to each other by number, so cycles and depth are harmless.
pub(super) type Id = usize;

enum Node<'a> {
    Other,
    Int(i64),
    /// Bytes, or text as UTF-8.
    Bytes(Cow<'a, [u8]>),
    /// A list or tuple, or a dictionary's keys and values in turn.
    Items(Vec<Id>),
    Global(&'a str),
    Call {
        name: &'a str,
        arguments: Id,
        state: Option<Id>,
    },
}

pub(crate) struct Pickle<'a> {
    nodes: Vec<Node<'a>>,
    root: Id,
}

const DAMAGED: &str = "the pickle is cut short or damaged; get a new copy";

fn allowed<'a>(module: &[u8], name: &[u8]) -> Result<Node<'a>> {
    const NUMPY: [&str; 5] = ["_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar"];
    let known: &[&str] = match module {
        b"_codecs" => &["encode"],
        _ if module == b"numpy" || module.starts_with(b"numpy.") => &NUMPY,
        _ => &[],
    };
    known.iter().find(|known| known.as_bytes() == name).map(|&name| Node::Global(name)).ok_or_else(|| {
        let module = String::from_utf8_lossy(module);
        let name = String::from_utf8_lossy(name);
        format!("the pickle would run {module}.{name}, which CIFAR never does; nothing was run. Get a new copy")
    })
}

struct Machine<'a> {
    input: &'a [u8],
    pickle: Pickle<'a>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
}

impl<'a> Machine<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        Ok(self.input.split_off(..count).ok_or(DAMAGED)?)
    }

    fn number(&mut self, width: usize) -> Result<usize> {
        Ok(self.take(width)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn counted(&mut self, width: usize) -> Result<&'a [u8]> {
        let count = self.number(width)?;
        self.take(count)
    }

    fn line(&mut self) -> Result<&'a [u8]> {
        let length = self.input.iter().position(|&byte| byte == b'\n').ok_or(DAMAGED)?;
        Ok(&self.take(length + 1)?[..length])
    }

    fn pop(&mut self) -> Result<Id> {
        Ok(self.stack.pop().ok_or(DAMAGED)?)
    }

    /// The last `count` items of the stack, or those since the last mark.
    fn pop_items(&mut self, count: Option<usize>) -> Result<Vec<Id>> {
        let start = count.map_or_else(|| self.marks.pop(), |count| self.stack.len().checked_sub(count));
        Ok(self.stack.split_off(start.filter(|&start| start <= self.stack.len()).ok_or(DAMAGED)?))
    }

    fn top(&mut self) -> Result<&mut Node<'a>> {
        Ok(&mut self.pickle.nodes[*self.stack.last().ok_or(DAMAGED)?])
    }

    fn extend(&mut self, count: Option<usize>) -> Result<()> {
        let added = self.pop_items(count)?;
        let Node::Items(items) = self.top()? else { return Err(DAMAGED.into()) };
        items.extend(added);
        Ok(())
    }

    /// Obeys an instruction that makes no new value, if `code` is one.
    fn rearrange(&mut self, code: u8) -> Result<bool> {
        match code {
            0x80 => drop(self.take(1)?),
            0x95 => drop(self.take(8)?),
            0x98 => {}
            b'(' => self.marks.push(self.stack.len()),
            b'a' => self.extend(Some(1))?,
            b's' => self.extend(Some(2))?,
            b'e' | b'u' => self.extend(None)?,
            b'q' | b'r' | 0x94 => {
                let key = if code == 0x94 { self.memo.len() } else { self.number(if code == b'q' { 1 } else { 4 })? };
                self.memo.insert(key, *self.stack.last().ok_or(DAMAGED)?);
            }
            b'h' | b'j' => {
                let key = self.number(if code == b'h' { 1 } else { 4 })?;
                self.stack.push(*self.memo.get(&key).ok_or(DAMAGED)?);
            }
            b'b' => {
                let given = self.pop()?;
                let Node::Call { state, .. } = self.top()? else { return Err(DAMAGED.into()) };
                *state = Some(given);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn make(&mut self, code: u8) -> Result<Node<'a>> {
        Ok(match code {
            b'N' => Node::Other,
            b'G' => self.take(8).map(|_| Node::Other)?,
            0x88 | 0x89 => Node::Int((code == 0x88).into()),
            b'K' => Node::Int(self.number(1)? as i64),
            b'M' => Node::Int(self.number(2)? as i64),
            b'J' => Node::Int((self.number(4)? as i32).into()),
            0x8a => Node::Int(signed(self.counted(1)?).ok_or(DAMAGED)?),
            b'U' | b'C' | 0x8c => Node::Bytes(self.counted(1)?.into()),
            b'T' | b'B' | b'X' => Node::Bytes(self.counted(4)?.into()),
            0x8d | 0x8e | 0x96 => Node::Bytes(self.counted(8)?.into()),
            b']' | b'}' | b')' => Node::Items(Vec::new()),
            b't' => Node::Items(self.pop_items(None)?),
            0x85..=0x87 => Node::Items(self.pop_items(Some(usize::from(code - 0x84)))?),
            b'c' => allowed(self.line()?, self.line()?)?,
            0x93 => {
                let name = self.pop()?;
                let module = self.pop()?;
                allowed(self.pickle.bytes(module).ok_or(DAMAGED)?, self.pickle.bytes(name).ok_or(DAMAGED)?)?
            }
            b'R' => {
                let arguments = self.pop()?;
                let function = self.pop()?;
                match self.pickle.nodes[function] {
                    // Protocol 2 has no bytes, so Python 3 writes them as Latin-1 text.
                    Node::Global("encode") => Node::Bytes(self.pickle.latin1(arguments).ok_or(DAMAGED)?.into()),
                    Node::Global(name) => Node::Call { name, arguments, state: None },
                    _ => return Err(DAMAGED.into()),
                }
            }
            _ => {
                return Err(format!(
                    "the pickle holds more than arrays and plain containers (instruction {code:#04x}), \
                     or is no pickle; nothing was run. Get a new copy"
                ));
            }
        })
    }
}

fn signed(bytes: &[u8]) -> Option<i64> {
    let mut wide = [if bytes.last().is_some_and(|&byte| byte >= 0x80) { 0xff } else { 0 }; 8];
    wide.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(i64::from_le_bytes(wide))
}

impl<'a> Pickle<'a> {
    pub fn parse(input: &'a [u8]) -> Result<Self> {
        let pickle = Self { nodes: Vec::new(), root: 0 };
        let mut machine = Machine { input, pickle, stack: Vec::new(), marks: Vec::new(), memo: HashMap::new() };
        loop {
            let code = machine.take(1)?[0];
            if code == b'.' {
                return Ok(Self { root: machine.pop()?, ..machine.pickle });
            }
            if !machine.rearrange(code)? {
                let node = machine.make(code)?;
                machine.stack.push(machine.pickle.nodes.len());
                machine.pickle.nodes.push(node);
            }
        }
    }

    /// The value of a key in the outermost dictionary.
    pub fn get(&self, key: &str) -> Option<Id> {
        self.items(self.root)?
            .chunks_exact(2)
            .find(|pair| self.bytes(pair[0]) == Some(key.as_bytes()))
            .map(|pair| pair[1])
    }

    pub fn items(&self, id: Id) -> Option<&[Id]> {
        if let Node::Items(items) = &self.nodes[id] { Some(items) } else { None }
    }

    pub fn bytes(&self, id: Id) -> Option<&[u8]> {
        if let Node::Bytes(bytes) = &self.nodes[id] { Some(bytes) } else { None }
    }

    fn latin1(&self, arguments: Id) -> Option<Vec<u8>> {
        let text = str::from_utf8(self.bytes(*self.items(arguments)?.first()?)?).ok()?;
        text.chars().map(|c| u8::try_from(c).ok()).collect()
    }

    /// The type code, such as `u1`, and the bytes of a little-endian, row-major NumPy array or scalar.
    pub fn array(&self, id: Id) -> Option<(&[u8], &[u8])> {
        let Node::Call { name, arguments, state } = self.nodes[id] else { return None };
        let (dtype, data) = match (name, self.items(state.unwrap_or(arguments))?) {
            ("_reconstruct", &[.., dtype, by_column, data]) if matches!(self.nodes[by_column], Node::Int(0)) => {
                (dtype, data)
            }
            ("_frombuffer", &[data, dtype, _, order]) if self.bytes(order)? == b"C" => (dtype, data),
            ("scalar", &[dtype, data]) => (dtype, data),
            _ => return None,
        };
        let Node::Call { name: "dtype", arguments, state } = self.nodes[dtype] else { return None };
        let little_endian = self.bytes(*self.items(state?)?.get(1)?)? != b">";
        little_endian.then_some((self.bytes(*self.items(arguments)?.first()?)?, self.bytes(data)?))
    }

    /// A list or array of integers that each fit a byte.
    pub fn small_integers(&self, id: Id) -> Option<Vec<u8>> {
        let of_array = |id| -> Option<Vec<u8>> {
            let (&[b'i' | b'u', width @ b'1'..=b'8'], data) = self.array(id)? else { return None };
            data.chunks(usize::from(width - b'0')).map(|element| signed(element)?.try_into().ok()).collect()
        };
        let Some(items) = self.items(id) else { return of_array(id) };
        let of_item = |&item: &Id| match self.nodes[item] {
            Node::Int(value) => value.try_into().ok(),
            _ => of_array(item)?.first().copied(),
        };
        items.iter().map(of_item).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_to_anything_but_numpy_is_refused_by_name() {
        let message = Pickle::parse(b"\x80\x02cos\ngetcwd\n)R.").err().unwrap();
        assert!(message.contains("os.getcwd"), "{message}");
    }

    #[test]
    fn every_prefix_of_a_pickle_is_an_error() {
        let whole = b"\x80\x02}q\x01U\x06labelsq\x02]q\x03(K\x06K\x09es.";
        let pickle = Pickle::parse(whole).unwrap();
        assert_eq!(pickle.small_integers(pickle.get("labels").unwrap()).unwrap(), [6, 9]);
        assert!((0..whole.len()).all(|length| Pickle::parse(&whole[..length]).is_err()));
    }
}
