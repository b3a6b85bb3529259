//! Every offset equals what the C compiler makes of that version's own headers.

use std::{fs, path::Path, process::Command};

use acctrace_tests::{CommandExt as _, Workshop};

use crate::{
    layout::{Layout, V3_9, V3_10, V3_11, V3_12},
    published::{self, LAST_MINOR},
    subject::each_python,
};

const DESCRIBE: &str = "import ctypes, json, sys, sysconfig; \
    table = (ctypes.c_ubyte * 1024).in_dll(ctypes.pythonapi, '_PyRuntime'); \
    print(json.dumps([sys.version_info[1], sysconfig.get_path('include'), list(table)]))";

const PRELUDE: &str = "
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <pycore_interp.h>
#include <pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <pycore_frame.h>
#else
#define _PyInterpreterFrame PyFrameObject
#define _PyCFrame CFrame
#endif
#define BIT(field) ({ PyASCIIObject it = {.state.field = 1}; __builtin_ctz(*(unsigned *)&it.state); })
int main(void) {
";

/// C expressions, and our values for them.
fn claims(layout: &Layout) -> Vec<(String, u64)> {
    let Layout { minor, thread, frame, code, object, .. } = *layout;
    let since = |first, new, old| if minor >= first { new } else { old };
    let (call, state) = ("_PyInterpreterFrame", "PyThreadState");
    let mut fields = vec![
        ("_PyRuntimeState", "interpreters.head", layout.first_interpreter),
        ("PyInterpreterState", "next", layout.next_interpreter),
        ("PyInterpreterState", since(11, "threads.head", "tstate_head"), layout.first_thread),
        (state, "next", thread.next),
        (state, "thread_id", thread.pthread),
        match minor {
            11 | 12 => ("_PyCFrame", "current_frame", thread.frame),
            _ => (state, since(13, "current_frame", "frame"), thread.frame),
        },
        (call, since(11, "previous", "f_back"), frame.previous),
        (call, since(13, "f_executable", "f_code"), frame.code),
        (call, since(13, "instr_ptr", since(11, "prev_instr", "f_lasti")), frame.instruction),
        ("PyCodeObject", "co_filename", code.file),
        ("PyCodeObject", since(11, "co_qualname", "co_name"), code.name),
        ("PyCodeObject", "co_firstlineno", code.first_line),
        ("PyCodeObject", since(10, "co_linetable", "co_lnotab"), code.line_table),
        ("PyObject", "ob_type", object.class),
        ("PyTypeObject", "tp_name", object.class_name),
        ("PyVarObject", "ob_size", object.length),
        ("PyBytesObject", "ob_sval", object.bytes),
        ("PyASCIIObject", "length", object.length),
        ("PyASCIIObject", "state", object.string_state),
        ("PyUnicodeObject", "data", object.other_text),
    ];
    let shift = object.string_state_shift.into();
    let mut others = vec![
        ("sizeof(PyASCIIObject)", object.ascii_text),
        ("sizeof(PyCompactUnicodeObject)", object.other_text),
        ("BIT(kind)", shift),
        ("BIT(compact)", shift + 3),
        ("BIT(ascii)", shift + 4),
    ];
    fields.extend(thread.native_id.map(|offset| (state, "native_thread_id", offset)));
    fields.extend((minor == 11).then_some((call, "is_entry", frame.is_entry)));
    if let Some(offset) = thread.c_frame {
        fields.extend([
            (state, "cframe", offset),
            (state, "root_cframe", thread.root_c_frame),
            ("_PyCFrame", "previous", thread.previous_c_frame),
        ]);
    }
    if let Some(offset) = frame.copy_index {
        fields.extend([(call, "tlbc_index", offset), ("PyCodeObject", "co_tlbc", code.copies)]);
        fields.push(("_PyCodeArray", "entries", 8));
    }
    if minor >= 11 {
        fields.push((call, "owner", frame.owner));
        fields.push(("PyCodeObject", "_co_firsttraceable", code.first_traceable));
        fields.push(("PyCodeObject", "co_code_adaptive", code.instructions));
        others.push(("FRAME_OWNED_BY_GENERATOR", 1));
    }
    if minor >= 12 {
        others.push((since(14, "FRAME_OWNED_BY_INTERPRETER", "FRAME_OWNED_BY_CSTACK"), 3));
    }
    (fields.into_iter().map(|(of, field, offset)| (format!("offsetof({of}, {field})"), offset)))
        .chain(others.into_iter().map(|(expression, value)| (expression.to_owned(), value)))
        .collect()
}

#[test]
fn offsets_agree_with_each_versions_headers() {
    let (workshop, mut latest) = (Workshop::default(), 0);
    for python in each_python() {
        let described = Command::new(&python).args(["-c", DESCRIBE]).run().with_status(0).stdout;
        let (minor, include, table): (u8, String, Vec<u8>) =
            serde_json::from_str(&described).unwrap();
        latest = latest.max(minor);
        let claims = claims(&match minor {
            ..13 => [V3_9, V3_10, V3_11, V3_12][usize::from(minor - 9)],
            _ => published::layout(&table.try_into().unwrap(), minor).unwrap(),
        });
        let (mut source, mut expected) = (PRELUDE.to_owned(), String::new());
        for (expression, value) in claims {
            source += &format!("printf(\"{expression} %d\\n\", (int){expression});\n");
            expected += &format!("{expression} {value}\n");
        }
        fs::write(workshop.path("offsets.c"), source + "}").unwrap();
        let mut gcc = Command::new("gcc");
        gcc.args(["-w", "-I", &include, "-I"]).arg(Path::new(&include).join("internal"));
        gcc.arg("offsets.c").current_dir(workshop.path("")).run().with_status(0);
        let printed = Command::new(workshop.path("a.out")).run().with_status(0).stdout;
        assert_eq!(printed, expected, "{}", python.display());
    }
    assert_eq!(latest, LAST_MINOR);
}
