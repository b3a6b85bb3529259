//! Definitions by name, and what is at an address.

use acctrace_symbols::{
    AddressSpace, ModuleCache,
    NameKind::{Function, Type, Variable},
    Process,
};
use acctrace_tests::line_of;

use crate::{
    build::{C, CPP, Program, RUST},
    loaded::{self, BIAS, space},
};

#[test]
fn definitions_are_found_by_plain_and_qualified_names() {
    for compiler in ["g++ -g", "clang++ -g", "g++ -gdwarf-4 -fdebug-types-section", "g++ -g -flto"]
    {
        let program = Program::build(compiler, CPP);
        let dwarf = loaded::program(&space(program.folder())).debug_info().unwrap();
        for (name, kind, expected) in [
            ("instances", Variable, &["instances", "geometry::Shape::instances"][..]),
            ("::instances", Variable, &["instances"]),
            ("Shape::instances", Variable, &["geometry::Shape::instances"]),
            ("geometry::versioned", Variable, &["geometry::v2::versioned"]),
            ("geometry::loose_value", Variable, &["geometry::Plain::loose_value"]),
            ("Axis::upward", Variable, &["geometry::Axis::upward"]),
            ("geometry::upward", Variable, &[]),
            ("factor", Variable, &[]),
            ("Shape", Type, &["geometry::Shape"]),
            ("int", Type, &["int"]),
            ("hidden", Function, &["(anonymous namespace)::hidden"]),
            ("geometry::scale<int>", Function, &["geometry::scale<int>"]),
            ("doubled", Function, &[]),
        ] {
            let found = dwarf.find(name, kind).into_iter();
            let mut names =
                Vec::from_iter(found.map(|(unit, at)| unit.qualified_name(at).unwrap()));
            names.dedup();
            assert_eq!(names, expected, "{name} by {compiler}");
        }
    }
}

#[test]
fn a_rust_method_is_found_through_its_type() {
    let program = Program::build("rustc -g -Cdwarf-version=5 -Csymbol-mangling-version=v0", RUST);
    let space = space(program.folder());
    let places = space.function_places("methods::geometry::Shape::measured");
    assert_eq!((places.len(), &places), (1, &space.function_places("measured")));
    let line = loaded::program(&space).places(places[0]).pop().unwrap().line.unwrap() as usize;
    assert_eq!(line, line_of("symbols/methods.rs", "self.doubled() + 1"));
    assert_eq!(space.function_places("apply_to").len(), 2);
}

#[test]
fn symbols_stand_in_for_dwarf_but_not_for_stubs_cold_parts_or_resolvers() {
    for flags in ["-g", "-g0"] {
        let program = Program::build(&format!("gcc -O2 {flags}"), C);
        let space = space(program.folder());
        let module = loaded::program(&space);
        let start = |name| module.symbol_named(name).unwrap().start;
        assert_eq!(space.function_places("mostly_hot"), [start("mostly_hot")]);
        assert!(space.function_places("indirect").is_empty());
        assert!(space.function_places("qsort").is_empty());
        let cold = space.function_at(start("mostly_hot.cold")).unwrap();
        assert_eq!(cold.addresses, module.symbol_named("mostly_hot.cold").unwrap());
        assert_eq!(cold.entry == start("mostly_hot"), flags == "-g");
        assert!(space.is_stub(BIAS + module.elf().section(".plt").unwrap().0 + 16));
        assert!(!space.is_stub(start("main")));

        let zeroed = module.symbol_named("zeroed").unwrap();
        assert_eq!(space.symbol_at(zeroed.end - 1), Some(("zeroed".into(), 0xffff)));
        assert!(space.module_at(space.mappings().last().unwrap().range.end - 1).is_none());
    }
}

#[test]
fn the_spans_of_lines_tile_a_function() {
    let program = Program::build("gcc -g", C);
    let space = space(program.folder());
    let body = space.function_places("jumps_first")[0];
    let function = space.function_at(body).unwrap();
    assert_eq!((&*function.name, function.body), ("jumps_first", body));
    let (mut address, mut line) = (function.entry, line_of("symbols/stacks.c", "void jumps_first"));
    while address < function.addresses.end {
        let span = space.line_at(address).unwrap();
        assert_eq!((span.addresses.start, span.line as usize), (address, line));
        assert!(span.is_statement && span.file.ends_with("/symbols/stacks.c"));
        assert_eq!(space.line_at(span.addresses.end - 1).as_ref(), Some(&span));
        (address, line) = (span.addresses.end, line + 1);
    }
    assert_eq!(address, function.addresses.end);
    assert_eq!(space.line_places("symbols/stacks.c", 1), space.line_places("stacks.c", 1));
    assert_eq!(space.line_places("acks.c", 1), None);
}

#[test]
fn an_indirect_function_means_the_chosen_version_or_else_all() {
    let program = Program::build("gcc -O2", &["chosen.c"]);
    let unloaded = space(program.folder());
    let start = |name| loaded::program(&unloaded).symbol_named(name).unwrap().start;
    let mut versions = ["__count_plain", "__count_wide"].map(start);
    versions.sort_unstable();
    assert_eq!(unloaded.function_places("count"), versions);

    let own = AddressSpace::read(Process::own(), &ModuleCache::default()).unwrap();
    let chosen = nix::libc::strlen as *const () as u64;
    assert_eq!(own.module_at(chosen).unwrap().function_places("strlen"), [chosen]);
}
