use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    os::unix::fs::FileExt as _,
    path::{Path, PathBuf},
    process::{self, Command},
    sync::Arc,
};

use acctrace_model::target::{Backtrace, Frame, Register, Target, TargetError, Thread};
use acctrace_symbols::{AddressSpace, Files, Machine, Mapping, ModuleCache, Process, Stack};

use crate::{DisassemblyError, Extent, SourceError, SourceFile, Syntax, disassemble};

/// Nothing is mapped here or in the next page.
const SCRATCH: u64 = 0x1000;

/// This process, with some bytes laid over its memory.
struct Own {
    space: AddressSpace,
    changes: BTreeMap<u64, u8>,
}

impl Own {
    fn with(address: u64, bytes: &[u8]) -> Self {
        let space = AddressSpace::read(Process(process::id()), &ModuleCache::default()).unwrap();
        let changes = (0..).zip(bytes).map(|(offset, byte)| (address + offset, *byte)).collect();
        Self { space, changes }
    }

    fn texts(&self, start: u64, count: usize, syntax: Syntax) -> Vec<String> {
        let listed = disassemble(self, Extent::Count { start, count }, syntax).unwrap();
        listed.into_iter().map(|instruction| instruction.text).collect()
    }
}

impl Target for Own {
    fn threads(&self) -> Vec<Thread> {
        Vec::new()
    }

    fn registers(&self, tid: u32) -> Result<Vec<Register>, TargetError> {
        Err(TargetError::NoThread(tid))
    }

    fn read_memory(&self, address: u64, buffer: &mut [u8]) -> Result<(), TargetError> {
        let read = File::open("/proc/self/mem").unwrap().read_exact_at(buffer, address);
        for (offset, byte) in (0..).zip(buffer) {
            match self.changes.get(&(address + offset)) {
                Some(changed) => *byte = *changed,
                None if read.is_err() => return Err(TargetError::Memory(address + offset)),
                None => {}
            }
        }
        Ok(())
    }

    fn backtrace(&self, tid: u32, _: usize) -> Result<Backtrace, TargetError> {
        Err(TargetError::NoThread(tid))
    }

    fn source_line(&self, _: &Frame) -> Option<String> {
        None
    }
}

impl Machine for Own {
    fn space(&self) -> &AddressSpace {
        &self.space
    }

    fn stack(&self, tid: u32, _: usize) -> Result<Stack, TargetError> {
        Err(TargetError::NoThread(tid))
    }
}

#[inline(never)]
fn landmark() -> u64 {
    landmark as fn() -> u64 as usize as u64
}

#[test]
fn both_syntaxes_read_like_gdbs() {
    let code = [
        &b"\x55\x48\x89\xe5\xc7\x45\xfc\x05\0\0\0\x8b\x04\x08\x06\x75\xef\x48\x8b\x05\x10\0\0\0"[..],
        &[0x90; 15],
    ];
    let own = Own::with(SCRATCH, &code.concat());
    let expected = [
        ("push   %rbp", "push   rbp"),
        ("mov    %rsp,%rbp", "mov    rbp,rsp"),
        ("movl   $0x5,-0x4(%rbp)", "mov    DWORD PTR [rbp-0x4],0x5"),
        ("mov    (%rax,%rcx,1),%eax", "mov    eax,DWORD PTR [rax+rcx*1]"),
        ("(bad)", "(bad)"),
        ("jne    0x1000", "jne    0x1000"),
        (
            "mov    0x10(%rip),%rax        # 0x1028",
            "mov    rax,QWORD PTR [rip+0x10]        # 0x1028",
        ),
    ];
    assert_eq!(own.texts(SCRATCH, 7, Syntax::Att), expected.map(|(att, _)| att));
    assert_eq!(own.texts(SCRATCH, 7, Syntax::Intel), expected.map(|(_, intel)| intel));
    assert_eq!(disassemble(&own, SCRATCH..SCRATCH + 5, Syntax::Att).unwrap().len(), 3);
}

#[test]
fn instructions_and_their_targets_are_named() {
    let start = landmark();
    let own = Own::with(start, b"\xeb\xfe\x48\x8d\x05\xfa\xff\xff\xff");
    let listed = disassemble(&own, start..start + 3, Syntax::Att).unwrap();
    let name = "acctrace_listing::tests::landmark";
    assert_eq!(listed[0].text, format!("jmp    {start:#x} <{name}>"));
    assert!(listed[1].text.ends_with(&format!("# {:#x} <{name}+3>", start + 3)), "{listed:?}");
    assert_eq!(listed[1].symbol, Some((name.to_owned(), 2)));
}

#[test]
fn entries_of_the_linkage_table_are_named() {
    let own = Own::with(0, &[]);
    let is_libc = |mapping: &&Mapping| mapping.executable && mapping.path.ends_with("libc.so.6");
    let libc = own.space.mappings().iter().find(is_libc).unwrap();
    let libc = own.space.module_at(libc.range.start).unwrap();
    let (start, code) = libc.elf().section(".plt.got").unwrap();
    let table = libc.bias + start..libc.bias + start + code.len() as u64;
    let listed = disassemble(&own, table, Syntax::Att).unwrap();
    assert!(listed.iter().any(|each| each.symbol == Some(("free@plt".to_owned(), 0))));
}

#[test]
fn a_trap_shows_as_the_instruction_that_it_covers() {
    let start = landmark();
    let list = |own| disassemble(&own, start..start + 12, Syntax::Att).unwrap();
    for trap in [0xcc, 0xf1] {
        assert_eq!(list(Own::with(start, &[trap])), list(Own::with(0, &[])));
    }
    assert_eq!(Own::with(SCRATCH, &[0xcc; 15]).texts(SCRATCH, 1, Syntax::Att), ["int3"]);
}

#[test]
fn a_listing_ends_with_memory_and_has_a_limit() {
    for start in [2 * SCRATCH - 3, u64::MAX - 2] {
        let own = Own::with(start, b"\x90\xc3\xe8");
        assert_eq!(own.texts(start, 9, Syntax::Att), ["nop", "ret"]);
    }
    let own = Own::with(2 * SCRATCH - 1, b"\xe8");
    let error = disassemble(&own, 2 * SCRATCH - 1..2 * SCRATCH, Syntax::Att).unwrap_err();
    assert!(matches!(error, DisassemblyError::Target(TargetError::Memory(0x2000))));
    for extent in [Extent::Range(0..u64::MAX), Extent::Count { start: 0, count: usize::MAX }] {
        assert!(matches!(disassemble(&own, extent, Syntax::Att), Err(DisassemblyError::TooLong)));
    }
}

struct Root(PathBuf);

impl Files for Root {
    fn open_mapped(&self, _: &Mapping) -> io::Result<File> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn open_path(&self, path: &Path) -> io::Result<File> {
        File::open(self.0.join(path.strip_prefix("/").unwrap_or(path)))
    }

    fn contents(&self, _: &Mapping) -> Option<Vec<u8>> {
        None
    }
}

fn rooted(folder: &Path) -> AddressSpace {
    AddressSpace::new(Vec::new(), Arc::new(Root(folder.into())), &ModuleCache::default())
}

#[test]
fn lines_lose_their_marks_and_endings() {
    let root = tempfile::tempdir().unwrap();
    let long = "é".repeat(5000);
    let text = [b"\xef\xbb\xbf\tone\r\n\nt\xffo\n", long.as_bytes(), b"\nlast"].concat();
    fs::write(root.path().join("a.c"), text).unwrap();
    let source = SourceFile::open(&rooted(root.path()), "/a.c").unwrap();
    assert_eq!(source.len(), 5);
    assert_eq!(source.lines(0..4), [(1, "\tone".into()), (2, "".into()), (3, "t\u{fffd}o".into())]);
    assert_eq!(source.lines(4..=u32::MAX), [(4, "é".repeat(1000) + "…"), (5, "last".into())]);
    assert_eq!(source.lines(6..), []);
}

#[test]
fn the_targets_root_comes_before_our_own() {
    let root = tempfile::tempdir().unwrap();
    let first_line = || SourceFile::open(&rooted(root.path()), "Cargo.toml").unwrap().lines(1..2);
    assert_eq!(first_line(), [(1, "[package]".into())]);
    fs::write(root.path().join("Cargo.toml"), "theirs\n").unwrap();
    assert_eq!(first_line(), [(1, "theirs".into())]);
}

#[test]
fn what_is_no_source_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (space, path) = (Own::with(0, &[]).space, |name| folder.path().join(name));
    File::create(path("huge")).unwrap().set_len(1 << 40).unwrap();
    assert!(matches!(SourceFile::open(&space, path("huge")), Err(SourceError::TooLarge(_))));
    assert!(Command::new("mkfifo").arg(path("pipe")).status().unwrap().success());
    for (name, cause) in [("pipe", "not a regular file"), ("gone\x1b", "No such file")] {
        let message = SourceFile::open(&space, path(name)).err().unwrap().to_string();
        assert!(message.contains(cause) && !message.contains('\x1b'), "{message}");
    }
}
