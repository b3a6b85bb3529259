//! `acctrace dap`, driven by VS Code's test client. All that it sends is checked against the schema.

use std::{collections::VecDeque, fs, path::Path, process::Command};

use acctrace_tests::{
    CommandExt as _, Running, Runtime, Service, Workshop, assert_contains, binary,
    dependencies_folder, line_of, program_source, wait_until,
};
use serde_json::{Value, json};

use crate::{CUDA_KERNELS, IS_RIGHT, KERNELS, Product, busy_service, cuda_core};

struct Editor {
    client: Running,
    unread: VecDeque<Value>,
    workshop: Workshop,
}

fn client_file(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("clients").join(name)
}

impl Editor {
    fn start() -> Self {
        let (workshop, mut node) = (Workshop::default(), Command::new("node"));
        node.arg(client_file("dap.js")).arg(binary()).arg(workshop.path("log"));
        node.env("NODE_PATH", dependencies_folder().join("dap/node_modules"));
        node.env("ACCTRACE_SOCKET", "none").env_remove("SUDO_UID").env_remove("DEBUGINFOD_URLS");
        let mut editor = Self { client: node.start(), unread: VecDeque::new(), workshop };
        editor.ask("initialize", json!({"adapterID": "acctrace"}));
        editor
    }

    /// It is ready for breakpoints.
    fn opening(request: &str, configuration: Value) -> Self {
        let mut editor = Self::start();
        editor.send(request, configuration);
        editor.event("initialized");
        editor
    }

    fn send(&mut self, command: &str, args: Value) {
        self.client.send(&json!({"command": command, "args": args}).to_string());
    }

    #[track_caller]
    fn next(&mut self, field: &str, name: &str) -> Value {
        loop {
            if let Some(index) = self.unread.iter().position(|each| each[field] == name) {
                return self.unread.remove(index).unwrap();
            }
            self.unread.push_back(serde_json::from_str(&self.client.expect("{")).unwrap());
        }
    }

    #[track_caller]
    fn event(&mut self, name: &str) -> Value {
        self.next("event", name)["body"].take()
    }

    #[track_caller]
    fn ask(&mut self, command: &str, args: Value) -> Value {
        self.send(command, args);
        let mut response = self.next("response", command);
        assert!(response["error"].is_null(), "{response}");
        response["body"].take()
    }

    #[track_caller]
    fn error(&mut self, command: &str, args: Value) -> String {
        self.send(command, args);
        self.next("response", command)["error"].as_str().unwrap().into()
    }

    fn break_at(&mut self, program: &str, breakpoints: Value) -> Value {
        let source = json!({"path": program_source(program)});
        self.ask("setBreakpoints", json!({"source": source, "breakpoints": breakpoints}))
    }

    /// The stop that the request leads to, and the frames of its thread.
    #[track_caller]
    fn run(&mut self, command: &str, earlier: &Value) -> (Value, Value) {
        self.ask(command, json!({"threadId": earlier["threadId"]}));
        let stop = self.event("stopped");
        let frames =
            self.ask("stackTrace", json!({"threadId": stop["threadId"]}))["stackFrames"].take();
        (stop, frames)
    }

    #[track_caller]
    fn part(&mut self, holder: &Value, name: &str) -> Value {
        let all =
            self.ask("variables", json!({"variablesReference": holder["variablesReference"]}));
        named(&all["variables"], name)
    }

    #[track_caller]
    fn scope(&mut self, frame: &Value, name: &str) -> Value {
        named(&self.ask("scopes", json!({"frameId": frame["id"]}))["scopes"], name)
    }

    #[track_caller]
    fn evaluate(&mut self, frame: &Value, expression: &str) -> Value {
        self.ask(
            "evaluate",
            json!({"frameId": frame["id"], "expression": expression, "context": "repl"}),
        )
    }

    /// Returns all that was printed.
    #[track_caller]
    fn finish(mut self) -> String {
        self.event("adapter_exit");
        let mut check = Command::new(dependencies_folder().join("dap/bin/python"));
        check.arg(client_file("check_dap.py")).arg(self.workshop.path("log")).run().with_status(0);
        self.unread.iter().filter_map(|each| each["body"]["output"].as_str()).collect()
    }
}

#[track_caller]
fn named(list: &Value, name: &str) -> Value {
    let found = list.as_array().unwrap().iter().find(|each| each["name"] == name);
    found.unwrap_or_else(|| panic!("{name} is not in {list}")).clone()
}

#[test]
fn from_a_launch_into_a_lane_on_pocl() {
    let product = Product::new();
    let manifest = fs::read(client_file("../../editors/vscode/package.json")).unwrap();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap();
    let mut configuration =
        manifest["contributes"]["debuggers"][0]["initialConfigurations"][0].clone();
    (configuration["program"], configuration["args"]) =
        (json!(product.program), json!(Product::arguments()));
    configuration["cwd"] = json!(product.workshop.path(""));
    configuration["env"] = json!({"POCL_CACHE_DIR": product.workshop.path("cache")});
    let mut editor = Editor::opening("launch", configuration);
    let (stop, frames) = editor.run("configurationDone", &Value::Null);
    assert!(editor.next("response", "launch")["error"].is_null());
    assert_contains(stop["description"].as_str().unwrap(), "launch of matmul");
    assert_eq!(frames[0]["name"], "clEnqueueNDRangeKernel");
    assert!(named(&frames, "main")["source"]["path"].as_str().unwrap().ends_with("conformance.c"));
    let launch = editor.scope(&frames[0], "Launch");
    let size = editor.part(&launch, "n")["value"].take();

    let (stop, _) = editor.run("stepIn", &stop);
    assert_eq!(stop["description"], "kernel entry");
    let line = line_of(KERNELS, "the call");
    let set = editor.break_at(
        KERNELS,
        json!([{"line": line, "condition": "row == 1 && column == 3 && k == 2"}]),
    );
    assert_eq!(set["breakpoints"][0]["verified"], true);
    let (stop, frames) = editor.run("continue", &stop);
    assert_eq!(stop["hitBreakpointIds"], json!([set["breakpoints"][0]["id"]]));
    assert_eq!(
        (&frames[0]["line"], &frames[0]["source"]["path"]),
        (&json!(line), &json!(program_source(KERNELS)))
    );
    let threads = editor.ask("threads", json!({}))["threads"].take();
    assert_eq!(named(&threads, "block 0,0,0 thread 3,1,0 (active)")["id"], stop["threadId"]);
    let (locals, arguments) =
        (editor.scope(&frames[0], "Locals"), editor.scope(&frames[0], "Arguments"));
    assert_eq!(editor.part(&locals, "column")["value"], "3");
    assert_eq!(editor.part(&arguments, "n")["value"], size);
    assert_eq!(editor.evaluate(&frames[0], "row * 10 + k")["result"], "12");
    assert_contains(
        editor.evaluate(&frames[0], "`info kernels")["result"].as_str().unwrap(),
        "matmul",
    );
    let address = editor.part(&locals, "column")["memoryReference"].take();
    assert_eq!(
        editor.ask("readMemory", json!({"memoryReference": address, "count": 4}))["data"],
        "AwAAAA=="
    );

    editor.break_at(KERNELS, json!([]));
    let (stop, frames) = editor.run("stepIn", &stop);
    assert_eq!((&stop["reason"], &frames[0]["name"]), (&json!("step"), &json!("product")));
    let (stop, frames) = editor.run("stepOut", &stop);
    assert_eq!(frames[0]["name"], "matmul");
    editor.ask("continue", json!({"threadId": stop["threadId"]}));
    assert_eq!(editor.event("exited")["exitCode"], 0);
    editor.event("terminated");
    editor.ask("disconnect", json!({}));
    assert_contains(&editor.finish(), IS_RIGHT);
}

#[test]
fn source_breakpoints_find_their_targets_by_themselves() {
    let product = Product::new();
    let environment = json!({"POCL_CACHE_DIR": product.workshop.path("cache")});
    let configuration =
        json!({"program": product.program, "args": Product::arguments(), "env": environment});
    let mut editor = Editor::opening("launch", configuration);
    let store = line_of(KERNELS, "the store");
    editor.break_at(KERNELS, json!([{"line": store}]));
    let names = json!([{"name": "host:main"}, {"name": "re:("}]);
    editor.ask("setFunctionBreakpoints", json!({"breakpoints": names}));
    let (stop, frames) = editor.run("configurationDone", &Value::Null);
    assert_eq!(frames[0]["name"], "main");
    let changes = [(); 2].map(|()| editor.event("breakpoint")["breakpoint"].take());
    assert_contains(changes[0]["message"].as_str().unwrap(), "regular expression");
    assert_eq!(changes[1]["verified"], true);
    let (_, frames) = editor.run("continue", &stop);
    assert_eq!((&frames[0]["name"], &frames[0]["line"]), (&json!("matmul"), &json!(store)));
    editor.ask("disconnect", json!({"terminateDebuggee": false}));
    assert_contains(&editor.finish(), IS_RIGHT);
}

#[test]
fn a_service_is_attached_paused_and_left_unharmed() {
    const PROGRAM: &str = "debugger/counted.c";
    let workshop = Workshop::default();
    let mut service = busy_service(&workshop, "2");
    let mut editor = Editor::opening("attach", json!({"pid": service.pid().to_string()}));
    editor.ask("configurationDone", json!({}));
    wait_until("it is followed", || service.is_traced());
    service.send("ping");
    service.expect("pong");
    assert_contains(&editor.error("stackTrace", json!({"threadId": service.pid()})), "running");
    editor.break_at(PROGRAM, json!([{"line": line_of(PROGRAM, "the write")}]));
    let stop = editor.event("stopped");
    assert_eq!(stop["reason"], "breakpoint");
    editor.break_at(PROGRAM, json!([]));
    let (stop, frames) = editor.run("next", &stop);
    assert_eq!(frames[0]["name"], "work");
    let table = editor.evaluate(&frames[0], "table");
    assert_eq!(
        (&table["indexedVariables"], &editor.part(&table, "[3]")["value"]),
        (&json!(4), &json!("11"))
    );
    let change = json!({"variablesReference": table["variablesReference"], "name": "[0]", "value": "2 * 21"});
    assert_eq!(editor.ask("setVariable", change)["value"], "42");
    editor.ask("writeMemory", json!({"memoryReference": table["memoryReference"], "data": "Aw=="}));
    assert_eq!(editor.evaluate(&frames[0], "table[0]")["result"], "3");
    let hover =
        json!({"frameId": frames[0]["id"], "expression": "table[1] = 0", "context": "hover"});
    assert_contains(&editor.error("evaluate", hover), "would change");
    assert_contains(&editor.error("scopes", json!({"frameId": 9999})), "not of this stop");
    assert_contains(&editor.error("scopes", json!({})), "frameId");
    editor.ask("continue", json!({"threadId": stop["threadId"]}));
    assert_eq!(editor.run("pause", &stop).0["reason"], "pause");
    editor.ask("disconnect", json!({"terminateDebuggee": true}));
    editor.finish();
    service.assert_unharmed();
}

#[test]
fn an_editor_that_vanishes_or_dawdles_lets_the_process_go() {
    let workshop = Workshop::default();
    let mut service = Service::start(&workshop.program("service", Runtime::CudaStandIn), &["1"]);
    for limit in ["0", "1s"] {
        let mut editor = Editor::opening("attach", json!({"pid": service.pid(), "maxStop": limit}));
        editor.ask("setFunctionBreakpoints", json!({"breakpoints": [{"name": "matmul"}]}));
        editor.ask("configurationDone", json!({}));
        assert_eq!(editor.event("stopped")["reason"], "function breakpoint");
        if limit == "1s" {
            editor.event("terminated");
        }
        editor.send("vanish", Value::Null);
        assert_eq!(editor.finish().contains("(max stop)"), limit == "1s");
        service.assert_running();
    }
    service.assert_unharmed();
}

#[test]
fn a_cuda_core_shows_its_faulting_line() {
    let workshop = Workshop::default();
    let mut editor = Editor::opening("attach", json!({"files": [cuda_core(&workshop).0]}));
    let (stop, frames) = editor.run("configurationDone", &Value::Null);
    assert_eq!(
        (&stop["reason"], &frames[0]["line"]),
        (&json!("exception"), &json!(line_of(CUDA_KERNELS, "in product")))
    );
    let registers = editor.scope(&frames[0], "Registers");
    editor.part(&registers, "R1");
    assert_contains(
        &editor.error("continue", json!({"threadId": stop["threadId"]})),
        "live process",
    );
    editor.ask("disconnect", json!({}));
    editor.finish();
}

#[test]
fn a_wrong_configuration_says_what_it_lacks() {
    for (request, configuration, cure) in [
        ("launch", json!({}), "needs \"program\""),
        ("attach", json!({"pid": "x"}), "number of a process"),
        ("attach", json!({"pid": i32::MAX}), "no process"),
        ("attach", json!({"files": ["/nowhere"]}), "/nowhere"),
        ("launch", json!({"program": "true", "maxStop": "soon"}), "not a time"),
    ] {
        assert_contains(&Editor::start().error(request, configuration), cure);
    }
    let mut editor = Editor::opening("launch", json!({"program": "/nowhere"}));
    editor.ask("configurationDone", json!({}));
    assert_contains(editor.next("response", "launch")["error"].as_str().unwrap(), "check its path");
}

#[test]
fn the_stop_button_ends_a_launched_program() {
    let mut editor = Editor::opening(
        "launch",
        json!({"program": "sh", "args": ["-c", "echo $$; exec sleep 1000"]}),
    );
    editor.ask("configurationDone", json!({}));
    let printed =
        std::iter::repeat_with(|| editor.event("output")).find(|it| it["category"] == "stdout");
    let pid = printed.unwrap()["output"].as_str().unwrap().trim().to_owned();
    editor.ask("disconnect", json!({}));
    editor.finish();
    assert!(!fs::exists(format!("/proc/{pid}")).unwrap());
}

#[test]
fn a_breakpoint_that_is_set_during_a_step_is_hit() {
    let workshop = Workshop::default();
    let mut service = Service::start(&workshop.program("debugger/handshake", Runtime::None), &[]);
    let mut editor = Editor::opening("attach", json!({"pid": service.pid(), "stopOnEntry": true}));
    let (stop, _) = editor.run("configurationDone", &Value::Null);
    assert_contains(&editor.error("next", json!({"threadId": 0x3fffff})), "no thread");
    // It is in a read of its input.
    editor.ask("stepOut", json!({"threadId": stop["threadId"]}));
    let set =
        editor.ask("setFunctionBreakpoints", json!({"breakpoints": [{"name": "host:usleep"}]}));
    assert_eq!(set["breakpoints"][0]["verified"], true);
    assert_eq!(editor.event("stopped")["reason"], "breakpoint");
    editor.ask("disconnect", json!({}));
    editor.finish();
    service.assert_running();
}
