//! Fetches debug files from debuginfod servers. Nothing else in this crate uses the network.

mod cache;
mod download;

use std::{
    env, io,
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::atomic::Ordering,
    time::Duration,
};

pub(crate) use self::cache::cached_path;
use self::download::Client;
pub use self::download::system_tls;
use crate::{AddressSpace, Elf, debug_data::FETCHES, debug_file::hex};

/// How far the debug file of one module has come.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct FetchProgress<'a> {
    pub module: &'a Path,
    pub bytes: u64,
    pub total_bytes: Option<u64>,
}

/// What became of the modules that had no debug information.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct FetchReport {
    pub fetched: Vec<PathBuf>,
    /// No server has these, or none had a short while ago.
    pub unknown: Vec<PathBuf>,
    pub failed: Vec<(PathBuf, FetchError)>,
    pub was_cancelled: bool,
}

/// The text can quote a server, so it needs escaping as a target's does.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    #[error("{server} cannot be reached: {reason}; check DEBUGINFOD_URLS")]
    Unreachable { server: String, reason: String },
    #[error("{server} did not deliver the file: {reason}")]
    Undelivered { server: String, reason: String },
    #[error("the file is larger than {0} bytes; DEBUGINFOD_MAXSIZE sets the limit")]
    TooLarge(u64),
    #[error("{0} sent something other than the debug file with this build id")]
    WrongFile(String),
    #[error("the cache cannot be written: {0}; DEBUGINFOD_CACHE_PATH says where it is")]
    Cache(#[from] io::Error),
    #[error("it was cancelled")]
    Cancelled,
}

type Progress<'a> = &'a mut dyn FnMut(FetchProgress) -> ControlFlow<()>;

struct Fetcher<'a> {
    client: Client,
    /// Each with the reason why it is not asked again.
    servers: Vec<(String, Option<String>)>,
    progress: Progress<'a>,
}

impl AddressSpace {
    /// Fetches what is missing from the servers in `DEBUGINFOD_URLS`, if there are any. This can
    /// take minutes. `progress` is called at least ten times a second, and can cancel the rest.
    pub fn fetch_debug_files(
        &self,
        mut progress: impl FnMut(FetchProgress) -> ControlFlow<()>,
    ) -> FetchReport {
        let (mut report, urls) = (FetchReport::default(), env::var("DEBUGINFOD_URLS"));
        let server = |url: &str| (url.trim_end_matches('/').to_owned(), None);
        let servers = Vec::from_iter(urls.unwrap_or_default().split_whitespace().map(server));
        if servers.is_empty() {
            return report;
        }
        let mut fetcher = Fetcher { client: Client::new(), servers, progress: &mut progress };
        // Another program may have filled the cache meanwhile.
        FETCHES.fetch_add(1, Ordering::Relaxed);
        for (path, module) in self.modules() {
            let mut outcome = None;
            if let Some(id) = module.elf().build_id().filter(|_| module.debug_info().is_none()) {
                outcome = Some(fetcher.fetch(&path, id));
            }
            if let Some(id) = &module.debug_data().missing_supplement {
                outcome = Some(fetcher.fetch(&path, id));
            }
            match outcome {
                None => {}
                Some(Ok(true)) => report.fetched.push(path),
                Some(Ok(false)) => report.unknown.push(path),
                Some(Err(FetchError::Cancelled)) => {
                    return FetchReport { was_cancelled: true, ..report };
                }
                Some(Err(error)) => report.failed.push((path, error)),
            }
        }
        report
    }
}

impl Fetcher<'_> {
    /// Whether a server had the file.
    fn fetch(&mut self, module: &Path, id: &[u8]) -> Result<bool, FetchError> {
        let Some(name) = hex(id) else { return Ok(false) };
        let path = cached_path(id).ok_or_else(|| io::Error::other("there is no home folder"))?;
        if cache::is_settled(&path, id) {
            return Ok(false);
        }
        let mut failure = None;
        for (server, given_up) in &mut self.servers {
            // The address may hold a password.
            let shown = server.rsplit('@').next().unwrap_or_default().to_owned();
            if let Some(reason) = given_up.clone() {
                failure.get_or_insert(FetchError::Unreachable { server: shown, reason });
                continue;
            }
            let (url, mut file) =
                (format!("{server}/buildid/{name}/debuginfo"), cache::draft(&path)?);
            let mut progress =
                |bytes, total_bytes| (self.progress)(FetchProgress { module, bytes, total_bytes });
            let error = match self.client.download(url, &shown, file.as_file_mut(), &mut progress) {
                Ok(false) => continue,
                Ok(true) if Elf::map(file.as_file()).is_ok_and(|elf| elf.has_id(id)) => {
                    file.as_file().sync_all()?;
                    file.persist(&path).map_err(|error| error.error)?;
                    FETCHES.fetch_add(1, Ordering::Relaxed);
                    return Ok(true);
                }
                Ok(true) => FetchError::WrongFile(shown),
                Err(error @ (FetchError::Cancelled | FetchError::Cache(_))) => return Err(error),
                Err(error) => error,
            };
            if let FetchError::Unreachable { reason, .. } = &error {
                *given_up = Some(reason.clone());
            }
            failure.get_or_insert(error);
        }
        match failure {
            Some(error) => Err(error),
            None => Ok(cache::note_miss(&path).map(|()| false)?),
        }
    }
}

/// A setting that is a number. As for other clients, 0 leaves the choice to the client.
fn setting(name: &str) -> Option<u64> {
    env::var(name).ok()?.trim().parse().ok().filter(|number| *number != 0)
}

fn seconds(name: &str, default: u64) -> Duration {
    Duration::from_secs(setting(name).unwrap_or(default).min(u32::MAX.into()))
}
