//! Installs packages from the distribution and from conda-forge.

use std::{
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Command,
};

use acctrace_tests::{
    NVIDIA_DRIVERS, dbgapi_folder, dependencies_folder, device_code, frameworks_folder,
    nvidia_folder,
};
use anyhow::{Context as _, Result, ensure};
use xshell::{Shell, cmd};

pub(crate) const POCL: &[&str] = &["pocl-opencl-icd", "ocl-icd-opencl-dev"];

/// The conda project's own Python client, for machines that have no conda command.
const RATTLER: &str = "import asyncio, sys, rattler; \
    found = asyncio.run(rattler.solve(['conda-forge'], sys.argv[2:], \
    virtual_packages=rattler.VirtualPackage.detect())); \
    asyncio.run(rattler.install(found, sys.argv[1], show_progress=False))";

/// What to put before a command so that it runs as root, and finds what was installed.
pub(crate) fn as_root() -> Vec<OsString> {
    let mut dependencies = OsString::from("ACCTRACE_DEPENDENCIES=");
    dependencies.push(dependencies_folder());
    let sudo = (!nix::unistd::geteuid().is_root()).then(|| "sudo".into());
    sudo.into_iter()
        .chain(["env".into(), "DEBIAN_FRONTEND=noninteractive".into(), dependencies])
        .collect()
}

/// Unlike xshell, this leaves the program its standard input.
pub(crate) fn run_as_root(program: &Path, arguments: &[&OsStr]) -> Result<()> {
    let prefix = as_root();
    let status = Command::new(&prefix[0]).args(&prefix[1..]).arg(program).args(arguments).status();
    let status = status.context("cannot become root; install sudo, or run this as root")?;
    ensure!(status.success(), "{} failed with {status}", program.display());
    Ok(())
}

pub(crate) fn apt(shell: &Shell, packages: &[&str]) -> Result<()> {
    let is_installed = |package: &&str| {
        let format = "${db:Status-Status}";
        cmd!(shell, "dpkg-query -W -f {format} {package}")
            .quiet()
            .ignore_stderr()
            .read()
            .is_ok_and(|status| status == "installed")
    };
    let missing: Vec<_> =
        packages.iter().copied().filter(|package| !is_installed(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let apt_get = |arguments: &[&str]| {
        run_as_root("apt-get".as_ref(), &arguments.iter().map(OsStr::new).collect::<Vec<_>>())
    };
    // One broken source fails the update, though the others may have what is needed.
    let _ = apt_get(&["update", "-qq"]);
    apt_get(&[&["install", "-qq", "--yes", "--no-install-recommends"], &missing[..]].concat())
        .with_context(|| format!("cannot install {} with apt", missing.join(" ")))
}

/// Makes `prefix` an environment with these packages, unless it is one already.
pub(crate) fn conda(shell: &Shell, prefix: &Path, packages: &[&str]) -> Result<()> {
    let (stamp, wanted) = (prefix.join(".installed"), packages.join(" "));
    if shell.read_file(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    shell.remove_path(prefix)?;
    let on_path = |name: &&str| {
        env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .any(|folder| folder.join(name).is_file())
    };
    let installed = if let Some(conda) = ["micromamba", "mamba", "conda"].into_iter().find(on_path)
    {
        cmd!(shell, "{conda} create --yes --quiet --prefix {prefix} --override-channels --channel conda-forge {packages...}").run()
    } else {
        let environment = dependencies_folder().join("rattler");
        pip(shell, &environment, &["py-rattler==0.30.0"])?;
        cmd!(shell, "{environment}/bin/python -c {RATTLER} {prefix} {packages...}").quiet().run()
    };
    installed.with_context(|| format!("cannot install {wanted} from conda-forge"))?;
    Ok(shell.write_file(stamp, wanted)?)
}

/// These come under NVIDIA's licence, and stay outside the repository.
pub(crate) fn nvidia_drivers(shell: &Shell) -> Result<()> {
    NVIDIA_DRIVERS.into_iter().try_for_each(|driver| nvidia_driver(shell, driver, 13))
}

/// With the headers of that major version of CUDA.
pub(crate) fn nvidia_driver(shell: &Shell, driver: &str, cuda: u32) -> Result<()> {
    let packages =
        [format!("cuda-compat-impl={driver}"), format!("cuda-cudart-dev_linux-64={cuda}")];
    conda(shell, &nvidia_folder(driver), &[&packages[0], &packages[1]])
}

/// nvcc and hipcc, and the tools that say what they wrote.
pub(crate) fn device_compilers(shell: &Shell) -> Result<()> {
    let llvm = ["clang", "clang-tools", "llvm"].map(|name| format!("{name}-{}", device_code::LLVM));
    apt(shell, &["g++", "hipcc", &llvm[0], &llvm[1], &llvm[2]])?;
    let cuda = ["nvcc-impl", "cuobjdump"].map(|name| format!("cuda-{name}={}", device_code::NVCC));
    conda(shell, &device_code::nvcc_folder(), &[&cuda[0], &cuda[1]])
}

pub(crate) fn cuda_gdb(shell: &Shell) -> Result<()> {
    conda(shell, &device_code::cuda_gdb_folder(), &["cuda-gdb=13.2", "cuda-nvdisasm=13"])
}

/// Unpacks packages of another release of Debian into `folder`. The system's apt is not touched.
pub(crate) fn unpack_from(
    shell: &Shell,
    release: &str,
    packages: &[&str],
    folder: &Path,
) -> Result<()> {
    let state = shell.create_temp_dir()?;
    let _inside = shell.push_dir(state.path());
    let keys = "/usr/share/keyrings/debian-archive-keyring.gpg";
    let source = format!("deb [signed-by={keys}] http://deb.debian.org/debian {release} main");
    shell.write_file("sources.list", source)?;
    shell.write_file("status", "")?;
    shell.create_dir("lists/partial")?;
    let options = [
        "Dir::Etc::SourceList=#/sources.list",
        "Dir::Etc::SourceParts=#/lists/partial",
        "Dir::State::Lists=#/lists",
        "Dir::State::Status=#/status",
        "Dir::Cache=#",
        "Acquire::Languages=none",
        "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false",
    ];
    let state = state.path().to_string_lossy();
    let options = &options.map(|option| format!("-o{}", option.replace('#', &state)));
    cmd!(shell, "apt-get -qq {options...} update").quiet().run()?;
    cmd!(shell, "apt-get -qq {options...} download {packages...}").quiet().run()?;
    shell.create_dir(folder)?;
    let mut files = shell.read_dir(".")?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "deb"));
    files.iter().try_for_each(|file| Ok(cmd!(shell, "dpkg-deb -x {file} {folder}").run()?))
}

/// AMD's debugger library, which this release of Debian lacks, made to load on it.
pub(crate) fn dbgapi(shell: &Shell) -> Result<()> {
    apt(shell, &["debian-archive-keyring", "libamd-comgr2"])?;
    let folder = dbgapi_folder();
    conda(shell, &folder, &["libstdcxx>=14", "patchelf"])?;
    // For the driver's stand-in. This release's headers lack the calls for debuggers.
    if !folder.join("kernel/usr/include/linux/kfd_sysfs.h").exists() {
        unpack_from(shell, "trixie", &["linux-libc-dev"], &folder.join("kernel"))
            .context("cannot get the kernel's headers from Debian trixie")?;
    }
    for (release, part) in [("sid", ""), ("trixie", "old")] {
        let (root, libraries) = (folder.join(release), folder.join(part).join("lib"));
        let (library, name) = (libraries.join("librocm-dbgapi.so.0"), "librocm-dbgapi.so.0");
        if library.exists() {
            continue;
        }
        unpack_from(shell, release, &["amd-dbgapi-dev", "librocm-dbgapi0"], &root)
            .with_context(|| format!("cannot get amd-dbgapi from Debian {release}"))?;
        shell.create_dir(&libraries)?;
        cmd!(shell, "cp -r {root}/usr/include {folder}/{part}").run()?;
        let unpacked = root.join("usr/lib/x86_64-linux-gnu").join(name);
        let patchelf = folder.join("bin/patchelf");
        // It takes only the disassembler from comgr, whose three functions have not changed.
        let needed = cmd!(shell, "{patchelf} --print-needed {unpacked}").read()?;
        let comgr = needed.lines().find(|name| name.starts_with("libamd_comgr"));
        let comgr = comgr.context("amd-dbgapi no longer needs comgr")?;
        cmd!(shell, "{patchelf} --replace-needed {comgr} libamd_comgr.so.2 {unpacked}").run()?;
        cmd!(shell, "{patchelf} --set-rpath {folder}/lib {unpacked} --output {library}").run()?;
    }
    Ok(())
}

/// Prometheus is only unpacked, since its package would start a server.
pub(crate) fn fleet_tools(shell: &Shell) -> Result<()> {
    let folder = acctrace_tests::fleet_folder();
    conda(shell, &folder, &["kubernetes-server", "kubernetes-helm", "etcd"])?;
    if !folder.join("usr/bin/promtool").exists() {
        apt(shell, &["debian-archive-keyring"])?;
        unpack_from(shell, "bookworm", &["prometheus"], &folder)
            .context("cannot get Prometheus from Debian bookworm")?;
    }
    pip(shell, &folder.join("otlp"), &["opentelemetry-proto==1.37.0"])
}

/// The client with which VS Code's makers test adapters, and a copy of the protocol's schema.
pub(crate) fn dap_tools(shell: &Shell) -> Result<()> {
    let folder = dependencies_folder().join("dap");
    pip(shell, &folder, &["debugpy==1.8.17", "jsonschema==4.25.1"])?;
    if cmd!(shell, "npm --version").quiet().read().is_err() {
        apt(shell, &["npm"])?;
    }
    if !folder.join("node_modules/@vscode/debugadapter-testsupport").exists() {
        let package = "@vscode/debugadapter-testsupport@1.68.0";
        cmd!(shell, "npm install --silent --ignore-scripts --prefix {folder} {package}").run()?;
    }
    Ok(())
}

/// pyopencl and tinygrad, as their users get them.
pub(crate) fn frameworks(shell: &Shell) -> Result<()> {
    pip(shell, &frameworks_folder(), &["pyopencl==2026.1.5", "tinygrad==0.14.0"])
}

pub(crate) fn ruff(shell: &Shell) -> Result<PathBuf> {
    let environment = dependencies_folder().join("ruff");
    pip(shell, &environment, &["ruff==0.14.0"]).map(|()| environment.join("bin/ruff"))
}

/// Makes `environment` one of Debian's Python with these packages, unless it is one already.
pub(crate) fn pip(shell: &Shell, environment: &Path, packages: &[&str]) -> Result<()> {
    let (stamp, wanted) = (environment.join(".installed"), packages.join(" "));
    if shell.read_file(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    apt(shell, &["python3-venv"])?;
    cmd!(shell, "/usr/bin/python3 -m venv --clear {environment}").run()?;
    cmd!(shell, "{environment}/bin/pip install --quiet {packages...}").run()?;
    Ok(shell.write_file(stamp, wanted)?)
}
