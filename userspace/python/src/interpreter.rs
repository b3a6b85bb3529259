//! Finds CPython and its version in a process, by the dynamic symbols of a few likely files.

use std::{
    ops::Range,
    os::unix::ffi::OsStrExt as _,
    sync::{Mutex, OnceLock},
};

use acctrace_symbols::{AddressSpace, Machine, Mapping, Module};
use object::{
    LittleEndian as Le,
    elf::{self, FileHeader64},
    read::elf::{FileHeader as _, Sym as _, VersionTable},
};

use crate::{
    Problem,
    code::Codes,
    layout::{Layout, V3_9, V3_10, V3_11, V3_12},
    memory::Memory,
    published::{self, LAST_MINOR},
    threads::Threads,
};

pub(crate) const EVAL_LOOP: &str = "_PyEval_EvalFrameDefault";

const MAX_PROGRAMS: usize = 8;
const MAX_FILES: usize = 2048;
const RELEASE_CANDIDATE: u8 = 0xc;

pub(crate) struct Interpreter {
    pub(crate) runtime: u64,
    pub(crate) eval_loop: Range<u64>,
    pub(crate) layout: Layout,
    pub(crate) threads: OnceLock<Threads>,
    pub(crate) codes: Mutex<Codes>,
}

impl Interpreter {
    pub(crate) fn find(machine: &dyn Machine) -> Result<Option<Self>, Problem> {
        let (space, memory) = (machine.space(), Memory(machine));
        // A program that links libpython may hold the copy of a variable that counts.
        let mut runtime = None;
        let found = candidates(space).find_map(|mapping| {
            let module = space.module_at(mapping.range.start)?;
            runtime = runtime.or_else(|| Some(export(&module, "_PyRuntime")?.start));
            Some((runtime?, export(&module, EVAL_LOOP)?, module))
        });
        let Some((runtime, eval_loop, module)) = found else { return Ok(None) };
        let layout = match export(&module, "Py_Version") {
            Some(version) => layout_of(memory.array(version.start, 0)?, memory, runtime)?,
            // Older versions are told by a function that each of them added.
            None if export(&module, "Py_NewRef").is_some() => V3_10,
            None if export(&module, "PyFrame_GetBack").is_some() => V3_9,
            None => return Err(Problem::Version("3.8 or older".to_owned())),
        };
        let (threads, codes) = Default::default();
        Ok(Some(Self { runtime, eval_loop, layout, threads, codes }))
    }
}

fn layout_of(version: [u8; 4], memory: Memory, runtime: u64) -> Result<Layout, Problem> {
    let [level, _, minor, major] = version;
    match (major, minor) {
        // Structures still change between alpha and beta releases.
        _ if level >> 4 < RELEASE_CANDIDATE => {
            Err(Problem::Version(format!("{major}.{minor} before its release")))
        }
        (3, 11) => Ok(V3_11),
        (3, 12) => Ok(V3_12),
        (3, 13..=LAST_MINOR) => published::layout(&memory.array(runtime, 0)?, minor)
            .ok_or(Problem::Damaged("table of offsets", runtime)),
        _ => Err(Problem::Version(format!("{major}.{minor}"))),
    }
}

/// The program, then libpython. Other libraries only where an extension module shows that there
/// is an interpreter somewhere.
fn candidates(space: &AddressSpace) -> impl Iterator<Item = &Mapping> {
    fn name(mapping: &Mapping) -> &[u8] {
        mapping.path.file_name().unwrap_or_default().as_bytes()
    }
    fn has(mapping: &Mapping, part: &str) -> bool {
        name(mapping).windows(part.len()).any(|window| window == part.as_bytes())
    }
    let code = || space.mappings().iter().filter(|each| each.executable && each.inode != 0);
    let is_extension = |mapping: &Mapping| has(mapping, ".cpython-") || has(mapping, ".abi3.");
    let others = (code().filter(move |each| is_extension(each)).take(1))
        .flat_map(move |_| code().filter(move |each| !is_extension(each)));
    (code().filter(|each| !has(each, ".so")).take(MAX_PROGRAMS))
        .chain(code().filter(|each| name(each).starts_with(b"libpython")))
        .chain(others)
        .take(MAX_FILES)
}

/// Goes by the hash table, so that the number of symbols does not matter.
fn export(module: &Module, name: &str) -> Option<Range<u64>> {
    let (data, name) = (module.elf().bytes(), name.as_bytes());
    let sections = FileHeader64::<Le>::parse(data).ok()?.sections(Le, data).ok()?;
    let symbols = sections.symbols(Le, data, elf::SHT_DYNSYM).ok()?;
    let symbol = match sections.gnu_hash(Le, data).ok()? {
        Some((table, _)) => {
            table.find(Le, name, elf::gnu_hash(name), None, &symbols, &VersionTable::default())?.1
        }
        None => symbols.iter().find(|each| symbols.symbol_name(Le, each) == Ok(name))?,
    };
    let start = symbol.st_value(Le).wrapping_add(module.bias);
    (!symbol.is_undefined(Le)).then(|| start..start.saturating_add(symbol.st_size(Le)))
}
