//! The helper's side: answers requests until acctrace goes.

use std::{
    io::{self, BufReader},
    os::{fd::AsFd as _, unix::net::UnixStream},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use acctrace_model::sync::lock;
use serde::Serialize;

use crate::{
    Greeting, Helper, Host, Outcome, Process, Request, VERSION, Waker, abilities::abilities_of,
    messages::Said, wire,
};

/// A helper's `main`. Its standard input is the socket. With no process, only the abilities are
/// wanted; `start` should leave all that is slow or may fail to the requests that need it.
pub fn serve(start: impl FnOnce(Host, Option<Process>) -> Box<dyn Helper>) -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr().or(Err(io::Error::other("acctrace starts this program by itself")))?;
    let (mut reader, (read, lines)) =
        (BufReader::new(socket.try_clone()?), crossbeam_channel::bounded(1));
    thread::Builder::new().name("requests".into()).spawn(move || {
        while wire::receive(&mut reader).is_ok_and(|line| read.send(line).is_ok()) {}
    })?;
    let host = Host { waker: Waker(Arc::new(Mutex::new(socket))), lines, deadline: Arc::default() };
    let hello = host.next_line().and_then(|line| serde_json::from_slice(&line).ok());
    let Some(Request::Hello { process, .. }) = hello else {
        return Err(io::Error::other("the first request is not 'hello'"));
    };
    let mut serving = Serving { helper: start(host.clone(), process), host };
    let helper = &mut *serving.helper;
    let (mock, limits) = (helper.is_mock(), helper.limits());
    let greeting = Greeting { protocol: VERSION, abilities: abilities_of(helper), mock, limits };
    serving.host.waker.send(&Said::Reply(greeting));
    while let Some(line) = serving.host.next_line() {
        let request = serde_json::from_slice(&line).map_err(|error| error.to_string());
        if let Err(reason) = request.and_then(|request| serving.answer(request)) {
            serving.host.waker.send(&Said::<()>::Error(reason));
        }
    }
    Ok(())
}

struct Serving {
    helper: Box<dyn Helper>,
    host: Host,
}

/// After a panic too.
impl Drop for Serving {
    fn drop(&mut self) {
        self.helper.detach();
    }
}

fn able<T>(ability: Option<T>) -> Outcome<T> {
    ability.ok_or_else(|| "this back end cannot do that; see 'acctrace doctor'".into())
}

fn reply(host: &Host, value: impl Serialize) {
    host.waker.send(&Said::Reply(value));
}

impl Serving {
    fn answer(&mut self, request: Request) -> Outcome<()> {
        use Request::*;
        let Self { helper, host } = self;
        match request {
            Hello { .. } => return Err("'hello' comes only once".into()),
            Limit { milliseconds } => {
                let after = |limit| Instant::now().checked_add(Duration::from_millis(limit));
                *lock(&host.deadline) = milliseconds.and_then(after);
                reply(host, ())
            }
            Buffer { launch, pointer } => {
                reply(host, able(helper.buffers())?.buffer(&launch, pointer)?)
            }
            ReadBuffer { launch, pointer, part } => {
                reply(host, able(helper.buffers())?.read_buffer(&launch, pointer, part)?)
            }
            Release => done(host, able(helper.buffers())?.release())?,
            Attach { launch } => reply(host, able(helper.inspect())?.attach(launch.as_ref())?),
            CodeObjects => reply(host, able(helper.inspect())?.code_objects()?),
            Image { id, part } => reply(host, able(helper.inspect())?.image(id, part)?),
            Residents => reply(host, able(helper.inspect())?.residents()?),
            LastStop => reply(host, able(helper.inspect())?.last_stop()?),
            Frames { lane } => reply(host, able(helper.inspect())?.frames(lane)?),
            Registers { lane } => reply(host, able(helper.inspect())?.registers(lane)?),
            Read { lane, address, length } => {
                reply(host, able(helper.inspect())?.read(lane, address, length)?)
            }
            Poll => reply(host, able(helper.control())?.poll()?),
            Trapped(trap) => reply(host, able(helper.control())?.trapped(trap)?),
            Instructions { range, limit } => {
                reply(host, able(helper.disassemble())?.instructions(range, limit)?)
            }
            SaveCore { with_memory } => reply(host, able(helper.save())?.save_core(with_memory)?),
            Prepare => done(host, able(helper.lifecycle())?.prepare())?,
            Leave => done(host, able(helper.lifecycle())?.leave())?,
            Suspend => done(host, able(helper.control())?.suspend())?,
            Resume(how) => done(host, able(helper.control())?.resume(how))?,
            Enter { launch } => done(host, able(helper.control())?.enter(launch.as_ref()))?,
            SetTraps(traps) => done(host, able(helper.control())?.set_traps(traps))?,
            Write { lane, address, bytes } => {
                done(host, able(helper.change())?.write(lane, address, &bytes.0))?
            }
            WriteRegister { lane, name, value } => {
                done(host, able(helper.change())?.write_register(lane, &name, value))?
            }
        }
        Ok(())
    }
}

fn done(host: &Host, outcome: Outcome<()>) -> Outcome<()> {
    outcome.map(|()| reply(host, ()))
}
