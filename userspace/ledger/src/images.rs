//! The images that a process's modules were loaded from.

use std::{ffi::OsStr, io::Read as _, os::unix::ffi::OsStrExt as _, path::Path};

use acctrace_model::parameter::{ImageError, ImageFormat};
use acctrace_symbols::Process;
use foldhash::HashMap;

use crate::{
    Call, Common, Entered,
    book::{Mappings, thread_of},
};

const MAX_MODULES: usize = 1 << 16;
/// For all of a process's images that are not in a mapped file.
pub(crate) const MAX_COPIED_BYTES: u64 = 256 << 20;

pub(crate) enum Image {
    /// The program may free the original as soon as it is loaded.
    Copied(Vec<u8>),
    /// With the inode that is mapped there.
    Mapped(u64, u64),
}

/// The modules that were seen being loaded, each with its image if that was kept.
#[derive(Default)]
pub(crate) struct Images {
    modules: HashMap<u64, Option<Image>>,
    copied_bytes: u64,
}

impl Images {
    pub(crate) fn has(&self, module: u64) -> bool {
        self.modules.contains_key(&module)
    }

    pub(crate) fn get(&self, module: u64) -> Option<&Image> {
        self.modules.get(&module)?.as_ref()
    }

    pub(crate) fn insert(&mut self, module: u64, image: Option<Image>) {
        self.remove(module);
        if self.modules.len() < MAX_MODULES {
            self.copied_bytes += copied_bytes(&image);
            self.modules.insert(module, image);
        }
    }

    pub(crate) fn remove(&mut self, module: u64) {
        self.copied_bytes -= self.modules.remove(&module).as_ref().map_or(0, copied_bytes);
    }

    /// The image that a waiting thread is about to load, from that argument or else from a file.
    pub(crate) fn keep(
        &self,
        call: &Call<'_>,
        mappings: &mut Mappings,
        common: &Common,
        entered: &Entered<'_>,
        argument: Option<u8>,
    ) -> Option<Image> {
        let format =
            call.api.images.filter(|_| call.is_waiting && common.selection.needs_arguments())?;
        let room = MAX_COPIED_BYTES.saturating_sub(self.copied_bytes);
        let Some(argument) = argument else {
            return read_file(thread_of(call), entered.text()?, room).map(Image::Copied);
        };
        let address = entered.argument(argument)?;
        match mappings.with(address, call, &common.files)?.mapping_at(address)?.inode {
            0 => read_image(thread_of(call), format, address, room).ok().map(Image::Copied),
            inode => Some(Image::Mapped(address, inode)),
        }
    }
}

fn copied_bytes(image: &Option<Image>) -> u64 {
    if let Some(Image::Copied(bytes)) = image { bytes.len() as u64 } else { 0 }
}

fn read_file(thread: Process, path: &[u8], limit: u64) -> Option<Vec<u8>> {
    let root = thread.entry("root").read_link().ok()?;
    let folder = thread.entry("cwd").read_link().ok()?;
    let path = Path::new("/").join(folder.strip_prefix(root).ok()?).join(OsStr::from_bytes(path));
    let mut bytes = Vec::new();
    thread.open_path(&path).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub(crate) fn read_image(
    thread: Process,
    format: &dyn ImageFormat,
    address: u64,
    limit: u64,
) -> Result<Vec<u8>, ImageError> {
    let range = format.locate(&|address, buffer| thread.read_memory(address, buffer), address)?;
    let length = range.end.saturating_sub(range.start);
    let mut bytes =
        vec![
            0;
            if length <= limit { length as usize } else { Err(ImageError::TooLarge { limit })? }
        ];
    thread
        .read_memory(range.start, &mut bytes)
        .then_some(bytes)
        .ok_or(ImageError::Unreadable(range.start))
}
