//! Builds the .deb and the tarball.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use xshell::{Shell, cmd};

use crate::{build_release, install, root, target_folder};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/acctrace"),
    ("fish", "fish/vendor_completions.d/acctrace.fish"),
    ("zsh", "zsh/vendor-completions/_acctrace"),
];

pub(crate) fn build(shell: &Shell) -> Result<()> {
    install::apt(shell, &["binutils"])?;
    let (binary, folder) = (build_release(shell)?, target_folder().join("dist"));
    shell.remove_path(&folder)?;
    shell.create_dir(&folder)?;
    let stage = shell.create_temp_dir()?;
    let (name, stage) = (format!("acctrace-{VERSION}-x86_64-linux"), stage.path());
    let (tree, deb) = (stage.join(&name), stage.join("deb"));
    lay_out(shell, &binary, &tree)?;
    shell.copy_file("deploy/install.sh", &tree)?;
    cmd!(shell, "chmod -R u=rwX,go=rX {stage}").quiet().run()?;
    let tarball = folder.join(format!("{name}.tar.gz"));
    cmd!(shell, "tar czf {tarball} --owner=0 --group=0 --sort=name -C {stage} {name}").run()?;

    shell.create_dir(deb.join("usr"))?;
    cmd!(shell, "mv {tree}/bin {tree}/share {deb}/usr").quiet().run()?;
    cmd!(shell, "mv {tree}/etc {tree}/lib {deb}").quiet().run()?;
    cmd!(shell, "cp -r deploy/debian {deb}/DEBIAN").quiet().run()?;
    let size = cmd!(shell, "du --summarize --block-size=1K {deb}").read()?;
    let control = (shell.read_file("deploy/debian/control")?)
        .replace("@VERSION@", VERSION)
        .replace("@KIB@", size.split_whitespace().next().unwrap_or_default())
        .replace("@GLIBC@", &oldest_glibc(shell, &binary)?);
    shell.write_file(deb.join("DEBIAN/control"), control)?;
    cmd!(shell, "chmod -R u=rwX,go=rX {deb}").quiet().run()?;
    Ok(cmd!(shell, "dpkg-deb --root-owner-group -Zgzip --build {deb} {folder}").run()?)
}

/// As under a prefix, but for `etc`.
fn lay_out(shell: &Shell, binary: &Path, tree: &Path) -> Result<()> {
    let folder = |name: &str| shell.create_dir(tree.join(name));
    // The demo shows its own source line, so the line tables stay.
    let bin = folder("bin")?;
    cmd!(shell, "objcopy --compress-debug-sections=zlib {binary} {bin}/acctrace").quiet().run()?;
    shell.copy_file("deploy/acctrace.service", folder("lib/systemd/system")?)?;
    shell.copy_file(
        "deploy/debian-kernels.conf",
        folder("lib/systemd/system/acctrace.service.d")?,
    )?;
    shell.copy_file("deploy/daemon.toml", folder("etc/acctrace")?)?;
    let (pages, documents) = (folder("share/man/man1")?, folder("share/doc/acctrace")?);
    cmd!(shell, "{binary} man-pages {pages}").quiet().run()?;
    cmd!(shell, "gzip -9nr {pages}").quiet().run()?;
    let parts = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs", "editors"];
    cmd!(shell, "cp -r {parts...} {documents}").quiet().run()?;
    for (name, path) in COMPLETIONS {
        let script = cmd!(shell, "{binary} completions {name}").read()?;
        shell.write_file(tree.join("share").join(path), script + "\n")?;
    }
    Ok(())
}

fn oldest_glibc(shell: &Shell, binary: &Path) -> Result<String> {
    let needs = cmd!(shell, "objdump --private-headers {binary}").read()?;
    let minor = |word: &str| word.strip_prefix("GLIBC_2.")?.parse::<u32>().ok();
    let newest = needs.split_whitespace().filter_map(minor).max();
    Ok(format!("2.{}", newest.context("acctrace needs no version of glibc")?))
}

/// Installs the committed source as a user of Cargo would, and runs its demo from elsewhere.
pub(crate) fn check_cargo_install(shell: &Shell) -> Result<()> {
    install::apt(shell, install::POCL)?;
    let (prefix, url) = (shell.create_temp_dir()?, format!("file://{}", root().display()));
    let (prefix, _outside) = (prefix.path(), shell.push_dir("/"));
    cmd!(shell, "cargo install --locked --git {url} --root {prefix} acctrace").run()?;
    let root = install::as_root();
    let mut demo = shell.cmd(&root[0]).args(&root[1..]);
    demo = demo.arg(prefix.join("bin/acctrace")).args(["demo", "--batch"]);
    ensure!(demo.read_stderr()?.contains("the demo's product is correct"), "the demo has failed");
    println!("the demo of 'cargo install --git' has run");
    Ok(())
}
