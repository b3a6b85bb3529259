//! What a user types at the prompt, in the cores of a C and a C++ program.

use acctrace_debugger::commands::{CommandError, completions, repetition, resumes};
use acctrace_saved::Opened;
use acctrace_symbols::Stack;
use acctrace_values::{Expression, Format, History, Scope};

use crate::{Form, Target, properties::answer, subject::Subject};

pub const EXPRESSION: Target = Target { form: Form::Text, seeds: expressions, run: evaluate };
pub const COMMAND: Target = Target { form: Form::Text, seeds: commands, run: execute };

const LINES_RUN: usize = 4;
const COMMANDS: &str = "bt full 2; bt -1; py-bt; thread apply all bt 3; thread apply 1 print/x 7; \
    info threads; thread 1; frame 1; frame kinds; up 2; down; info frame; info locals; info args; \
    output/c 65; echo a\\n\\033; set var count = 3; whatis grid; ptype point; info registers rip $rsp; \
    x/4xg $sp; x/2s long_text; x/3i $pc; x/-2dw many; stats many; stats/f32 many[0]@16; \
    list kinds; list plain.c:20,30; list -; info line *$pc; info line plain.c:99; info source; \
    info symbol $pc; disassemble/r kinds,+16; set disassembly-flavor intel; info sharedlibrary; \
    break plain.c:99 thread 1 if count > 3; break-on-launch re:a.* if hits > 2; watch count; \
    ignore 1 2; continue host 5s; next 3; hold 30s; focus block 1,2 thread 3; info lanes kernel 1; \
    target host; info targets; help print; info launch";

thread_local! {
    static STOPS: [(Opened, Stack); 2] = [Subject::C, Subject::Cpp].map(|subject| {
        let opened = subject.open();
        let stack = opened.machine.stack(opened.about.tid, 8).unwrap();
        (opened, stack)
    });
}

/// The number of spaces before an expression chooses its frame.
const FRAMES: [(Subject, usize); 3] = [(Subject::C, 1), (Subject::Cpp, 1), (Subject::Cpp, 2)];

fn expressions() -> Vec<Vec<u8>> {
    let in_frame = |(spaces, (subject, _)): (usize, (Subject, usize))| {
        let seed = move |line: String| Some(" ".repeat(spaces) + line.split_once(' ')?.1);
        subject.questions().into_iter().filter_map(seed).map(Vec::from)
    };
    FRAMES.into_iter().enumerate().flat_map(in_frame).collect()
}

fn evaluate(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let Ok(expression) = text.parse::<Expression>() else { return false };
    let (subject, frame) = FRAMES[(text.len() - text.trim_start().len()) % FRAMES.len()];
    let format = Format::from_letter(char::from(b"xdutocfazs"[input.len() % 10])).unwrap();
    STOPS.with(|stops| {
        let ((opened, stack), history) = (&stops[subject as usize], &mut History::default());
        let scope = Scope::new(&*opened.machine, opened.about.tid, stack, frame);
        if let Ok(value) = scope.evaluate(&expression, history) {
            let _ = (scope.show(&value, Format::default()), scope.show(&value, format));
            let _ = scope.unfold(&value, 0..4);
        }
        let _ = scope.evaluate_type(&expression, history).map(|it| scope.describe_type(&it));
    });
    true
}

fn commands() -> Vec<Vec<u8>> {
    let printing = Subject::C.questions().into_iter().step_by(16);
    COMMANDS.split("; ").map(String::from).chain(printing).map(Vec::from).collect()
}

/// The one command that writes a file of its choice in a saved session must not run.
pub(crate) const WRITING_COMMAND: &str = "dump";

fn execute(input: &[u8]) -> bool {
    let (text, mut session) = (String::from_utf8_lossy(input), Subject::C.session());
    answer(&mut session, "up").unwrap();
    let lines = text.lines().take(LINES_RUN).filter(|line| !line.contains(WRITING_COMMAND));
    lines.fold(false, |is_known, line| {
        assert!(completions(line).iter().all(|name| name.starts_with(line)));
        let _ = (repetition(line), resumes(line));
        is_known | !matches!(answer(&mut session, line), Err(CommandError::Unknown { .. }))
    })
}
