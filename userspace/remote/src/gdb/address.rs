//! Where a target is served.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    str::FromStr,
};

use acctrace_model::text::safe_path;

use super::ServeError;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Unix(PathBuf),
    Tcp(SocketAddr),
}

impl FromStr for Address {
    type Err = ServeError;

    fn from_str(text: &str) -> Result<Self, ServeError> {
        let refused = || ServeError::Address(text.into());
        let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
        if port.bytes().all(|byte| byte.is_ascii_digit()) {
            let port = port.parse().map_err(|_| refused())?;
            return Ok(Self::Tcp((Ipv4Addr::LOCALHOST, port).into()));
        }
        if !text.contains('/') && text.contains([':', '.']) && !text.ends_with(".sock") {
            return text.parse().map(Self::Tcp).map_err(|_| refused());
        }
        // It goes into command files, which have no one way to quote.
        let path = std::path::absolute(text).map_err(|_| refused())?;
        let is_fit = path.to_str().is_some_and(is_plain_path);
        is_fit.then_some(Self::Unix(path)).ok_or(ServeError::Path(text.into()))
    }
}

pub(super) fn is_plain_path(path: &str) -> bool {
    path.chars().all(|each| each.is_alphanumeric() || "/._-+@,=".contains(each))
}

impl Address {
    /// The device's, given the host's. Port 0 leaves both to the system.
    pub(super) fn beside(&self) -> Option<Self> {
        Some(match self {
            Self::Unix(path) => Self::Unix(path.with_added_extension("device")),
            Self::Tcp(address) if address.port() == 0 => self.clone(),
            Self::Tcp(address) => Self::Tcp((address.ip(), address.port().checked_add(1)?).into()),
        })
    }

    pub(super) fn is_local(&self) -> bool {
        !matches!(self, Self::Tcp(address) if !address.ip().to_canonical().is_loopback())
    }

    /// As lldb writes it.
    pub(super) fn url(&self) -> String {
        match self {
            Self::Unix(_) => format!("unix-connect://{self}"),
            Self::Tcp(_) => format!("connect://{self}"),
        }
    }
}

/// As gdb writes it.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(path) => safe_path(path).fmt(f),
            Self::Tcp(address) => address.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_port_is_on_loopback() {
        for (text, shown, is_local) in [
            ("1234", "127.0.0.1:1234", true),
            (":1234", "127.0.0.1:1234", true),
            ("localhost:0", "127.0.0.1:0", true),
            ("[::1]:9", "[::1]:9", true),
            ("0.0.0.0:9", "0.0.0.0:9", false),
            ("/run/a.b", "/run/a.b", true),
        ] {
            let address: Address = text.parse().unwrap();
            assert_eq!((&*address.to_string(), address.is_local()), (shown, is_local));
        }
        for text in ["", ":", "70000", "example.com:1", "127.0.0.1", "/a b", "/a\nquit"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
        assert_eq!("65535".parse::<Address>().unwrap().beside(), None);
    }
}
