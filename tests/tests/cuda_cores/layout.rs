//! The reader's constants against the installed header.

use std::{fmt::Write as _, fs, process::Command};

use acctrace_tests::{
    Workshop,
    device_code::{cuda_debugger_headers, output_of},
};

#[path = "../../../backends/cuda/src/helper/core/layout.rs"]
mod reader;

#[test]
fn section_types_and_fields_are_the_headers() {
    let mut program = "#include <cudadebugger.h>\n#include <cudacoredump.h>\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {\n".to_owned();
    let mut expected = String::new();
    for (name, value) in reader::ALL {
        writeln!(expected, "{name} {value:?}").unwrap();
        program += &match name.split_once('.') {
            Some((row, field)) => {
                format!(
                    "printf(\"{name} (%zu, %zu)\\n\", offsetof({row}, {field}), sizeof(({row} *)0)->{field});\n"
                )
            }
            None => format!("printf(\"{name} %u\\n\", {name});\n"),
        };
    }
    let workshop = Workshop::default();
    let (source, binary) = (workshop.path("layout.c"), workshop.path("layout"));
    fs::write(&source, program + "}\n").unwrap();
    output_of(
        Command::new("gcc")
            .arg("-I")
            .arg(cuda_debugger_headers())
            .arg(source)
            .arg("-o")
            .arg(&binary),
    );
    assert_eq!(output_of(&mut Command::new(binary)), expected);
    assert!(reader::ALL.len() > 50);
}
