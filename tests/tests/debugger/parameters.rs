//! The kernel's parameters in expressions.

use acctrace_tests::{CommandExt as _, Runtime, Workshop, acctrace, assert_contains};

use crate::Prompt;

fn at_launch(workshop: &Workshop, program: &str) -> Prompt {
    let program = workshop.program(program, Runtime::Pocl);
    Prompt::at_first_stop(
        acctrace(&["--break-on-launch", "scale", "--json"]).launching(&program, &[]),
    )
}

#[test]
fn a_parameter_is_no_address_in_the_process_and_is_not_written_to() {
    let workshop = Workshop::default();
    let mut prompt = at_launch(&workshop, "opencl_activity");
    let handle = prompt.ok("info launch")["value"]["launch"]["args"][0]["value"].take();
    assert_eq!(prompt.print("data"), format!("(float *) {}", handle.as_str().unwrap()));
    assert_eq!(prompt.print("(char *)data"), handle);
    for command in ["x/i data", "break *(data + 1)", "info symbol $1"] {
        assert_contains(&prompt.error(command), "device memory, and not one in the process");
    }
    assert_contains(&prompt.error("set var data[0] = 1"), "cannot be changed at a launch");
    assert_eq!(prompt.text("whatis data[0]"), "type = float\n");
    assert_eq!(prompt.print("scratch"), "<see 'info launch'>");
    assert_contains(&prompt.error("set var count = 1"), "parameters cannot be changed");
    assert!(!prompt.text("print main").contains("not the kernel's"));
    prompt.run_out();
}

#[test]
fn unnamed_parameters_are_bits_and_no_global_is_taken_for_one() {
    let workshop = Workshop::default();
    let mut prompt = at_launch(&workshop, "debugger/unnamed");
    assert_eq!(prompt.text("print arg1"), "$1 = 0x40400000\n");
    assert_eq!(prompt.print("/f arg1"), "3");
    assert_contains(&prompt.error("print arg0[3]"), "cast it to a typed pointer");
    let doubt = "is not the kernel's parameter, since their names are unknown; write arg0 or arg1)";
    assert_eq!(prompt.text("print factor"), format!("$3 = 3\n('factor' {doubt}\n"));
    assert_contains(&prompt.error("print no_such_name"), doubt);
    prompt.run_out();
}
