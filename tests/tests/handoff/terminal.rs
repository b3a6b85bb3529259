//! The debugger has the terminal, and gives it back.

use acctrace_tests::{Runtime, Terminal, binary};

use crate::{Bench, IS_RIGHT};

#[test]
fn the_keys_are_the_debuggers_and_the_command_gets_its_input_back() {
    let bench = Bench::new(Runtime::CudaStandIn);
    let terminal = Terminal::open(&bench.workshop);
    let (acctrace, program) = (binary(), bench.program.display());
    let acctrace = acctrace.display();
    terminal.enter(&format!(
        "{acctrace} --break-on-launch matmul -- {program} matmul lines; echo status $?"
    ));
    terminal.expect("ready", 1);
    terminal.enter("launch");
    terminal.expect("(acctrace)", 1);
    terminal.press(&["hando", "Tab", " g", "Tab", " -nx", "Enter"]);
    terminal.expect("(gdb)", 1);
    terminal.press(&["C-c"]);
    terminal.expect("Quit", 1);
    terminal.press(&["C-z"]);
    terminal.enter("print 6*7");
    terminal.expect("$1 = 42", 1);
    terminal.enter("continue");
    terminal.expect(IS_RIGHT, 1);
    terminal.press(&["C-c"]);
    terminal.expect("received signal SIGINT", 1);
    terminal.enter("detach");
    terminal.expect("detached]", 1);
    terminal.enter("quit");
    terminal.expect("waiting for the command", 1);
    terminal.enter("launch");
    terminal.expect("launch 2 is right", 1);
    terminal.press(&["C-d"]);
    terminal.expect("status 7", 1);
}
