//! Instructions as text. Only NVIDIA's nvdisasm knows their encoding.

use std::{
    env,
    ffi::OsStr,
    fs,
    fs::File,
    io::{self, Read as _, Seek as _, Write as _},
    ops::Range,
    os::unix::ffi::OsStrExt as _,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use acctrace_helper::{Bytes, Instruction, Outcome};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::cubin::Cubin;
use crate::helper::gpu::INSTRUCTION_BYTES;

/// Starting nvdisasm costs as much as this many bytes do, so it is given that many.
const CHUNK_BYTES: u64 = 64 << 10;
const MAX_INSTRUCTIONS: usize = 1 << 16;
const MAX_OUTPUT_BYTES: u64 = 64 << 20;
/// A reply is due within 10 s.
const TIME_LIMIT: Duration = Duration::from_secs(8);

/// A cubin's key, and the version of it.
type Owner = (u64, Option<u64>);

#[derive(Default)]
pub(super) struct Disassembler {
    /// The process whose environment counts; that of a live process's helper is empty.
    pub(super) user: Option<u32>,
    latest: Option<(Owner, Range<u64>, Vec<Instruction>)>,
}

impl Disassembler {
    pub(super) fn instructions(
        &mut self,
        owner: Owner,
        cubin: &Cubin,
        section: usize,
        range: Range<u64>,
        limit: usize,
    ) -> Outcome<Vec<Instruction>> {
        let code = cubin.sections[section].addresses();
        let most = limit.min(MAX_INSTRUCTIONS) as u64 * INSTRUCTION_BYTES;
        let end = range.end.min(code.end).min(range.start.saturating_add(most)).max(range.start);
        let covers = |(known, done, _): &(Owner, Range<u64>, _)| {
            *known == owner && done.start <= range.start && end <= done.end
        };
        let latest = match self.latest.take().filter(covers) {
            Some(latest) => latest,
            None => {
                let chunk = |address: u64| address - (address - code.start) % CHUNK_BYTES;
                let part = chunk(range.start)..chunk(end).saturating_add(CHUNK_BYTES).min(code.end);
                (owner, part.clone(), disassemble(&self.find()?, cubin, section, part)?)
            }
        };
        let all = self.latest.insert(latest).2.iter();
        Ok(all.filter(|each| (range.start..end).contains(&each.address)).cloned().collect())
    }

    fn find(&self) -> Outcome<PathBuf> {
        let user = self.user.map_or("self".into(), |pid| pid.to_string());
        let environment = fs::read(format!("/proc/{user}/environ"));
        let environment = environment.unwrap_or_default();
        let variable = |name: &str| {
            let mut all = environment.split(|byte| *byte == 0);
            all.find_map(|each| each.strip_prefix(name.as_bytes())).map(OsStr::from_bytes)
        };
        let homes =
            [variable("CUDA_HOME="), variable("CUDA_PATH="), Some("/usr/local/cuda".as_ref())];
        let folders = env::split_paths(variable("PATH=").unwrap_or_default())
            .chain(homes.into_iter().flatten().map(|home| Path::new(home).join("bin")));
        let mut files = folders.filter(|folder| folder.is_absolute()).map(|at| at.join("nvdisasm"));
        files.find(|file| file.is_file()).ok_or_else(|| {
            "disassembling needs nvdisasm, which is not on PATH, in $CUDA_HOME/bin or in \
             /usr/local/cuda/bin; it comes with the CUDA toolkit"
                .into()
        })
    }
}

fn disassemble(
    program: &Path,
    cubin: &Cubin,
    index: usize,
    part: Range<u64>,
) -> Outcome<Vec<Instruction>> {
    let section = &cubin.sections[index];
    let code = cubin.part(section, &part).ok_or("the cubin is damaged: that code is not in it")?;
    // From sm_90 on, the variant `a` has all instructions of the plain one, and more.
    let architecture =
        format!("SM{}{}", cubin.architecture, if cubin.architecture >= 90 { "a" } else { "" });
    let mut command = Command::new(program);
    command.args(["--binary", &architecture, "--no-dataflow", "--base-address"]);
    let listing = run(command.arg(format!("{:#x}", part.start)), &code)
        .map_err(|error| format!("{} failed: {error}", program.display()))?;
    let relocations = cubin.relocations(index);
    let read = |line: &str| {
        let (address, text) = line.trim_start().strip_prefix("/*")?.split_once("*/")?;
        let address = u64::from_str_radix(address, 16).ok()?;
        let bytes = code
            .get(address.checked_sub(part.start)? as usize..)?
            .get(..INSTRUCTION_BYTES as usize)?;
        let mut text = text.trim().trim_end_matches([';', ' ']).to_owned();
        // The driver leaves a debugger's copy of the code unrelocated, with zeros for addresses.
        if let Some(found) =
            relocations.iter().find(|each| each.offset == address - section.address)
        {
            let addend =
                found.addend.filter(|addend| *addend != 0).map(|addend| format!("+{addend:#x}"));
            text += &format!("  // {}{}", found.symbol.name(), addend.unwrap_or_default());
        }
        Some(Instruction { address, bytes: Bytes(bytes.into()), text })
    };
    Ok(listing.lines().filter_map(read).collect())
}

/// Its input and output are files in memory, since a container may have no folder to write in.
fn run(command: &mut Command, code: &[u8]) -> io::Result<String> {
    let in_memory = || memfd_create("nvdisasm", MFdFlags::MFD_CLOEXEC).map(File::from);
    let (mut input, mut output) = (in_memory()?, in_memory()?);
    input.write_all(code)?;
    command
        .arg("/proc/self/fd/0")
        .stdin(input)
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?);
    let (mut child, started) = (command.spawn()?, Instant::now());
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if started.elapsed() < TIME_LIMIT => thread::sleep(Duration::from_millis(5)),
            None => {
                child.kill().and_then(|()| child.wait())?;
                return Err(io::Error::other("it took more than 8 s; ask for fewer instructions"));
            }
        }
    };
    let mut bytes = Vec::new();
    output.rewind().and_then(|()| output.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes))?;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    if status.success() {
        return Ok(text);
    }
    let said = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    Err(io::Error::other(format!(
        "{said:.200} ({status}); use the one of the CUDA version that built the code"
    )))
}
