//! A GDB-remote session over a core, on the server's own private socket. Each line of an input is
//! framed as a packet, unless it begins as framing does.

use std::{
    io::{Read as _, Write as _},
    net::Shutdown,
    os::unix::net::UnixStream,
    thread,
};

use acctrace_debugger::HaltCause;
use acctrace_remote::{
    Server as _, Wish,
    gdb::{Address, GdbServer, Options},
};

use crate::{Form, Target, prompt::WRITING_COMMAND, subject::Subject};

pub const GDB_REMOTE: Target = Target { form: Form::Text, seeds, run };

const SESSIONS: [&str; 6] = [
    "qSupported:multiprocess+;error-message+ ? qfThreadInfo qsThreadInfo Hgp0.0 Hc-1 T1 qAttached g p10",
    "qXfer:features:read:target.xml:0,100 qXfer:features:read::100,fff qXfer:threads:read::0,fff \
     qXfer:libraries-svr4:read::0,fff qXfer:auxv:read::0,100 qXfer:exec-file:read::0,100",
    "m555555554000,40 x555555554000,8 M555555558000,2:abcd X555555558000,1:a P0=0100000000000000 \
     Z0,555555555200,1 z0,555555555200,1 Z2,555555558000,4 vCont? vCont;s:1;c C0b D",
    "QStartNoAckMode QThreadSuffixSupported QEnableErrorStrings qHostInfo qProcessInfo jThreadsInfo \
     qThreadStopInfo1 p3;thread:1; qMemoryRegionInfo:555555554000 jAcceleratorPluginInitialize \
     jAcceleratorPluginBreakpointHit:{\"plugin_name\":\"acctrace\"} \
     jAcceleratorPluginGetDynamicLoaderLibraryInfo:{\"full\":true} k",
    "vFile:setfs:0 vFile:open:2f43,0,1c0 vFile:pread:1,40,0 vFile:fstat:1 vFile:close:1",
    "qRcmd,6274 qRcmd,696e666f2073746f70 + $g#00 - \x03 $m0,1}]#00 $qC#b4",
];

fn seeds() -> Vec<Vec<u8>> {
    SESSIONS.map(|packets| packets.replace(' ', "\n").into()).into()
}

fn checksum(contents: &[u8]) -> String {
    format!("{:02x}", contents.iter().fold(0_u8, |sum, byte| sum.wrapping_add(*byte)))
}

/// Without its escapes, and in one case, the stream shows any `monitor` command.
fn would_write(stream: &[u8]) -> bool {
    let (mut bytes, mut plain) = (stream.iter(), String::new());
    while let Some(byte) = bytes.next() {
        let byte = if *byte == b'}' { bytes.next().map_or(0, |it| it ^ 0x20) } else { *byte };
        plain.push(byte.to_ascii_lowercase().into());
    }
    plain.contains(&hex::encode(WRITING_COMMAND))
}

/// The contents of the server's packets, whose framing is checked.
pub fn gdb_answers(input: &[u8]) -> Vec<Vec<u8>> {
    // Only a connection that begins with a sound packet is served.
    let mut stream = b"$qC#b4".to_vec();
    for line in input.split(|byte| *byte == b'\n') {
        stream.extend(match line {
            [b'$' | b'+' | b'-' | 3, ..] => line.into(),
            _ => [b"$", line, b"#", checksum(line).as_bytes()].concat(),
        });
    }
    let said = if would_write(&stream) { Vec::new() } else { converse(&stream) };
    let unframe = |packet: &[u8]| {
        let (contents, end) = packet.split_at(packet.iter().position(|it| *it == b'#').unwrap());
        assert_eq!(&end[1..3], checksum(contents).as_bytes());
        assert!(end[3..].iter().all(|byte| b"+-".contains(byte)));
        contents.to_vec()
    };
    said.split(|byte| *byte == b'$').skip(2).map(unframe).collect()
}

fn converse(stream: &[u8]) -> Vec<u8> {
    let mut session = Subject::C.session();
    let mut server = GdbServer::bind(Options::default(), |warning| panic!("{warning}")).unwrap();
    let Address::Unix(socket) = &server.invitation().host else { panic!("it is not private") };
    let (client, messages) = (UnixStream::connect(socket).unwrap(), server.messages());
    server.on_stop(&mut session, Some(HaltCause::Attach));
    let mut said = Vec::new();
    thread::scope(|scope| {
        // The server may leave at any packet.
        scope.spawn(|| (&client).write_all(stream).and_then(|()| client.shutdown(Shutdown::Write)));
        scope.spawn(|| (&client).read_to_end(&mut said));
        let mut wishes = messages.iter().map(|message| server.on_message(&mut session, message));
        wishes.find(|wish| matches!(wish, Some(Wish::Detach(_))));
        drop(server);
        // Its threads end once their messages are taken.
        messages.iter().for_each(drop);
    });
    said
}

fn run(input: &[u8]) -> bool {
    gdb_answers(input).iter().any(|answer| !answer.is_empty() && !answer.starts_with(b"E"))
}
