//! The attributes that a cubin keeps for each kernel in `.nv.info.KERNEL`.

use acctrace_model::parameter::{ImageError, Parameter};
use acctrace_signature::{
    add_debug_info,
    image::{Budget, DeviceElf, Lookup, checked_layout, number},
};

pub(crate) const MACHINE: u16 = 190;
const R_CUDA_32: u32 = 1;
/// Device functions have attributes too, but not this mark on their symbols.
const STO_CUDA_ENTRY: u8 = 0x10;

/// In this format the record's value is the length of a payload.
const FORMAT_SIZED: u64 = 4;
const KPARAM_INFO: u64 = 0x17;
const KPARAM_INFO_V2: u64 = 0x45;
const CBANK_PARAM_SIZE: u64 = 0x19;
const PARAM_CBANK: u64 = 0x0a;

pub(super) fn parameters(cubin: &[u8], symbol: &str, budget: &mut Budget) -> Lookup {
    let elf = DeviceElf::parse(cubin, MACHINE, budget)?;
    let Some(records) = elf.section(&format!(".nv.info.{symbol}"))? else { return Ok(None) };
    if !elf.has_symbol(symbol, STO_CUDA_ENTRY, budget)? {
        return Ok(None);
    }
    budget.spend(4 * records.len() as u64)?;
    let (parameters, total, _) = read(records).ok_or(ImageError::Damaged("list of attributes"))?;
    if parameters.is_empty() && total > 0 {
        return Err(ImageError::Unsupported("description of parameters"));
    }
    let mut layout = checked_layout(parameters, total)?;
    if let Some(layout) = &mut layout {
        add_debug_info(layout, &elf, R_CUDA_32, symbol, budget);
    }
    Ok(layout)
}

/// The parameters in order, the bytes that they take together, and their address in constant bank 0.
pub(crate) fn read(mut records: &[u8]) -> Option<(Vec<Parameter>, u32, Option<u64>)> {
    let (mut numbered, mut total, mut start) = (Vec::new(), 0, None);
    while !records.is_empty() {
        let head = records.split_off(..4)?;
        let (format, attribute, value) =
            (u64::from(head[0]), u64::from(head[1]), number(head, 2, 2)?);
        let payload =
            records.split_off(..if FORMAT_SIZED == format { value as usize } else { 0 })?;
        let size = match attribute {
            KPARAM_INFO => number(payload, 8, 4)? >> 18,
            KPARAM_INFO_V2 => number(payload, 8, 2)?,
            CBANK_PARAM_SIZE => {
                total = value as u32;
                continue;
            }
            PARAM_CBANK => {
                start = number(payload, 4, 2);
                continue;
            }
            _ => continue,
        };
        numbered.push((number(payload, 4, 2)?, number(payload, 6, 2)? as u32, size as u32));
    }
    numbered.sort_unstable();
    let parameters = (0..).zip(numbered).map(|(expected, (ordinal, offset, size))| {
        (ordinal == expected).then(|| Parameter::at(offset, size))
    });
    Some((parameters.collect::<Option<_>>()?, total, start))
}
