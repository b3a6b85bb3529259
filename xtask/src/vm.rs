//! Runs the core end-to-end tests on other kernels, under QEMU's emulator.

use std::{
    fs,
    io::{BufRead as _, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use acctrace_tests::dependencies_folder;
use anyhow::{Context as _, Result, bail, ensure};
use xshell::{Shell, cmd};

use crate::{build_release, install};

/// Each with the release of Debian that has it.
const KERNELS: [(&str, &str); 2] = [("6.1", "bookworm"), ("6.12", "trixie")];
/// In the order of loading. A kernel has those built in that its package lacks.
const MODULES: [&str; 7] = [
    "virtio",
    "virtio_ring",
    "virtio_pci_modern_dev",
    "virtio_pci_legacy_dev",
    "virtio_pci",
    "fuse",
    "virtiofs",
];
const FILE_SERVERS: [&str; 2] = ["/usr/libexec/virtiofsd", "/usr/lib/qemu/virtiofsd"];
const TESTS: &str = "tests/vm/tests.txt";
const MAX_MINUTES: &str = "30m";

#[derive(clap::Args, Default)]
pub(crate) struct Vm {
    /// Only the tests whose tier or name has this
    filter: Option<String>,
    /// Run these tests, and not those of tests/vm/tests.txt. Each line has a tier and a test's name
    #[arg(long, value_name = "FILE")]
    tests: Option<PathBuf>,
    /// Boot this image, which needs virtiofs built in, and not Debian's kernels
    #[arg(long, value_name = "BZIMAGE")]
    kernel: Option<PathBuf>,
    /// Test this acctrace, and not a fresh release build
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Give each machine two processors. Placing a probe can then outlast the time that a thread waits
    #[arg(long)]
    smp: bool,
    /// More words for the kernel's command line
    #[arg(long, default_value = "")]
    append: String,
}

pub(crate) fn install(shell: &Shell) -> Result<()> {
    let tools = ["busybox-static", "cpio", "debian-archive-keyring", "qemu-system-x86", "xz-utils"];
    install::apt(shell, &[&tools[..], &["gcc", "gdb", "libc6-dev", "util-linux"]].concat())?;
    if !FILE_SERVERS.iter().any(|path| shell.path_exists(path)) {
        install::apt(shell, &["virtiofsd"])?;
    }
    for (version, release) in KERNELS {
        if find(shell, &folder_of(version), &format!("vmlinuz-{version}.*")).is_none() {
            let newest = "?reverse-depends(?exact-name(linux-image-cloud-amd64))";
            install::unpack_from(shell, release, &[newest], &folder_of(version))?;
        }
    }
    Ok(())
}

fn folder_of(version: &str) -> PathBuf {
    dependencies_folder().join(format!("linux-{version}"))
}

fn find(shell: &Shell, folder: &Path, name: &str) -> Option<PathBuf> {
    let found = cmd!(shell, "find {folder} -name {name}").ignore_stderr().read().ok()?;
    found.lines().next().map(PathBuf::from)
}

impl Vm {
    pub(crate) fn run(&self, shell: &Shell) -> Result<()> {
        let (script, count) = self.script(shell)?;
        let folder = shell.create_temp_dir()?;
        let mut machines = Vec::new();
        for (version, _) in KERNELS.iter().filter(|_| self.kernel.is_none()) {
            let files = folder_of(version);
            let image = find(shell, &files, &format!("vmlinuz-{version}.*"));
            machines.push((
                *version,
                image.context("Debian's kernel has another version")?,
                Some(files),
            ));
        }
        machines.extend(self.kernel.clone().map(|image| ("given", image, None)));
        for (name, _, files) in &machines {
            make_initramfs(shell, &folder.path().join(name), files.as_deref(), &script)?;
        }
        let passed = thread::scope(|scope| {
            let boots = Vec::from_iter(machines.iter().map(|(name, image, _)| {
                let folder = folder.path().join(name);
                scope.spawn(move || self.boot(name, image, &folder))
            }));
            Vec::from_iter(boots.into_iter().map(|boot| boot.join().unwrap_or(Ok(0))))
        });
        let mut are_all_passed = true;
        for ((name, ..), passed) in machines.iter().zip(passed) {
            let passed = passed?;
            println!("kernel {name}: {passed} passed, {} failed", count - passed);
            are_all_passed &= passed == count;
        }
        ensure!(are_all_passed, "a test has failed on another kernel");
        Ok(())
    }

    /// With the number of its tests.
    fn script(&self, shell: &Shell) -> Result<(String, usize)> {
        let list = self.tests.as_deref().unwrap_or(TESTS.as_ref());
        let lines = shell.read_file(list)?;
        let is_chosen = |line: &&str| line.contains(self.filter.as_deref().unwrap_or(" "));
        let tests =
            Vec::from_iter(lines.lines().filter(is_chosen).filter_map(|it| it.split_once(' ')));
        ensure!(!tests.is_empty(), "no line of {} has that", list.display());
        // Unoptimised, acctrace would miss its own time limits under emulation.
        let mut script = format!(
            "export PATH=/usr/sbin:/usr/bin TMPDIR=/run/tmp HOME=/run/tmp\n\
             export ACCTRACE_BINARY=/run/acctrace ACCTRACE_SLOWNESS=3 ACCTRACE_DEPENDENCIES='{}'\n\
             cp '{}' $ACCTRACE_BINARY && uname -r\n",
            dependencies_folder().display(),
            self.binary.clone().map_or_else(|| build_release(shell), Ok)?.canonicalize()?.display()
        );
        for tests in tests.chunk_by(|a, b| a.0 == b.0) {
            let (tier, names) = (tests[0].0, Vec::from_iter(tests.iter().map(|test| test.1)));
            let build =
                cmd!(shell, "cargo test --locked --package acctrace-tests --no-run --test {tier}");
            let said = build.read_stderr()?;
            let program = said.trim_end().strip_suffix(')').and_then(|it| it.rsplit('(').next());
            let program = shell.current_dir().join(program.context("cargo names no test program")?);
            script += &format!(
                "'{}' --color never --exact {} | cat\n",
                program.display(),
                names.join(" ")
            );
        }
        Ok((script, tests.len()))
    }

    /// Returns how many tests have passed.
    fn boot(&self, name: &str, image: &Path, folder: &Path) -> Result<usize> {
        let Some(server) = FILE_SERVERS.into_iter().find(|path| Path::new(path).exists()) else {
            bail!("virtiofsd is not installed");
        };
        let root = install::as_root();
        let mut machine = Command::new(&root[0]);
        machine.args(&root[1..]).args(["timeout", MAX_MINUTES, "bash", "-c", BOOT, "boot", server]);
        machine
            .arg(fs::canonicalize(image)?)
            .args([&*self.append, if self.smp { "2" } else { "1" }])
            .current_dir(folder);
        let mut machine = machine.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let mut passed = 0;
        for line in BufReader::new(machine.stdout.take().context("no output")?).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
            let count = line.strip_prefix("test result: ").and_then(|rest| rest.split(' ').nth(1));
            passed += count.and_then(|count| count.parse().ok()).unwrap_or(0);
            println!("{name}| {}", line.replace('\x1b', ""));
        }
        machine.wait()?;
        Ok(passed)
    }
}

/// Takes the file server, the image, more kernel options and the number of processors.
/// The server ends with the machine.
const BOOT: &str = r#"
    $1 --socket-path="$PWD/socket" -o source=/ -o sandbox=chroot -o cache=always -o log_level=err 2> server.log &
    until [ -S socket ] || ! kill -0 $!; do sleep 0.1; done
    qemu-system-x86_64 -accel tcg -cpu max,-la57 -smp $4 -m 3G -nic none -display none -serial stdio -no-reboot \
        -object memory-backend-memfd,id=memory,size=3G,share=on -numa node,memdev=memory \
        -chardev socket,id=files,path=socket -device vhost-user-fs-pci,chardev=files,tag=host \
        -kernel "$2" -initrd initramfs -append "console=ttyS0 quiet panic=-1 mitigations=off $3" || cat server.log
"#;

fn make_initramfs(shell: &Shell, folder: &Path, kernel: Option<&Path>, script: &str) -> Result<()> {
    let tree = shell.create_dir(folder.join("tree"))?;
    shell.copy_file("/bin/busybox", shell.create_dir(tree.join("bin"))?)?;
    shell.copy_file("tests/vm/init", &tree)?;
    shell.write_file(tree.join("tests.sh"), script)?;
    for (index, name) in MODULES.into_iter().enumerate() {
        if let Some(module) = kernel.and_then(|files| find(shell, files, &format!("{name}.ko*"))) {
            let unpacked =
                cmd!(shell, "xz --decompress --stdout --force {module}").output()?.stdout;
            shell.write_file(tree.join(format!("modules/{index}.ko")), unpacked)?;
        }
    }
    let (_inside, pack) = (shell.push_dir(tree), "find . | cpio --quiet -o -H newc > ../initramfs");
    Ok(cmd!(shell, "sh -c {pack}").quiet().run()?)
}
