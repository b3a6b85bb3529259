//! The helper protocol. Each line of an input is a request's name, and the answer that it gets.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt as _, process::Command, sync::Arc};

use acctrace_helper::{Ask, Process, Request};

use crate::{
    Form, Target,
    properties::{ask_all, round_trips},
    subject::Subject,
};

pub const HELPER: Target = Target { form: Form::Text, seeds, run };

/// Answers each request with the variable of its name, and all else with an error.
const SCRIPT: &str = r#"while read -r line; do
    case $line in '{"request":"'*) name=${line#*:\"};; *) name=none;; esac
    eval "answer=\$answer_${name%%\"*}"
    printf '%s\n' "${answer:-$0}" >&0
done"#;
const COMMANDS: [&str; 13] = [
    "info devices",
    "info kernels",
    "info warps",
    "info lanes",
    "info spaces",
    "bt full",
    "info registers",
    "print blockIdx.x * blockDim.x + get_global_id(1)",
    "x/4xw shared#8",
    "x/2i $pc",
    "focus warp 1 lane 0",
    "focus block 1,0,0 thread 3,1",
    "info threads",
];
const ANSWERS: &str = r#"hello {"reply":{"protocol":1,"abilities":["inspect","disassemble"],"limits":"none"}}
attach {"reply":{"devices":[{"name":"d","units":2,"warp_size":32}],"architecture":"a","spaces":[{"name":"shared","scope":"block","base":1099511627776,"address_class":8}],"host_threads":[1]}}
code_objects {"reply":[{"id":1,"name":"/C","is_file":true,"bias":65536},{"id":2,"name":"b"}]}
image {"reply":"f0VMRg=="}
last_stop {"reply":{"cause":{"kind":"fault","description":"bad","address":16},"kernel":{"id":3,"symbol":"k","grid":[2,2,1],"block":[8,8,1]},"warp":{"id":5,"kernel":3,"block":[1,0,0],"groups":[{"lanes":[2],"state":"faulted","pc":70400}]},"lanes":[2]}}
residents {"reply":{"kernels":[{"id":3,"device":0,"symbol":"k","grid":[2,2,1],"block":[8,8,1],"offset":[0,0,0]}],"warps":[{"id":5,"kernel":3,"unit":1,"block":[1,0,0],"first_thread":0,"groups":[{"lanes":[2],"state":"faulted","pc":70400},{"lanes":[61],"state":"active","pc":70400}]},{"id":6,"kernel":3,"block":[1,0,0],"first_thread":32,"groups":[{"lanes":[1],"state":"at_barrier","pc":70500}]}]}}
frames {"reply":[{"pc":70400,"cfa":4096,"registers":[{"number":7,"value":4000,"name":"R1"}],"bases":[{"number":6,"value":8}],"places":[{"name":"a","address":64}],"pointers":[1,null]},{"pc":70900}]}
registers {"reply":[{"name":"R1","value":4000},{"name":"UR0","value":1,"per_warp":true}]}
read {"reply":"AAECAwQFBgcICQoLDA0ODw=="}
instructions {"reply":[{"address":70400,"bytes":"AAAAAA==","text":"NOP"},{"address":70404,"bytes":"AA==","text":"EXIT"}]}
"#;
const OTHERS: &str = r#"buffer {"request":"read_buffer","launch":{},"pointer":1,"part":{"start":0,"end":8}}
write {"request":"write","lane":{"warp":1,"lane":2},"address":3,"bytes":"AA=="}
plant {"name":"plant","addresses":[1],"watches":[{"address":8,"bytes":4,"reads":false}]}
read {"ask":{"name":"read","address":93824992231424,"length":16}}
registers {"ask":{"name":"frames","tid":1,"limit":4}}
instructions {"ask":{"name":"symbol","symbol":"main"}}
"#;

fn seeds() -> Vec<Vec<u8>> {
    vec![ANSWERS.into(), [ANSWERS, OTHERS].concat().into()]
}

fn run(input: &[u8]) -> bool {
    let mut helper = Command::new("/bin/sh");
    helper.args(["-c", SCRIPT, r#"{"error":"it has no answer"}"#]).env_clear();
    for line in input.split(|byte| *byte == b'\n') {
        let Some(space) = line.iter().position(|byte| *byte == b' ') else { continue };
        let (name, answer) = (String::from_utf8_lossy(&line[..space]), &line[space + 1..]);
        let _ = (round_trips::<Request>(answer), round_trips::<Ask>(answer));
        // A wake is no answer, so acctrace would wait for one.
        let is_wake = serde_json::from_slice::<serde_json::Value>(answer)
            .is_ok_and(|message| message.get("wake").is_some());
        if !is_wake && !line.contains(&0) && !name.contains('=') && name != "none" {
            helper.env(format!("answer_{name}"), OsStr::from_bytes(answer));
        }
    }
    let (mut session, files) = (Subject::C.session(), Arc::new(Subject::C.options()));
    session.open_device_core("fuzz", (helper, Process::default()), files).is_ok()
        && ask_all(&mut session, &COMMANDS) > 0
}
