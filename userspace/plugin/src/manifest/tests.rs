use acctrace_model::backend::{Field, Read};

use super::*;

const HEAD: &str = "format = 1\nname = 'acme'\nlibrary = 'libacme'\nhandles.kernel = {}\n";
const LAUNCH: &str = "[[launch]]\nsymbols = ['go']\nhandle = 'arg0'\n";

fn load(text: &str) -> Parsed<Plugin> {
    parse(text, "/plugins/acme.toml".into(), &[])
}

#[test]
fn the_guides_manifests_load() {
    let guide = include_str!("../../../../docs/plugins.md");
    let example = guide.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let Plugin { api, helper, .. } = load(example).unwrap();
    assert_eq!(helper.unwrap(), PathBuf::from("/plugins/acme-helper"));
    assert_eq!(
        (api.success, api.error_name(2)),
        (Some("ACME_SUCCESS"), Some("ACME_OUT_OF_MEMORY"))
    );
}

#[test]
fn the_larger_of_two_structures_gets_the_larger_room() {
    let text = format!("{HEAD}{LAUNCH}grid = 'arg1->20:dim3'\nblock = ['arg2->4:u32', 1]");
    let launch = &load(&text).unwrap().api.backend.launches[0];
    let expected = [Read::Struct { pointer: 2, bytes: 8 }, Read::Struct { pointer: 1, bytes: 32 }];
    assert_eq!(format!("{:?}", launch.reads), format!("{expected:?}"));
    let (grid, one) = (Field::dim3_read(1, 20), Field::Constant(1));
    let block = Some([Field::Read32 { read: 0, offset: 4 }, one, one]);
    let expected = acctrace_model::backend::Shape::Blocks { grid, block };
    assert_eq!(format!("{:?}", launch.shape), format!("{expected:?}"));
}

/// What follows a launch's seven lines, and the start of the error.
const MISTAKES: &str = r#"
grid = 'arg11' => 8: launch.grid: the probes cannot reach arg11 here; use arg0 to arg10
grid = 'arg10:dim3' => 8: launch.grid: the probes cannot reach arg11
grid = 'arg255:dim3' => 8: launch.grid: the probes cannot reach arg255
grid = 'arg6->0' => 8: launch.grid: the probes cannot reach arg6 here; use arg0 to arg5
grid = 'arg1->0' | stream = 'arg9' => 9: launch.stream: the probes cannot reach arg9 here; use arg0 to arg8
grid = 'arg1->48:dim3' => 8: launch.grid: a launch may read the first 56 bytes
grid = 'arg1->256' => 8: launch.grid: a launch may read
grid = 'arg1->24' | block = 'arg2->24' => 8: launch.grid: a launch may read
grid = ['arg1->0', 'arg2->0', 'arg3->0'] => 8: launch.grid: a launch may read
grid = 'arg1->4' => 8: launch.grid: it is not aligned
grid = ['arg1:dim3', 1] => 8: launch.grid: there are three axes
grid = [] => 8: launch.grid: there are three axes
grid = 32 => 8: launch.grid: the only constant is 1
grid = 'rdi' => 8: launch.grid: "rdi" does not fit here; write a place
grid = 1.5 => 8: launch.grid: this float does not fit here
gird = 1 => 8: launch.gird: there is no such key; did you mean 'grid'?
grid = 1 | work_items = 1 => 9: launch.work_items: it does not go with 'grid'
block = 1 => 5: launch: 'block' needs 'grid'
work_items = 1 => 5: launch: 'work_items' needs 'block'
stream = 'arg1:dim3' => 8: launch.stream: "arg1:dim3" does not fit here
arguments = 'arg1:u32' => 8: launch.arguments: "arg1:u32" does not fit here; write a place of 64 bits
arguments = 'on_handle' => 8: launch.arguments: no [[set_argument]]
handle_type = 'graph' => 8: launch.handle_type: "graph" does not fit here; write one of [handles]: kernel
sizes = { dimensions = 'arg6', work_items = 'arg1', block = 'arg2' } => 8: launch.sizes.dimensions: the probes cannot reach
stream = 'arg3->0' | sizes = { dimensions = 'arg1', work_items = 'arg1', block = 'arg2' } => 8: launch.stream: 'sizes' takes both
list = { pointer = 'arg1', bytes = 8, count = 'arg2' } => 8: launch.list: nothing is read from it
grid = 'arg1->8' | list = { pointer = 'arg1', bytes = 8, count = 'arg2' } => 8: launch.grid: it is past the list's
grid = 'arg1->8' | list = { pointer = 'arg1', bytes = 64, count = 'arg2' } => 9: launch.list: a launch may read
[[sync]] | symbols = ['go'] => 6: launch.symbols: go is declared twice
[[sync]] | symbols = [] => 9: sync.symbols: it is empty
[[sync]] | symbols = "a\u001b[2J" => 9: sync.symbols: it has a control character
[[sync]] | symbols = 'f' | output = '*arg0' => 10: sync.output: "*arg0" does not fit here
[[create]] | symbols = 'f' | name = 'arg1' => 8: create: 'output' is missing
[[create]] | symbols = 'f' | name = 'arg6' => 10: create.name: the probes cannot reach arg6
[[allocate]] | symbols = 'f' | bytes = 'arg6' => 10: allocate.bytes: the probes cannot reach arg6
[[allocate]] | symbols = 'f' | output = '*arg6' => 10: allocate.output: the probes cannot reach arg6
[[allocate]] | symbols = 'f' | result = '*arg1' => 10: allocate.result: it needs output
[[copy]] | symbols = 'f' | bytes = 'arg1:u32' => 10: copy.bytes: "arg1:u32" does not fit here
[[copy]] | symbols = 'f' | bytes = ['arg1->0', 'arg2->0'] => 10: copy.bytes: only the first 1024 bytes
[[copy]] | symbols = 'f' | bytes = 'arg1->65535' => 10: copy.bytes: only the first 1024 bytes
[[set_argument]] | symbols = 'f' | value = { pointer = 'arg2', bytes = 'arg3' } => 10: set_argument.value.bytes: "arg3" does not fit
[results] | 1 = 'A' | 0x1 = 'B' => 10: results.0x1: it comes twice
[results] | A = 1 => 9: results.A: it is no 32-bit code
[device_debug] | 'A=B' = '1' => 9: device_debug.A=B: it is no variable's name
[handles.other] => 5: launch: 'handle_type' is missing
grid = => 8: string values must be quoted
"#;

#[test]
fn a_mistake_is_named_with_its_line_and_key() {
    let wrong: Vec<_> = (MISTAKES.trim().lines())
        .filter_map(|case| {
            let (lines, expected) = case.split_once(" => ").unwrap();
            let outcome = load(&format!("{HEAD}{LAUNCH}{}\n", lines.replace(" | ", "\n")));
            let error = outcome.map_or_else(|error| error.to_string(), |_| "it loads".into());
            (!error.starts_with(expected)).then(|| format!("{case}\n  but: {error}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn no_damage_to_a_manifest_panics() {
    let text = include_str!("../../../../tests/programs/device/acme.toml");
    load(text).unwrap();
    for at in 0..text.len() {
        for piece in ["", "99", "é"] {
            let damaged = [&text[..at], piece, &text[at + 1..]].concat();
            if let Err(error) = load(&damaged) {
                assert!(error.line <= damaged.lines().count() + 1, "{error}");
            }
        }
    }
}
