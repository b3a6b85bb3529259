//! A client that sends packets as they are written, and what it gets for bad ones.

use std::{
    io::{BufRead as _, BufReader, Read as _, Write as _},
    net::TcpStream,
};

use acctrace_tests::{Random, Workshop, wait_until};
use serde_json::Value;

use crate::{Served, busy_service};

pub(crate) struct Scripted(BufReader<TcpStream>);

impl Scripted {
    pub(crate) fn connect(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(40))).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    /// With no more acknowledgements, and errors in words.
    pub(crate) fn greeting(address: &str) -> (Self, String) {
        let mut client = Self::connect(address);
        assert_eq!(client.ask("QStartNoAckMode"), "OK");
        let features = client.ask("qSupported:error-message+");
        (client, features)
    }

    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub(crate) fn send(&mut self, packet: &str) {
        let packet = packet.replace('}', "}]");
        let sum = packet.bytes().fold(0, u8::wrapping_add);
        self.write(format!("${packet}#{sum:02x}"));
    }

    /// `None` once the connection is closed.
    pub(crate) fn receive(&mut self) -> Option<String> {
        let (mut packet, mut sum) = (Vec::new(), [0; 2]);
        self.0.skip_until(b'$').and_then(|_| self.0.read_until(b'#', &mut packet)).ok()?;
        self.0.read_exact(&mut sum).ok().and_then(|()| packet.pop())?;
        assert_eq!(
            format!("{:02x}", packet.iter().copied().fold(0, u8::wrapping_add)).as_bytes(),
            sum
        );
        let mut bytes = packet.into_iter();
        let plain = std::iter::from_fn(|| {
            bytes.next().map(|it| if it == b'}' { bytes.next().unwrap() ^ 0x20 } else { it })
        });
        Some(String::from_utf8_lossy(&Vec::from_iter(plain)).into())
    }

    /// What is meant for the console is passed over.
    pub(crate) fn ask(&mut self, packet: &str) -> String {
        self.send(packet);
        std::iter::from_fn(|| self.receive()).find(|it| it == "OK" || !it.starts_with('O')).unwrap()
    }

    pub(crate) fn json(&mut self, packet: &str) -> Value {
        let reply = self.ask(packet);
        serde_json::from_str(&reply).unwrap_or_else(|_| panic!("{packet}: {reply}"))
    }
}

#[test]
fn bad_packets_get_errors_and_change_nothing() {
    let workshop = Workshop::default();
    let service = busy_service(&workshop, "2");
    let served = Served::attached(&service, &["--serve", "0"]);
    let mut client = Scripted::connect(served.field("host"));
    assert_eq!(client.ask("qAttached"), "1");
    client.write("$qAttached#00");
    assert_eq!(client.0.fill_buf().unwrap(), b"-");
    client.write("-");
    assert_eq!(client.receive().unwrap(), "1");
    let (long, name) = ("m".repeat(1 << 20), "2f".to_owned() + &"61".repeat(9));
    for packet in [
        &long,
        "m",
        "m0,8",
        "mzz,1",
        "m1,2,3",
        "mffffffffffffffff,ffffffffffffffff",
        "M1,2:00",
        "X",
        "p9999",
        "P0=00",
        "Z0,1,1",
        "Z2,ffffffffffffffff,8",
        "Z2,1000,0",
        "Hx1",
        "T7fffffff",
        "vCont;q",
        "cff",
        "qRcmd,z",
        "qXfer:threads:read::x",
        "vFile:open:zz,0,0",
        "jAcceleratorPluginBreakpointHit:[",
        "vKill;1",
    ] {
        assert_eq!(client.ask(packet), "E01", "{packet:.40}");
    }
    assert_eq!(client.ask(&format!("vFile:open:{name},0,0")), "F-1,2");
    assert_eq!(client.ask(&format!("vFile:open:{name},601,1a4")), "F-1,1e");
    let (mut random, parts) =
        (Random(1), ["0", "1", "ffffffffffffffff", ",", ",", ":", ";", "é", "-1", "p"]);
    let names = [
        "m",
        "x",
        "p",
        "g",
        "T",
        "Hg",
        "z",
        "qXfer:auxv:read::",
        "vFile:pread:",
        "qMemoryRegionInfo:",
        "qThreadStopInfo",
        "é",
    ];
    for _ in 0..3000 {
        let name = names[random.below(names.len())];
        client.ask(
            &(0..random.below(7))
                .fold(name.into(), |text: String, _| text + parts[random.below(parts.len())]),
        );
    }
    assert!(client.ask("vCont;s:3fffff").starts_with(&format!("T00thread:{:x};", service.pid())));
    assert_eq!(client.ask("D"), "OK");
    served.assert_detached("requested");
    service.assert_unharmed();
}

#[test]
fn a_stop_ends_at_its_limit_whatever_the_client_does() {
    let workshop = Workshop::default();
    let mut service = busy_service(&workshop, "2");
    let served = Served::attached(&service, &["--serve", "0", "--max-stop", "1s"]);
    served.assert_detached("max_stop");
    service.assert_running();
    // This one asks for far more than the socket holds, and reads nothing.
    let served = Served::attached(&service, &["--serve", "0", "--max-stop", "2s"]);
    let (mut client, _) = Scripted::greeting(served.field("host"));
    (0..3000).for_each(|_| client.send("qXfer:features:read:target.xml:0,ffff"));
    wait_until("it is let go", || !service.is_traced());
    service.assert_unharmed();
}
