//! The user behind sudo.

use std::env;

use nix::unistd::{Gid, Uid};

/// Whoever has run this through sudo.
pub fn invoking_user() -> Option<(Uid, Gid)> {
    let id = |name| env::var(name).ok()?.parse().ok();
    let uid = id("SUDO_UID").filter(|uid| *uid != 0 && Uid::effective().is_root())?;
    Some((Uid::from_raw(uid), Gid::from_raw(id("SUDO_GID")?)))
}
