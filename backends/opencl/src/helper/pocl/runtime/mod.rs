//! The PoCL that a process has loaded: its library, its drivers, and the places to watch in them.

mod call_site;
mod command;

use std::ops::Range;

use acctrace_helper::{Host, HostMapping, Launch, Outcome};
use object::{Object as _, ObjectSection as _};

use self::command::{metadata, words};
pub(crate) use self::{
    call_site::CallSite,
    command::{Command, LocalMemory, OTHER_LAYOUT},
};
use super::code::{Flow, read_file};

/// PoCL 3.1 has this version in its file's name.
const LIBRARY: &str = "libpocl.so.2.10.";
const DRIVERS: [&str; 2] = ["pthread", "basic"];
const DEVICE_IN_QUEUE: u64 = 72;
/// `_cl_device_id` has its table of operations within so many words.
const DEVICE_WORDS: usize = 192;
/// That table is in the library's data, this near to its code.
const MAX_LIBRARY_BYTES: u64 = 256 << 20;

pub(crate) struct Driver {
    pub(crate) name: &'static str,
    pub(crate) code: Range<u64>,
    sites: Vec<CallSite>,
}

pub(crate) struct Runtime {
    pub(crate) library: Range<u64>,
    pub(crate) drivers: Vec<Driver>,
    /// The library calls these after it loads a kernel's code, and to unload it.
    pub(crate) dlsym: u64,
    pub(crate) dlclose: u64,
    /// Each gets the event of a command.
    pub(crate) on_running: u64,
    pub(crate) on_failure: u64,
}

fn file_name(mapping: &HostMapping) -> &str {
    mapping.path.rsplit('/').next().unwrap_or_default()
}

impl Driver {
    fn read(name: &'static str, mapping: &HostMapping) -> Option<Self> {
        let bytes = read_file(mapping.path.as_ref())?;
        let file = object::File::parse(&*bytes).ok()?;
        let text = file.section_by_name(".text")?;
        let start = text.file_range()?.0.checked_sub(mapping.offset)?;
        let flow = Flow::decode(mapping.range.start.checked_add(start)?, text.data().ok()?);
        let sites = Some(CallSite::all_in(&flow)).filter(|sites| !sites.is_empty())?;
        Some(Self { name, code: mapping.range.clone(), sites })
    }
}

impl Runtime {
    pub(crate) fn find(host: &Host, mappings: &[HostMapping]) -> Outcome<Self> {
        let named = |start: &str| {
            mappings.iter().find(|each| each.executable && file_name(each).starts_with(start))
        };
        let library = named("libpocl.so").ok_or(
            "of the OpenCL drivers only PoCL can be debugged inside, and the process has not \
             loaded it; buffers can still be read at a launch",
        )?;
        if !file_name(library).starts_with(LIBRARY) {
            return Err(format!(
                "acctrace knows the inside of PoCL 3.1 ({LIBRARY}0), and the process has {}; \
                 buffers can still be read at a launch",
                file_name(library)
            ));
        }
        let mapped =
            DRIVERS.map(|name| Some((name, named(&format!("libpocl-devices-{name}.so"))?)));
        let drivers = mapped.into_iter().flatten().map(|(name, mapping)| {
            Driver::read(name, mapping).ok_or_else(|| {
                format!("acctrace cannot tell how {} calls kernels; it knows Debian's build of PoCL 3.1", mapping.path)
            })
        });
        let drivers = drivers.collect::<Outcome<Vec<_>>>()?;
        if drivers.is_empty() {
            return Err("PoCL has loaded neither its pthread nor its basic driver".into());
        }
        let export = |name: &str, beside: Option<u64>| {
            host.symbol(name, beside)?.ok_or_else(|| format!("the process has no function {name}"))
        };
        // Before glibc 2.34 they are in libdl, and a preloaded library may wrap them.
        let in_loader = |name| {
            let libc = named("libc.so").map(|mapping| mapping.range.start);
            export(name, libc).or_else(|_| export(name, None))
        };
        let own = Some(library.range.start);
        Ok(Self {
            library: library.range.clone(),
            drivers,
            dlsym: in_loader("dlsym")?,
            dlclose: in_loader("dlclose")?,
            on_running: export("pocl_update_event_running", own)?,
            on_failure: export("pocl_update_event_failed", own)?,
        })
    }

    /// With the number of its driver.
    pub(crate) fn call_site(&self, return_address: u64) -> Option<(u32, &CallSite)> {
        let mut sites = (0..)
            .zip(&self.drivers)
            .flat_map(|(at, it)| it.sites.iter().map(move |site| (at, site)));
        sites.find(|(_, site)| site.return_address == return_address)
    }

    fn is_near_library(&self, address: u64) -> bool {
        address.wrapping_sub(self.library.start) < MAX_LIBRARY_BYTES
    }

    /// The driver's function to which the launching thread will hand its command.
    pub(crate) fn submit_function(&self, host: &Host, launch: &Launch) -> Outcome<u64> {
        let queue = launch.stream.unwrap_or_default();
        let dispatch = host.word(queue).or(Err("the launch has no valid queue"))?;
        let first_function = host.word(dispatch).unwrap_or_default();
        if !self.library.contains(&first_function) {
            return Err("this launch goes to another OpenCL driver than PoCL; its buffers can still be read".into());
        }
        let device = words(host, host.word(queue.wrapping_add(DEVICE_IN_QUEUE))?, DEVICE_WORDS)?;
        // The table begins with the driver's name and this function.
        let submit = |table: u64| {
            let [name, submit] = words(host, table, 2).ok()?.try_into().ok()?;
            let driver = self.drivers.iter().find(|driver| driver.code.contains(&submit))?;
            let text = host.read(name, driver.name.len() as u64).ok()?;
            (text == driver.name.as_bytes()).then_some(submit)
        };
        let found = device.into_iter().filter(|it| self.is_near_library(*it)).find_map(submit);
        found
            .ok_or_else(|| "this launch goes to neither PoCL's pthread nor its basic driver".into())
    }

    /// Fails unless this PoCL will run the launch, and has the structures that are expected.
    pub(crate) fn check(&self, host: &Host, launch: &Launch) -> Outcome<()> {
        self.submit_function(host, launch)?;
        if launch.api == NATIVE_LAUNCH { Ok(()) } else { metadata(host, launch.handle).map(drop) }
    }
}

pub(crate) const NATIVE_LAUNCH: &str = "clEnqueueNativeKernel";
