//! The bindings beside NVIDIA's header, and what steps know of machine code beside nvdisasm.

use std::{fs, process::Command};

use acctrace_tests::{
    Workshop,
    device_code::{cuda_debugger_headers, cuda_tool, output_of, source},
};

use self::instructions::Instruction;

#[path = "../../../backends/cuda/src/helper/live/instructions.rs"]
mod instructions;

const PRELUDE: &str = r#"
#include <cstddef>
#include <iostream>
#include <string>
#include <type_traits>
#include <cudadebugger.h>

template <class T> std::string shape() {
    using To = std::remove_cv_t<std::remove_pointer_t<T>>;
    if constexpr (!std::is_pointer_v<T>) return " " + std::to_string(sizeof(T));
    else if constexpr (std::is_void_v<To> || std::is_function_v<To>) return " *1";
    else return " *" + std::to_string(sizeof(To));
}
template <class... All> std::string shapes(CUDBGResult (*)(All...)) { return (std::string() + ... + shape<All>()); }
#define SHAPE(name) shapes(decltype(CUDBGAPI_st::name){})
#define SLOT(name) offsetof(CUDBGAPI_st, name) / sizeof(void *)
#define SINCE(name) "see the comment"
"#;

/// From the comment before the function: 1209 for "Since CUDA 12.9".
fn since(header: &str, function: &str) -> String {
    let before = &header[..header.find(&format!("(*{function})")).unwrap()];
    let mut parts = before.rsplit("Since CUDA ").next().unwrap().split('.');
    let mut number = || parts.next().unwrap().parse::<u32>().unwrap();
    (number() * 100 + number()).to_string()
}

#[test]
fn every_size_offset_value_slot_and_signature_is_the_headers() {
    let (workshop, facts) = (Workshop::default(), acctrace_cuda::helper::binding_facts());
    let prints = facts.iter().map(|(expression, _)| format!("std::cout << {expression} << '\\n';"));
    let program = format!("{PRELUDE}int main() {{ {} }}", String::from_iter(prints));
    fs::write(workshop.path("facts.cpp"), program).unwrap();
    let mut compiler = Command::new("g++");
    compiler.args(["-std=c++17", "facts.cpp", "-o", "facts", "-I"]).arg(cuda_debugger_headers());
    output_of(compiler.current_dir(workshop.path("")));
    let answers = output_of(&mut Command::new(workshop.path("facts")));
    let header = fs::read_to_string(cuda_debugger_headers().join("cudadebugger.h")).unwrap();

    assert!(facts.len() > 400 && answers.lines().count() == facts.len(), "{}", facts.len());
    for ((expression, ours), answer) in facts.iter().zip(answers.lines()) {
        let function = expression.strip_prefix("SINCE(").map(|rest| rest.trim_end_matches(')'));
        let theirs =
            function.map_or_else(|| answer.to_owned(), |function| since(&header, function));
        let mut theirs = Vec::from_iter(theirs.split_whitespace());
        // A count may have either size.
        for (word, ours) in theirs.iter_mut().zip(ours.split(' ')) {
            *word = if ours == "n" && ["4", "8"].contains(word) { "n" } else { word };
        }
        assert_eq!(*ours, theirs.join(" "), "{expression}");
    }
}

#[test]
fn branches_and_barriers_are_told_from_other_instructions() {
    const DIVERTING: [&str; 10] =
        ["BRA", "BRX", "BAR", "BSYNC", "BPT", "CALL", "EXIT", "RET", "WARPSYNC", "UCGABAR_WAIT"];
    let workshop = Workshop::default();
    for options in [["-arch=sm_75", "-O3"], ["-arch=sm_90", "-G"], ["-arch=sm_120", "-O3"]] {
        let (mut nvcc, cubin) = (cuda_tool("nvcc"), workshop.path("cubin"));
        output_of(
            nvcc.args(options).args(["-cubin", &source("device/conformance.cu"), "-o"]).arg(&cubin),
        );
        let listing = output_of(cuda_tool("nvdisasm").args(["-c", "-hex"]).arg(cubin));
        let (mut barriers, mut straight) = (0, 0);
        for (text, code) in
            listing.lines().filter_map(|line| line.split_once("*/")?.1.split_once(';'))
        {
            let low = code.trim().trim_start_matches("/* 0x").trim_end_matches(" */");
            let instruction = Instruction::of(u128::from_str_radix(low, 16).unwrap().to_le_bytes());
            let word = text.split_whitespace().find(|word| !word.starts_with('@')).unwrap();
            let name = word.split('.').next().unwrap();
            assert!(instruction.may_divert() || !DIVERTING.contains(&name), "{text}");
            assert_eq!(instruction.awaits_block(), name == "BAR", "{text}");
            assert_eq!(instruction.is_branch(), name == "BRA", "{text}");
            barriers += usize::from(name == "BAR");
            straight += usize::from(!instruction.may_divert());
        }
        assert!(barriers >= 2 && straight > 100, "{options:?}: {barriers}, {straight}");
    }
    assert!(Instruction::UNKNOWN.may_divert());
}
