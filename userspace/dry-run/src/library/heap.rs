//! Allocation, from the dry run's own heap.

use super::Native;
use crate::{DryRunError, Result, cpu::Machine};

pub(super) fn native(name: &str) -> Option<Native> {
    Some(match name {
        "malloc" | "_Znwm" | "_Znam" | "_ZnwmRKSt9nothrow_t" | "_ZnamRKSt9nothrow_t" => malloc,
        "calloc" => calloc,
        "realloc" => realloc,
        "free" | "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdaPvm" => free,
        _ => return None,
    })
}

fn malloc(machine: &mut Machine<'_>) -> Result<u64> {
    let [bytes] = machine.arguments()?;
    machine.memory.private.allocate(bytes)
}

fn calloc(machine: &mut Machine<'_>) -> Result<u64> {
    let [count, size] = machine.arguments()?;
    let bytes = count.saturating_mul(size);
    let address = machine.memory.private.allocate(bytes)?;
    machine.fill(address, 0, bytes).map(|()| address)
}

fn realloc(machine: &mut Machine<'_>) -> Result<u64> {
    let [old, bytes] = machine.arguments()?;
    let old_bytes = match (old, machine.memory.private.release(old)) {
        (0, _) => 0,
        (_, Some(_)) if bytes == 0 => return Ok(0),
        (_, Some(old_bytes)) => old_bytes,
        // Only the process's own allocator knows how large that is.
        (_, None) => return Err(DryRunError::UnsupportedFunction("realloc".into())),
    };
    let new = machine.memory.private.allocate(bytes)?;
    machine.copy(new, old, old_bytes.min(bytes)).map(|()| new)
}

fn free(machine: &mut Machine<'_>) -> Result<u64> {
    let [address] = machine.arguments()?;
    machine.memory.private.release(address);
    Ok(0)
}
