//! Instructions and the targets of calls. Code comes from the mapped files, because the process's
//! own copy may hold breakpoints.

use std::collections::HashMap;

use acctrace_symbols::{AddressSpace, LONGEST_INSTRUCTION, Module};
use iced_x86::{Decoder, DecoderOptions, Instruction};

use crate::{
    DryRunError, Result,
    library::{self, Native},
    linking::{Linkage, Slot},
    memory::Memory,
};

const MAX_DECODED: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(crate) enum Callee {
    Code(u64),
    Native(Native),
}

struct Entered {
    module: Module,
    slots: HashMap<u64, Slot>,
}

pub(crate) struct Code<'a> {
    space: &'a AddressSpace,
    decoded: HashMap<u64, Instruction>,
    /// By the start of the mapping that holds their code.
    entered: HashMap<u64, Entered>,
    /// By the slot's address.
    bound: HashMap<u64, Callee>,
    /// By the function's address, for calls through a pointer.
    natives: HashMap<u64, Native>,
}

impl<'a> Code<'a> {
    pub(crate) fn new(space: &'a AddressSpace) -> Self {
        Self {
            space,
            decoded: HashMap::new(),
            entered: HashMap::new(),
            bound: HashMap::new(),
            natives: HashMap::new(),
        }
    }

    pub(crate) fn fetch(&mut self, address: u64, memory: &mut Memory<'_>) -> Result<Instruction> {
        if let Some(instruction) = self.decoded.get(&address) {
            return Ok(*instruction);
        }
        let module = &self.enter(address, memory)?.module;
        let start = address.wrapping_sub(module.bias);
        let bytes = module.elf().code_segment(start).and_then(|segment| {
            let end = segment.addresses.end.min(start.saturating_add(LONGEST_INSTRUCTION));
            module.elf().code(&(start..end))
        });
        let bytes = bytes.ok_or(DryRunError::NoCode(address))?;
        let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        if self.decoded.len() >= MAX_DECODED {
            self.decoded.clear();
        }
        self.decoded.insert(address, instruction);
        Ok(instruction)
    }

    fn enter(&mut self, address: u64, memory: &mut Memory<'_>) -> Result<&Entered> {
        let Some(mapping) = self.space.mapping_at(address) else {
            // It may be in a library that was loaded after the mappings were read.
            return Err(memory.peek(address, 1).err().unwrap_or(DryRunError::NoCode(address)));
        };
        if !mapping.executable {
            return Err(DryRunError::BadAddress(address));
        }
        if !self.entered.contains_key(&mapping.range.start) {
            let module = (self.space.module_at(address))
                .ok_or_else(|| memory.unless_gone(DryRunError::NoCode(address)))?;
            let slots = self.learn_slots(&module, memory).unwrap_or_default();
            self.entered.insert(mapping.range.start, Entered { module, slots });
        }
        Ok(&self.entered[&mapping.range.start])
    }

    fn learn_slots(
        &mut self,
        module: &Module,
        memory: &mut Memory<'_>,
    ) -> Option<HashMap<u64, Slot>> {
        let linkage = Linkage::of(module)?;
        let slots = linkage.slots();
        for (&address, slot) in &slots {
            let Some(native) = linkage.name(slot.symbol).and_then(library::native) else {
                continue;
            };
            self.bound.insert(address, Callee::Native(native));
            if let Ok(function @ 1..) = memory.peek(address, 8)
                && Some(function) != slot.unresolved
            {
                self.natives.insert(function, native);
            }
        }
        Some(slots)
    }

    pub(crate) fn callee_at(&self, address: u64) -> Callee {
        self.natives.get(&address).map_or(Callee::Code(address), |native| Callee::Native(*native))
    }

    /// Where the instruction at `from` goes when it calls the pointer that is stored at `pointer`.
    pub(crate) fn callee_through(
        &mut self,
        from: u64,
        pointer: u64,
        memory: &mut Memory<'_>,
    ) -> Result<Callee> {
        if let Some(callee) = self.bound.get(&pointer) {
            return Ok(*callee);
        }
        let space = self.space;
        let Entered { module, slots } = self.enter(from, memory)?;
        let Some(slot) = slots.get(&pointer) else {
            return Ok(self.callee_at(memory.number(pointer, 8)?));
        };
        let mut function = memory.peek(pointer, 8)?;
        if Some(function) == slot.unresolved {
            let linkage = Linkage::of(module).ok_or(DryRunError::NoCode(from))?;
            let name = || linkage.name(slot.symbol).unwrap_or_default().to_owned();
            function = (linkage.resolve(slot.symbol, space))
                .ok_or_else(|| DryRunError::Unresolved(name()))?;
        }
        let callee = self.callee_at(function);
        self.bound.insert(pointer, callee);
        Ok(callee)
    }
}
