//! The source line of a frame.

use acctrace_listing::SourceFile;
use acctrace_model::target::Frame;
use acctrace_symbols::AddressSpace;

pub(crate) fn source_line(space: &AddressSpace, frame: &Frame) -> Option<String> {
    let (file, number) = (SourceFile::open(space, frame.file.as_ref()?).ok()?, frame.line?);
    let (_, line) = file.lines(number..=number).pop()?;
    Some(line.trim_ascii().replace('\t', " "))
}
