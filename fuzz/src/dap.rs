//! A session of the Debug Adapter Protocol over a core. Each line of an input that begins with a
//! brace is framed as a message, and the others go as they are.

use std::{
    fs::{self, File},
    io,
};

use acctrace_debugger::HaltCause;
use acctrace_remote::{
    Server as _, Wish,
    dap::{Opening, Subject::Files},
};
use serde_json::{Value, json};

use crate::{Form, Target, prompt::WRITING_COMMAND, scratch, subject::Subject};

pub const DAP: Target = Target { form: Form::Text, seeds, run };

fn seeds() -> Vec<Vec<u8>> {
    let opening = [
        ("initialize", json!({"linesStartAt1": true})),
        ("attach", json!({"files": ["core"], "sourceMap": {"/a": "/b"}, "breakOnLaunch": ["k"]})),
        ("configurationDone", json!({})),
        ("threads", json!({})),
    ];
    let tid = Subject::C.open().about.tid;
    let stack = ("stackTrace", json!({"threadId": tid, "startFrame": 0, "levels": 20}));
    let sessions = [
        vec![
            ("scopes", json!({"frameId": 2})),
            ("variables", json!({"variablesReference": 1, "start": 0, "count": 5})),
            ("variables", json!({"variablesReference": 2, "filter": "indexed"})),
            ("setVariable", json!({"variablesReference": 1, "name": "count", "value": "3"})),
        ],
        vec![
            ("evaluate", json!({"expression": "many", "frameId": 2, "context": "hover"})),
            ("variables", json!({"variablesReference": 1, "start": 100, "count": 3})),
            ("evaluate", json!({"expression": "`bt 2", "context": "repl"})),
            ("readMemory", json!({"memoryReference": "0x555555554000", "offset": 1, "count": 9})),
            ("writeMemory", json!({"memoryReference": "0x10", "offset": -1, "data": "AA=="})),
        ],
        vec![
            ("setBreakpoints", json!({"source": {"path": "/b/c"}, "breakpoints": [{"line": 9}]})),
            ("setFunctionBreakpoints", json!({"breakpoints": [{"name": "f", "condition": "1"}]})),
            ("source", json!({"sourceReference": 1})),
            ("next", json!({"threadId": tid, "granularity": "instruction"})),
            ("disconnect", json!({"terminateDebuggee": false})),
        ],
    ];
    let line = |(command, arguments): &(&str, Value)| {
        format!("{}\n", json!({"seq": 1, "command": command, "arguments": arguments}))
    };
    let session = |rest: Vec<_>| {
        let lines = String::from_iter(opening.iter().chain([&stack]).chain(&rest).map(line));
        (lines + "X: y\r\nContent-Length: 3\r\n\r\n[]\n").into()
    };
    sessions.map(session).into()
}

/// The server's messages, whose framing and numbers are checked.
pub fn dap_answers(input: &[u8]) -> io::Result<Vec<Value>> {
    // An escape could spell any command.
    let text = String::from_utf8_lossy(input);
    if text.contains(WRITING_COMMAND) || text.contains("\\u006") || text.contains("\\u007") {
        return Ok(Vec::new());
    }
    let frame = |line: &[u8]| match line {
        [b'{', ..] => [format!("Content-Length: {}\r\n\r\n", line.len()).as_bytes(), line].concat(),
        _ => line.into(),
    };
    let stream = Vec::from_iter(input.split_inclusive(|byte| *byte == b'\n').map(frame)).concat();
    let (input, output) = (scratch::file("input", &stream), scratch::file("output", b""));
    if let Some(opening) =
        Opening::wait(File::open(input)?, File::options().write(true).open(&output)?)?
    {
        serve(opening);
    }
    let (said, mut messages) = (fs::read_to_string(output)?, Vec::new());
    let mut rest = &*said;
    while let Some((header, after)) = rest.split_once("\r\n\r\n") {
        let length = header.strip_prefix("Content-Length: ").unwrap().parse().unwrap();
        let message: Value = serde_json::from_str(&after[..length]).unwrap();
        assert_eq!(message["seq"], messages.len() + 1);
        messages.push(message);
        rest = &after[length..];
    }
    assert_eq!(rest, "");
    Ok(messages)
}

/// Whatever files are named, the subject's core is served.
fn serve(opening: Opening) {
    if opening.subject != Files {
        return opening.refuse("only files are served");
    }
    let (mut session, mut server) = (Subject::C.session(), opening.accept(None).unwrap());
    server.on_stop(&mut session, Some(HaltCause::Attach));
    for message in server.messages() {
        match server.on_message(&mut session, message) {
            Some(Wish::Start) => server.on_started(),
            Some(Wish::Detach(_) | Wish::Terminate) => break,
            _ => {}
        }
    }
}

fn run(input: &[u8]) -> bool {
    let has_frames = |message: &Value| message["body"]["stackFrames"][0].is_object();
    dap_answers(input).is_ok_and(|messages| messages.iter().any(has_frames))
}
