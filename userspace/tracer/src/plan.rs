//! All the places to probe in one file.

use std::{collections::BTreeMap, fs::File, sync::OnceLock};

use acctrace_abi::{Cookie, Place};
use acctrace_model::{backend::Backend, selection::Selection};
use acctrace_symbols::Elf;
use iced_x86::Mnemonic;

use crate::{PlanError, exits, placement, sites::Sites};

const LOADER_HOOK: &str = "_dl_debug_state";

pub struct Plan {
    pub(crate) elf: Elf,
    /// File offsets with their cookies.
    pub(crate) places: Vec<(u64, u64)>,
    /// The entries whose instruction the kernel cannot emulate: each site with its address.
    pub(crate) stepped: Vec<(u16, u64)>,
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
        let sites = Sites::new(&Sites::bare(&[backend]), &Selection::default());
        Self::for_runtime(file, backend, &sites, |_| false).map(|plan| plan.entry_points)
    }

    /// `needs_exits` says of a site whether its function's own returns are to be probed.
    pub(crate) fn for_runtime(
        file: File,
        backend: &Backend,
        sites: &Sites,
        needs_exits: impl Fn(u16) -> bool,
    ) -> Result<Self, PlanError> {
        let elf = Elf::open(file)?;
        // Keyed by address, since aliases of one function must not fire twice.
        let (mut places, mut entries) = (BTreeMap::<u64, u64>::new(), BTreeMap::new());
        let (mut entry_points, mut jumps, mut stepped) = (0, Vec::new(), Vec::new());
        for (index, site) in sites.iter().filter(|(_, site)| site.api.backend.name == backend.name)
        {
            for function in elf.exports(site.symbol) {
                if entries.contains_key(&function.address) {
                    continue;
                }
                let invalid = || PlanError::InvalidCode(site.symbol);
                let at = placement::place(&function).ok_or_else(invalid)?;
                let code = elf.code_segment(at.address).ok_or_else(invalid)?.addresses.clone();
                let mut cookie = Cookie::new(index, at.stack_depth, at.address, code).0;
                let body = placement::decode(function.code, function.address);
                if !body.iter().any(|it| it.ip() == at.address && placement::is_emulated(it)) {
                    stepped.push((index, at.address));
                }
                if let Some(returns) = exits::returns(&body).filter(|_| needs_exits(index)) {
                    cookie |= Cookie::EXITS_PROBED;
                    places.extend(returns.into_iter().map(|at| (at, Cookie::at(Place::Exit, 0).0)));
                }
                jumps.extend(exits::jumps_out(&elf, &body).into_iter().map(|jump| (index, jump)));
                entry_points += usize::from(site.launch().is_some());
                places.insert(at.address, cookie);
                entries.insert(function.address, (index, at.address));
            }
        }
        for (from, (jump, target)) in jumps {
            let kind = |index| sites.get(index).map(|site| site.kind());
            let Some(&(to, entry)) = entries.get(&target) else { continue };
            if kind(from) == kind(to) {
                // A function that does nothing but jump has its entry there.
                let cookie = places.entry(jump).or_insert(Cookie::at(Place::TailCall, 0).0);
                *cookie |= Cookie::JUMPS_ON;
                places.entry(entry).and_modify(|cookie| *cookie |= Cookie::TAIL_CALLED);
            }
        }
        if entry_points == 0 {
            return Err(PlanError::NoEntryPoints);
        }
        let places =
            places.into_iter().filter_map(|(at, cookie)| Some((elf.code_offset(at)?, cookie)));
        Ok(Self { places: places.collect(), elf, stepped, entry_points })
    }

    /// The places where a dynamic loader tells debuggers that its list of libraries changed.
    ///
    /// Debuggers keep a breakpoint in `_dl_debug_state` itself or on a `nop` beside its calls.
    /// One that mistook a probe there for the program's own byte would later restore a trap.
    pub fn for_loader(file: File) -> Option<Self> {
        let elf = Elf::open(file).ok()?;
        let hook = elf.exports(LOADER_HOOK).first()?.address;
        let addresses = &elf.code_segment(hook)?.addresses;
        let code = placement::decode(elf.code(addresses)?, addresses.start);
        // Probing a call is cheapest, but the kernel would not push it to a shadow stack.
        let has_shadow_stacks = has_shadow_stacks();
        // Newer loaders get there by a tail call.
        let places: Vec<_> = (0..code.len())
            .filter(|&at| code[at].near_branch_target() == hook)
            .map(|at| at + usize::from(has_shadow_stacks && code[at].is_call_near()))
            .filter_map(|at| code[at..].iter().find(|next| next.mnemonic() != Mnemonic::Nop))
            .filter_map(|instruction| Some((elf.code_offset(instruction.ip())?, 0)))
            .collect();
        (!places.is_empty()).then_some(Self { elf, places, stepped: Vec::new(), entry_points: 0 })
    }
}

/// The file offset of the function that a dynamic loader calls when its list of libraries changes.
pub(crate) fn loader_hook(file: File) -> Option<u64> {
    let elf = Elf::open(file).ok()?;
    elf.code_offset(elf.exports(LOADER_HOOK).first()?.address)
}

pub(crate) fn has_shadow_stacks() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    let read =
        || std::fs::read_to_string("/proc/cpuinfo").is_ok_and(|cpu| cpu.contains("user_shstk"));
    *ANSWER.get_or_init(read)
}
