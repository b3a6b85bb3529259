//! Which addresses the lanes of a wave have just used, as far as its registers still tell.

use super::{Bank, Gpu, Operation, Wave, lanes_of};

/// Without precise memory reporting, a wave stops this many instructions late at most, or else the
/// access is not found.
const LOOK_BACK: usize = 64;

pub(crate) struct Access {
    pub(crate) pc: u64,
    pub(crate) writes: bool,
    pub(crate) bytes: u64,
    /// Generic, for each active lane.
    pub(crate) addresses: Vec<(u32, u64)>,
}

/// From a name such as `global_load_dwordx2`, `flat_store_b16` or `flat_atomic_add_x2`.
fn bytes_of(name: &str) -> u64 {
    let size = |part: &str| match part {
        "byte" | "ubyte" | "sbyte" => Some(1),
        "short" | "ushort" | "sshort" => Some(2),
        "x2" => Some(8),
        _ if name.contains("_pk_") => None,
        _ => {
            (part.strip_prefix("dwordx").and_then(|count| count.parse().ok()).map(|it: u64| it * 4))
                .or_else(|| Some(part.strip_prefix(['b', 'u', 'i', 'f'])?.parse::<u64>().ok()? / 8))
        }
    };
    name.split('_').find_map(size).unwrap_or(4).clamp(1, 16)
}

impl Gpu {
    /// `since` has run after it, itself included if it has.
    fn access(&self, wave: &Wave, operation: &Operation, since: &[&Operation]) -> Option<Access> {
        let name = &operation.name;
        let is_global = name.starts_with("global_");
        if !is_global && !name.starts_with("flat_")
            || name.contains("_lds")
            || name.contains("addtid")
        {
            return None;
        }
        let writes = !name.contains("_load");
        let at = usize::from(!operation.written().is_empty());
        let intact = |index| {
            let (bank, numbers) = operation.register(index)?;
            let mut written = since.iter().flat_map(|later| later.written());
            let is_lost = written.any(|(other, them)| {
                other == bank && them.start < numbers.end && numbers.start < them.end
            });
            (!is_lost).then_some((bank, numbers))
        };
        let value = |(bank, numbers): (Bank, std::ops::Range<u32>), lane| {
            let parts = numbers.take(2).map(|number| self.numbered(wave, bank, number, lane));
            parts.rev().try_fold(0, |high: u64, low| Some(high << 32 | u64::from(low?)))
        };
        let base_at = at + 1 + usize::from(writes);
        let base = match operation.register(base_at).filter(|_| is_global) {
            Some(_) => value(intact(base_at)?, 0)?,
            None => 0,
        };
        let (base, vector) = (base.wrapping_add_signed(operation.offset()), intact(at)?);
        let address = |lane| Some((lane, value(vector.clone(), lane)?.wrapping_add(base)));
        let addresses = lanes_of(wave.active).map(address).collect::<Option<_>>()?;
        Some(Access { pc: operation.address, writes, bytes: bytes_of(name), addresses })
    }

    /// The latest first, back to where other lanes may have been active or other code have run.
    pub(crate) fn last_accesses(&self, wave: &Wave) -> Vec<Access> {
        let Some(listing) = self.listing(wave.architecture, wave.pc.wrapping_sub(1)) else {
            return Vec::new();
        };
        let before = listing.operations.partition_point(|it| it.address < wave.pc);
        let (mut since, mut found) = (Vec::new(), Vec::new());
        for operation in listing.operations[..before].iter().rev().take(LOOK_BACK) {
            let is_last = since.is_empty() && operation.end() == wave.pc;
            if listing.targets.contains(&operation.end()) && !is_last || operation.turns() {
                break;
            }
            since.push(&**operation);
            found.extend(self.access(wave, operation, &since));
        }
        found
    }

    /// Hardware that retries an access stops before it.
    pub(super) fn next_access(&self, wave: &Wave) -> Option<Access> {
        self.access(wave, &*self.operation(wave.architecture, wave.pc)?, &[])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_of_an_access_is_in_its_name() {
        let names = "flat_load_ubyte global_store_short_d16_hi flat_store_dword flat_atomic_add \
                     flat_atomic_add_x2 global_atomic_add_f64 global_load_dwordx3 global_load_b128";
        assert_eq!(Vec::from_iter(names.split(' ').map(bytes_of)), [1, 2, 4, 4, 8, 8, 12, 16]);
    }
}
