//! sd_notify(3).

use std::{
    env,
    os::{
        linux::net::SocketAddrExt as _,
        unix::net::{SocketAddr, UnixDatagram},
    },
    time::Duration,
};

/// It does nothing unless systemd has started the daemon.
pub(in crate::daemon) fn notify(state: &str) -> Option<()> {
    let name = env::var("NOTIFY_SOCKET").ok()?;
    let address = match name.strip_prefix('@') {
        Some(name) => SocketAddr::from_abstract_name(name),
        None => SocketAddr::from_pathname(name),
    };
    let socket = UnixDatagram::unbound().ok()?;
    socket.set_nonblocking(true).ok()?;
    socket.send_to_addr(state.as_bytes(), &address.ok()?).ok().map(drop)
}

/// How often the watchdog is to hear from a healthy daemon.
pub(in crate::daemon) fn watchdog_period() -> Option<Duration> {
    let limit = Duration::from_micros(env::var("WATCHDOG_USEC").ok()?.parse().ok()?);
    Some(limit / 3).filter(|period| !period.is_zero())
}
