//! The device's code objects, as an address space.

use std::{path::Path, sync::Arc};

use acctrace_helper::{Bytes, CodeObject, MAX_READ_BYTES, Request};
use acctrace_model::text::Safe;
use acctrace_symbols::{AddressSpace, DeviceCode, Files};

use super::{DeviceError, Link};

const MAX_OBJECTS: usize = 1 << 16;
/// Of all code objects that are no files, together.
const MAX_COPIED_BYTES: u64 = 1 << 30;

pub(crate) struct Code {
    pub(crate) space: Arc<AddressSpace>,
    /// Each with the bytes that it takes here, unless it could not be read.
    objects: Vec<(CodeObject, Option<(DeviceCode, u64)>)>,
}

impl Code {
    /// `files` are the process's.
    pub(super) fn none(files: Arc<dyn Files>) -> Self {
        Self { space: AddressSpace::of_device([], files).into(), objects: Vec::new() }
    }

    /// Returns whether anything has changed.
    pub(crate) fn refresh(&mut self, link: &Link) -> Result<bool, DeviceError> {
        let mut listed: Vec<CodeObject> = link.request(&Request::CodeObjects)?;
        listed.truncate(MAX_OBJECTS);
        if listed.iter().eq(self.objects.iter().map(|(object, _)| object)) {
            return Ok(false);
        }
        let mut known: std::collections::HashMap<_, _> =
            self.objects.drain(..).map(|(object, code)| (object.id, code)).collect();
        let mut room = MAX_COPIED_BYTES;
        for object in listed {
            let code = known.remove(&object.id).unwrap_or_else(|| {
                let name = Safe(&object.name);
                let warn = |reason| link.note(format!("warning: cannot read {name}: {reason}"));
                self.read(link, &object, room).map_err(warn).ok()
            });
            room = room.saturating_sub(code.as_ref().map_or(0, |(_, bytes)| *bytes));
            self.objects.push((object, code));
        }
        let loaded = (self.objects.iter())
            .filter_map(|(object, code)| Some((&*object.name, object.bias, &code.as_ref()?.0)));
        self.space = AddressSpace::of_device(loaded, self.space.files().clone()).into();
        Ok(true)
    }

    fn read(
        &self,
        link: &Link,
        object: &CodeObject,
        room: u64,
    ) -> Result<(DeviceCode, u64), String> {
        if object.is_file {
            let file = self.space.files().open_path(Path::new(&object.name));
            let code = DeviceCode::open(&file.map_err(|error| error.to_string())?);
            return Ok((code.map_err(|error| error.to_string())?, 0));
        }
        let mut image = Vec::new();
        while (image.len() as u64) < room {
            let part = image.len() as u64..image.len() as u64 + MAX_READ_BYTES;
            let read = link.request(&Request::Image { id: object.id, part });
            let Bytes(bytes) = read.map_err(|error| error.to_string())?;
            image.extend(&bytes);
            if (bytes.len() as u64) < MAX_READ_BYTES {
                let size = image.len() as u64;
                return Ok((
                    DeviceCode::from_bytes(image).map_err(|error| error.to_string())?,
                    size,
                ));
            }
        }
        Err("the device's code objects have more than 1 GiB together".into())
    }
}
