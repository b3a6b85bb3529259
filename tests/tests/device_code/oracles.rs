//! What the vendors' own tools say about parameters.

use std::{collections::BTreeMap, path::Path};

use acctrace_tests::device_code::{cuda_tool, llvm_tool, output_of};

/// The offset and size of each parameter of each copy of each kernel.
pub(crate) type Layouts = Vec<(String, Vec<(u32, u32)>)>;

pub(crate) fn cuobjdump(file: &Path) -> Layouts {
    let dump = output_of(cuda_tool("cuobjdump").arg("-elf").arg(file));
    let sections = dump.split("\n\n").map(str::trim_start);
    let sections = sections.filter_map(|text| text.strip_prefix(".nv.info.")?.split_once('\n'));
    // Device functions have such sections too.
    let is_kernel = |name: &str| {
        dump.lines().any(|line| {
            let symbol: Vec<_> = line.split_whitespace().collect();
            matches!(symbol[..], [_, _, _, _, "0x10", _, last] if last == name)
        })
    };
    let layout = |records: &str| {
        let by_ordinal = records.lines().filter(|line| line.contains("Ordinal")).map(|line| {
            let numbers = line.split_whitespace().filter_map(|word| word.strip_prefix("0x"));
            let numbers: Vec<_> = numbers.map(|n| u32::from_str_radix(n, 16).unwrap()).collect();
            (numbers[1], (numbers[2], numbers[3]))
        });
        by_ordinal.collect::<BTreeMap<_, _>>().into_values().collect()
    };
    let kernels = sections.filter(|(name, _)| is_kernel(name));
    kernels.map(|(name, records)| (name.to_owned(), layout(records))).collect()
}

pub(crate) fn readelf(code_object: &Path) -> Layouts {
    let dump = output_of(llvm_tool("llvm-readelf").arg("--notes").arg(code_object));
    let field =
        |text: &str, key: &str| Some(text.split_once(key)?.1.split_whitespace().next()?.to_owned());
    let kernel = |text: &str| {
        let arguments = text.split("\n      - ").filter(|argument| {
            field(argument, ".value_kind:").is_some_and(|kind| !kind.starts_with("hidden_"))
        });
        let number = |argument, key| field(argument, key).unwrap().parse().unwrap();
        let layout = arguments.map(|each| (number(each, ".offset:"), number(each, ".size:")));
        Some((field(text, "\n    .name:")?, layout.collect()))
    };
    dump.split("\n  - ").filter_map(kernel).collect()
}
