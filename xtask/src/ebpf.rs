//! Builds the BPF objects, byte for byte the same wherever the checkout is.

use std::{env, path::PathBuf};

use acctrace_tests::dependencies_folder;
use anyhow::{Context as _, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::{install, root, target_folder};

/// The object's bytes depend on all three, and the linker's LLVM must be as new as the compiler's.
const RUST: &str = "1.95.0";
const LINKER: &str = "0.13.0";
const LLVM: &str = "22";

/// Each with its features.
const COMMITTED: [(&str, &str); 2] =
    [("ebpf/probes.bpf.o", ""), ("ebpf/sleepless.bpf.o", "sleepless")];

pub(crate) struct Toolchain {
    /// Makes a cargo command use `RUST`.
    cargo: Vec<&'static str>,
    library_source: PathBuf,
    linker_folder: PathBuf,
    llvm: PathBuf,
}

impl Toolchain {
    pub(crate) fn install(shell: &Shell) -> Result<Self> {
        let cargo = if cmd!(shell, "rustc --version")
            .quiet()
            .read()?
            .starts_with(&format!("rustc {RUST} "))
        {
            vec!["cargo"]
        } else {
            cmd!(shell, "rustup toolchain install {RUST} --no-self-update --profile minimal --component clippy")
                .run()
                .with_context(|| format!("the BPF object is built with Rust {RUST}"))?;
            vec!["rustup", "run", RUST, "cargo"]
        };
        let source = dependencies_folder().join(format!("rust-src-{RUST}"));
        install::conda(shell, &source, &[&format!("rust-src={RUST}")])?;

        let llvm = install_llvm(shell)?;
        let linker = dependencies_folder().join(format!("bpf-linker-{LINKER}"));
        let library_source = source.join("lib/rustlib/src/rust/library");
        let toolchain = Self { cargo, library_source, linker_folder: linker.join("bin"), llvm };
        if !toolchain.linker_folder.join("bpf-linker").exists() {
            toolchain
                .plain_cargo(shell)
                .args([
                    "install",
                    "bpf-linker",
                    "--locked",
                    "--version",
                    LINKER,
                    "--no-default-features",
                ])
                .args(["--features", &format!("llvm-{LLVM}"), "--root"])
                .arg(linker)
                .env("LLVM_PREFIX", &toolchain.llvm)
                .env(
                    "RUSTFLAGS",
                    format!(
                        "-Clink-arg=-Wl,-rpath,{0} -L{0}",
                        toolchain.llvm.join("lib").display()
                    ),
                )
                .run()?;
        }
        Ok(toolchain)
    }

    fn plain_cargo<'a>(&self, shell: &'a Shell) -> Cmd<'a> {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = [self.linker_folder.clone(), self.llvm.join("bin")]
            .into_iter()
            .chain(env::split_paths(&path));
        shell
            .cmd(self.cargo[0])
            .args(&self.cargo[1..])
            .env("PATH", env::join_paths(folders).unwrap_or_default())
    }

    /// `cargo SUBCOMMAND` on the probes. BPF has no prebuilt `core`, so that is built too.
    pub(crate) fn cargo<'a>(&self, shell: &'a Shell, subcommand: &str) -> Cmd<'a> {
        let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from);
        let cargo_home =
            cargo_home.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cargo"));
        let registries = shell.read_dir(cargo_home.join("registry/src")).unwrap_or_default();
        let mut flags = [
            "-Clink-arg=--btf",
            "-Ctarget-cpu=v3",
            "-Cdebuginfo=2",
            r#"--cfg=bpf_target_arch="x86_64""#,
        ]
        .map(String::from)
        .to_vec();
        // Also keeps the linker from finding the sources, whose lines it would copy into the object.
        for folder in [root().to_owned(), self.library_source.clone()].iter().chain(&registries) {
            flags.push(format!("--remap-path-prefix={}=/source", folder.display()));
        }
        self.plain_cargo(shell)
            .args([subcommand, "--locked", "--package", "acctrace-probes", "--profile", "bpf"])
            .args(["--target", "bpfel-unknown-none", "-Zbuild-std=core", "--target-dir"])
            .arg(target_folder().join("ebpf"))
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", &self.library_source)
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
    }
}

/// From the distribution where it has that version, and from conda-forge otherwise.
fn install_llvm(shell: &Shell) -> Result<PathBuf> {
    let from_conda = dependencies_folder().join(format!("llvm-{LLVM}"));
    let packages = [&format!("llvm-{LLVM}-dev"), &format!("libpolly-{LLVM}-dev"), "libzstd-dev"];
    if !from_conda.exists() && install::apt(shell, &packages).is_ok() {
        return Ok(format!("/usr/lib/llvm-{LLVM}").into());
    }
    install::conda(shell, &from_conda, &[&format!("llvmdev={LLVM}"), "zlib", "libxml2-devel"])?;
    Ok(from_conda)
}

/// With `check`, the committed objects are only compared.
pub(crate) fn rebuild(shell: &Shell, toolchain: &Toolchain, check: bool) -> Result<()> {
    for (path, features) in COMMITTED {
        let built = build(shell, toolchain, features)?;
        if shell.read_binary_file(path).is_ok_and(|committed| committed == built) {
            println!("{path} is up to date");
            continue;
        }
        ensure!(!check, "{path} is stale; run 'cargo xtask ebpf' and commit it");
        shell.write_file(path, built)?;
        println!("{path} is rebuilt");
    }
    Ok(())
}

fn build(shell: &Shell, toolchain: &Toolchain, features: &str) -> Result<Vec<u8>> {
    toolchain.cargo(shell, "build").args(["--features", features]).run()?;
    let linked = target_folder().join("ebpf/bpfel-unknown-none/bpf/libacctrace_probes.so");
    let (objcopy, stripped) = (toolchain.llvm.join("bin/llvm-objcopy"), linked.with_extension("o"));
    // Mangled names hold a hash of the build's paths, before the crate's name.
    let nm = toolchain.llvm.join("bin/llvm-nm");
    let symbols = cmd!(shell, "{nm} --format=just-symbols {linked}").quiet().read()?;
    let renames = symbols.lines().filter_map(|symbol| {
        Some(format!("--redefine-sym={symbol}={}", symbol.split_once("acctrace_probes")?.1))
    });
    cmd!(shell, "{objcopy} --strip-debug {renames...} {linked} {stripped}").quiet().run()?;
    Ok(shell.read_binary_file(stripped)?)
}
