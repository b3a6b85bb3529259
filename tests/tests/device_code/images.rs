//! Checks that hold for the images of every vendor.

use std::{fs, ops::Range, path::Path};

use acctrace_model::parameter::{ImageError, ImageFormat};
use acctrace_signature::describe;
use object::{Object as _, ObjectSection as _, ObjectSegment as _};

use crate::oracles::Layouts;

/// In kernels.cu, with every instance of a template.
pub(crate) const KERNELS: usize = 12;
/// Not aligned, and close to the end of a page.
const ADDRESS: u64 = 0x7000_0ff9;

/// Also checks that each mangled name gives all types, and no offset that is wrong.
#[track_caller]
pub(crate) fn assert_layouts(format: &dyn ImageFormat, image: &[u8], expected: &Layouts) {
    for (symbol, places) in expected {
        let found = format.parameters(image, symbol);
        let found = found.unwrap_or_else(|error| panic!("{symbol}: {error}")).expect(symbol);
        let placed = found.iter().map(|each| (each.offset.unwrap(), each.size.unwrap()));
        assert_eq!(&placed.collect::<Vec<_>>(), places, "{symbol}");
        if symbol.starts_with("_Z") {
            let described = describe(symbol, Some(found)).unwrap();
            assert!(described.iter().all(|each| each.type_name.is_some()), "{described:?}");
            let from_name = describe(symbol, None).expect(symbol);
            assert_eq!(from_name.len(), places.len(), "{symbol}");
            for (each, (offset, size)) in from_name.iter().zip(places) {
                assert!(each.offset.is_none_or(|told| told == *offset), "{symbol}: {each:?}");
                assert!(each.size.is_none_or(|told| told == *size), "{symbol}: {each:?}");
            }
        }
    }
    for absent in ["scal", "scale2", "helper", ""] {
        assert_eq!(format.parameters(image, absent), Ok(None), "{absent}");
    }
}

fn reader<'a>(regions: Vec<(u64, &'a [u8])>) -> impl Fn(u64, &mut [u8]) -> bool + 'a {
    move |address, buffer| {
        let source = regions.iter().find_map(|(start, bytes)| {
            bytes.get(address.checked_sub(*start)? as usize..)?.get(..buffer.len())
        });
        source.map(|source| buffer.copy_from_slice(source)).is_some()
    }
}

/// The extent within `memory`, around which nothing can be read.
pub(crate) fn locate(format: &dyn ImageFormat, memory: &[u8]) -> Result<Range<u64>, ImageError> {
    let found = format.locate(&reader(vec![(ADDRESS, memory)]), ADDRESS)?;
    Ok(found.start.wrapping_sub(ADDRESS)..found.end.wrapping_sub(ADDRESS))
}

#[track_caller]
pub(crate) fn assert_located(format: &dyn ImageFormat, image: &[u8]) {
    assert_eq!(locate(format, image), Ok(0..image.len() as u64));
    assert_eq!(locate(format, &[image, &[0xa5; 9000]].concat()), Ok(0..image.len() as u64));
}

pub(crate) fn section(program: &Path, name: &str) -> Vec<u8> {
    let bytes = fs::read(program).unwrap();
    object::File::parse(&bytes[..]).unwrap().section_by_name(name).unwrap().data().unwrap().to_vec()
}

/// The images that a program with fixed addresses registers through the wrappers in a section.
pub(crate) fn registered(format: &dyn ImageFormat, program: &Path, wrappers: &str) -> Vec<Vec<u8>> {
    const WRAPPER_SIZE: usize = 24;
    let bytes = fs::read(program).unwrap();
    let file = object::File::parse(&bytes[..]).unwrap();
    let read = reader(file.segments().map(|each| (each.address(), each.data().unwrap())).collect());
    let wrappers = file.section_by_name(wrappers).unwrap();
    let addresses =
        (wrappers.address()..wrappers.address() + wrappers.size()).step_by(WRAPPER_SIZE);
    let image = |address| {
        let Range { start, end } = format.locate(&read, address).unwrap();
        let mut image = vec![0; (end - start) as usize];
        assert!(read(start, &mut image));
        image
    };
    addresses.map(image).collect()
}
