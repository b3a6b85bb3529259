//! All the places to probe in one file.

use std::{collections::BTreeMap, fs::File};

use acctrace_abi::Cookie;
use acctrace_model::backend::Backend;
use acctrace_symbols::Elf;
use iced_x86::Mnemonic;

use crate::{PlanError, placement, sites::Sites};

pub struct Plan {
    pub(crate) elf: Elf,
    /// File offsets with their cookies.
    pub(crate) places: Vec<(u64, u64)>,
    entry_points: usize,
}

impl Plan {
    /// The loader that the x86-64 ABI names, and so that of nearly every program.
    pub const STANDARD_LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

    /// How many launch functions are probed.
    pub fn entry_points(&self) -> usize {
        self.entry_points
    }

    /// Checks a runtime without any privilege.
    pub fn count_entry_points(file: File, backend: &'static Backend) -> Result<usize, PlanError> {
        Self::for_runtime(file, backend, &Sites::new(&[backend])).map(|plan| plan.entry_points)
    }

    pub(crate) fn for_runtime(
        file: File,
        backend: &Backend,
        sites: &Sites,
    ) -> Result<Self, PlanError> {
        let elf = Elf::open(file)?;
        // Keyed by place, since aliases of one function must not fire twice.
        let mut places = BTreeMap::new();
        let mut entry_points = 0;
        for (index, site) in sites.of(backend) {
            for function in elf.exports(site.symbol) {
                let (offset, cookie) = placement::place(&function)
                    .and_then(|at| {
                        let code = elf.code_segment(at.address)?.addresses.clone();
                        let cookie = Cookie::new(index, at.stack_depth, at.address, code);
                        Some((elf.code_offset(at.address)?, cookie.0))
                    })
                    .ok_or(PlanError::InvalidCode(site.symbol))?;
                places.entry(offset).or_insert_with(|| {
                    entry_points += usize::from(site.launch().is_some());
                    cookie
                });
            }
        }
        if entry_points == 0 {
            return Err(PlanError::NoEntryPoints);
        }
        Ok(Self { elf, places: places.into_iter().collect(), entry_points })
    }

    /// The places where a dynamic loader tells debuggers that its list of libraries changed.
    ///
    /// Debuggers keep a breakpoint in `_dl_debug_state` itself or on a `nop` beside its calls.
    /// One that mistook a probe there for the program's own byte would later restore a trap.
    pub fn for_loader(file: File) -> Option<Self> {
        let elf = Elf::open(file).ok()?;
        let hook = elf.exports("_dl_debug_state").first()?.address;
        let addresses = &elf.code_segment(hook)?.addresses;
        let code = placement::decode(elf.code(addresses)?, addresses.start);
        // Probing a call is cheapest, but the kernel would not push it to a shadow stack.
        let cpu = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let has_shadow_stacks = cpu.contains("user_shstk");
        // Newer loaders get there by a tail call.
        let places: Vec<_> = (0..code.len())
            .filter(|&at| code[at].near_branch_target() == hook)
            .map(|at| at + usize::from(has_shadow_stacks && code[at].is_call_near()))
            .filter_map(|at| code[at..].iter().find(|next| next.mnemonic() != Mnemonic::Nop))
            .filter_map(|instruction| Some((elf.code_offset(instruction.ip())?, 0)))
            .collect();
        (!places.is_empty()).then_some(Self { elf, places, entry_points: 0 })
    }
}
