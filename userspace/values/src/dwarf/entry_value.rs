//! What a function was called with, worked out from the caller's account of the call.

use std::collections::HashSet;

use gimli::{DwAt, Operation, Reader as _, UnitOffset, constants::*};

use super::{
    Blocks, Code, Die,
    operand::{Op, Operand},
};
use crate::{Scope, ValueError::OptimisedOut, error::Result};

const MAX_TAIL_CALLED: usize = 32;

impl Scope<'_> {
    /// Also gives the type that `code` reads the value as.
    pub(super) fn entry_value(&self, die: &Die, code: Code) -> Result<(Operand, UnitOffset)> {
        let (register, base_type, value) = match operations(die, code)?[..] {
            [Op::Register { register }] => (register, UnitOffset(0), VALUE),
            [Op::RegisterOffset { register, offset: 0, base_type }] => (register, base_type, VALUE),
            [Op::RegisterOffset { register, offset: 0, .. }, Op::Deref { base_type, size, .. }] => {
                let pointee = self.passed(DATA_VALUE, |parameter| is_in(parameter, register))?;
                let bits = crate::number::extend(pointee.bits, u64::from(size) * 8, false);
                return Ok((Operand::new(pointee.shape, bits), base_type));
            }
            _ => return Err(OptimisedOut),
        };
        Ok((self.passed(value, |parameter| is_in(parameter, register))?, base_type))
    }

    /// A parameter that the compiler has stopped passing.
    pub(super) fn removed_parameter(&self, wanted: &Die) -> Result<Operand> {
        self.passed(VALUE, |parameter| {
            let named = either(parameter, [DW_AT_call_parameter, DW_AT_abstract_origin]);
            named.is_some_and(|name| {
                parameter.resolve(name).is_ok_and(|die| die.id() == wanted.id())
            })
        })
    }

    fn passed(&self, value: [DwAt; 2], is_wanted: impl Fn(&Die) -> bool) -> Result<Operand> {
        let (function, caller) = (&self.blocks()?.physical, self.caller().ok_or(OptimisedOut)?);
        let entry = function.entry_address().ok_or(OptimisedOut)?;
        let site = caller.call_site()?;
        let computed = || {
            let code = either(&site, [DW_AT_call_target, DW_AT_GNU_call_site_target])?;
            Some(caller.compute(&site, code.exprloc_value()?, None).ok()?.bits as u64)
        };
        // The callee may have jumped here, or this function away and back, with other arguments.
        if self.callee(&site).or_else(computed) != Some(entry)
            || self.may_jump_back(function, entry)
        {
            return Err(OptimisedOut);
        }
        let parameter = site.children()?.into_iter().find(is_wanted).ok_or(OptimisedOut)?;
        let code = either(&parameter, value).and_then(|value| value.exprloc_value());
        caller.compute(&parameter, code.ok_or(OptimisedOut)?, None)
    }

    /// The entry for the call that this frame waits in.
    pub(super) fn call_site(&self) -> Result<Die> {
        let returns_to = self.activation().map(|activation| activation.at.address);
        let sites = call_sites(&self.blocks().or(Err(OptimisedOut))?.physical)?;
        let is_this_call = |site: &Die| {
            !is_tail_call(site)
                && site.address(DW_AT_call_return_pc).or(site.address(DW_AT_low_pc)) == returns_to
        };
        sites.into_iter().find(is_this_call).ok_or(OptimisedOut)
    }

    fn callee(&self, site: &Die) -> Option<u64> {
        let origin = either(site, [DW_AT_call_origin, DW_AT_abstract_origin])?;
        let origin = site.resolve(origin).ok()?;
        origin.entry_address().or_else(|| self.function_address(&origin))
    }

    /// Whether a chain of tail calls could lead from `function` to its own start.
    fn may_jump_back(&self, function: &Die, entry: u64) -> bool {
        let (mut pending, mut seen) = (vec![function.clone()], HashSet::new());
        while let Some(function) = pending.pop() {
            let complete = [
                DW_AT_call_all_calls,
                DW_AT_call_all_tail_calls,
                DW_AT_GNU_all_call_sites,
                DW_AT_GNU_all_tail_call_sites,
            ];
            let sites =
                complete.iter().any(|flag| function.has(*flag)).then(|| call_sites(&function));
            let Some(Ok(sites)) = sites else { return true };
            for site in sites.iter().filter(|site| is_tail_call(site)) {
                let Some(target) = self.callee(site).filter(|target| *target != entry) else {
                    return true;
                };
                if !seen.insert(target) {
                    continue;
                }
                let module = self.machine.space().module_at(target);
                let unit = module.and_then(|module| Die::unit_at(&module, target));
                match unit.map(|unit| Blocks::function_at(&unit, target)) {
                    Some(Ok(next)) if seen.len() <= MAX_TAIL_CALLED => pending.push(next),
                    _ => return true,
                }
            }
        }
        false
    }
}

/// DWARF 5's attribute, and its forerunner.
const VALUE: [DwAt; 2] = [DW_AT_call_value, DW_AT_GNU_call_site_value];
const DATA_VALUE: [DwAt; 2] = [DW_AT_call_data_value, DW_AT_GNU_call_site_data_value];

fn either(die: &Die, names: [DwAt; 2]) -> Option<super::Attribute> {
    names.into_iter().find_map(|name| die.own(name))
}

fn is_tail_call(site: &Die) -> bool {
    either(site, [DW_AT_call_tail_call, DW_AT_GNU_tail_call]).is_some()
}

fn is_in(parameter: &Die, register: gimli::Register) -> bool {
    let code = parameter.own(DW_AT_location).and_then(|location| location.exprloc_value());
    let operations = code.and_then(|code| operations(parameter, code).ok()).unwrap_or_default();
    matches!(operations[..], [Op::Register { register: found }] if found == register)
}

/// The first three.
fn operations(die: &Die, mut code: Code) -> Result<Vec<Op>> {
    let mut operations = Vec::new();
    while !code.0.is_empty() && operations.len() < 3 {
        operations.push(Operation::parse(&mut code.0, die.unit().encoding())?);
    }
    Ok(operations)
}

fn call_sites(function: &Die) -> Result<Vec<Die>> {
    let unit = function.unit();
    let (mut entries, mut sites) = (unit.entries_raw(Some(function.offset()))?, Vec::new());
    loop {
        let offset = entries.next_offset();
        if let Some(abbreviation) = entries.read_abbreviation()? {
            entries.skip_attributes(abbreviation.attributes())?;
            if [DW_TAG_call_site, DW_TAG_GNU_call_site].contains(&abbreviation.tag()) {
                sites.push(function.at(offset)?);
            }
        }
        if entries.next_depth() <= 0 {
            return Ok(sites);
        } else if sites.len() > 1 << 16 {
            return Err(OptimisedOut);
        }
    }
}
