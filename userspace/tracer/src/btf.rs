//! Where this kernel keeps a task's ids, from its own type information.

use std::ffi::CStr;

use acctrace_abi::KernelOffsets;

const KERNEL_TYPES: &str = "/sys/kernel/btf/vmlinux";
const STRUCT: u32 = 4;
/// With the flag for bit fields, a member's offset has only these bits.
const OFFSET_BITS: u32 = 0xff_ffff;

pub(crate) fn kernel_offsets() -> Option<KernelOffsets> {
    let bytes = std::fs::read(KERNEL_TYPES).ok()?;
    let types = Types::parse(&bytes)?;
    Some(KernelOffsets {
        task_thread_pid: types.offset("task_struct", "thread_pid")?,
        task_group_leader: types.offset("task_struct", "group_leader")?,
        pid_level: types.offset("pid", "level")?,
        pid_numbers: types.offset("pid", "numbers")?,
        upid_namespace: types.offset("upid", "ns")?,
        namespace_inode: types.offset("pid_namespace", "ns")?
            + types.offset("ns_common", "inum")?,
    })
}

struct Types<'a> {
    words: Vec<u32>,
    names: &'a [u8],
}

impl<'a> Types<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let words = |bytes: &[u8]| {
            bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect::<Vec<_>>()
        };
        let [_, header, types_at, types_length, names_at, _] = words(bytes.get(..24)?)[..] else {
            return None;
        };
        let from = |offset: u32| bytes.get(header as usize + offset as usize..);
        Some(Self {
            words: words(from(types_at)?.get(..types_length as usize)?),
            names: from(names_at)?,
        })
    }

    fn is_named(&self, offset: u32, name: &str) -> bool {
        let text = self
            .names
            .get(offset as usize..)
            .and_then(|rest| CStr::from_bytes_until_nul(rest).ok());
        text.is_some_and(|text| text.to_bytes() == name.as_bytes())
    }

    fn offset(&self, structure: &str, member: &str) -> Option<u32> {
        let mut rest = &self.words[..];
        loop {
            let ([name, info, _], following) = rest.split_first_chunk()?;
            let (kind, count) = (info >> 24 & 0x1f, (info & 0xffff) as usize);
            let length = match kind {
                1 | 14 | 17 => 1,
                3 => 3,
                4 | 5 | 15 | 19 => 3 * count,
                6 | 13 => 2 * count,
                _ => 0,
            };
            let (details, after) = following.split_at_checked(length)?;
            if kind == STRUCT && self.is_named(*name, structure) {
                let mut members = details.as_chunks().0.iter();
                let [_, _, bits] = members.find(|[name, _, _]| self.is_named(*name, member))?;
                return Some((bits & OFFSET_BITS) / 8);
            }
            rest = after;
        }
    }
}
