//! The shared object that PoCL builds for one kernel and block size. Addresses are the process's.

mod counters;
mod dwarf;
mod flow;
mod kernel;
mod regions;
mod unwind;

use std::{cell::OnceCell, fs, ops::Range, path::Path};

use acctrace_helper::{HostMapping, Triple};
use object::{
    Object as _, ObjectSection as _, ObjectSegment as _, ObjectSymbol as _, ObjectSymbolTable as _,
    RelocationTarget, SymbolKind, read::elf::ElfFile64,
};

use self::regions::Regions;
pub(crate) use self::{
    dwarf::{LANE_REGISTER, Local},
    flow::{Flow, writes},
    kernel::KernelFunction,
    regions::Part,
    unwind::Layout,
};

const MAX_FILE_BYTES: u64 = 64 << 20;

type Elf<'a> = ElfFile64<'a, object::LittleEndian>;

struct Function {
    addresses: Range<u64>,
    code: Vec<u8>,
    layouts: OnceCell<(Flow, Vec<Option<Layout>>)>,
}

pub(crate) struct Code {
    pub(crate) id: u64,
    pub(crate) mapping: HostMapping,
    pub(crate) bias: u64,
    pub(crate) name: String,
    /// Code for any size has its variables elsewhere than its debug information says.
    pub(crate) is_for_one_size: bool,
    /// The file, with its debug information mended.
    pub(crate) image: Vec<u8>,
    /// What the driver calls for each block.
    pub(crate) launcher: Flow,
    /// `None` where the work-items cannot be told apart.
    pub(crate) kernel: Option<KernelFunction>,
    /// The kernel's own variables in local memory, in the order of their hidden arguments.
    pub(crate) locals: Vec<Local>,
    functions: Vec<Function>,
}

/// A regular file of a sane size.
pub(crate) fn read_file(path: &Path) -> Option<Vec<u8>> {
    fs::metadata(path).ok().filter(|it| it.is_file() && it.len() <= MAX_FILE_BYTES)?;
    fs::read(path).ok()
}

/// The cache has them as `KERNEL/X-Y-Z-OPTIONS/KERNEL.so`. Code for any size has zeros.
pub(crate) fn block_size_in(path: &str) -> Option<Triple> {
    let mut parts = path.rsplit('/');
    let (file, options, folder) = (parts.next()?, parts.next()?, parts.next()?);
    let mut sizes = options.split('-').map(|size| size.parse().ok());
    let size = [sizes.next()??, sizes.next()??, sizes.next()??];
    (file.strip_suffix(".so") == Some(folder)).then_some(size)
}

impl Code {
    pub(crate) fn load(id: u64, mapping: &HostMapping) -> Option<Self> {
        let size = block_size_in(&mapping.path)?;
        let bytes = read_file(mapping.path.as_ref())?;
        let elf = Elf::parse(&bytes).ok()?;
        let segment = elf.segments().find(|it| it.file_range().0 & !0xfff == mapping.offset)?;
        let bias = mapping.range.start.wrapping_sub(segment.address() & !0xfff);
        let text = elf.section_by_name(".text")?;
        let named = Vec::from_iter(elf.symbols().filter_map(|symbol| {
            let code = text.data_range(symbol.address(), symbol.size()).ok()??.to_vec();
            let start = symbol.address().checked_add(bias)?;
            let addresses = start..start.checked_add(symbol.size())?;
            let function = Function { addresses, code, layouts: OnceCell::new() };
            let is_code = symbol.kind() == SymbolKind::Text && symbol.size() > 0;
            Some((symbol.name().ok()?, function)).filter(|_| is_code)
        }));
        let name = named.iter().find_map(|(symbol, _)| {
            symbol.strip_prefix("_pocl_kernel_")?.strip_suffix("_workgroup_fast")
        })?;
        let flow_of = |wanted: &str| Some(named.iter().find(|it| it.0 == wanted)?.1.flow());
        let symbol = format!("_pocl_kernel_{name}");
        let launcher = flow_of(&format!("{symbol}_workgroup"))?;
        // Optimised, the launcher has the kernel inlined, and nothing calls this function.
        let flow = flow_of(&symbol).filter(|_| is_imported(&elf, &symbol));
        let kernel = flow.and_then(|flow| {
            let regions = match size {
                [1, 1, 1] => Regions::single(&flow),
                _ => Regions::find(&flow, Some(size).filter(|size| !size.contains(&0)))?,
            };
            let mut kernel = KernelFunction { flow, regions, statements: Vec::new() };
            let (image, locals) = dwarf::mend(&elf, bias, &mut kernel)?;
            Some((Some(kernel), image, locals))
        });
        let (kernel, image, locals) = kernel.unwrap_or_else(|| (None, bytes.clone(), Vec::new()));
        let (name, mapping) = (name.into(), mapping.clone());
        let functions = named.into_iter().map(|(_, function)| function).collect();
        let is_for_one_size = !size.contains(&0);
        Some(Self {
            id,
            mapping,
            bias,
            name,
            is_for_one_size,
            image,
            launcher,
            kernel,
            locals,
            functions,
        })
    }

    pub(crate) fn contains(&self, address: u64) -> bool {
        self.mapping.range.contains(&address)
    }

    pub(crate) fn entry(&self) -> u64 {
        self.launcher.addresses.start
    }

    /// Where a work-item is first shown.
    pub(crate) fn beginnings(&self) -> Vec<u64> {
        let Some(kernel) = &self.kernel else { return vec![self.entry()] };
        kernel
            .first_statement()
            .map_or_else(|| kernel.starts().collect(), |at| kernel.copies_of(at))
    }

    /// Where a block has done all its work.
    pub(crate) fn returns(&self) -> impl Iterator<Item = u64> {
        let flow = self.kernel.as_ref().map_or(&self.launcher, |kernel| &kernel.flow);
        (0..flow.instructions.len()).filter(|at| flow.is_return(*at)).map(|at| flow.address(at))
    }

    fn function_at(&self, address: u64) -> Option<&(Flow, Vec<Option<Layout>>)> {
        let function = self.functions.iter().find(|it| it.addresses.contains(&address))?;
        Some(function.layouts.get_or_init(|| {
            let flow = function.flow();
            let layouts = Layout::all_of(&flow);
            (flow, layouts)
        }))
    }

    /// What lies in no function is a stub, which only jumps on.
    pub(crate) fn layout_at(&self, address: u64) -> Option<Layout> {
        self.function_at(address)
            .map_or(Some(Layout::AT_ENTRY), |(flow, layouts)| layouts[flow.index(address)?])
    }

    pub(crate) fn instruction_after(&self, address: u64) -> Option<u64> {
        let (flow, _) = self.function_at(address)?;
        Some(flow.address(flow.index(address)? + 1))
    }

    pub(crate) fn splits_an_instruction(&self, address: u64) -> bool {
        self.function_at(address).is_some_and(|(flow, _)| flow.index(address).is_none())
    }
}

impl Function {
    fn flow(&self) -> Flow {
        Flow::decode(self.addresses.start, &self.code)
    }
}

fn is_imported(elf: &Elf<'_>, name: &str) -> bool {
    elf.dynamic_relocations().into_iter().flatten().any(|(_, relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return false };
        let symbol = elf.dynamic_symbol_table().and_then(|all| all.symbol_by_index(index).ok());
        symbol.is_some_and(|symbol| symbol.name() == Ok(name))
    })
}
