//! The table and the rules of docs/architecture.md.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

const VENDOR_WORDS: [&str; 14] = [
    "amdgcn", "amdgpu", "cubin", "cuda", "hip", "hipcc", "kfd", "nvcc", "nvidia", "opencl", "pocl",
    "ptx", "rocm", "xid",
];
/// Names of kernels, types and languages, which must be known without a back end.
const MAY_NAME_VENDORS: [&str; 5] = [
    "backends/",
    "userspace/cli/",
    "userspace/model/src/family.rs",
    "userspace/model/src/parameter/spelling.rs",
    "userspace/values/src/dwarf/die.rs",
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

fn relative(path: &Path) -> String {
    path.strip_prefix(root()).unwrap().display().to_string()
}

fn product_crates() -> Vec<PathBuf> {
    let nested =
        ["backends", "ebpf", "userspace"].into_iter().flat_map(|it| entries(&root().join(it)));
    nested.chain([root().join("agent")]).filter(|it| it.join("Cargo.toml").exists()).collect()
}

/// Each file's path, and its text without its tests.
fn product_sources() -> Vec<(String, String)> {
    let mut waiting = Vec::from_iter(product_crates().iter().map(|folder| folder.join("src")));
    let mut sources = Vec::new();
    while let Some(path) = waiting.pop() {
        if path.file_stem().is_some_and(|stem| stem == "tests") {
            continue;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            sources.push((
                relative(&path),
                text.split("#[cfg(test)]\nmod tests {").next().unwrap().into(),
            ));
        }
        waiting.extend(entries(&path));
    }
    assert!(sources.len() > 500);
    sources
}

/// Those of prose, of `snake_case` and of `CamelCase`.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(text.chars()).zip(text.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(letter.to_ascii_lowercase());
    }
    let spaced = spaced.replace("open cl", "opencl").replace("po cl", "pocl");
    spaced.split(|letter: char| !letter.is_alphabetic()).map(String::from).collect()
}

#[test]
fn each_crate_has_a_row_and_uses_only_what_that_allows() {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let mut allowed = BTreeMap::new();
    for row in page.lines().filter(|line| line.starts_with("| `")) {
        if let [_, paths, _, names, _] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] {
            allowed.extend(paths.split(", ").map(|path| (path.trim_matches('`'), names)));
        }
    }
    for folder in product_crates() {
        let path = relative(&folder);
        let names = allowed.get(&*path).unwrap_or_else(|| panic!("{path} has no row"));
        let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        let lines = manifest.lines().take_while(|line| *line != "[dev-dependencies]");
        for used in
            lines.filter_map(|line| line.strip_prefix("acctrace-")?.split(['.', ' ']).next())
        {
            assert!(
                *names == "all" || names.split(", ").any(|it| it == used),
                "{path} uses {used}"
            );
        }
    }
}

#[test]
fn no_vendor_is_named_outside_the_back_ends_and_the_command() {
    let mut found = Vec::new();
    for (path, text) in product_sources() {
        if !MAY_NAME_VENDORS.iter().any(|start| path.starts_with(start)) {
            let is_vendors = |word: &&String| {
                VENDOR_WORDS.contains(&word.strip_prefix("lib").unwrap_or(word))
                    || word.contains("amdhip")
            };
            found.extend(
                words(&text).iter().filter(is_vendors).map(|word| format!("{path}: {word}")),
            );
        }
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn unsafe_code_is_allowed_only_in_sys_and_ffi_modules_and_the_probes() {
    for (path, _) in product_sources().iter().filter(|(_, text)| text.contains("unsafe_code")) {
        let mut parts = path.trim_end_matches(".rs").split('/');
        assert!(parts.any(|part| ["sys", "ffi", "probes"].contains(&part)), "{path}");
    }
}
