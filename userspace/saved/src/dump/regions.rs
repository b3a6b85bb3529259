//! The mappings of a live process, and which of their pages belong in a core.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, BufRead as _, BufReader},
    ops::Range,
};

use acctrace_symbols::{Mapping, MapsLine, Process};

use crate::{elf, memory::names_a_device};

/// The bits of `/proc/PID/coredump_filter`.
const PRIVATE_ANONYMOUS: u32 = 1;
const SHARED_ANONYMOUS: u32 = 1 << 1;
const PRIVATE_FILES: u32 = 1 << 2;
const SHARED_FILES: u32 = 1 << 3;
const ELF_HEADERS: u32 = 1 << 4;
const PRIVATE_HUGE: u32 = 1 << 5;
const SHARED_HUGE: u32 = 1 << 6;
const DEFAULT_FILTER: u32 = PRIVATE_ANONYMOUS | SHARED_ANONYMOUS | ELF_HEADERS | PRIVATE_HUGE;

/// Of a larger private mapping of a file, such as a model's weights, only changed pages are read.
const MAX_WHOLE_FILE_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub(super) struct Region {
    pub(super) range: Range<u64>,
    pub(super) flags: u32,
    pub(super) offset: u64,
    pub(super) inode: u64,
    pub(super) name: Vec<u8>,
    pub(super) has_swap: bool,
    /// Whether any page is in memory.
    pub(super) is_resident: bool,
    has_anonymous_pages: bool,
    is_shared: bool,
    is_huge: bool,
    /// The process or a driver has marked it as not to be read.
    is_forbidden: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Choice {
    Nothing,
    FirstPage,
    Whole,
    /// Those that the process has touched. The others are zeros.
    Touched,
    /// Those that the process has mapped in. To read another could allocate it.
    Resident,
    /// Those that differ from the file.
    Changed,
}

pub(super) fn regions(process: Process) -> io::Result<Vec<(Region, Choice)>> {
    let mut regions: Vec<Region> = Vec::new();
    for line in BufReader::new(File::open(process.entry("smaps"))?).split(b'\n') {
        let line = line?;
        match regions.last_mut() {
            Some(region) if line.first().is_some_and(u8::is_ascii_uppercase) => region.note(&line),
            _ => regions.push(Region::parse(&line).ok_or(io::ErrorKind::InvalidData)?),
        }
    }
    let filter = fs::read_to_string(process.entry("coredump_filter")).ok();
    let filter = filter.and_then(|text| u32::from_str_radix(text.trim(), 16).ok());
    let with_code: HashSet<_> =
        regions.iter().filter(|it| it.flags & elf::PF_X != 0).map(|it| it.inode).collect();
    let choose = |region: Region| {
        let choice = region.choice(filter.unwrap_or(DEFAULT_FILTER), &with_code);
        let is_refused = choice != Choice::Nothing && region.is_device(process);
        (region, if is_refused { Choice::Nothing } else { choice })
    };
    Ok(regions.into_iter().map(choose).collect())
}

impl Region {
    fn parse(line: &[u8]) -> Option<Self> {
        let MapsLine { range, permissions, offset, inode, name, .. } = MapsLine::parse(line)?;
        let flags = [('r', elf::PF_R), ('w', elf::PF_W), ('x', elf::PF_X)];
        Some(Self {
            range,
            flags: flags.iter().filter(|it| permissions.contains(it.0)).map(|it| it.1).sum(),
            is_shared: permissions.contains('s'),
            offset,
            inode,
            name: name.to_vec(),
            ..Self::default()
        })
    }

    fn note(&mut self, line: &[u8]) {
        let mut words = str::from_utf8(line).unwrap_or_default().split_ascii_whitespace();
        match words.next() {
            Some("Rss:" | "Private_Hugetlb:" | "Shared_Hugetlb:") => {
                self.is_resident |= words.next() != Some("0");
            }
            Some("Anonymous:") => self.has_anonymous_pages = words.next() != Some("0"),
            Some("Swap:") => self.has_swap = words.next() != Some("0"),
            Some("VmFlags:") => words.for_each(|flag| {
                self.is_huge |= flag == "ht";
                // VM_IO, VM_PFNMAP, VM_MIXEDMAP and VM_DONTDUMP.
                self.is_forbidden |= matches!(flag, "io" | "pf" | "mm" | "dd");
            }),
            _ => {}
        }
    }

    fn choice(&self, filter: u32, files_with_code: &HashSet<u64>) -> Choice {
        let wants = |kind: u32| filter & kind != 0;
        let if_wanted = |kind, choice| if wants(kind) { choice } else { Choice::Nothing };
        let is_small = self.range.end - self.range.start <= MAX_WHOLE_FILE_BYTES;
        let is_changed = self.has_anonymous_pages || self.has_swap;
        let has_code = files_with_code.contains(&self.inode);
        let is_variables = has_code && self.flags & elf::PF_W != 0;
        match (self.is_shared, self.inode) {
            _ if self.name == b"[vdso]" => Choice::Whole,
            _ if self.is_forbidden || self.flags & elf::PF_R == 0 => Choice::Nothing,
            (true, _) if self.is_huge => if_wanted(SHARED_HUGE, Choice::Resident),
            (false, _) if self.is_huge => if_wanted(PRIVATE_HUGE, Choice::Resident),
            (true, _) if self.name.ends_with(b" (deleted)") || self.name.starts_with(b"[") => {
                if_wanted(SHARED_ANONYMOUS, Choice::Resident)
            }
            (true, _) => if_wanted(SHARED_FILES, Choice::Resident),
            _ if self.inode == 0 || self.name == b"/dev/zero" => {
                if_wanted(PRIVATE_ANONYMOUS, Choice::Touched)
            }
            _ if wants(PRIVATE_FILES) => Choice::Whole,
            _ if wants(PRIVATE_ANONYMOUS) && (is_changed || is_variables) => {
                if is_small {
                    Choice::Whole
                } else {
                    Choice::Changed
                }
            }
            _ if self.offset == 0 && has_code => if_wanted(ELF_HEADERS, Choice::FirstPage),
            _ => Choice::Nothing,
        }
    }

    /// Not every driver marks its mappings, and a device's node can be in any folder.
    fn is_device(&self, process: Process) -> bool {
        let path = Mapping::path_of(&self.name);
        if self.inode == 0 || self.name == b"/dev/zero" || names_a_device(path) {
            return names_a_device(path);
        }
        let link = process.entry(&format!("map_files/{:x}-{:x}", self.range.start, self.range.end));
        let by_name = || process.entry("root").join(path.strip_prefix("/").unwrap_or(path));
        fs::metadata(link).or_else(|_| fs::metadata(by_name())).is_ok_and(|it| !it.is_file())
    }
}
