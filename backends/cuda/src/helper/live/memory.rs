//! Reads and writes of a suspended device's memory and registers.

use acctrace_helper::Outcome;

use super::{
    ffi::{CountFirst, Failure, codes::error},
    gpu::LiveGpu,
    target,
};
use crate::helper::{
    gpu::{Gpu as _, LaneAt, Memory, WarpAt},
    inspect::RegisterId,
};

const CHUNK_BYTES: usize = 1 << 20;

/// Drivers differ in which of these they give for an address that leads nowhere.
fn is_about_the_address(failure: &Failure) -> bool {
    matches!(
        failure.code,
        error::UNKNOWN
            | error::INVALID_ARGS
            | error::INVALID_MEMORY_SEGMENT
            | error::INVALID_MEMORY_ACCESS
            | error::MEMORY_MAPPING_FAILED
            | error::INVALID_ADDRESS
            | error::ADDRESS_NOT_IN_DEVICE_MEM
    )
}

/// Pinned memory, and managed memory that is at the host, has the same address there.
fn or_at_host(
    result: Result<(), Failure>,
    access: impl FnOnce() -> Option<()>,
) -> Result<(), Failure> {
    result.or_else(|failure| {
        (failure.code == error::ADDRESS_NOT_IN_DEVICE_MEM).then(access).flatten().ok_or(failure)
    })
}

impl LiveGpu {
    fn read_exact(&self, memory: Memory, address: u64, to: &mut [u8]) -> Result<(), Failure> {
        let result = match memory {
            Memory::Global => self.api.readGlobalMemory(address, to),
            Memory::Generic(LaneAt { warp: at, lane }) => {
                self.api.readGenericMemory(at.device, at.sm, at.warp, lane, address, to)
            }
            Memory::Local(LaneAt { warp: at, lane }) => {
                self.api.readLocalMemory(at.device, at.sm, at.warp, lane, address, to)
            }
            Memory::Shared(at) => self.api.readSharedMemory(at.device, at.sm, at.warp, address, to),
            Memory::Parameters(at) => {
                self.api.readParamMemory(at.device, at.sm, at.warp, address, to)
            }
        };
        or_at_host(result, || target::read_memory(address, to))
    }

    /// A lane that has exited has no windows, but global memory is still there.
    fn reachable(&self, memory: Memory) -> Outcome<Memory> {
        let Memory::Generic(at) = memory else { return Ok(memory) };
        let valid = self.state(at.warp)?.map_or(0, |state| state.valid);
        Ok(if valid.checked_shr(at.lane).unwrap_or(0) & 1 != 0 { memory } else { Memory::Global })
    }

    /// A read that crosses the end of an allocation fails as a whole, so it is cut until it fits.
    pub(super) fn read_mapped(
        &self,
        memory: Memory,
        address: u64,
        length: u64,
    ) -> Outcome<Vec<u8>> {
        let memory = self.reachable(memory)?;
        let mut bytes = vec![0; length.min(u64::MAX - address) as usize];
        let (mut done, mut chunk) = (0, CHUNK_BYTES);
        while done < bytes.len() && chunk > 0 {
            let count = chunk.min(bytes.len() - done);
            match self.read_exact(memory, address + done as u64, &mut bytes[done..done + count]) {
                Ok(()) => done += count,
                Err(failure) if is_about_the_address(&failure) => chunk = count / 2,
                Err(failure) => return Err(failure.into()),
            }
        }
        bytes.truncate(done);
        Ok(bytes)
    }

    pub(super) fn write(&self, memory: Memory, address: u64, bytes: &[u8]) -> Outcome<()> {
        let result = match self.reachable(memory)? {
            Memory::Global => self.api.writeGlobalMemory(address, bytes),
            Memory::Generic(LaneAt { warp: at, lane }) => {
                self.api.writeGenericMemory(at.device, at.sm, at.warp, lane, address, bytes)
            }
            Memory::Local(LaneAt { warp: at, lane }) => {
                self.api.writeLocalMemory(at.device, at.sm, at.warp, lane, address, bytes)
            }
            Memory::Shared(at) => {
                self.api.writeSharedMemory(at.device, at.sm, at.warp, address, bytes)
            }
            Memory::Parameters(at) => {
                self.api.writeParamMemory(at.device, at.sm, at.warp, address, bytes)
            }
        };
        Ok(or_at_host(result, || target::write_memory(address, bytes))?)
    }

    pub(super) fn write_register(&self, at: LaneAt, id: RegisterId, value: u32) -> Outcome<()> {
        let LaneAt { warp: WarpAt { device, sm, warp }, lane } = at;
        // The API writes predicates only all at once.
        let changed = |mut all: Vec<u32>, number: u32| {
            let one =
                all.get_mut(number as usize).ok_or_else(|| format!("the lane has no {id}"))?;
            *one = u32::from(value != 0);
            Outcome::Ok(all)
        };
        Ok(match id {
            RegisterId::Plain(number) => {
                self.api.writeRegister(device, sm, warp, lane, number, value)
            }
            RegisterId::Uniform(number) => {
                self.api.writeUniformRegister(device, sm, warp, number, value)
            }
            RegisterId::Predicate(number) => {
                let mut all = changed(self.predicates(at)?, number)?;
                self.api.writePredicates(device, sm, warp, lane, CountFirst(&mut all))
            }
            RegisterId::UniformPredicate(number) => {
                let mut all = changed(self.uniform_predicates(at.warp)?, number)?;
                self.api.writeUniformPredicates(device, sm, warp, CountFirst(&mut all))
            }
        }?)
    }
}
