//! The device's process. Like a GPU, it works on while the program is stopped.

use std::{
    hash::{BuildHasher as _, RandomState},
    io::{self, BufReader, Write as _},
    os::unix::net::{UnixListener, UnixStream},
    sync::mpsc::{self, Sender},
    thread,
};

use crate::{
    ffi::is_same_user,
    machine::Machine,
    port::{self, Call},
};

/// Between two looks at the calls.
const TICKS: u32 = 1000;
const MAX_CLIENTS: usize = 1024;

enum Message {
    Call { client: u64, call: Call, reply: Sender<Vec<u8>> },
    Left { client: u64 },
    ProgramEnded,
}

/// Writes its port's number to standard output, and runs until standard input ends.
pub fn run(units: u32, lanes_per_unit: u32) -> io::Result<()> {
    let mut machine = Machine::new(units, lanes_per_unit).map_err(io::Error::other)?;
    let number = RandomState::new().hash_one(0) | 1;
    let listener = UnixListener::bind_addr(&port::address(number)?)?;
    let (send, messages) = mpsc::channel();
    let send_end = send.clone();
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = send_end.send(Message::ProgramEnded);
    });
    thread::spawn(move || accept(&listener, &send));
    io::stdout().write_all(&number.to_le_bytes()).and_then(|()| io::stdout().flush())?;

    let mut waiting = Vec::new();
    loop {
        match if machine.is_running() { messages.try_recv().ok() } else { messages.recv().ok() } {
            Some(Message::Call { client, call, reply }) => waiting.push((client, call, reply)),
            Some(Message::Left { client }) => machine.detach(client),
            Some(Message::ProgramEnded) => return Ok(()),
            None => (0..TICKS).for_each(|_| machine.tick()),
        }
        // The newest first: it may be what the others wait for.
        for index in (0..waiting.len()).rev() {
            let (client, call, _) = &waiting[index];
            if let Some(answer) = machine.answer(*client, call) {
                let _ = waiting.remove(index).2.send(answer);
            }
        }
    }
}

/// A thread for each client, so that one that is stopped in mid-call holds up nobody.
fn accept(listener: &UnixListener, send: &Sender<Message>) {
    let mut threads: Vec<thread::JoinHandle<()>> = Vec::new();
    for (client, socket) in (0..).zip(listener.incoming().flatten().filter(is_same_user)) {
        threads.retain(|thread| !thread.is_finished());
        let send = send.clone();
        let attend = move || {
            while relay(client, &socket, &send).is_some() {}
            let _ = send.send(Message::Left { client });
        };
        if threads.len() < MAX_CLIENTS {
            threads.extend(thread::Builder::new().spawn(attend));
        }
    }
}

fn relay(client: u64, mut socket: &UnixStream, send: &Sender<Message>) -> Option<()> {
    let call = rmp_serde::from_read(BufReader::new(socket)).ok()?;
    let (reply, answer) = mpsc::channel();
    send.send(Message::Call { client, call, reply }).ok()?;
    socket.write_all(&answer.recv().ok()?).ok()
}
