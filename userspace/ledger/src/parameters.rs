//! Finds a kernel's parameters: in its module's image, from the runtime, or from its name.

use std::{
    ffi::OsStr,
    io::Read as _,
    os::unix::ffi::OsStrExt as _,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use acctrace_model::{
    backend::HandleType,
    parameter::{ImageError, ImageFormat, Parameter},
};
use acctrace_signature::describe;
use acctrace_symbols::{AddressSpace, Process};
use foldhash::HashMap;

use crate::{
    Call, Common, Entered,
    book::{Mappings, Runtime, thread_of},
    queries::ask_parameters,
};

const MAX_MODULES: usize = 1 << 16;
/// For all of a process's images that are not in a mapped file.
const MAX_COPIED_BYTES: u64 = 256 << 20;
/// When only names are missing, embedded code is searched up to this size.
const SMALL_SECTION_BYTES: usize = 4 << 20;
/// The launching thread waits meanwhile.
const SEARCH_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Parameters {
    pub list: Vec<Parameter>,
    /// Why there is no list.
    pub unknown: Option<String>,
}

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

fn read_image(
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

impl Common {
    pub(crate) fn parameters(
        &mut self,
        call: &Call<'_>,
        (runtime, mappings): (&mut Runtime, &mut Mappings),
        handle_type: &'static HandleType,
        handle: u64,
    ) -> Arc<Parameters> {
        let known = runtime.handles.entry(handle_type, handle, call.time_ns);
        if let Some(parameters) = &known.parameters {
            return parameters.clone();
        }
        let image = known.module.and_then(|module| runtime.images.modules.get(&module)?.as_ref());
        let needed = if let Some(Image::Mapped(address, _)) = image { *address } else { handle };
        let found = match mappings.with(needed, call, &self.files) {
            Some(space) => find(call, space, handle, known.symbol().unwrap_or_default(), image),
            None => Err("the process exited before they could be read".into()),
        };
        let parameters = Arc::new(match found {
            _ if call.history.released_since(call, handle) => {
                let unknown = Some("the kernel may have been freed before they were read".into());
                return Parameters { list: Vec::new(), unknown }.into();
            }
            Ok(list) => Parameters { list, unknown: None },
            Err(reason) => Parameters { list: Vec::new(), unknown: Some(reason) },
        });
        known.parameters.insert(parameters).clone()
    }
}

fn find(
    call: &Call<'_>,
    space: &AddressSpace,
    handle: u64,
    symbol: &str,
    image: Option<&Image>,
) -> Result<Vec<Parameter>, String> {
    let mut reasons = Vec::new();
    let in_image = call.api.images.zip(image).map(|(format, image)| match image {
        Image::Copied(bytes) => format.parameters(bytes, symbol),
        Image::Mapped(address, inode)
            if space.mapping_at(*address).is_none_or(|now| now.inode != *inode) =>
        {
            Err(ImageError::Unreadable(*address))
        }
        Image::Mapped(address, _) => format
            .parameters(&read_image(thread_of(call), format, *address, MAX_COPIED_BYTES)?, symbol),
    });
    match in_image {
        Some(Ok(Some(layout))) => return describe(symbol, Some(layout)).ok_or_else(String::new),
        Some(Err(error)) => reasons.push(error.to_string()),
        _ => {}
    }
    let from_runtime = ask_parameters(call, space, handle)
        .map_err(|errors| reasons.extend(errors.iter().map(ToString::to_string)))
        .ok();
    let described = describe(symbol, from_runtime.clone());
    let has_sizes =
        described.as_ref().is_some_and(|list| list.iter().all(|each| each.size.is_some()));
    let fits = |layout: &[Parameter], is_own_file: bool| match &from_runtime {
        Some(stated) => stated.iter().map(|each| each.size).eq(layout.iter().map(|each| each.size)),
        // Unrelated kernels may share a plain name.
        None => is_own_file || symbol.starts_with("_Z"),
    };
    let limit = if has_sizes { SMALL_SECTION_BYTES } else { usize::MAX };
    let embedded = call
        .api
        .images
        .and_then(|format| search_files(space, format, (handle, symbol), limit, fits));
    embedded.and_then(|layout| describe(symbol, Some(layout))).or(described).ok_or_else(|| {
        reasons.push("its code was not found, and its name has no types".into());
        format!("the kernel's parameters are not known: {}", reasons.join("; "))
    })
}

/// Looks in the code that the process's files embed, first in the file that `handle` points into.
fn search_files(
    space: &AddressSpace,
    format: &dyn ImageFormat,
    (handle, symbol): (u64, &str),
    limit: usize,
    fits: impl Fn(&[Parameter], bool) -> bool,
) -> Option<Vec<Parameter>> {
    let started = Instant::now();
    let files = space.mappings().iter().filter(|mapping| mapping.executable && mapping.inode != 0);
    let addresses = [handle].into_iter().chain(files.map(|mapping| mapping.range.start));
    addresses.take_while(|_| !symbol.is_empty() && started.elapsed() < SEARCH_TIME).find_map(
        |address| {
            let file = space.module_at(address)?;
            let (_, section) =
                file.elf().section(format.section()).filter(|(_, bytes)| bytes.len() <= limit)?;
            format
                .parameters(&section, symbol)
                .ok()?
                .filter(|layout| fits(layout, address == handle))
        },
    )
}
