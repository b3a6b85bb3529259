//! Loads the manifests of some folders.

use std::{
    io::Read as _,
    path::{Path, PathBuf},
};

use acctrace_model::api::Api;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Cause, Plugin, Refusal, Trust, manifest, trust::failure_at};

const MAX_MANIFESTS: usize = 64;
const MAX_MANIFEST_BYTES: u64 = 256 << 10;

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Plugins {
    pub loaded: Vec<Plugin>,
    pub refused: Vec<Refusal>,
}

impl Plugins {
    /// What is loaded is never freed. Of two that clash, the earlier stays.
    pub fn load(folders: &[PathBuf], trust: Trust, built_in: &[&'static Api]) -> Self {
        let mut plugins = Self::default();
        for folder in folders {
            match manifests_in(folder, trust) {
                Ok(paths) => paths.into_iter().for_each(|path| plugins.add(path, trust, built_in)),
                Err(cause) => plugins.refused.push(Refusal { path: folder.clone(), cause }),
            }
        }
        plugins
    }

    fn add(&mut self, path: PathBuf, trust: Trust, built_in: &[&'static Api]) {
        let others = built_in.iter().map(|api| (*api, None));
        let loaded = self.loaded.iter().map(|plugin| (plugin.api, Some(&*plugin.manifest)));
        let others: Vec<_> = others.chain(loaded).collect();
        let load = || -> Result<_, Cause> {
            let (text, path) = read(&path, trust)?;
            // One file, reached a second time.
            if self.loaded.iter().any(|plugin| plugin.manifest == path) {
                return Ok(None);
            }
            Ok(Some(manifest::parse(&text, path, &others)?))
        };
        match load() {
            Ok(plugin) => self.loaded.extend(plugin),
            Err(cause) => self.refused.push(Refusal { path, cause }),
        }
    }
}

fn manifests_in(folder: &Path, trust: Trust) -> Result<Vec<PathBuf>, Cause> {
    let names = trust.folder(folder)?.into_iter();
    // Editors and archivers leave hidden files beside the real ones.
    let shown = names.filter(|name| !name.as_encoded_bytes().starts_with(b"."));
    let paths: Vec<_> = shown
        .map(|name| folder.join(name))
        .filter(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml")))
        .collect();
    if paths.len() > MAX_MANIFESTS { Err(Cause::TooMany(MAX_MANIFESTS)) } else { Ok(paths) }
}

/// The text, and where it really is.
fn read(path: &Path, trust: Trust) -> Result<(String, PathBuf), Cause> {
    let (manifest, mut bytes) = (trust.file(path)?, Vec::new());
    let reader = DecodeReaderBytesBuilder::new().strip_bom(true).build(manifest.file);
    reader.take(MAX_MANIFEST_BYTES + 1).read_to_end(&mut bytes).map_err(failure_at(path))?;
    if bytes.len() as u64 > MAX_MANIFEST_BYTES {
        return Err(Cause::TooLarge(MAX_MANIFEST_BYTES));
    }
    Ok((String::from_utf8_lossy(&bytes).into_owned(), manifest.path))
}
