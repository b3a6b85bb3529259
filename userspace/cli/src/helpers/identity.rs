//! The user, groups and capabilities of a target.

use acctrace_symbols::Status;
use anyhow::{Context as _, anyhow};
use nix::{
    errno::Errno,
    sys::prctl,
    unistd::{Gid, Uid, getgroups, setgroups, setresgid, setresuid},
};

use super::{sys, whereabouts::Thread};

pub(super) struct Identity {
    user: Uid,
    group: Gid,
    groups: Vec<Gid>,
    capabilities: u64,
    bounding: u64,
    is_ours: bool,
}

impl Identity {
    /// The effective ids: a saved one that the target has set aside is not handed on.
    pub(super) fn of(thread: Thread) -> anyhow::Result<Self> {
        let read = |status: Status| {
            let ids = |name| -> Option<Vec<u32>> {
                status.field(name)?.split_whitespace().map(|id| id.parse().ok()).collect()
            };
            let user = Uid::from_raw(*ids("Uid")?.get(1)?);
            Some(Self {
                user,
                group: Gid::from_raw(*ids("Gid")?.get(1)?),
                groups: ids("Groups")?.into_iter().map(Gid::from_raw).collect(),
                capabilities: status.mask("CapEff")?,
                bounding: status.mask("CapBnd")?,
                is_ours: user == Uid::effective() && !user.is_root(),
            })
        };
        thread.status().ok().and_then(read).context("cannot read the process's credentials")
    }

    /// Keeps our capabilities, which entering a namespace takes.
    pub(super) fn take_ids(&self) -> anyhow::Result<()> {
        let Self { user, group, .. } = *self;
        let take = || {
            let had = sys::permitted_capabilities()?;
            prctl::set_keepcaps(true)?;
            let groups = if getgroups()? == self.groups { Ok(()) } else { setgroups(&self.groups) };
            match groups.and_then(|()| setresgid(group, group, group)) {
                // A user may have other groups in another session, and cannot change them.
                Err(Errno::EPERM) if self.is_ours => {}
                other => other?,
            }
            setresuid(user, user, user)?;
            prctl::set_keepcaps(false)?;
            sys::set_capabilities(had, 0)
        };
        take().map_err(|error| anyhow!("cannot become user {user}: {error}; run acctrace as root"))
    }

    /// In the target's user namespace, where they mean the same as the target's.
    pub(super) fn take_capabilities(&self) -> anyhow::Result<()> {
        let take = || {
            // That takes a capability. Without it, no_new_privs does the same.
            bits(!self.bounding).for_each(sys::drop_from_bounding_set);
            let kept = self.capabilities & sys::permitted_capabilities()?;
            // Only ambient ones outlast the exec of a user other than root.
            let handed_on = if Uid::effective().is_root() { 0 } else { kept & self.bounding };
            sys::set_capabilities(kept, handed_on)?;
            bits(handed_on).for_each(sys::raise_ambient);
            nix::Result::Ok(())
        };
        take().map_err(|error| anyhow!("cannot give up capabilities: {error}"))
    }
}

fn bits(set: u64) -> impl Iterator<Item = u64> {
    (0..64).filter(move |bit| set >> bit & 1 != 0)
}
