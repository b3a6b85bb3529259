//! The program and its libraries. They come from the mappings, so a snapshot has them too.

use std::{collections::HashMap, fmt::Write as _, path::PathBuf};

use acctrace_debugger::commands::Sight;
use acctrace_symbols::{Module, Process, is_loader};
use nix::libc::{AT_BASE, AT_ENTRY, AT_NULL, AT_PHDR, AT_PHENT, AT_PHNUM};
use object::{
    LittleEndian as Le,
    elf::{FileHeader64, PT_DYNAMIC, PT_PHDR, ProgramHeader64},
    read::elf::{FileHeader as _, ProgramHeader as _},
};

use super::{
    Refusal, Reply,
    exchange::{Exchange, xml},
    facade,
};

const MAX_LIBRARIES: usize = 1 << 14;
const DT_DEBUG: u64 = 21;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Library {
    pub(super) path: PathBuf,
    pub(super) bias: u64,
    /// The address of its dynamic section, or any that is its own.
    pub(super) dynamic: u64,
}

fn headers(module: &Module) -> Option<(&FileHeader64<Le>, &[ProgramHeader64<Le>])> {
    let header = FileHeader64::<Le>::parse(module.elf().bytes()).ok()?;
    Some((header, header.program_headers(Le, module.elf().bytes()).ok()?))
}

fn dynamic_section(module: &Module) -> Option<u64> {
    let segment = headers(module)?.1.iter().find(|each| each.p_type(Le) == PT_DYNAMIC)?;
    Some(segment.p_vaddr(Le).wrapping_add(module.bias))
}

/// The loader's entries, by the dynamic sections that they are about. Clients find thread-local
/// variables through them.
fn link_map(sight: &Sight, program: &Module) -> Option<HashMap<u64, u64>> {
    let word = |at: u64| Some(u64::from_le_bytes(sight.read(0, at, 8).ok()?.try_into().ok()?));
    let dynamic = dynamic_section(program)?;
    let mut tags = (0..256).map(|index| dynamic.wrapping_add(16 * index));
    let debug = word(tags.find(|at| word(*at) == Some(DT_DEBUG))?.wrapping_add(8))?;
    let entries =
        std::iter::successors(word(debug.wrapping_add(8)), |at| word(at.checked_add(24)?));
    Some(
        entries
            .take(MAX_LIBRARIES)
            .map_while(|at| Some((word(at.checked_add(16)?)?, at)))
            .collect(),
    )
}

impl Exchange<'_> {
    pub(super) fn program(&mut self) -> Result<PathBuf, Refusal> {
        if !self.is_host() {
            return Ok(self.shared.folder.path(facade::PROGRAM));
        }
        let modules = self.sight()?.machine.space().modules();
        Ok(modules.into_iter().next().ok_or("the program is not known")?.0)
    }

    fn libraries(&mut self) -> Result<Vec<Library>, Refusal> {
        if !self.is_host() {
            return self.device_libraries();
        }
        let modules = self.sight()?.machine.space().modules().into_iter().skip(1);
        let library = |(path, module): (PathBuf, Module)| {
            let dynamic = dynamic_section(&module).filter(|_| path.is_absolute())?;
            Some(Library { path, bias: module.bias, dynamic })
        };
        Ok(modules.filter_map(library).collect())
    }

    /// On either connection.
    pub(super) fn device_libraries(&mut self) -> Result<Vec<Library>, Refusal> {
        self.shared.stop.as_ref().ok_or("the process is running")?;
        let sight = match self.is_host() {
            true => self.session.sight(acctrace_debugger::commands::TargetKind::Device).ok(),
            false => self.sight().ok(),
        };
        let Some(sight) = sight else { return Ok(Vec::new()) };
        let is_facade = !self.shared.options.has_true_triple;
        Ok(self.shared.facade.libraries(&sight, &self.shared.folder, is_facade)?)
    }

    /// Says so only once, in case the client does not ask for them.
    pub(super) fn have_libraries_changed(&mut self) -> bool {
        self.libraries()
            .is_ok_and(|now| std::mem::replace(&mut self.client.libraries, now.clone()) != now)
    }

    pub(super) fn libraries_as_xml(&mut self) -> Result<String, Refusal> {
        self.client.libraries = self.libraries()?;
        let host = self.sight().ok().filter(|_| self.is_host());
        let entries = host.and_then(|it| link_map(&it, &it.machine.space().modules().first()?.1));
        let mut text = String::from(r#"<library-list-svr4 version="1.0">"#);
        for Library { path, bias, dynamic } in &self.client.libraries {
            let entry =
                entries.as_ref().and_then(|entries| entries.get(dynamic)).unwrap_or(dynamic);
            let name = xml(&path.to_string_lossy());
            let _ = write!(
                text,
                r#"<library name="{name}" lm="{entry:#x}" l_addr="{bias:#x}" l_ld="{dynamic:#x}" lmid="0x0"/>"#
            );
        }
        Ok(text + "</library-list-svr4>")
    }

    /// Clients learn from it where the program was loaded.
    pub(super) fn auxiliary_vector(&mut self) -> Reply {
        let mut entries = vec![(AT_ENTRY, facade::LAUNCH)];
        if self.is_host() {
            let sight = self.sight()?;
            if self.session.is_live() {
                return Ok(std::fs::read(Process(self.shared.pid).live_thread().entry("auxv"))?);
            }
            let modules = sight.machine.space().modules();
            let (_, program) = modules.first().ok_or("the program is not known")?;
            let (header, segments) = headers(program).ok_or("the program is damaged")?;
            let own = segments.iter().find(|each| each.p_type(Le) == PT_PHDR);
            entries = vec![
                (AT_ENTRY, header.e_entry(Le).wrapping_add(program.bias)),
                (AT_PHENT, size_of::<ProgramHeader64<Le>>() as u64),
                (AT_PHNUM, segments.len() as u64),
            ];
            entries.extend(own.map(|own| (AT_PHDR, own.p_vaddr(Le).wrapping_add(program.bias))));
            entries
                .extend(modules.iter().find(|it| is_loader(&it.0)).map(|it| (AT_BASE, it.1.bias)));
        }
        entries.push((AT_NULL, 0));
        Ok(entries
            .into_iter()
            .flat_map(|(key, value)| [key, value])
            .flat_map(u64::to_le_bytes)
            .collect())
    }
}
