//! One download, on a thread of its own, so that a silent server cannot keep it from being cancelled.

use std::{
    fs::File,
    io::{Read as _, Write as _},
    ops::ControlFlow,
    sync::mpsc::{self, RecvTimeoutError, SyncSender},
    thread,
    time::{Duration, Instant},
};

use ureq::{
    Agent,
    tls::{Certificate, TlsConfig},
};

use super::{FetchError, seconds, setting};

const MAX_BYTES: u64 = 4 << 30;
const MAX_SECONDS: u64 = 1800;
const MAX_SILENT_SECONDS: u64 = 90;
const PIECE_BYTES: usize = 64 << 10;
const TICK: Duration = Duration::from_millis(50);

pub(super) struct Client {
    agent: Agent,
    max_bytes: u64,
    max_silence: Duration,
}

enum News {
    Length(Option<u64>),
    Piece(Vec<u8>),
    /// Whether the server had the file.
    End(Result<bool, ureq::Error>),
}

/// Trusts the host's certificates.
pub fn system_tls() -> TlsConfig {
    let trusted = rustls_native_certs::load_native_certs().certs;
    #[allow(deprecated, reason = "ring lacks post-quantum keys, but builds in seconds")]
    TlsConfig::builder()
        .root_certs(trusted.iter().map(|each| Certificate::from_der(each).to_owned()).into())
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into())
        .build()
}

impl Client {
    pub(super) fn new() -> Self {
        let max_silence = seconds("DEBUGINFOD_TIMEOUT", MAX_SILENT_SECONDS);
        let config = Agent::config_builder()
            .tls_config(system_tls())
            .user_agent(concat!("acctrace/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(max_silence))
            .timeout_recv_response(Some(max_silence))
            .timeout_recv_body(Some(seconds("DEBUGINFOD_MAXTIME", MAX_SECONDS)));
        let max_bytes = setting("DEBUGINFOD_MAXSIZE").unwrap_or(MAX_BYTES);
        Self { agent: config.build().into(), max_bytes, max_silence }
    }

    /// Whether the server had the file.
    pub(super) fn download(
        &self,
        url: String,
        server: &str,
        file: &mut File,
        progress: &mut dyn FnMut(u64, Option<u64>) -> ControlFlow<()>,
    ) -> Result<bool, FetchError> {
        let unreachable = |reason| FetchError::Unreachable { server: server.into(), reason };
        let undelivered = |reason| FetchError::Undelivered { server: server.into(), reason };
        if progress(0, None).is_break() {
            return Err(FetchError::Cancelled);
        }
        let (agent, (sender, news)) = (self.agent.clone(), mpsc::sync_channel(8));
        let work = move || sender.send(News::End(receive(&agent, &url, &sender)));
        let started = thread::Builder::new().name("debuginfod".into()).spawn(work);
        started.map_err(|error| undelivered(error.to_string()))?;
        let (mut bytes, mut length, mut heard) = (0, None, Instant::now());
        loop {
            match news.recv_timeout(TICK) {
                Ok(News::Length(stated)) => (length, heard) = (Some(stated), Instant::now()),
                Ok(News::Piece(piece)) => {
                    (bytes, heard) = (bytes + piece.len() as u64, Instant::now());
                    file.write_all(&piece)?;
                }
                Ok(News::End(Ok(found))) => return Ok(found),
                Ok(News::End(Err(error))) => {
                    let answered = length.is_some() || matches!(error, ureq::Error::StatusCode(_));
                    let reason = error.to_string();
                    return Err(if answered { undelivered(reason) } else { unreachable(reason) });
                }
                Err(RecvTimeoutError::Timeout) if heard.elapsed() < self.max_silence => {}
                Err(_) => return Err(unreachable("timeout".into())),
            }
            if bytes.max(length.flatten().unwrap_or(0)) > self.max_bytes {
                return Err(FetchError::TooLarge(self.max_bytes));
            }
            if progress(bytes, length.flatten()).is_break() {
                return Err(FetchError::Cancelled);
            }
        }
    }
}

fn receive(agent: &Agent, url: &str, news: &SyncSender<News>) -> Result<bool, ureq::Error> {
    let body = match agent.get(url).call() {
        Err(ureq::Error::StatusCode(404)) => return Ok(false),
        response => response?.into_body(),
    };
    let (mut next, mut body) = (News::Length(body.content_length()), body.into_reader());
    while news.send(next).is_ok() {
        let mut piece = vec![0; PIECE_BYTES];
        match body.read(&mut piece)? {
            0 => break,
            count => piece.truncate(count),
        }
        next = News::Piece(piece);
    }
    Ok(true)
}
