//! Finds a kernel's parameters: in its module's image, from the runtime, or from its name.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use acctrace_model::{
    api::ParameterQuery,
    backend::HandleType,
    parameter::{ImageError, ImageFormat, Parameter},
};
use acctrace_signature::describe;
use acctrace_symbols::AddressSpace;

use crate::{
    Call, Common,
    book::{Mappings, Runtime, thread_of},
    images::{Image, MAX_COPIED_BYTES, read_image},
    queries::ask_parameters,
};

/// When only names are missing, embedded code is searched up to this size.
const SMALL_SECTION_BYTES: usize = 4 << 20;
/// The launching thread waits meanwhile.
const SEARCH_TIME: Duration = Duration::from_secs(1);
/// A runtime may load a kernel in its first launch, and only then be able to describe it. Another
/// thread's launch can come too early for that.
const RETRIES: u8 = 3;

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Parameters {
    pub list: Vec<Parameter>,
    /// Why there is no list.
    pub unknown: Option<String>,
    /// The time of the launch for which the runtime was last asked.
    asked_ns: u64,
    retries_left: u8,
}

impl Parameters {
    /// Whether the next launch may find more.
    pub fn is_provisional(&self) -> bool {
        self.retries_left > 0
    }

    fn unknown(reason: &str) -> Self {
        Self { unknown: Some(reason.into()), ..Self::default() }
    }

    fn first(call: &Call<'_>, found: Result<Vec<Parameter>, String>) -> Self {
        let tells_sizes = |query| matches!(query, &ParameterQuery::Layout { .. });
        let is_final =
            found.as_deref().is_ok_and(has_sizes) || !call.api.parameters.iter().any(tells_sizes);
        let (unknown, list) = (found.as_ref().err().cloned(), found.unwrap_or_default());
        Self { list, unknown, asked_ns: 0, retries_left: if is_final { 0 } else { RETRIES } }
    }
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
        let earlier = known.parameters.clone();
        if let Some(earlier) = &earlier
            && (!earlier.is_provisional() || earlier.asked_ns == call.time_ns)
        {
            return earlier.clone();
        }
        let image = known.module.and_then(|module| runtime.images.get(module));
        let needed = if let Some(Image::Mapped(address, _)) = image { *address } else { handle };
        let symbol = known.symbol().unwrap_or_default();
        let found = match (mappings.with(needed, call, &self.files), earlier) {
            (Some(space), Some(earlier)) => ask_again(call, space, (handle, symbol), &earlier),
            (Some(space), None) => {
                Parameters::first(call, find(call, space, handle, symbol, image))
            }
            (None, _) => Parameters::unknown("the process exited before they could be read"),
        };
        if call.history.released_since(call, handle) {
            return Parameters::unknown("the kernel may have been freed before they were read")
                .into();
        }
        known.parameters.insert(Parameters { asked_ns: call.time_ns, ..found }.into()).clone()
    }
}

fn ask_again(
    call: &Call<'_>,
    space: &AddressSpace,
    (handle, symbol): (u64, &str),
    earlier: &Parameters,
) -> Parameters {
    match ask_parameters(call, space, handle).ok().and_then(|told| describe(symbol, Some(told))) {
        Some(list) => Parameters { list, ..Parameters::default() },
        None => Parameters { retries_left: earlier.retries_left - 1, ..earlier.clone() },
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
    let fits = |layout: &[Parameter], is_own_file: bool| match &from_runtime {
        Some(stated) => stated.iter().map(|each| each.size).eq(layout.iter().map(|each| each.size)),
        // Unrelated kernels may share a plain name.
        None => is_own_file || symbol.starts_with("_Z"),
    };
    let limit =
        if described.as_deref().is_some_and(has_sizes) { SMALL_SECTION_BYTES } else { usize::MAX };
    let embedded = call
        .api
        .images
        .and_then(|format| search_files(space, format, (handle, symbol), limit, fits));
    embedded.and_then(|layout| describe(symbol, Some(layout))).or(described).ok_or_else(|| {
        reasons.push("its code was not found, and its name has no types".into());
        format!("the kernel's parameters are not known: {}", reasons.join("; "))
    })
}

fn has_sizes(list: &[Parameter]) -> bool {
    list.iter().all(|each| each.size.is_some())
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
