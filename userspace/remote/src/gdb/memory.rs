//! Reading and writing memory, in any of the device's address spaces.

use acctrace_model::text::{Safe, safe_path};
use acctrace_symbols::RED_ZONE;
use serde_json::json;

use super::{
    MALFORMED, Refusal, Reply, exchange::Exchange, facade, number, numbers, ok,
    packet::MAX_PACKET_BYTES,
};

/// How far below the stack pointer a client may build the frame of a call.
const CALL_ROOM: u64 = 16 << 10;

impl Exchange<'_> {
    pub(super) fn read_memory(&mut self, arguments: &str) -> Reply {
        let (arguments, tid) = self.thread_of(arguments)?;
        let (span, space) = arguments.split_once(";address_space:").unwrap_or((arguments, "0"));
        let ([address, length], sight) = (numbers(span)?, self.sight()?);
        let length = length.min(MAX_PACKET_BYTES as u64 / 2 - 1) as usize;
        let base = match number(space.trim_end_matches(';'))?.checked_sub(1) {
            Some(index) => {
                sight.spaces().get(index as usize).ok_or("there is no such address space")?.base
            }
            None if self.is_facade() && facade::is_own(address) => {
                return facade::read(&sight, address, length);
            }
            None => 0,
        };
        Ok(sight.read(tid, base.checked_add(address).ok_or(MALFORMED)?, length)?)
    }

    pub(super) fn address_spaces(&mut self) -> Reply {
        let spaces = (1..).zip(self.sight()?.spaces()).map(|(id, space): (u64, _)| {
            let name = Safe(&space.name).to_string();
            json!({"name": name, "space_id": id, "is_thread_specific": space.depends_on_lane})
        });
        Ok(json!(Vec::from_iter(spaces)).to_string().into())
    }

    pub(super) fn write_hex(&mut self, arguments: &str) -> Reply {
        let (span, data) = arguments.split_once(':').ok_or(MALFORMED)?;
        self.write(span, &hex::decode(data).or(Err(MALFORMED))?)
    }

    pub(super) fn write_binary(&mut self, arguments: &[u8]) -> Reply {
        let colon = arguments.iter().position(|byte| *byte == b':').ok_or(MALFORMED)?;
        self.write(str::from_utf8(&arguments[..colon]).or(Err(MALFORMED))?, &arguments[colon + 1..])
    }

    fn write(&mut self, span: &str, bytes: &[u8]) -> Reply {
        let [address, length] = numbers(span)?;
        if length != bytes.len() as u64 {
            return Err(MALFORMED.into());
        }
        if !bytes.is_empty() {
            self.expect_fresh_view()?;
            self.expect_no_call(address)?;
            let (_, tid) = self.thread_of("")?;
            self.sight()?.write(tid, address, bytes)?;
        }
        ok()
    }

    pub(super) fn expect_fresh_view(&self) -> Result<(), Refusal> {
        match self.client.is_stale {
            true => {
                Err("the process has run since this target was read; 'stepi' brings it up to date"
                    .into())
            }
            false => Ok(()),
        }
    }

    /// A client that vanished in the middle of a call would leave the thread with no way back.
    /// Both gdb and lldb write below the stack pointer before they move the thread.
    fn expect_no_call(&mut self, address: u64) -> Result<(), Refusal> {
        let sight = self.sight()?;
        let is_below = |thread: &acctrace_model::target::Thread| {
            let registers = sight.machine.registers(thread.tid).unwrap_or_default();
            let top = registers.iter().find(|each| each.name == "rsp").map(|each| each.value);
            let depth = top.and_then(|top| top.checked_sub(address));
            let stack = top.and_then(|top| sight.machine.space().mapping_at(top));
            depth.is_some_and(|depth| (RED_ZONE + 1..CALL_ROOM).contains(&depth))
                && stack.is_some_and(|stack| stack.range.contains(&address))
        };
        let is_call = match self.is_host() {
            true => sight.machine.threads().iter().any(is_below),
            false => facade::is_own(address),
        };
        if is_call {
            Err("acctrace runs no code in the process for a client".into())
        } else {
            Ok(())
        }
    }

    pub(super) fn region(&mut self, address: &str) -> Reply {
        if address.is_empty() {
            return ok();
        }
        let (address, sight) = (number(address)?, self.sight()?);
        let mappings = sight.machine.space().mappings();
        let next = mappings.get(mappings.partition_point(|mapping| mapping.range.end <= address));
        let Some(mapping) = next.filter(|mapping| mapping.range.start <= address) else {
            let end = next.map_or(u64::MAX, |mapping| mapping.range.start);
            return Ok(format!("start:{address:x};size:{:x};", end - address).into());
        };
        let rights = [(mapping.readable, 'r'), (mapping.writable, 'w'), (mapping.executable, 'x')];
        let rights = String::from_iter(rights.iter().filter(|each| each.0).map(|each| each.1));
        let (start, size) = (mapping.range.start, mapping.range.end - mapping.range.start);
        let name = hex::encode(safe_path(&mapping.path));
        Ok(format!("start:{start:x};size:{size:x};permissions:{rights};name:{name};").into())
    }
}
