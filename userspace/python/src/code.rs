//! Code objects: a function's name, file and lines.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use crate::{
    Problem,
    layout::{Layout, ObjectLayout},
    lines::Lines,
    memory::Memory,
};

const MAX_TEXT_BYTES: u64 = 4096;
const MAX_LINE_TABLE_BYTES: u64 = 4 << 20;
const MAX_CACHED_BYTES: usize = 32 << 20;

pub(crate) struct Code {
    pub(crate) name: String,
    pub(crate) file: String,
    /// In bytes. What comes before it only sets the frame up.
    pub(crate) first_traceable: i64,
    minor: u8,
    first_line: i32,
    line_table: Vec<u8>,
    lines: OnceLock<Lines>,
}

impl Code {
    /// `offset` is in bytes, and below 0 before the first instruction.
    pub(crate) fn line(&self, offset: i64) -> Option<u32> {
        let Ok(offset) = u64::try_from(offset) else { return self.first_line.try_into().ok() };
        self.lines
            .get_or_init(|| Lines::decode(self.minor, self.first_line, &self.line_table))
            .at(offset)
    }

    fn read(memory: Memory, layout: &Layout, address: u64) -> Result<Self, Problem> {
        let (fields, object) = (&layout.code, &layout.object);
        let class = memory.word(address, object.class)?;
        if memory.array(memory.word(class, object.class_name)?, 0)? != *b"code\0" {
            return Err(Problem::Damaged("code object", address));
        }
        let table = memory.word(address, fields.line_table)?;
        let line_table = match memory.word(table, object.length)? {
            length @ ..=MAX_LINE_TABLE_BYTES => memory.bytes(table, object.bytes, length)?,
            _ => return Err(Problem::Damaged("line table", table)),
        };
        Ok(Self {
            name: text(memory, object, memory.word(address, fields.name)?)?,
            file: text(memory, object, memory.word(address, fields.file)?)?,
            first_traceable: match layout.minor {
                ..11 => i64::MIN,
                _ => 2 * i64::from(memory.int(address, fields.first_traceable)?),
            },
            minor: layout.minor,
            first_line: memory.int(address, fields.first_line)?,
            line_table,
            lines: OnceLock::new(),
        })
    }
}

/// Those read so far, by address.
#[derive(Default)]
pub(crate) struct Codes {
    known: HashMap<u64, Arc<Code>>,
    bytes: usize,
}

impl Codes {
    pub(crate) fn get(
        &mut self,
        memory: Memory,
        layout: &Layout,
        address: u64,
    ) -> Result<Arc<Code>, Problem> {
        if let Some(code) = self.known.get(&address) {
            return Ok(code.clone());
        }
        if self.bytes > MAX_CACHED_BYTES {
            return Err(Problem::TooMany("code objects"));
        }
        let code = Arc::new(Code::read(memory, layout, address)?);
        self.bytes += size_of::<Code>() + code.name.len() + code.file.len() + code.line_table.len();
        self.known.insert(address, code.clone());
        Ok(code)
    }
}

/// A `str` has one, two or four bytes for each character, after its header unless it is of a
/// subclass.
fn text(memory: Memory, layout: &ObjectLayout, string: u64) -> Result<String, Problem> {
    let state = memory.int(string, layout.string_state)? >> layout.string_state_shift;
    let (width, is_compact, is_ascii) = ((state & 7) as u64, state & 8 != 0, state & 16 != 0);
    if !matches!(width, 1 | 2 | 4) {
        return Err(Problem::Damaged("string", string));
    }
    let (base, offset) = match (is_compact, is_ascii) {
        (true, true) => (string, layout.ascii_text),
        (true, false) => (string, layout.other_text),
        (false, _) => (memory.word(string, layout.other_text)?, 0),
    };
    let length = memory.word(string, layout.length)?.saturating_mul(width);
    let bytes = memory.bytes(base, offset, length.min(MAX_TEXT_BYTES))?;
    let characters = bytes.chunks(width as usize).map(|unit| {
        let number = unit.iter().rfold(0, |number, byte| number << 8 | u32::from(*byte));
        char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
    });
    Ok(characters.chain((length > MAX_TEXT_BYTES).then_some('…')).collect())
}
