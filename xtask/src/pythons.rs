//! Installs each version of CPython, and py-spy.

use acctrace_tests::pythons::{VERSIONS, folder, py_spy_folder};
use anyhow::Result;
use xshell::Shell;

use crate::install;

pub(crate) fn install(shell: &Shell) -> Result<()> {
    for version in VERSIONS {
        let number = version.trim_end_matches('t');
        // The name of the build tells the two kinds apart.
        let package = match version {
            "3.9" | "3.10" | "3.11" | "3.12" => format!("python={number}.*=*_cpython"),
            _ => format!("python={number}.*=*_cp{}", version.replace('.', "")),
        };
        install::conda(shell, &folder(version), &[&package])?;
    }
    install::pip(shell, &py_spy_folder(), &["py-spy==0.4.4"])
}
