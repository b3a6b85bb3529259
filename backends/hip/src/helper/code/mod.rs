//! The code objects that are loaded, and their images.

mod outline;
mod uri;

use std::{
    cell::OnceCell,
    collections::BTreeMap,
    fs::OpenOptions,
    ops::Range,
    os::unix::fs::{FileExt as _, OpenOptionsExt as _},
    path::{Component, Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use acctrace_helper::{CodeObject, MAX_READ_BYTES, Outcome};
use acctrace_symbols::{AddressSpace, DeviceCode, Process};

pub(super) use self::{
    outline::{Function, Outline},
    uri::Uri,
};
use super::ffi::{All, Of, Session, abi::*};

const MAX_IMAGE_BYTES: u64 = 1 << 30;

pub(super) struct Loaded {
    pub(super) object: CodeObject,
    /// Its file is under the sysroot already.
    uri: Option<Uri>,
    outline: OnceCell<Rc<Outline>>,
}

pub(super) struct Code {
    sysroot: Option<PathBuf>,
    by_address: BTreeMap<u64, Loaded>,
}

impl Loaded {
    fn new(session: &Session, id: u64, sysroot: Option<&Path>) -> Outcome<Self> {
        let name = session.name(Of::CodeObject(id))?;
        let bias = session.get(Of::CodeObject(id), CODE_OBJECT_INFO_LOAD_ADDRESS)?;
        let mut uri = Uri::parse(&name);
        if let Some((root, file)) = sysroot.zip(uri.as_mut().and_then(|uri| uri.file.as_mut())) {
            let parts = file.components().filter(|part| matches!(part, Component::Normal(_)));
            *file = root.join(PathBuf::from_iter(parts));
        }
        let object = CodeObject { id, name, is_file: false, bias };
        let loaded = Self { object, uri, outline: OnceCell::new() };
        // The program may free an image in its memory once that is loaded.
        if loaded.uri.as_ref().is_some_and(|uri| uri.file.is_none()) {
            loaded.outline(session);
        }
        Ok(loaded)
    }

    /// Fewer bytes at its end.
    pub(super) fn image(&self, session: &Session, part: Range<u64>) -> Outcome<Vec<u8>> {
        let uri = self.uri.as_ref().ok_or("its URI has an unknown form")?;
        let span = |size: u64| {
            let length = part.end.min(size).saturating_sub(part.start).min(MAX_READ_BYTES);
            (uri.offset.saturating_add(part.start), vec![0; length as usize])
        };
        let Some(path) = &uri.file else {
            let (address, mut bytes) = span(uri.size.unwrap_or(0));
            let is_whole = session.memory().read(address, &mut bytes) == bytes.len();
            return is_whole.then_some(bytes).ok_or_else(|| "it is no longer in memory".into());
        };
        let read = || {
            // The path may lead to a FIFO.
            let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
            let rest = file.metadata()?.len().saturating_sub(uri.offset);
            let (offset, mut bytes) = span(uri.size.unwrap_or(rest).min(rest));
            file.read_exact_at(&mut bytes, offset).map(|()| bytes)
        };
        read().map_err(|error| format!("{}: {error}", path.display()))
    }

    fn whole_image(&self, session: &Session) -> Option<Vec<u8>> {
        let mut image = Vec::new();
        while (image.len() as u64) < MAX_IMAGE_BYTES {
            match self.image(session, image.len() as u64..u64::MAX).ok()? {
                part if part.is_empty() => return Some(image),
                part => image.extend(part),
            }
        }
        None
    }

    pub(super) fn outline(&self, session: &Session) -> Rc<Outline> {
        let read = || Outline::of(&self.whole_image(session)?, self.object.bias);
        self.outline.get_or_init(|| read().unwrap_or_default().into()).clone()
    }

    /// The first address past a function's prologue, where there are lines.
    pub(super) fn body_of(&self, session: &Session, entry: u64) -> Option<u64> {
        let code = DeviceCode::from_bytes(self.whole_image(session)?).ok()?;
        let loaded = [(&*self.object.name, self.object.bias, &code)];
        Some(AddressSpace::of_device(loaded, Arc::new(Process::own())).function_at(entry)?.body)
    }
}

impl Code {
    pub(super) fn under(sysroot: Option<PathBuf>) -> Self {
        Self { sysroot, by_address: BTreeMap::new() }
    }

    /// Returns the addresses that belonged to code that has gone.
    pub(super) fn refresh(&mut self, session: &Session) -> Outcome<Vec<Range<u64>>> {
        let mut listed = std::collections::BTreeSet::from_iter(session.list(All::CodeObjects)?);
        let ends = Vec::from_iter(self.by_address.keys().copied().skip(1).chain([u64::MAX]));
        let (mut ends, mut gone) = (ends.into_iter(), Vec::new());
        self.by_address.retain(|start, loaded| {
            let (end, stays) = (ends.next().unwrap_or(u64::MAX), listed.remove(&loaded.object.id));
            gone.extend((!stays).then_some(*start..end));
            stays
        });
        for id in listed {
            let loaded = Loaded::new(session, id, self.sysroot.as_deref())?;
            self.by_address.insert(loaded.object.bias, loaded);
        }
        Ok(gone)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Loaded> {
        self.by_address.values()
    }

    /// The only one that the address can be in, since each is linked at 0.
    pub(super) fn at(&self, address: u64) -> Option<&Loaded> {
        self.by_address.range(..=address).next_back().map(|(_, loaded)| loaded)
    }
}
