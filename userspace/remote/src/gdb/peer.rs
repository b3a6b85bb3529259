//! Who owns the other end of a TCP connection within this host.

use std::{
    fs,
    io::ErrorKind,
    net::{IpAddr, SocketAddr, UdpSocket},
};

const ESTABLISHED: &str = "01";
/// A row can be missed while others come and go.
const TRIES: usize = 3;

pub(super) fn user_of(theirs: SocketAddr, ours: SocketAddr) -> Option<u32> {
    ["/proc/net/tcp", "/proc/net/tcp6"].repeat(TRIES).into_iter().find_map(|table| {
        fs::read_to_string(table).ok()?.lines().find_map(|row| owner(row, theirs, ours))
    })
}

/// Whether this host could not have sent from there.
pub(super) fn is_elsewhere(mut theirs: SocketAddr) -> bool {
    theirs.set_port(0);
    UdpSocket::bind(theirs).is_err_and(|error| error.kind() == ErrorKind::AddrNotAvailable)
}

fn owner(row: &str, theirs: SocketAddr, ours: SocketAddr) -> Option<u32> {
    let fields = Vec::from_iter(row.split_whitespace());
    let [_, local, remote, state, _, _, _, user, _, inode, ..] = fields[..] else { return None };
    let is = |text, wanted: SocketAddr| {
        endpoint(text) == Some((wanted.ip().to_canonical(), wanted.port()))
    };
    // A socket that has been closed is listed as root's.
    let is_open = state == ESTABLISHED && inode != "0";
    (is_open && is(local, theirs) && is(remote, ours)).then(|| user.parse().ok())?
}

/// The address is written as 32-bit words in the processor's order.
fn endpoint(text: &str) -> Option<(IpAddr, u16)> {
    let (address, port) = text.split_once(':')?;
    let mut bytes = hex::decode(address).ok()?;
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    let short = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    let address = short.or(<[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()?;
    Some((address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_peer_is_known_only_while_it_is_open() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let ours = listener.local_addr().unwrap();
        let client = TcpStream::connect(ours).unwrap();
        let (_stream, theirs) = listener.accept().unwrap();
        assert_eq!(user_of(theirs, ours), Some(nix::unistd::geteuid().as_raw()));
        drop(client);
        assert_eq!(user_of(theirs, ours), None);
        assert!(!is_elsewhere(theirs));
    }
}
