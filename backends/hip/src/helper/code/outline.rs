//! What run control and unwinding need of a code object's ELF file.

use std::{collections::HashMap, ops::Range};

use object::{
    LittleEndian, Object as _, ObjectSection as _, ObjectSymbol as _, SymbolKind,
    read::elf::ElfFile64,
};

/// In a kernel descriptor: how many arguments the hardware loads into registers.
const PRELOAD_OFFSET: u64 = 58;
/// Such hardware skips the code that would load them.
const PRELOAD_CODE_BYTES: u64 = 256;

/// Addresses are as loaded.
#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) symbol: String,
    pub(crate) addresses: Range<u64>,
    /// Of a kernel: the first instruction that all hardware executes.
    pub(crate) kernel_start: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Outline {
    /// By address.
    pub(crate) functions: Vec<Function>,
    pub(crate) debug_frame: Vec<u8>,
    /// Variables may be in any register.
    pub(crate) is_optimised: bool,
    /// The variables in a block's memory to which LLVM 15 and earlier give the address 0.
    unplaced: Vec<String>,
}

impl Outline {
    pub(crate) fn of(image: &[u8], bias: u64) -> Option<Self> {
        let elf = ElfFile64::<LittleEndian>::parse(image).ok()?;
        let symbols = || elf.symbols().chain(elf.dynamic_symbols());
        let descriptors = HashMap::<_, _>::from_iter(symbols().filter_map(|symbol| {
            let section = elf.section_by_index(symbol.section_index()?).ok()?;
            let preload = section.data_range(symbol.address().checked_add(PRELOAD_OFFSET)?, 1);
            let preloads = matches!(preload, Ok(Some([count])) if count & 0x7f != 0);
            Some((symbol.name().ok()?.strip_suffix(".kd")?, preloads))
        }));
        let code = symbols().filter(|it| it.kind() == SymbolKind::Text && it.is_definition());
        let mut functions = Vec::from_iter(code.filter_map(|symbol| {
            let (name, start) = (symbol.name().ok()?, symbol.address().wrapping_add(bias));
            let skipped = descriptors.get(name).map(|it| u64::from(*it) * PRELOAD_CODE_BYTES);
            Some(Function {
                symbol: name.into(),
                addresses: start..start.checked_add(symbol.size())?,
                kernel_start: skipped.and_then(|bytes| start.checked_add(bytes)),
            })
        }));
        functions.sort_by_key(|it| (it.addresses.start, it.kernel_start.is_none()));
        functions.dedup_by_key(|it| it.addresses.start);
        let frames = elf.section_by_name(".debug_frame").and_then(|it| it.data().ok());
        let undefined = elf.dynamic_symbols().filter(|it| it.is_undefined() && it.is_global());
        let has = |name| elf.section_by_name(name).is_some();
        Some(Self {
            functions,
            debug_frame: frames.unwrap_or_default().into(),
            is_optimised: has(".debug_loclists") || has(".debug_loc"),
            unplaced: undefined.filter_map(|it| Some(it.name().ok()?.to_owned())).collect(),
        })
    }

    pub(crate) fn function_at(&self, address: u64) -> Option<&Function> {
        let after = self.functions.partition_point(|it| it.addresses.start <= address);
        self.functions[..after].last().filter(|it| it.addresses.contains(&address))
    }

    /// The name of a kernel's `__shared__` variable, if no other can be in the block's memory. Only
    /// then is it known to be at address 0.
    pub(crate) fn sole_shared_variable(&self, kernel: &Function) -> Option<&str> {
        let scope = |function: &Function| match function.symbol.strip_prefix("_Z") {
            Some(encoding) => format!("_ZZ{encoding}E"),
            None => format!("_ZZ{}{}E", function.symbol.len(), function.symbol),
        };
        if self.unplaced.is_empty() {
            return None;
        }
        let kernels = self.functions.iter().filter(|it| it.kernel_start.is_some());
        let others = Vec::from_iter(kernels.filter(|it| it.symbol != kernel.symbol).map(scope));
        let is_near = |name: &&String| !others.iter().any(|scope| name.starts_with(scope));
        let [only] = Vec::from_iter(self.unplaced.iter().filter(is_near))[..] else { return None };
        let rest = only.strip_prefix(&scope(kernel))?;
        let name = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        name.get(..rest[..rest.len() - name.len()].parse().ok()?)
    }
}
