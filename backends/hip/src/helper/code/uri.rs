//! Where the runtime says that a code object came from.

use std::{ffi::OsString, os::unix::ffi::OsStringExt as _, path::PathBuf};

#[derive(Debug, PartialEq)]
pub(crate) struct Uri {
    /// `None` for the memory of the process.
    pub(super) file: Option<PathBuf>,
    pub(super) offset: u64,
    /// `None` for the rest of the file.
    pub(super) size: Option<u64>,
}

/// As C writes it.
fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

impl Uri {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        let (path, range) = rest.split_once(['#', '?']).unwrap_or((rest, ""));
        let field = |name| range.split('&').find_map(|field| field.strip_prefix(name));
        let offset = field("offset=").map_or(Some(0), number)?;
        let size = field("size=").map_or(Some(None), |size| number(size).map(Some))?;
        let file = match scheme {
            "file" => {
                Some(OsString::from_vec(percent_encoding::percent_decode_str(path).collect()))
            }
            "memory" if size.is_some() => None,
            _ => return None,
        };
        Some(Self { file: file.map(Into::into), offset, size })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_schemes_are_read_with_their_ranges() {
        let uri =
            |file: Option<&str>, offset, size| Uri { file: file.map(Into::into), offset, size };
        for (text, expected) in [
            ("file:///a%20b/c.so", Some(uri(Some("/a b/c.so"), 0, None))),
            ("file:///c#offset=0x2000&size=3000", Some(uri(Some("/c"), 0x2000, Some(3000)))),
            ("file:///c?offset=010&size=0", Some(uri(Some("/c"), 8, Some(0)))),
            ("memory://12#offset=0x7f00&size=64", Some(uri(None, 0x7f00, Some(64)))),
            ("memory://12", None),
            ("file:///c#offset=x", None),
            ("gopher://c", None),
        ] {
            assert_eq!(Uri::parse(text), expected, "{text}");
        }
    }
}
