//! Debug files inside a container, those that do not belong, and those that change.

use std::{fs, path::Path};

use acctrace_symbols::ModuleCache;

use crate::{
    build::{C, Program},
    loaded::{self, build_id, inlined_function, mappings, space, space_with},
};

fn put(program: &Program, file: &Path, path: &str) {
    let path = program.workshop.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::rename(program.folder().join(file), path).unwrap();
}

fn by_build_id(file: &Path) -> String {
    let id = build_id(file);
    format!("usr/lib/debug/.build-id/{}/{}.debug", &id[..2], &id[2..])
}

fn is_described(program: &Program) -> bool {
    inlined_function(&space(program.folder())).as_deref() == Some("innermost")
}

#[test]
fn a_build_id_is_looked_up_in_the_targets_root_and_checked() {
    let program = Program::build("gcc -g", C).stripped();
    let (path, cache) = (by_build_id(&program.path), ModuleCache::default());
    let open = || space_with(program.folder(), mappings(program.folder()), &cache);
    let other = Program::build("gcc -g -O1", C).stripped();
    put(&program, &other.workshop.path("program.debug"), &path);
    assert!(open().function_places("park").is_empty());

    put(&program, "program.debug".as_ref(), &path);
    let space = open();
    assert_eq!(inlined_function(&space).as_deref(), Some("innermost"));
    let variable = loaded::program(&space).symbol_named("origin_of_all").unwrap();
    assert_eq!(space.symbol_at(variable.end - 1), Some(("origin_of_all".into(), 7)));
}

#[test]
fn a_debuglink_is_followed_to_each_place_and_its_checksum_is_checked() {
    let program = Program::build("gcc -g -Wl,--build-id=none", C)
        .stripped()
        .then(&["objcopy --add-gnu-debuglink=program.debug program"]);
    let mut at = "program.debug";
    for place in [".debug/program.debug", "usr/lib/debug/program.debug", "program.debug"] {
        put(&program, at.as_ref(), place);
        assert!(is_described(&program), "{place}");
        at = place;
    }
    let program = program.then(&["truncate -s +1 program.debug"]);
    assert!(!is_described(&program));
    assert!(!is_described(&program.then(&["rm program.debug", "mkfifo program.debug"])));
}

#[test]
fn a_supplement_is_found_by_its_path_or_its_build_id() {
    for standard in ["", "--dwarf-5"] {
        let dwz = format!("dwz {standard} -m shared -M /usr/lib/debug/.dwz/shared program twin");
        let program = Program::build("gcc -g -O2", C).then(&["cp program twin", &dwz]);
        assert!(!is_described(&program));
        put(&program, "shared".as_ref(), "usr/lib/debug/.dwz/shared");
        assert!(is_described(&program));
        if standard.is_empty() {
            let shared = program.workshop.path("usr/lib/debug/.dwz/shared");
            put(&program, &shared, &by_build_id(&shared));
            assert!(is_described(&program));
        }
    }
}

#[test]
fn split_units_are_found_alone_and_in_a_package() {
    for compiler in ["gcc -gdwarf-4", "clang -gdwarf-4", "clang -gdwarf-5"] {
        let whole = Program::build(&format!("{compiler} -O2"), C);
        let expected = space(whole.folder()).function_places("innermost");
        let program = Program::build(&format!("{compiler} -O2 -gsplit-dwarf"), C);
        let places = |program: &Program| space(program.folder()).function_places("innermost");
        assert!(expected.len() > 2 && places(&program) == expected, "{compiler}");
        let program =
            program.then(&["llvm-dwp -e program -o program.dwp", "find . -name *.dwo -delete"]);
        assert!(is_described(&program) && places(&program) == expected, "{compiler}");
        assert!(!is_described(&program.then(&["rm program.dwp"])), "{compiler}");
    }
}

#[test]
fn a_file_that_is_cut_short_while_in_use_gives_less_and_no_signal() {
    let program = Program::build("gcc -g", C)
        .stripped()
        .then(&["objcopy --add-gnu-debuglink=program.debug program"]);
    let space = space(program.folder());
    space.prepare();
    let park = space.function_places("park");
    assert!(space.line_at(park[0]).is_some());
    let _program = program.then(&["truncate -s 0 program.debug program"]);
    assert!(space.function_places("recurse").is_empty());
    assert_eq!(space.line_places("second_unit.c", 5), None);
}
