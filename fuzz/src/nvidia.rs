//! NVIDIA's fat binaries, cubins, PTX and cores.

use std::fs;

use acctrace_cuda::{IMAGES, helper};
use acctrace_helper::{Host, Inspect, MAX_READ_BYTES, Outcome, Process};
use acctrace_tests::{Workshop, cuda_cores::BUFFER};

use crate::{
    Form, Target,
    images::{find_parameters, find_places},
    scratch,
};

pub const FATBIN: Target =
    Target { form: Form::Binary, seeds: fat_binaries, run: |input| find_parameters(IMAGES, input) };
pub const PTX: Target = Target { form: Form::Text, seeds: ptx, ..FATBIN };
pub const CUBIN: Target = Target { form: Form::Binary, seeds: cubins, run: read_cubin };
pub const CUDA_CORE: Target = Target { form: Form::Binary, seeds: cores, run: read_core };

/// Of each list that a core has.
const ITEMS_ASKED: usize = 3;

fn fat_binaries() -> Vec<Vec<u8>> {
    let workshop = Workshop::default();
    let modes = ["--compress-mode=none", "--compress-mode=speed", "--compress-mode=size"];
    modes.map(|mode| fs::read(workshop.fatbin(&["-Xfatbin=-compress-all", mode])).unwrap()).into()
}

fn ptx() -> Vec<Vec<u8>> {
    let whole = fs::read_to_string(Workshop::default().nvcc("ptx", &["-ptx"])).unwrap();
    let declarations = whole.lines().filter(|line| !line.ends_with(';'));
    let odd = ".version 8.0 /* */ .file 1 \"a\" .entry odd(.param .align 0x8 .v2 .f32 a[2][03U], \
               .param .u64 .ptr .global .align 4 b, .param .align 64 .f16x2 c)\0";
    vec![Vec::from_iter(declarations).join("\n").into(), odd.into(), whole.into()]
}

fn cubins() -> Vec<Vec<u8>> {
    let workshop = Workshop::default();
    ["-G", "-lineinfo"].map(|option| fs::read(workshop.cubin(&[option])).unwrap()).into()
}

/// The tracer's reader, the helper's, and the debugger's of what the helper makes of it.
fn read_cubin(input: &[u8]) -> bool {
    find_parameters(IMAGES, input) & helper::read_cubin(input).is_some_and(find_places)
}

/// A lane has faulted in a called function, and another warp waits at a barrier.
fn cores() -> Vec<Vec<u8>> {
    let workshop = Workshop::default();
    let core = |(driver, option, inner)| {
        let cubin = workshop.cubin_of("device/conformance.cu", 90, &[option]);
        let description = format!(
            "core {driver} 5 32 256 1 device 90 2 cubin {}
            grid 3 .text.matmul+0 0x210 2 2 1 8 8 1
            sm 0 0 0 sm 1 0 0 block 3 1 0 0
            warp 5 0 3 0 0 0
            lanes 1 0 1 {inner}+0x50 .text.matmul+0x130
            lanes 2 14 1 {inner}+0x50 .text.matmul+0x130
            warp 6 32 1 0 3 0
            lanes 1 0 0 .text.matmul+0x100",
            cubin.display()
        );
        fs::read(workshop.cuda_core(&description)).unwrap()
    };
    [(590, "-G", ".text._Z7productff"), (550, "-lineinfo", ".text.matmul")].map(core).into()
}

fn read_core(input: &[u8]) -> bool {
    let core = Some(scratch::file("input", input).display().to_string());
    let mut helper =
        helper::start(Host::gone().unwrap(), Some(Process { core, ..Process::default() }));
    inspect(helper.inspect().unwrap()).is_ok()
}

fn inspect(core: &mut dyn Inspect) -> Outcome<()> {
    let spaces = core.attach(None)?.spaces;
    for object in core.code_objects()?.iter().take(ITEMS_ASKED) {
        core.image(object.id, 0..MAX_READ_BYTES)?;
    }
    let _ = core.last_stop();
    for warp in core.residents()?.warps.iter().take(ITEMS_ASKED) {
        for lane in warp.groups.iter().filter_map(|it| it.lanes.lanes().next()).take(ITEMS_ASKED) {
            let lane = warp.lane(lane);
            let frames = core.frames(lane).unwrap_or_default();
            let _ = core.registers(lane);
            let stack = frames.iter().flat_map(|frame| [frame.cfa, Some(frame.pc)]).flatten();
            for address in spaces.iter().map(|it| it.base).chain([BUFFER]).chain(stack.take(4)) {
                assert!(core.read(Some(lane), address, 64).unwrap_or_default().0.len() <= 64);
            }
        }
    }
    Ok(())
}
