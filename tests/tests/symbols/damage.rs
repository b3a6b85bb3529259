//! Damaged and oversized files give less, and neither a panic nor a hang.

use std::{fs, ops::Range, path::Path};

use acctrace_symbols::{FrameRegisters, Mapping, ModuleCache, NameKind, unwind};
use object::{Object as _, ObjectSection as _};

use crate::{
    build::{C, CPP, Program},
    loaded::{self, BIAS, inlined_function, mappings, space, space_with},
};

/// Uses everything, and returns a digest of the answers.
fn exercise(root: &Path, mappings: Vec<Mapping>, code: &Range<u64>) -> String {
    let space = space_with(root, mappings, &ModuleCache::default());
    space.prepare();
    let functions = ["innermost", "recurse", "Shape::doubled", "area(int)"];
    let mut answers = format!("{:?}", functions.map(|name| space.function_places(name)));
    answers += &format!("{:?}", ["inlined.h", "classes.cpp"].map(|at| space.line_places(at, 7)));
    for (_, module) in space.modules() {
        for (name, kind) in [("instances", NameKind::Variable), ("point", NameKind::Type)] {
            for (unit, offset) in module.debug_info().iter().flat_map(|at| at.find(name, kind)) {
                answers += &unit.qualified_name(offset).unwrap_or_default();
            }
        }
    }
    for address in code.clone().step_by(61) {
        let mut registers = FrameRegisters([Some(0x1000); 17]);
        registers.0[16] = Some(address);
        let stack = unwind(&space, &|at| Some(code.start + at % 512), registers, 4);
        let frames = Vec::from_iter(stack.0.iter().map(|frame| space.frames_at(*frame)));
        let spans = (space.line_at(address), space.function_at(address), space.symbol_at(address));
        answers += &format!("{frames:?}{spans:?}{}", space.is_stub(address));
    }
    answers
}

fn mutate(program: Program) {
    let rounds = std::env::var("ACCTRACE_MUTATIONS").map_or(200, |count| count.parse().unwrap());
    let (original, mappings) = (fs::read(&program.path).unwrap(), mappings(program.folder()));
    let elf = object::File::parse(&*original).unwrap();
    let text = elf.section_by_name(".text").unwrap();
    let code = BIAS + text.address()..BIAS + text.address() + text.size();
    let table = u64::from_le_bytes(*original[0x28..].first_chunk().unwrap());
    let mut parts = vec![(0, 0x400), (table, original.len() as u64 - table)];
    for section in elf.sections() {
        if ["debug", "eh_frame", "tab"].iter().any(|part| section.name().unwrap().contains(part)) {
            parts.extend(section.file_range());
        }
    }
    let (whole, mut changed) = (exercise(program.folder(), mappings.clone(), &code), 0);
    for seed in 1..=rounds {
        let mut state = u64::wrapping_mul(seed, 0x9e37_79b9_7f4a_7c15);
        let mut below = |limit: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) % limit
        };
        let (mut bytes, (start, length)) = (original.clone(), parts[seed as usize % parts.len()]);
        for _ in 0..1 << below(5) {
            let value = [0, 0xff, 0x80, 0x7f, below(256), below(32)][below(6) as usize] as u8;
            let (at, count) = (start + below(length), [1, 1, 1, 4, 8][below(5) as usize]);
            bytes.iter_mut().skip(at as usize).take(count).for_each(|byte| *byte = value);
        }
        fs::write(&program.path, bytes).unwrap();
        let answers =
            std::panic::catch_unwind(|| exercise(program.folder(), mappings.clone(), &code));
        changed += u64::from(answers.unwrap_or_else(|_| panic!("seed {seed}")) != whole);
    }
    assert!(changed > rounds / 4, "only {changed} mutations were noticed");
}

#[test]
fn mutations_of_gccs_dwarf_4() {
    mutate(Program::build("gcc -O2 -gdwarf-4 -fno-asynchronous-unwind-tables", C));
}

#[test]
fn mutations_of_clangs_dwarf_5() {
    mutate(Program::build("clang++ -O2 -gdwarf-5", CPP));
}

#[test]
fn mutations_of_references_across_units() {
    mutate(Program::build("g++ -O2 -g -flto", CPP));
}

#[test]
fn mutations_of_compressed_sections() {
    mutate(
        Program::build("gcc -O2 -g", C).then(&["objcopy --compress-debug-sections=zstd program"]),
    );
}

#[test]
fn a_section_that_claims_another_size_costs_only_its_own_answers() {
    let program = Program::build("gcc -O2 -g -gz=zlib", C);
    let original = fs::read(&program.path).unwrap();
    let elf = object::File::parse(&*original).unwrap();
    let size_at = elf.section_by_name(".debug_info").unwrap().file_range().unwrap().0 as usize + 8;
    assert!(inlined_function(&space(program.folder())).is_some());
    for claim in [0, 10, 1 << 30, 1 << 40, u64::MAX] {
        let mut bytes = original.clone();
        bytes[size_at..][..8].copy_from_slice(&u64::to_le_bytes(claim));
        fs::write(&program.path, bytes).unwrap();
        let space = space(program.folder());
        assert_eq!(inlined_function(&space), None, "{claim}");
        let places = loaded::program(&space).places(space.function_places("park")[0]);
        assert_eq!(places[0].function.as_deref(), Some("park"));
    }
}
