//! The protocol's framing, and the three kinds of message.

use std::{
    fs::File,
    io::{self, BufRead, Read as _, Write as _},
    os::fd::AsFd as _,
    sync::{Arc, Mutex, MutexGuard},
};

use acctrace_model::sync::lock;
use nix::{
    libc::PIPE_BUF,
    poll::{PollFd, PollFlags, poll},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

const MAX_MESSAGE_BYTES: u64 = 4 << 20;
const WRITE_PATIENCE_MS: u16 = 10_000;
const MAX_HEADER_BYTES: u64 = 4 << 10;
const LONG_HEADER: &str =
    "a message's header has more than 4 KiB; an editor must start 'acctrace dap'";

#[derive(Debug, Deserialize)]
pub(crate) struct Request {
    seq: i64,
    pub(super) command: String,
    #[serde(default)]
    arguments: Value,
}

impl Request {
    pub(super) fn arguments<T: DeserializeOwned>(&self) -> Result<T, String> {
        let given = if self.arguments.is_null() { &json!({}) } else { &self.arguments };
        T::deserialize(given)
            .map_err(|error| format!("the arguments of '{}' are wrong: {error}", self.command))
    }
}

/// The inner error is about a message that was passed over. After the outer one, no more can be found.
pub(super) fn read(source: &mut impl BufRead) -> io::Result<Result<Request, String>> {
    let (mut header, mut length) = (source.take(MAX_HEADER_BYTES), None);
    loop {
        let mut line = String::new();
        match (header.read_line(&mut line)?, line.trim().split_once(':')) {
            (0, _) if header.limit() > 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            _ if !line.ends_with('\n') && header.limit() == 0 => {
                return Err(io::Error::other(LONG_HEADER));
            }
            (_, Some((name, value))) if name.eq_ignore_ascii_case("Content-Length") => {
                length = value.trim().parse::<u64>().ok()
            }
            (_, Some(_)) => {}
            (_, None) => break,
        }
    }
    let length = length.ok_or(io::Error::other(
        "a message has no Content-Length; an editor must start 'acctrace dap'",
    ))?;
    if length > MAX_MESSAGE_BYTES {
        io::copy(&mut source.take(length), &mut io::sink())?;
        return Ok(Err("a message of more than 4 MiB is passed over; send it in parts".into()));
    }
    let mut body = vec![0; length as usize];
    source.read_exact(&mut body)?;
    Ok(serde_json::from_slice(&body).map_err(|error| format!("a message is no request: {error}")))
}

/// The way to the editor. Clones share it.
#[derive(Clone)]
pub struct Outlet(Arc<Mutex<Line>>);

struct Line {
    /// `None` once the editor has stopped reading.
    file: Option<File>,
    sent: u64,
    on_stall: Option<Box<dyn FnOnce() + Send>>,
}

/// A chunk does not wait, once the pipe has any room.
fn write_within_patience(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    bytes.chunks(PIPE_BUF).try_for_each(|chunk| {
        match poll(&mut [PollFd::new(file.as_fd(), PollFlags::POLLOUT)], WRITE_PATIENCE_MS) {
            Ok(0) => Err(io::ErrorKind::TimedOut.into()),
            _ => file.write_all(chunk),
        }
    })
}

impl Outlet {
    pub(super) fn new(file: File) -> Self {
        Self(Arc::new(Mutex::new(Line { file: Some(file), sent: 0, on_stall: None })))
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        lock(&self.0)
    }

    pub(super) fn on_stall(&self, action: impl FnOnce() + Send + 'static) {
        self.line().on_stall = Some(Box::new(action));
    }

    fn send(&self, mut message: Value) {
        let line = &mut *self.line();
        line.sent += 1;
        message["seq"] = line.sent.into();
        drop_nulls(&mut message);
        let body = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        if line
            .file
            .take_if(|file| write_within_patience(file, framed.as_bytes()).is_err())
            .is_some()
        {
            // The receiver may be this very thread.
            line.on_stall.take().map(std::thread::spawn);
        }
    }

    pub(super) fn respond(&self, request: &Request, result: Result<Value, String>) {
        let mut response = json!({
            "type": "response",
            "request_seq": request.seq,
            "command": request.command,
            "success": result.is_ok(),
        });
        match result {
            Ok(body) => response["body"] = body,
            Err(error) => {
                // Braces in the format would name a variable.
                response["body"] =
                    json!({"error": {"id": 1, "format": "{text}", "variables": {"text": error}}});
                response["message"] = error.into();
            }
        }
        self.send(response);
    }

    pub(super) fn event(&self, name: &str, body: Value) {
        self.send(json!({"type": "event", "event": name, "body": body}));
    }

    /// `category` is `stdout`, `stderr`, `console` or `important`.
    pub fn output(&self, category: &str, text: &str) {
        self.event("output", json!({"category": category, "output": text}));
    }
}

/// The protocol leaves out what is not there.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_message_is_passed_over() {
        let framed = |body: &str| format!("X: y\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        let long = " ".repeat(MAX_MESSAGE_BYTES as usize + 1);
        let stream =
            ["[", &long, r#"{"seq":1,"command":"threads"}"#].map(framed).concat() + "hello\n";
        let mut stream = stream.as_bytes();
        assert!(read(&mut stream).unwrap().unwrap_err().contains("no request"));
        assert!(read(&mut stream).unwrap().unwrap_err().contains("4 MiB"));
        assert_eq!(read(&mut stream).unwrap().unwrap().command, "threads");
        assert!(read(&mut stream).unwrap_err().to_string().contains("Content-Length"));
    }
}
