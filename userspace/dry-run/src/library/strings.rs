//! The functions of `string.h`, and the checked forms that `_FORTIFY_SOURCE` makes of them.

use iced_x86::Register;

use super::Native;
use crate::{DryRunError, Result, cpu::Machine};

const NO_LIMIT: u64 = u64::MAX;

pub(super) fn native(name: &str) -> Option<Native> {
    Some(match name {
        "memcpy" | "memmove" => memmove,
        "mempcpy" | "__mempcpy" => |m| Ok(memmove(m)?.wrapping_add(third(m)?)),
        "memset" => memset,
        "strncpy" => strncpy,
        "__memcpy_chk" | "__memmove_chk" => |m| checked(m, memmove),
        "__memset_chk" => |m| checked(m, memset),
        "__strncpy_chk" => |m| checked(m, strncpy),
        "strcpy" => |m| copy_string(m, NO_LIMIT).map(|(start, _)| start),
        "stpcpy" | "__stpcpy" => |m| copy_string(m, NO_LIMIT).map(|(_, end)| end),
        "__strcpy_chk" => |m| copy_string(m, third(m)?).map(|(start, _)| start),
        "__stpcpy_chk" => |m| copy_string(m, third(m)?).map(|(_, end)| end),
        "strlen" => |m| m.arguments().and_then(|[text]| length(m, text, NO_LIMIT)),
        "strnlen" => |m| m.arguments().and_then(|[text, limit]| length(m, text, limit)),
        "memcmp" | "bcmp" | "__memcmpeq" => |m| compare(m, third(m)?, None),
        "strcmp" => |m| compare(m, NO_LIMIT, Some(0)),
        "strncmp" => |m| compare(m, third(m)?, Some(0)),
        "memchr" => |m| search(m, third(m)?, None),
        "strchr" | "index" => |m| search(m, NO_LIMIT, Some(0)),
        "strstr" => strstr,
        "strchrnul" => strchrnul,
        "strrchr" | "rindex" => strrchr,
        "rawmemchr" | "__rawmemchr" => |m| search(m, NO_LIMIT, None),
        _ => return None,
    })
}

fn third(machine: &Machine<'_>) -> Result<u64> {
    machine.registers.get(Register::RDX).number()
}

/// The arguments of a function that takes a pointer and then a character.
fn pointer_and_byte(machine: &Machine<'_>) -> Result<(u64, u8)> {
    let [pointer] = machine.arguments()?;
    Ok((pointer, machine.registers.get(Register::SIL).number()? as u8))
}

fn checked(machine: &mut Machine<'_>, function: Native) -> Result<u64> {
    let room = machine.registers.get(Register::RCX).number()?;
    if third(machine)? > room { Err(DryRunError::Crash) } else { function(machine) }
}

fn memmove(machine: &mut Machine<'_>) -> Result<u64> {
    let [to, from, bytes] = machine.arguments()?;
    machine.copy(to, from, bytes).map(|()| to)
}

fn memset(machine: &mut Machine<'_>) -> Result<u64> {
    let (to, byte) = pointer_and_byte(machine)?;
    machine.fill(to, byte, third(machine)?).map(|()| to)
}

fn strncpy(machine: &mut Machine<'_>) -> Result<u64> {
    let [to, from, room] = machine.arguments()?;
    let bytes = length(machine, from, room)?;
    machine.copy(to, from, bytes)?;
    machine.fill(to.wrapping_add(bytes), 0, room - bytes).map(|()| to)
}

/// Where the copy starts and ends.
fn copy_string(machine: &mut Machine<'_>, room: u64) -> Result<(u64, u64)> {
    let [to, from] = machine.arguments()?;
    let bytes = length(machine, from, NO_LIMIT)?;
    if bytes >= room {
        return Err(DryRunError::Crash);
    }
    machine.copy(to, from, bytes + 1).map(|()| (to, to.wrapping_add(bytes)))
}

fn byte_at(machine: &mut Machine<'_>, start: u64, offset: u64) -> Result<u8> {
    machine.spend_step()?;
    machine.memory.number(start.wrapping_add(offset), 1).map(|byte| byte as u8)
}

fn length(machine: &mut Machine<'_>, text: u64, limit: u64) -> Result<u64> {
    let mut length = 0;
    while length < limit && byte_at(machine, text, length)? != 0 {
        length += 1;
    }
    Ok(length)
}

fn compare(machine: &mut Machine<'_>, limit: u64, terminator: Option<u8>) -> Result<u64> {
    let [left, right] = machine.arguments()?;
    for offset in 0..limit {
        let (left, right) = (byte_at(machine, left, offset)?, byte_at(machine, right, offset)?);
        if left != right || Some(left) == terminator {
            return Ok(u32::from(left).wrapping_sub(right.into()).into());
        }
    }
    Ok(0)
}

fn search(machine: &mut Machine<'_>, limit: u64, terminator: Option<u8>) -> Result<u64> {
    let (start, wanted) = pointer_and_byte(machine)?;
    for offset in 0..limit {
        match byte_at(machine, start, offset)? {
            byte if byte == wanted => return Ok(start.wrapping_add(offset)),
            byte if Some(byte) == terminator => break,
            _ => {}
        }
    }
    Ok(0)
}

fn strchrnul(machine: &mut Machine<'_>) -> Result<u64> {
    let [text] = machine.arguments()?;
    match search(machine, NO_LIMIT, Some(0))? {
        0 => Ok(text.wrapping_add(length(machine, text, NO_LIMIT)?)),
        found => Ok(found),
    }
}

fn strrchr(machine: &mut Machine<'_>) -> Result<u64> {
    let (text, wanted) = pointer_and_byte(machine)?;
    for offset in (0..=length(machine, text, NO_LIMIT)?).rev() {
        if byte_at(machine, text, offset)? == wanted {
            return Ok(text.wrapping_add(offset));
        }
    }
    Ok(0)
}

fn strstr(machine: &mut Machine<'_>) -> Result<u64> {
    let [mut start, wanted] = machine.arguments()?;
    let mut matched = 0;
    loop {
        match byte_at(machine, wanted, matched)? {
            0 => return Ok(start),
            expected => match byte_at(machine, start, matched)? {
                0 => return Ok(0),
                found if found == expected => matched += 1,
                _ => (start, matched) = (start.wrapping_add(1), 0),
            },
        }
    }
}
