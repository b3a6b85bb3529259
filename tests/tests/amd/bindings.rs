//! The bindings beside AMD's header.

use std::{any::type_name, fs, mem::offset_of, process::Command};

use acctrace_tests::{Workshop, dbgapi_folder, device_code::output_of};

use self::abi::{CONSTANTS, Callbacks, CoreState, SIGNATURES, WatchpointList};

#[allow(dead_code, unsafe_code)]
#[path = "../../../backends/hip/src/helper/ffi/abi.rs"]
mod abi;

/// A shape is a `*` for each level of pointer, and the size of what is left. That is 0 for what the
/// bindings do not look into.
const PRELUDE: &str = r#"
#include <cstddef>
#include <iostream>
#include <string>
#include <type_traits>
#include <amd-dbgapi/amd-dbgapi.h>

template <class T> std::string shape() {
    if constexpr (std::is_pointer_v<T>) return "*" + shape<std::remove_cv_t<std::remove_pointer_t<T>>>();
    else if constexpr (requires { sizeof(T); }) return std::to_string(sizeof(T));
    else return "0";
}
template <class Result, class... All> std::string shapes(Result (*)(All...)) {
    return (shape<Result>() + ... + (" " + shape<All>()));
}
long value(auto constant) {
    if constexpr (requires { constant.handle; }) return constant.handle;
    else return constant;
}
"#;

fn shape(rust: &str) -> String {
    let size = match rust.rsplit([' ', ':']).next().unwrap() {
        "" | "c_void" => 0,
        "c_char" | "i8" => 1,
        "i32" | "u32" => 4,
        "u64" | "usize" => 8,
        "Callbacks" => size_of::<Callbacks>(),
        other => panic!("the size of {other} is not known"),
    };
    format!("{}{size}", "*".repeat(rust.matches('*').count()))
}

fn shapes<'a>(result: &'a str, parameters: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter([result].into_iter().chain(parameters).map(shape)).join(" ")
}

fn field_shapes<Structure, Field>(_: fn(Structure) -> Field) -> String {
    let Some((_, signature)) = type_name::<Field>().split_once('(') else {
        return shape(type_name::<Field>());
    };
    let (parameters, result) = signature.split_once(')').unwrap();
    shapes(result, parameters.split(", "))
}

/// Each is an expression of C++, with the value that the bindings have for it.
fn facts() -> Vec<(String, String)> {
    let constants = CONSTANTS
        .iter()
        .map(|(name, ours)| (format!("value(AMD_DBGAPI_{name})"), ours.to_string()));
    let functions = SIGNATURES.iter().map(|(name, parameters, result)| {
        (
            format!("shapes(decltype(&amd_dbgapi_{name})())"),
            shapes(result, parameters.iter().copied()),
        )
    });
    let mut facts = Vec::from_iter(constants.chain(functions));
    macro_rules! structure {
        ($ours:ident = $theirs:literal, $form:literal: $($field:ident)*) => {
            facts.push((format!("sizeof({})", $theirs), size_of::<$ours>().to_string()));
            $(
                let (theirs, field) = ($theirs, stringify!($field));
                let offset = offset_of!($ours, $field).to_string();
                facts.push((format!("offsetof({theirs}, {field})"), offset));
                let shape = $form.replace('#', &format!("decltype({theirs}::{field})"));
                facts.push((shape, field_shapes(|it: $ours| it.$field)));
            )*
        };
    }
    structure! { Callbacks = "amd_dbgapi_callbacks_t", "shapes(#())":
        allocate_memory deallocate_memory client_process_get_info insert_breakpoint
        remove_breakpoint xfer_global_memory log_message
    }
    structure!(CoreState = "amd_dbgapi_core_state_data_t", "shape<#>()": endianness size data);
    structure!(WatchpointList = "amd_dbgapi_watchpoint_list_t", "shape<#>()": count watchpoint_ids);
    facts
}

#[test]
fn every_value_size_offset_and_signature_is_the_headers() {
    let (workshop, facts) = (Workshop::default(), facts());
    let prints = facts.iter().map(|(expression, _)| format!("std::cout << {expression} << '\\n';"));
    let program = format!("{PRELUDE}int main() {{ {} }}", String::from_iter(prints));
    fs::write(workshop.path("facts.cpp"), program).unwrap();
    let mut compiler = Command::new("g++");
    compiler.args(["-std=c++20", "facts.cpp", "-o", "facts", "-I"]);
    output_of(compiler.arg(dbgapi_folder().join("include")).current_dir(workshop.path("")));
    let answers = output_of(&mut Command::new(workshop.path("facts")));

    assert!(facts.len() > 150 && answers.lines().count() == facts.len(), "{}", facts.len());
    for ((expression, ours), theirs) in facts.iter().zip(answers.lines()) {
        assert_eq!(ours, theirs, "{expression}");
    }
}
