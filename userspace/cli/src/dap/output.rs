//! Passes on what acctrace and its command print. They print to files: a pipe would kill a command
//! that outlives acctrace, and stop one whose editor does not read.

use std::{fs::File, io, os::unix::fs::FileExt as _, sync::Mutex, thread, time::Duration};

use acctrace_model::sync::lock;
use acctrace_remote::dap::Outlet;
use nix::{
    fcntl::{FallocateFlags, FcntlArg, OFlag, fallocate, fcntl},
    unistd::{dup2_stderr, dup2_stdout},
};

const POLL_PERIOD: Duration = Duration::from_millis(20);
const CHUNK_BYTES: usize = 64 << 10;

static FORWARDED: Mutex<Option<(Captured, Outlet)>> = Mutex::new(None);

pub(super) struct Captured([Stream; 2]);

struct Stream {
    category: &'static str,
    file: File,
    offset: u64,
}

impl Captured {
    pub(super) fn begin() -> io::Result<Self> {
        let stream = |category| {
            let file = tempfile::tempfile()?;
            fcntl(&file, FcntlArg::F_SETFL(OFlag::O_APPEND))?;
            io::Result::Ok(Stream { category, file, offset: 0 })
        };
        let streams = [stream("stdout")?, stream("stderr")?];
        dup2_stdout(&streams[0].file).and(dup2_stderr(&streams[1].file))?;
        Ok(Self(streams))
    }

    pub(super) fn forward(self, outlet: Outlet) -> io::Result<()> {
        *lock(&FORWARDED) = Some((self, outlet));
        let forward = || loop {
            flush_output();
            thread::sleep(POLL_PERIOD);
        };
        thread::Builder::new().name("output".into()).spawn::<_, ()>(forward).map(drop)
    }
}

/// Sends all that has been printed so far. It does nothing unless an editor is served.
pub(crate) fn flush_output() {
    if let Some((Captured(streams), outlet)) = &mut *lock(&FORWARDED) {
        streams.iter_mut().for_each(|stream| stream.send(outlet));
    }
}

impl Stream {
    fn send(&mut self, outlet: &Outlet) {
        let Ok(end) = self.file.metadata().map(|about| about.len()) else { return };
        // Opening /dev/stdout anew empties it.
        self.offset *= u64::from(end >= self.offset);
        while self.offset < end {
            let mut bytes = vec![0; CHUNK_BYTES];
            let read = self.file.read_at(&mut bytes, self.offset).unwrap_or(0);
            let whole = match str::from_utf8(&bytes[..read]) {
                Err(cut) if cut.error_len().is_none() => cut.valid_up_to(),
                _ => read,
            };
            if whole == 0 {
                return;
            }
            outlet.output(self.category, &String::from_utf8_lossy(&bytes[..whole]));
            self.offset += whole as u64;
            let release =
                FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
            let _ = fallocate(&self.file, release, 0, self.offset as i64);
        }
    }
}
