//! Reading values from the machine, and writing them to it.

use std::sync::Arc;

use acctrace_model::target::TargetError;

use crate::{
    Scope, Value, ValueError,
    error::{Result, invalid, unavailable},
    number::{Number, little_endian},
    storage::{Bits, Home, Piece, Source, copy_bits},
};

/// A larger value stays in the process, and only the parts that are asked for are read.
pub(crate) const MAX_BYTES: u64 = 1 << 20;

impl Scope<'_> {
    /// The value of the same type in the same place, as it is now.
    pub fn reread(&self, value: &Value) -> Value {
        match value.home {
            Home::Nowhere => value.clone(),
            _ => self.fetched(&Value { contents: None, ..value.clone() }),
        }
    }

    /// With its contents, or the reason why it has none. One that is too large stays as it is.
    pub(crate) fn fetched(&self, value: &Value) -> Value {
        let is_small = self.size_of(&value.ty).is_ok_and(|size| size <= MAX_BYTES);
        let contents = (is_small || value.contents.is_some()).then(|| self.bits_of(value));
        Value { contents, ..value.clone() }
    }

    pub(crate) fn bits_of(&self, value: &Value) -> Result<Arc<Bits>> {
        if let Some(contents) = &value.contents {
            return contents.clone();
        }
        let size = self.size_of(&value.ty)?;
        if size > MAX_BYTES {
            return Err(invalid(format!(
                "a value of {size} bytes is too large; take a part of it"
            )));
        }
        if let Some(place) = value.buffer() {
            let element = value.ty.elements().filter(|_| !value.ty.is_vector());
            self.expect_within(place, size, Some(element.map_or(&value.ty, |each| each.0)))?;
        }
        let bits = value.width.unwrap_or(size * 8);
        let (mut read, mut to) = (Bits::default(), 0);
        read.bytes.resize(bits.div_ceil(8) as usize, 0);
        for piece in value.home.pieces(0, bits) {
            match self.read_piece(&piece)? {
                Some(bytes) => {
                    copy_bits(&bytes, piece.from_bit % 8, &mut read.bytes, to, piece.bits)
                }
                None => read.missing.push(to..to + piece.bits),
            }
            to += piece.bits;
        }
        Ok(value.widened(read).into())
    }

    pub(crate) fn bytes_of(&self, value: &Value) -> Result<Vec<u8>> {
        let bits = self.bits_of(value)?;
        if bits.missing.is_empty() { Ok(bits.bytes.clone()) } else { Err(ValueError::OptimisedOut) }
    }

    pub(crate) fn number(&self, value: &Value) -> Result<Number> {
        let Some(shape) = value.ty.shape() else {
            // Why a variable has no type says more.
            value.contents.clone().transpose()?;
            self.size_of(&value.ty)?;
            return Err(invalid(format!("'{}' is neither a number nor a pointer", value.ty)));
        };
        match self.bytes_of(value) {
            Err(_) if self.types_only.get() => Ok(Number::new(shape, 1)),
            bytes => Ok(Number::new(shape, little_endian(&bytes?))),
        }
    }

    /// Never made up, since a type may depend on it.
    pub(crate) fn exact_number(&self, value: &Value) -> Result<Number> {
        let was = self.types_only.replace(false);
        let number = self.number(value);
        self.types_only.set(was);
        number
    }

    pub(crate) fn memory(&self, address: u64, length: u64) -> Result<Vec<u8>> {
        self.spend_on_bytes(length)?;
        let mut bytes = vec![0; length as usize];
        self.read_memory(address, &mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn read_memory(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        address.checked_add(bytes.len() as u64).ok_or(TargetError::Memory(address))?;
        Ok(match self.machine.lanes() {
            Some(lanes) => lanes.read(self.tid, address, bytes),
            None => self.machine.read_memory(address, bytes),
        }?)
    }

    pub(crate) fn word(&self, address: u64) -> Result<u64> {
        Ok(little_endian(&self.memory(address, 8)?) as u64)
    }

    /// The bytes that hold any of it.
    fn read_piece(&self, piece: &Piece) -> Result<Option<Vec<u8>>> {
        let (start, length) = (piece.from_bit / 8, (piece.from_bit % 8 + piece.bits).div_ceil(8));
        let within =
            |bytes: &[u8]| Some(bytes.get(start as usize..)?.get(..length as usize)?.to_vec());
        Ok(match &piece.source {
            Source::Memory(address) | Source::Saved(address) => {
                Some(self.memory(address.wrapping_add(start), length)?)
            }
            Source::Buffer(place) => {
                self.spend_on_bytes(length)?;
                let mut bytes = vec![0; length as usize];
                self.read_buffer(place.after(start), &mut bytes)?;
                Some(bytes)
            }
            Source::Register(name, seen) => {
                within(&self.live_register(name).unwrap_or(*seen).to_le_bytes())
            }
            Source::Vector(offset) => self.vector_state()?.get(*offset..).and_then(within),
            Source::Constant(bytes) => within(bytes),
            Source::PointerTo(..) | Source::Missing => None,
        })
    }

    pub(crate) fn vector_state(&self) -> Result<Vec<u8>> {
        let state = self.machine.vector_registers(self.tid);
        state.ok_or_else(|| unavailable("the thread's vector registers are not at hand"))
    }

    /// `bytes` has the size of the value's type.
    pub(crate) fn write(&self, value: &Value, bytes: &[u8]) -> Result<()> {
        let changer = || self.machine.changer().ok_or(TargetError::ReadOnly);
        let bits = value.width.unwrap_or(u64::MAX).min(bytes.len() as u64 * 8);
        let mut pieces = value.home.pieces(0, bits);
        if pieces.first().is_some_and(|piece| piece.source.is_x87()) {
            pieces.truncate(1);
        }
        if pieces.iter().any(|piece| matches!(piece.source, Source::Buffer(_))) {
            return Err(invalid(
                "device memory cannot be changed at a launch; 'enter' the kernel and change it there",
            ));
        } else if self.machine.lanes().is_none() {
            changer()?;
        }
        // Nothing is written until all is known to have a place.
        let (mut changes, mut from) = (Vec::new(), 0);
        for piece in pieces {
            let is_kept = !matches!(piece.source, Source::Constant(_));
            let mut merged = self.read_piece(&piece)?.filter(|_| is_kept).ok_or_else(|| {
                invalid("that cannot be assigned to: it is in neither memory nor a register")
            })?;
            copy_bits(bytes, from, &mut merged, piece.from_bit % 8, piece.bits);
            from += piece.bits;
            changes.push((piece.source, (piece.from_bit / 8) as usize, merged));
        }
        for (source, start, merged) in changes {
            match source {
                Source::Memory(address) | Source::Saved(address) => {
                    let address = address.wrapping_add(start as u64);
                    match self.machine.lanes() {
                        Some(lanes) => lanes.write(self.tid, address, &merged)?,
                        None => changer()?.write_memory(address, &merged)?,
                    }
                }
                Source::Register(name, _) => {
                    let mut register = self.live_register(name)?.to_le_bytes();
                    register[start..][..merged.len()].copy_from_slice(&merged);
                    changer()?.write_register(self.tid, name, u64::from_le_bytes(register))?;
                }
                Source::Vector(offset) => {
                    let mut state = self.vector_state()?;
                    crate::registers::change_state(&mut state, offset + start, &merged);
                    changer()?.write_vector_registers(self.tid, &state)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}
