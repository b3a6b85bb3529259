//! The programs and libraries of a saved process, as far as this host has the same builds.

use std::{
    collections::HashMap,
    fs::File,
    io,
    ops::Range,
    os::unix::fs::FileExt as _,
    path::{Path, PathBuf},
};

use acctrace_model::text::safe_path;
use acctrace_symbols::{FileId, Files, Mapping, PAGE};

use crate::{
    OpenOptions, elf,
    library::{Headers, pages_of},
    search::open_regular,
};

const MAX_FILES: usize = 16 << 10;
const MAX_WARNINGS: usize = 10;

/// A file that was mapped, and what is known of its build.
pub(crate) struct Wanted {
    pub(crate) path: PathBuf,
    pub(crate) headers: Option<Headers>,
    pub(crate) is_program: bool,
    /// If not, it may be a file of data, which nobody will miss.
    pub(crate) has_code: bool,
}

struct Found {
    path: PathBuf,
    is_program: bool,
    id: FileId,
    headers: Headers,
}

/// Memory that must be as it is in a file.
struct Constant {
    addresses: Range<u64>,
    inode: u64,
    offset: u64,
}

pub(crate) struct SavedFiles {
    options: OpenOptions,
    /// By the inode number that their mappings have.
    found: HashMap<u64, Found>,
    constants: Vec<Constant>,
    pub(crate) vdso: Option<Vec<u8>>,
}

impl SavedFiles {
    pub(crate) fn find(
        wanted: impl IntoIterator<Item = (u64, Wanted)>,
        options: &OpenOptions,
        warnings: &mut Vec<String>,
    ) -> Self {
        let options = options.clone();
        let mut files = Self { options, found: HashMap::new(), constants: Vec::new(), vdso: None };
        let mut problems = Vec::new();
        for (inode, wanted) in wanted.into_iter().take(MAX_FILES) {
            let name = safe_path(files.given(wanted.is_program).unwrap_or(&wanted.path));
            let cure = match wanted.is_program {
                true => "name the right file with --program FILE",
                false => "name a copy of the process's root folder with --sysroot DIR",
            };
            match files.check(&wanted) {
                Ok(found) => {
                    if wanted.headers.is_none_or(|headers| headers.build_id.is_none()) {
                        problems.push(format!(
                            "no build id was saved for {name}, so its symbols are wrong if it \
                             has been rebuilt"
                        ));
                    }
                    files.found.insert(inode, found);
                }
                Err(reason) if wanted.has_code || wanted.headers.is_some() => {
                    problems.push(format!("{name} is not used: {reason}; {cure}"));
                }
                Err(_) => {}
            }
        }
        let more = problems.len().saturating_sub(MAX_WARNINGS);
        warnings.extend(problems.into_iter().take(MAX_WARNINGS));
        warnings.extend((more > 0).then(|| format!("{more} more files have such problems")));
        files
    }

    fn check(&self, wanted: &Wanted) -> io::Result<Found> {
        let file = self.open(&wanted.path, wanted.is_program)?;
        let headers = Headers::of_file(&file).ok_or(io::Error::other("it is not an ELF file"))?;
        let difference = match &wanted.headers {
            Some(Headers { build_id: Some(id), .. }) if headers.build_id.as_ref() != Some(id) => {
                let found = headers.build_id.as_deref().unwrap_or("missing");
                Some(format!("its build id is {found}, and the process had {id}"))
            }
            Some(Headers { build_id: None, loads }) if *loads != headers.loads => {
                Some("its segments differ from those that the process had".into())
            }
            Some(saved) if saved.code().next().is_some() && !saved.code().eq(headers.code()) => {
                Some("its code is missing or has moved, as in a file of debug information".into())
            }
            _ => None,
        };
        if let Some(difference) = difference {
            return Err(io::Error::other(difference));
        }
        let (path, is_program) = (wanted.path.clone(), wanted.is_program);
        Ok(Found { path, is_program, id: FileId::of(&file)?, headers })
    }

    fn given(&self, is_program: bool) -> Option<&Path> {
        self.options.program.as_deref().filter(|_| is_program)
    }

    fn open(&self, path: &Path, is_program: bool) -> io::Result<File> {
        self.given(is_program).map_or_else(|| self.options.open_inside(path), open_regular)
    }

    /// They are not kept open: a process can map more files than acctrace may open.
    fn reopen(&self, inode: u64) -> io::Result<File> {
        let found = self.found.get(&inode).ok_or(io::ErrorKind::NotFound)?;
        let file = self.open(&found.path, found.is_program)?;
        match FileId::of(&file)? == found.id {
            true => Ok(file),
            false => Err(io::Error::other("the file has been replaced")),
        }
    }

    /// Notes which of `mappings` the files can stand in for. One with no permissions gets those of
    /// its segment, since gcore leaves them out.
    pub(crate) fn place(&mut self, mappings: &mut [Mapping]) {
        let mut biases = HashMap::new();
        for mapping in mappings {
            let Some(Found { headers, .. }) = self.found.get(&mapping.inode) else { continue };
            let Mapping { range: Range { start, end }, offset, inode, .. } = *mapping;
            let as_first = start.wrapping_sub(headers.loads[0].address / PAGE * PAGE);
            let placed = (biases.get(&inode).copied().into_iter().chain([as_first]))
                .find_map(|bias| Some((bias, headers.segment(start.wrapping_sub(bias), offset)?)));
            let Some((bias, segment)) = placed else { continue };
            biases.insert(inode, bias);
            if !(mapping.readable || mapping.writable || mapping.executable) {
                mapping.readable = true;
                mapping.writable = segment.flags & elf::PF_W != 0;
                mapping.executable = segment.flags & elf::PF_X != 0;
            }
            // The loader relocates a writable segment, and may then protect it.
            if !mapping.writable && segment.flags & elf::PF_W == 0 {
                let length = (pages_of(segment).end - start.wrapping_sub(bias)).min(end - start);
                self.constants.push(Constant { addresses: start..start + length, inode, offset });
            }
        }
    }

    /// Fills the start of `buffer` from a file, and returns how much.
    pub(crate) fn read_constant(&self, address: u64, buffer: &mut [u8]) -> Option<usize> {
        let index = self.constants.partition_point(|each| each.addresses.end <= address);
        let Constant { addresses, inode, offset } =
            self.constants.get(index).filter(|each| each.addresses.contains(&address))?;
        let length = buffer.len().min((addresses.end - address) as usize);
        let offset = offset.checked_add(address - addresses.start)?;
        self.reopen(*inode).ok()?.read_at(&mut buffer[..length], offset).ok()
    }
}

impl Files for SavedFiles {
    fn open_mapped(&self, mapping: &Mapping) -> io::Result<File> {
        self.reopen(mapping.inode)
    }

    fn open_path(&self, path: &Path) -> io::Result<File> {
        self.options.open_path(path)
    }

    fn contents(&self, _: &Mapping) -> Option<Vec<u8>> {
        self.vdso.clone()
    }
}
