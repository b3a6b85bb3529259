//! A GPU's core file, as the driver writes it.

mod layout;
mod sections;
mod state;
mod tree;

use std::{fs::File, ops::Range, rc::Rc};

use acctrace_helper::{
    Bytes, Cause, CodeObject, Disassemble, Frame, Hardware, Helper, Inspect, Instruction, Kernel,
    Lane, Launch, Mask, Outcome, Register, Residents, Stop, Warp,
};

use self::{sections::Sections, state::CoreGpu, tree::Tree};
use super::{elf::Source, inspect::Inspector};

/// For the symbols and DWARF of cubins that no grid runs. A framework has thousands of those.
const IDLE_CODE_BYTES: u64 = 16 << 20;

/// Whether its ELF header is that of a CUDA core.
pub fn is_core(file: &File) -> bool {
    let source = file.try_clone().map(|file| Source::InFile(Rc::new(file), 0..u64::MAX));
    source.is_ok_and(|source| sections::header_of(&source).is_some())
}

pub(super) struct Core {
    path: String,
    opened: Option<Inspector<CoreGpu>>,
}

impl Core {
    pub(super) fn new(path: String) -> Self {
        Self { path, opened: None }
    }

    fn inspector(&mut self) -> Outcome<&mut Inspector<CoreGpu>> {
        let opened = self.opened.take().map_or_else(|| open(&self.path), Ok)?;
        Ok(self.opened.insert(opened))
    }
}

fn open(path: &str) -> Outcome<Inspector<CoreGpu>> {
    let sections = Sections::read(
        File::open(path).map_err(|error| format!("cannot open the core: {error}"))?,
    )?;
    let mut inspector = Inspector::new(CoreGpu { tree: Tree::read(&sections)?, sections });
    let Inspector { gpu: CoreGpu { sections, tree }, code } = &mut inspector;
    for (key, (device, cubin)) in (0..).zip(&tree.cubins) {
        // One that is damaged costs only its own names and lines.
        let _ = sections.as_file(cubin).map(|source| code.load_from(key, *device, source));
    }
    code.ration(&Vec::from_iter(tree.grids.values().map(|row| row.grid.entry)), IDLE_CODE_BYTES);
    Ok(inspector)
}

fn last_stop(inspector: &Inspector<CoreGpu>) -> Outcome<Option<Stop>> {
    let Tree { warps, faults, .. } = &inspector.gpu.tree;
    let explained = |mut stop: Stop| {
        let own = faults
            .iter()
            .find(|each| (each.device, each.sm) == (stop.kernel.device, stop.warp.unit));
        if let (Cause::Fault { description, .. }, Some(own)) =
            (&mut stop.cause, own.filter(|own| !own.text.is_empty()))
        {
            *description += &format!(": {}", own.text);
        }
        Some(stop)
    };
    for at in warps.keys() {
        if let Some(stop) = inspector.fault(*at)? {
            return Ok(explained(stop));
        }
    }
    if let Some(fault) = faults.first() {
        let exception = inspector.exception(fault.device, fault.exception, fault.error_pc);
        return Ok(explained(Stop {
            cause: Cause::Fault {
                description: format!("{exception}, in a warp that has exited"),
                address: None,
            },
            kernel: Kernel { device: fault.device, ..Kernel::default() },
            warp: Warp { unit: fault.sm, ..Warp::default() },
            lanes: Mask::default(),
            breakpoint: None,
        }));
    }
    let broken =
        warps.iter().find(|(_, warp)| warp.is_at_breakpoint && warp.valid & warp.active != 0);
    broken.map(|(at, _)| inspector.stop(*at, Cause::Breakpoint)).transpose()
}

impl Helper for Core {
    fn inspect(&mut self) -> Option<&mut dyn Inspect> {
        Some(self)
    }

    fn disassemble(&mut self) -> Option<&mut dyn Disassemble> {
        Some(self)
    }
}

impl Inspect for Core {
    fn attach(&mut self, launch: Option<&Launch>) -> Outcome<Hardware> {
        self.inspector()?.attach(launch)
    }

    fn code_objects(&mut self) -> Outcome<Vec<CodeObject>> {
        self.inspector()?.code_objects()
    }

    fn image(&mut self, id: u64, part: Range<u64>) -> Outcome<Bytes> {
        self.inspector()?.image(id, part)
    }

    fn residents(&mut self) -> Outcome<Residents> {
        self.inspector()?.residents()
    }

    fn last_stop(&mut self) -> Outcome<Option<Stop>> {
        last_stop(self.inspector()?)
    }

    fn frames(&mut self, lane: Lane) -> Outcome<Vec<Frame>> {
        self.inspector()?.frames(lane)
    }

    fn registers(&mut self, lane: Lane) -> Outcome<Vec<Register>> {
        self.inspector()?.registers(lane)
    }

    fn read(&mut self, lane: Option<Lane>, address: u64, length: u64) -> Outcome<Bytes> {
        self.inspector()?.read(lane, address, length)
    }
}

impl Disassemble for Core {
    fn instructions(&mut self, range: Range<u64>, limit: usize) -> Outcome<Vec<Instruction>> {
        self.inspector()?.instructions(range, limit)
    }
}
