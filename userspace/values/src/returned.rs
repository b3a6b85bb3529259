//! What a function has just returned, by the System V ABI.

use gimli::constants::*;

use crate::{
    Scope, Type, Value, ValueError,
    dwarf::{Attribute, Die},
    error::{Result, unavailable},
    float::Float,
    storage::{Home, Piece, Source},
    types::{Class, Kind, Position},
};

pub(crate) const INTEGER_REGISTERS: [u16; 2] = [0, 1];
pub(crate) const SSE_REGISTERS: [u16; 2] = [17, 18];
const X87_REGISTERS: [u16; 2] = [33, 34];

/// The class of eight bytes. Of two that meet, the later wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Eightbyte {
    Padding,
    /// The rest of the register before.
    SseUpper,
    Sse,
    X87,
    Integer,
    Memory,
}

impl Scope<'_> {
    /// `None` if the frame's function returns nothing, or not in a way that is known: when it is
    /// inlined, or the compiler has changed how it is called.
    pub fn return_type(&self) -> Option<Type> {
        let function = &self.blocks().ok()?.function;
        let convention = function.with(DW_AT_calling_convention, |_, value| value);
        let is_usual = convention.is_none_or(
            |each| matches!(each, Attribute::CallingConvention(each) if each == DW_CC_normal),
        );
        let entry = function.entry_address().filter(|_| function.tag() == DW_TAG_subprogram)?;
        // gcc's clones, such as `f.isra.0`, may have lost their result.
        let symbol = function.module.elf().symbol_at(entry.wrapping_sub(function.module.bias));
        let is_clone = symbol.is_some_and(|(name, _)| {
            [".isra.", ".constprop.", ".part."].iter().any(|mark| name.contains(mark))
        });
        Type::of_entry(function, &|_, _| None)
            .ok()
            .filter(|ty| !ty.is_void() && is_usual && !is_clone)
    }

    /// In the innermost frame, right after a function of this return type has come back to it.
    pub fn returned(&self, ty: &Type) -> Result<Value, ValueError> {
        self.renew_budget();
        if let Some(lanes) = self.machine.lanes() {
            return self.returned_by_lane(lanes, ty);
        }
        let size = self.size_of(ty)?;
        let register = |number, bits| {
            Ok::<_, ValueError>(Home::Pieces(self.dwarf_register(number)?).pieces(0, bits))
        };
        let mut classes = vec![Eightbyte::Padding; size.div_ceil(8).min(8) as usize];
        let pieces = if ty.is_rust() && (ty.shape().is_none() || size > 8) {
            let unknown = || unavailable(format!("Rust does not fix how a '{ty}' is returned"));
            self.returned_by_rust(ty).ok_or_else(unknown)??
        } else if ty.class() == Some(Class::Complex(Float::Extended)) {
            [register(X87_REGISTERS[0], 128)?, register(X87_REGISTERS[1], 128)?].concat()
        } else if size > 64 || !self.classify(ty, 0, &mut classes)? || !fits_in_registers(&classes)
        {
            let address = Value::at(Type::integer(8, false), Home::Pieces(register(0, 64)?));
            vec![Piece::new(
                Source::Memory(self.number(&address)?.bits as u64),
                size.saturating_mul(8),
            )]
        } else if size > 16 {
            return Err(unavailable(
                "where a wide vector is returned depends on the compiler's flags",
            ));
        } else if classes.first() == Some(&Eightbyte::X87) {
            register(X87_REGISTERS[0], 128)?
        } else if classes == [Eightbyte::Sse, Eightbyte::SseUpper] {
            register(SSE_REGISTERS[0], 128)?
        } else {
            let (mut integer, mut sse) = (INTEGER_REGISTERS.into_iter(), SSE_REGISTERS.into_iter());
            let pieces = classes.iter().map(|class| {
                let number = match class {
                    Eightbyte::Integer => integer.next(),
                    Eightbyte::Padding => None,
                    _ => sse.next(),
                };
                number.map_or_else(
                    || Ok(vec![Piece::constant([0; 8])]),
                    |number| register(number, 64),
                )
            });
            pieces.collect::<Result<Vec<_>>>()?.concat()
        };
        let value = self.fetched(&Value::at(ty.clone(), Home::simplified(pieces)));
        value.contents.clone().transpose()?;
        Ok(value.detached())
    }

    /// False if the type goes through memory whatever its classes are.
    fn classify(&self, ty: &Type, offset: u64, classes: &mut [Eightbyte]) -> Result<bool> {
        let _step = self.descend()?;
        if let Some((_, None)) = ty.elements() {
            return Ok(true);
        }
        let size = self.size_of(ty)?;
        let (first, rest, alignment) = match ty.plain().kind() {
            Kind::Record(record) => {
                let mut fits = true;
                for member in &self.layout(ty)?.members {
                    fits &= match member.position {
                        Position::At { bit, width: None } => {
                            self.classify(&member.ty, offset.saturating_add(bit / 8), classes)?
                        }
                        Position::At { bit, width: Some(width) } => {
                            let bytes = (bit % 8).saturating_add(width).div_ceil(8);
                            mark(
                                classes,
                                offset.saturating_add(bit / 8),
                                bytes,
                                [Eightbyte::Integer; 2],
                            )
                        }
                        Position::VirtualBase(_) => false,
                        Position::Static(_) => true,
                    };
                }
                let record = ty.record().unwrap_or(record);
                return Ok(fits && record.die.as_ref().map_or(Ok(true), is_trivial_for_calls)?);
            }
            Kind::Array { element, length, is_vector: false } => {
                let (stride, mut fits) = (self.size_of(element)?, true);
                for index in 0..length.unwrap_or(0).min(64) {
                    fits &=
                        self.classify(element, offset.saturating_add(index * stride), classes)?;
                }
                return Ok(fits);
            }
            Kind::Array { .. } if size < 8 => {
                return Err(unavailable("compilers differ on so small a vector"));
            }
            Kind::Base { class: Class::Float(Float::Extended), .. } => {
                (Eightbyte::X87, Eightbyte::X87, 16)
            }
            Kind::Array { .. } | Kind::Base { class: Class::Float(_), .. } => {
                (Eightbyte::Sse, Eightbyte::SseUpper, size)
            }
            Kind::Base { class: Class::Complex(_), .. } => {
                (Eightbyte::Sse, Eightbyte::Sse, size / 2)
            }
            _ => (Eightbyte::Integer, Eightbyte::Integer, size.min(8)),
        };
        Ok(offset.is_multiple_of(alignment) && mark(classes, offset, size, [first, rest]))
    }
}

/// False if the bytes lie outside of the value.
fn mark(classes: &mut [Eightbyte], offset: u64, size: u64, [first, rest]: [Eightbyte; 2]) -> bool {
    let touched = offset as usize / 8..offset.saturating_add(size).div_ceil(8) as usize;
    let Some(touched) = classes.get_mut(touched) else { return false };
    for (index, class) in touched.iter_mut().enumerate() {
        let new = if index == 0 { first } else { rest };
        *class = match (new.min(*class), new.max(*class)) {
            (Eightbyte::Sse | Eightbyte::SseUpper, Eightbyte::X87) => Eightbyte::Memory,
            (_, merged) => merged,
        };
    }
    true
}

fn fits_in_registers(classes: &[Eightbyte]) -> bool {
    match classes {
        [Eightbyte::X87, Eightbyte::X87] => true,
        _ if classes.iter().any(|class| matches!(class, Eightbyte::X87 | Eightbyte::Memory)) => {
            false
        }
        [first, rest @ ..] if rest.len() > 1 => {
            *first == Eightbyte::Sse && rest.iter().all(|class| *class == Eightbyte::SseUpper)
        }
        _ => true,
    }
}

/// A C++ class that takes code to copy or destroy is returned through memory. clang says which do;
/// with gcc it shows in the methods.
fn is_trivial_for_calls(class: &Die) -> Result<bool> {
    if let Some(Attribute::CallingConvention(convention)) = class.own(DW_AT_calling_convention) {
        return Ok(convention == DW_CC_pass_by_value);
    }
    let name = class.name().unwrap_or_default();
    let constructor = name.split('<').next();
    let (mut has_deleted, mut has_usable) = (false, false);
    for method in class.children()?.iter().filter(|die| die.tag() == DW_TAG_subprogram) {
        let method_name = method.name().unwrap_or_default();
        let copies = Some(&*method_name) == constructor && copies(method, class)?;
        let is_deleted = method.has(DW_AT_deleted);
        let is_defaulted = method.number(DW_AT_defaulted) == Some(DW_DEFAULTED_in_class.0.into());
        let is_written = !is_deleted && !is_defaulted && !method.has(DW_AT_artificial);
        if method.has(DW_AT_virtuality) || is_written && (copies || method_name.starts_with('~')) {
            return Ok(false);
        }
        has_deleted |= copies && is_deleted;
        has_usable |= copies && !is_deleted;
    }
    Ok(has_usable || !has_deleted)
}

fn copies(constructor: &Die, class: &Die) -> Result<bool> {
    let (ty, class) = (Type::read(constructor)?, Type::read(class)?);
    let Kind::Function { parameters, .. } = ty.kind() else { return Ok(false) };
    let from_same = |source: &Type| {
        source.is_reference() && source.pointee().is_some_and(|ty| ty.is_same_record(&class))
    };
    match &parameters[..] {
        [_, source] => Ok(from_same(source)),
        // The others may have defaults, which DWARF does not show.
        [_, source, ..] if from_same(source) => {
            Err(unavailable("it is not known how this class is returned"))
        }
        _ => Ok(false),
    }
}
