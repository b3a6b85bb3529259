//! The packages of `cargo xtask dist`, installed into overlays of the system's folders.

use std::{fs, path::PathBuf, process::Command};

use acctrace_tests::{CommandExt as _, Finished, Workshop, assert_contains, binary};

/// Also hides the checkout.
const PRIVATE_SYSTEM: &str = r#"
    mount -t tmpfs layers "$WORK"; cp "$PACKAGE" "$WORK"; cd "$WORK"
    for folder in usr etc var; do
        mkdir $folder $folder.work
        mount -t overlay overlay -o lowerdir=/$folder,upperdir=$WORK/$folder,workdir=$WORK/$folder.work /$folder
    done
    mount -t tmpfs hidden /run; mount -t tmpfs hidden "$CHECKOUT"
"#;

const USE: &str = r#"
    acctrace demo --batch
    acctrace daemon --check
    unit=$PREFIX/lib/systemd/system/acctrace.service
    systemd-analyze verify $unit; grep ExecStart $unit
    MANWIDTH=200 man acctrace-trace
    zsh -n $PREFIX/share/zsh/vendor-completions/_acctrace
    . $PREFIX/share/bash-completion/completions/acctrace
    COMP_WORDS=(acctrace s) COMP_CWORD=1; _acctrace acctrace s acctrace; echo "offers ${COMPREPLY[*]}."
"#;

fn package(extension: &str) -> PathBuf {
    let folder = binary().ancestors().nth(2).unwrap().join("dist");
    let mut files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.find(|file| file.extension().is_some_and(|it| it == extension)).unwrap()
}

fn with_package(extension: &str, prefix: &str, script: &str) -> Finished {
    let (workshop, mut shell) = (Workshop::default(), Command::new("unshare"));
    shell.args(["--mount", "bash", "-ec", &format!("{PRIVATE_SYSTEM}{script}")]).env_clear();
    shell.env("PATH", "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin").env("PREFIX", prefix);
    shell.env("WORK", workshop.path("")).env("HOME", workshop.path(""));
    shell
        .env("CHECKOUT", concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .env("CUDA_VISIBLE_DEVICES", "");
    shell.env("PACKAGE", package(extension)).run()
}

#[track_caller]
fn assert_usable(run: Finished, prefix: &str) {
    let run = run.with_status(0);
    assert_contains(&run.stderr, "the demo's product is correct");
    let unit = format!("ExecStart={prefix}/bin/acctrace daemon");
    for part in
        ["row = 36", "demo/ffi.rs:", &unit, "--no-stop", "SEE ALSO", "offers snapshot.", "mine"]
    {
        assert_contains(&run.stdout, part);
    }
}

#[test]
fn the_deb_installs_keeps_a_changed_config_and_is_purged() {
    let script = format!(
        "dpkg -i *.deb {USE}
        echo '# mine' >> /etc/acctrace/daemon.toml
        dpkg -i *.deb; cat /etc/acctrace/daemon.toml
        dpkg --purge acctrace; test ! -e /etc/acctrace/daemon.toml; test ! -e /usr/bin/acctrace"
    );
    assert_usable(with_package("deb", "/usr", &script), "/usr");
}

#[test]
fn the_tarball_installs_and_keeps_a_changed_config() {
    let script = format!(
        "tar xf *.gz; acctrace-*/install.sh {USE}
        echo '# mine' >> /etc/acctrace/daemon.toml
        acctrace-*/install.sh; cat /etc/acctrace/daemon.toml"
    );
    assert_usable(with_package("gz", "/usr/local", &script), "/usr/local");
}

#[test]
fn the_tarball_names_a_processor_that_is_not_supported() {
    let run = with_package("gz", "", "tar xf *.gz; setarch i686 acctrace-*/install.sh");
    assert_contains(&run.with_status(1).stderr, "Linux i686 is not supported yet");
}
