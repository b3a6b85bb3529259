//! Reading and writing registers.

mod layout;
mod vector;

use acctrace_debugger::commands::Sight;
use acctrace_model::target::{Register, TargetError};
use acctrace_symbols::FrameRegisters;

pub(super) use self::layout::Layout;
use self::layout::{Slot, Source};
use super::{MALFORMED, Refusal, Reply, exchange::Exchange, number, ok};

/// The general registers, the program counter and the flags.
const EXPEDITED: usize = 18;

/// One thread's registers, each kind read at most once.
struct Values {
    sight: Option<Sight>,
    tid: u32,
    named: Option<Vec<Register>>,
    vectors: Option<Option<Vec<u8>>>,
}

impl Values {
    fn named(&mut self, name: &str) -> Option<u64> {
        let machine = &self.sight.as_ref()?.machine;
        let read = || {
            // Of a thread that could not be stopped, the place and the stack may be known.
            machine.registers(self.tid).unwrap_or_else(|_| {
                let known = machine.frame_registers(self.tid).map_or([None; _], |it| it.0);
                let known = FrameRegisters::NAMES.into_iter().zip(known);
                known.filter_map(|(name, value)| Some(Register { name, value: value? })).collect()
            })
        };
        self.named.get_or_insert_with(read).iter().find(|it| it.name == name).map(|it| it.value)
    }

    fn vectors(&mut self) -> Option<&mut Vec<u8>> {
        let machine = &self.sight.as_ref()?.machine;
        self.vectors.get_or_insert_with(|| machine.vector_registers(self.tid)).as_mut()
    }

    fn read(&mut self, slot: &Slot) -> Option<Vec<u8>> {
        let mut bytes = match &slot.source {
            Source::Named(name) => self.named(name)?.to_le_bytes().into(),
            Source::Vector(part) => part.read(self.vectors()?)?,
            Source::Facade(value) => value(self.sight.as_ref(), self.tid).to_le_bytes().into(),
            Source::RestartedCall => return None,
        };
        bytes.resize(slot.bytes, 0);
        Some(bytes)
    }
}

impl Exchange<'_> {
    pub(super) fn layout(&mut self) -> Layout {
        if let Some(layout) = &self.client.layout {
            return layout.clone();
        }
        let sight = self.sight().ok();
        let layout = match self.is_host() {
            true => Layout::of_host(sight.and_then(|it| it.machine.vector_registers(it.tid))),
            false => {
                let own =
                    sight.and_then(|it| it.machine.registers(it.tid).ok()).unwrap_or_default();
                let numbered = |&(name, count): &(&str, u32)| match count {
                    0 => vec![name.to_owned()],
                    _ => (0..count).map(|number| format!("{name}{number}")).collect(),
                };
                let usual =
                    self.dialect().into_iter().flat_map(|it| it.registers).flat_map(numbered);
                let names = usual.chain(own.iter().map(|each| each.name.into()));
                Layout::of_device(names, self.is_facade())
            }
        };
        self.client.layout.insert(layout).clone()
    }

    fn values(&mut self, tid: u32) -> Values {
        Values { sight: self.sight().ok(), tid, named: None, vectors: None }
    }

    pub(super) fn general_registers(&mut self, tid: u32) -> Vec<(usize, String)> {
        let (layout, mut values) = (self.layout(), self.values(tid));
        let slots = layout.slots.iter().enumerate().take(EXPEDITED);
        slots.filter_map(|(number, slot)| Some((number, hex::encode(values.read(slot)?)))).collect()
    }

    /// The client asks for the others one by one.
    pub(super) fn read_registers(&mut self, arguments: &str) -> Reply {
        let (_, tid) = self.thread_of(arguments)?;
        self.shared.stop.as_ref().ok_or("the process is running")?;
        let (layout, mut values) = (self.layout(), self.values(tid));
        self.client.is_stale = false;
        let slots = layout.slots.iter().take(EXPEDITED);
        let text = slots.map(|slot| values.read(slot).map_or("xx".repeat(slot.bytes), hex::encode));
        Ok(String::from_iter(text).into())
    }

    fn slot(&mut self, text: &str) -> Result<Slot, Refusal> {
        Ok(self
            .layout()
            .slots
            .get(number(text)? as usize)
            .ok_or("there is no such register")?
            .clone())
    }

    pub(super) fn read_register(&mut self, arguments: &str) -> Reply {
        let (register, tid) = self.thread_of(arguments)?;
        let slot = self.slot(register)?;
        self.shared.stop.as_ref().ok_or("the process is running")?;
        match self.values(tid).read(&slot) {
            Some(bytes) => Ok(hex::encode(bytes).into()),
            // An error for the first would have lldb give up on this packet.
            None if self.client.is_lldb && register != "0" => {
                Err("the register is not available".into())
            }
            None => Ok("xx".repeat(slot.bytes).into()),
        }
    }

    pub(super) fn write_register(&mut self, arguments: &str) -> Reply {
        let (assignment, tid) = self.thread_of(arguments)?;
        let (register, value) = assignment.split_once('=').ok_or(MALFORMED)?;
        let (slot, sight) = (self.slot(register)?, self.sight()?);
        let bytes = hex::decode(value).ok().filter(|it| it.len() == slot.bytes).ok_or(MALFORMED)?;
        self.expect_fresh_view()?;
        let changer = sight.machine.changer().ok_or(TargetError::ReadOnly)?;
        match &slot.source {
            Source::Named(name) => {
                let value = bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte));
                changer.write_register(tid, name, value)?
            }
            Source::Vector(part) => {
                let mut state = sight.machine.vector_registers(tid).ok_or(TargetError::Refused)?;
                part.write(&mut state, &bytes).ok_or(TargetError::Refused)?;
                changer.write_vector_registers(tid, &state)?
            }
            // gdb clears it after a change of the program counter, which has done so already.
            Source::RestartedCall if bytes == [u8::MAX; 8] => {}
            _ => return Err("that register cannot be changed".into()),
        }
        ok()
    }
}
