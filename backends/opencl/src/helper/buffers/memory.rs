//! What the value of an argument stands for. Few drivers check a handle before they follow it, so
//! none gets a value that is not known to be one of its own objects.

use acctrace_helper::{Host, Launch, Outcome, reading::Caller};

use super::queue::info;

/// Each with the size of its answer.
const CL_MEM_TYPE: (u64, u64) = (0x1100, 4);
const CL_MEM_FLAGS: (u64, u64) = (0x1101, 8);
const CL_MEM_SIZE: (u64, u64) = (0x1102, 8);
const CL_MEM_CONTEXT: (u64, u64) = (0x1106, 8);
const CL_MEM_OBJECT_BUFFER: u64 = 0x10f0;
const CL_MEM_HOST_WRITE_ONLY: u64 = 1 << 7;
const CL_MEM_HOST_NO_ACCESS: u64 = 1 << 9;

/// What can be told without a call.
pub(super) enum Source {
    Object,
    Shared(u64),
}

/// Each with its size.
#[derive(Clone, Copy)]
pub(super) enum Memory {
    Readable(u64),
    DeviceOnly(u64),
    /// Shared virtual memory.
    Shared(u64),
}

impl Source {
    pub(super) fn of(host: &Host, launch: &Launch, pointer: u64, dispatch: u64) -> Outcome<Self> {
        if pointer == 0 {
            return Err("the argument is a null pointer".into());
        }
        let arguments = || launch.arguments.iter().filter(|each| each.pointer == Some(pointer));
        if arguments().next().is_none() {
            return Err(format!("{pointer:#x} is no argument of this launch"));
        }
        let mut types = arguments().map(|each| each.type_name.as_deref());
        if let Some(name) = types.try_fold("", |_, name| name.filter(|name| !name.contains('*'))) {
            return Err(format!("the argument is no buffer: its type is {name}"));
        }
        if host.word(pointer) == Ok(dispatch) {
            return Ok(Self::Object);
        }
        arguments().find_map(|each| each.extent).map(Self::Shared).ok_or_else(|| {
            format!(
                "{pointer:#x} is no live buffer, nor the start of shared virtual memory that \
                 acctrace has seen being allocated"
            )
        })
    }

    pub(super) fn describe(
        self,
        caller: &mut Caller,
        pointer: u64,
        context: u64,
    ) -> Outcome<Memory> {
        if let Self::Shared(bytes) = self {
            return Ok(Memory::Shared(bytes));
        }
        let mut ask = |query| info(caller, "clGetMemObjectInfo", pointer, query);
        if ask(CL_MEM_TYPE)? != CL_MEM_OBJECT_BUFFER || ask(CL_MEM_CONTEXT)? != context {
            return Err("the argument is no buffer of the launch's context; images, pipes and \
                        samplers cannot be read"
                .into());
        }
        let is_hidden = ask(CL_MEM_FLAGS)? & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS) != 0;
        ask(CL_MEM_SIZE).map(if is_hidden { Memory::DeviceOnly } else { Memory::Readable })
    }
}

impl Memory {
    pub(super) fn bytes(self) -> u64 {
        let (Self::Readable(bytes) | Self::DeviceOnly(bytes) | Self::Shared(bytes)) = self;
        bytes
    }
}
