//! The frame of a device's lane: its registers, its address spaces, and its share of a frame that
//! the whole block has.

use acctrace_symbols::{LaneFrame, Lanes, SpaceName};
use gimli::constants::*;

use crate::{
    Scope, Type, Value, ValueError,
    dwarf::{Attribute, Die},
    error::{Result, invalid, unavailable},
    storage::{Home, Piece, Source},
    types::Kind,
};

impl Scope<'_> {
    pub(crate) fn lane_frame(&self) -> Option<&LaneFrame> {
        let find = || self.machine.lanes()?.frame(self.tid, self.activation()?.level);
        self.lane_frame.get_or_init(find).as_ref()
    }

    pub(crate) fn lane_register(&self, number: u64) -> Result<Vec<Piece>> {
        let registers = self.lane_frame().map_or(&[][..], |frame| &frame.registers);
        match registers.iter().find(|each| each.0 == number) {
            Some(&(_, value, Some(name))) => {
                Ok(vec![Piece::new(Source::Register(name, value), 64)])
            }
            Some((_, value, None)) => Ok(vec![Piece::constant(value.to_le_bytes())]),
            None => Err(ValueError::OptimisedOut),
        }
    }

    pub(crate) fn named_lane_register(&self, name: &str) -> Option<Value> {
        if name.eq_ignore_ascii_case("pc") {
            let address = self.stack.entries.get(self.frame)?.frame.address;
            return Some(Value::of_bits(Type::code().pointer_to(), address.into()));
        }
        let all = self.machine.registers(self.tid).ok()?;
        let alike = all.iter().filter(|each| each.name.eq_ignore_ascii_case(name));
        let found = alike.min_by_key(|each| each.name != name)?;
        let piece = Piece::new(Source::Register(found.name, found.value), 64);
        Some(Value::at(Type::integer(8, true), Home::Pieces(vec![piece])))
    }

    pub(crate) fn returned_by_lane(&self, lanes: &dyn Lanes, ty: &Type) -> Result<Value> {
        let shape = ty.shape().filter(|shape| shape.size() <= 8);
        let is_float = |shape| matches!(shape, crate::number::Shape::Float(_));
        let name = shape.and_then(|shape| lanes.result_register(is_float(shape)));
        let name = name.ok_or_else(|| {
            unavailable(format!("it is not known how the device returns a '{ty}'"))
        })?;
        Ok(Value::of_bits(ty.clone(), self.live_register(name)?.into()))
    }

    /// What makes an address of that `DW_AT_address_class` a generic one.
    pub(crate) fn window(&self, class: Option<u64>) -> u64 {
        let find = || self.machine.lanes()?.window(SpaceName::Class(class?));
        find().unwrap_or(0)
    }

    /// Where what `pointer` points to is among the generic addresses.
    pub(crate) fn target_address(&self, pointer: &Value) -> Result<u64> {
        let address = self.number(pointer)?.bits as u64;
        Ok(address.wrapping_add(self.window(pointer.ty.address_class())))
    }

    /// `SPACE#ADDRESS`.
    pub(crate) fn in_space(&self, space: &str, address: u64) -> Result<Value> {
        let window = match self.machine.lanes() {
            Some(lanes) => lanes.window(SpaceName::Named(space)).ok_or_else(|| {
                invalid(format!("there is no address space '{space}'; 'info spaces' lists them"))
            })?,
            None if self.planned_address.is_some() => 0,
            None => return Err(invalid("only a device has address spaces; see 'target device'")),
        };
        Ok(Value::pointer(window.wrapping_add(address), None))
    }

    /// The address that the device gives a variable which has no location.
    pub(crate) fn place_of(&self, die: &Die) -> Option<u64> {
        let (places, name) = (&self.lane_frame()?.places, die.name()?);
        places.iter().find(|(each, _)| *each == name).map(|(_, address)| *address)
    }

    /// The lane's own part of a variable.
    pub(crate) fn own_share(&self, die: &Die, whole: Value) -> Value {
        let Some(frame) = self.lane_frame().filter(|_| is_in_frame(die)) else { return whole };
        match frame.element.and_then(|(lane, block)| self.own_element(&whole, lane, block)) {
            Some(element) => element,
            None if frame.only_elements => Value::failed(
                whole.ty,
                unavailable("the block has one copy, which holds another lane's value now"),
            ),
            None => whole,
        }
    }

    fn own_element(&self, whole: &Value, lane: [u64; 3], block: [u64; 3]) -> Option<Value> {
        let (mut ty, mut index) = (&whole.ty, 0u64);
        for (at, size) in lane.into_iter().zip(block).rev() {
            ty = match ty.kind() {
                Kind::Array { element, length, is_vector: false } if *length == Some(size) => {
                    element
                }
                _ => return None,
            };
            index = index.checked_mul(size)?.checked_add(at)?;
        }
        let bit = index.checked_mul(self.size_of(ty).ok()?)?.checked_mul(8)?;
        Some(whole.part(ty.clone(), bit, None))
    }
}

pub(crate) fn address_class(die: &Die) -> Option<u64> {
    die.with(DW_AT_address_class, |_, value| match value {
        Attribute::AddressClass(class) => Some(class.0),
        other => other.udata_value(),
    })?
}

/// As a static or a constant is not.
fn is_in_frame(variable: &Die) -> bool {
    let first = variable.first_operation(DW_AT_location);
    variable.has(DW_AT_location) && !matches!(first, Some(gimli::DW_OP_addr | gimli::DW_OP_addrx))
}
