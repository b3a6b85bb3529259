use std::{fs::File, io, path::Path, sync::Arc};

use acctrace_symbols::{AddressSpace, DeviceCode, Files, Mapping};

use super::*;
use crate::isa::{INSTRUCTION_BYTES, TEXT};

struct NoFiles;

impl Files for NoFiles {
    fn open_mapped(&self, _: &Mapping) -> io::Result<File> {
        Err(io::ErrorKind::NotFound.into())
    }
    fn open_path(&self, _: &Path) -> io::Result<File> {
        Err(io::ErrorKind::NotFound.into())
    }
    fn contents(&self, _: &Mapping) -> Option<Vec<u8>> {
        None
    }
}

const SOURCE: &str = "int twice(int x)
    {
        return x * 2;
    }
    kernel void fill(int *out)
    {
        /* no code */
        out[0] = twice(4);
    }";

#[test]
fn acctrace_finds_functions_and_lines_in_the_code_object() {
    let (program, bias) = (compile("/src/k.mock", SOURCE).unwrap(), 1 << 32);
    let code = DeviceCode::from_bytes(program.image.clone()).unwrap();
    let space = AddressSpace::of_device([("k", bias, &code)], Arc::new(NoFiles));
    let address = |index: usize| bias + TEXT + index as u64 * INSTRUCTION_BYTES;
    for (function, first_line) in program.functions.iter().zip([3, 8]) {
        let (code, name) = (&function.scope.code, &function.name);
        let (entry, body) = (address(code.start), address(code.start + 1));
        let found = space.function_at(address(code.end - 1)).unwrap();
        assert_eq!((&found.name, found.addresses), (name, entry..address(code.end)));
        assert_eq!(space.symbol_at(body), Some((name.clone(), INSTRUCTION_BYTES)));
        assert_eq!(space.function_places(name), [body]);
        let line = space.line_at(body).unwrap();
        assert_eq!((&*line.file, line.line, line.is_statement), ("/src/k.mock", first_line, true));
    }
    assert_eq!(space.line_places("k.mock", 7), Some((8, space.function_places("fill"))));
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let deep = format!("int x = {}1;", "(".repeat(5000));
    let long = format!("int x = 1{};", " + 1".repeat(300));
    for (body, reason) in [
        ("int x = y;", "'y' is not declared"),
        ("int x = 1 }", "expected ';' before '}'"),
        ("in[0] = 1;", "'in' is read-only"),
        ("int *p = in;", "expected int *, and found const int *"),
        ("int x = 1.5 % 2;", "'%' takes integers"),
        ("int x = k(in);", "no function 'k' is defined above"),
        ("float big[300];", "there are only 1024 bytes of local memory"),
        ("int x = é;", "expected a value before 'é'"),
        (&deep, "this is nested more than 64 deep"),
        (&long, "no register is left"),
    ] {
        let error = compile("k", &format!("kernel void k(const int *in) {{\n{body} }}"));
        assert_eq!(error.unwrap_err(), format!("k:2: {reason}"));
    }
}

#[test]
fn a_source_that_is_cut_short_is_refused() {
    let kernel = SOURCE.find("kernel").unwrap();
    for end in kernel + 1..SOURCE.len() {
        assert!(compile("k", &SOURCE[..end]).is_err(), "{}", &SOURCE[..end]);
    }
}
