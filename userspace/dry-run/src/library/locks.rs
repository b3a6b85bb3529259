//! Locks, as glibc lays them out. Nobody can contend with a dry run, so they are only looked at.

use super::Native;
use crate::{DryRunError, Result, cpu::Machine};

const MUTEX_OWNER: u64 = 8;
const RWLOCK_WRITER: u64 = 24;
const WRITE_LOCKED: u64 = 2;
const READERS: u64 = !7;

pub(super) fn native(name: &str) -> Option<Native> {
    Some(match name.trim_start_matches('_').strip_prefix("pthread_")? {
        "mutex_lock" | "mutex_trylock" | "mutex_timedlock" => {
            |machine| take(machine, 8, u64::MAX, MUTEX_OWNER)
        }
        "rwlock_rdlock" | "rwlock_tryrdlock" | "rwlock_timedrdlock" => {
            |machine| take(machine, 4, WRITE_LOCKED, RWLOCK_WRITER)
        }
        "rwlock_wrlock" | "rwlock_trywrlock" | "rwlock_timedwrlock" => {
            |machine| take(machine, 4, WRITE_LOCKED | READERS, RWLOCK_WRITER)
        }
        "mutex_unlock" | "rwlock_unlock" => |_| Ok(0),
        _ => return None,
    })
}

fn take(machine: &mut Machine<'_>, state_bytes: usize, held: u64, owner: u64) -> Result<u64> {
    let [lock] = machine.arguments()?;
    let available = machine.memory.peek(lock, state_bytes)? & held == 0
        || machine.memory.peek(lock.wrapping_add(owner), 4)? == machine.thread.ids()?.tid;
    if available { Ok(0) } else { Err(DryRunError::Locked) }
}
