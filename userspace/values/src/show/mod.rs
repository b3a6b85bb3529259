//! Values as text, in gdb's manner.

mod array;
mod library;
mod record;
mod scalar;
mod text;

use acctrace_model::text::Safe;

use crate::{
    Scope, Value, ValueError,
    error::Result,
    linking::UNKNOWN_CODE,
    storage::{Home, Source},
    types::Kind,
};

/// Of one array or string.
pub(crate) const MAX_ELEMENTS: u64 = 200;
/// More equal elements than this are counted instead.
const MAX_REPEATS: u64 = 10;
const MAX_DEPTH: usize = 20;
const MAX_TEXT_BYTES: usize = 32 << 10;

/// How numbers are shown. The default suits each type.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Format {
    letter: Option<char>,
    is_raw: bool,
}

impl Format {
    /// One of `x d u o t c f a s z`, or `r`, which shows the members of a library's types.
    pub fn from_letter(letter: char) -> Option<Self> {
        Self::from_letters(letter.encode_utf8(&mut [0; 4]))
    }

    /// What follows the `/`: at most one letter besides `r`.
    pub fn from_letters(letters: &str) -> Option<Self> {
        let mut others = letters.chars().filter(|letter| *letter != 'r');
        let letter = others.next();
        let is_valid =
            letter.is_none_or(|letter| "xduotcfasz".contains(letter)) && others.next().is_none();
        is_valid.then(|| Self {
            letter: letter.filter(|letter| *letter != 's'),
            is_raw: letters.contains('r'),
        })
    }
}

struct Printer<'a> {
    scope: &'a Scope<'a>,
    format: Format,
    out: String,
    depth: usize,
    /// The referents and static members around the present value, by address and type.
    seen: Vec<(u64, String)>,
}

impl Scope<'_> {
    /// One line, safe for a terminal. What cannot be shown gives its reason between `<` and `>`.
    pub fn show(&self, value: &Value, format: Format) -> String {
        self.renew_budget();
        self.text_of(value, format, true)
    }

    pub(crate) fn text_of(&self, value: &Value, format: Format, names_pointers: bool) -> String {
        let mut printer =
            Printer { scope: self, format, out: String::new(), depth: 0, seen: Vec::new() };
        let value = self.fetched(value);
        let is_string = matches!(value.ty.kind(), Kind::Pointer { target, sigil: "*", .. } if text::is_for_text(target));
        let is_known = value.contents().is_some() || value.implied().is_some();
        if names_pointers
            && is_known
            && format.letter.is_none()
            && value.ty.pointee().is_some()
            && !is_string
        {
            printer.out = format!("({}) ", value.ty);
        }
        printer.value(&value);
        Safe(&printer.out).to_string()
    }
}

impl Printer<'_> {
    fn put(&mut self, text: impl AsRef<str>) {
        self.out += text.as_ref();
    }

    fn is_full(&self) -> bool {
        self.out.len() > MAX_TEXT_BYTES || self.scope.spend().is_err()
    }

    fn value(&mut self, value: &Value) {
        self.guarded(|printer| printer.known(value));
    }

    fn guarded(&mut self, print: impl FnOnce(&mut Self) -> Result<()>) {
        let start = self.out.len();
        self.depth += 1;
        if let Err(error) = self.scope.spend_much().and_then(|()| print(self)) {
            self.out.truncate(start);
            self.put(reason(&error));
        }
        self.depth -= 1;
    }

    fn known(&mut self, value: &Value) -> Result<()> {
        let value = &self.scope.fetched(value);
        let bits = value.contents.clone().transpose();
        match value.ty.plain().kind() {
            Kind::Pointer { .. } if value.implied().is_some() => {
                return self.implied_pointer(value);
            }
            // Its first elements may be readable where the whole is not.
            Kind::Array { .. } if value.is_in_memory() => {}
            _ if bits?.is_some_and(|bits| bits.is_all_missing()) && !has_implied(value) => {
                return Err(ValueError::OptimisedOut);
            }
            _ => {}
        }
        match value.ty.plain().kind() {
            Kind::Void => self.put("void"),
            Kind::Record(_) | Kind::Array { .. } if self.depth > MAX_DEPTH => self.put("{...}"),
            Kind::Record(_) => self.record(value)?,
            Kind::Array { .. } => self.array(value)?,
            Kind::Function { .. } => self.code(value),
            Kind::Unknown(name) if name == UNKNOWN_CODE => self.code(value),
            Kind::Unknown(name) => self.put(format!("<a '{name}' cannot be shown>")),
            _ => self.scalar(value)?,
        }
        Ok(())
    }

    fn code(&mut self, function: &Value) {
        self.put(format!("{{{}}} ", function.ty));
        self.address(function.address().unwrap_or(0));
    }
}

fn has_implied(value: &Value) -> bool {
    let Home::Pieces(pieces) = &value.home else { return false };
    pieces.iter().any(|piece| matches!(piece.source, Source::PointerTo(..)))
}

fn reason(error: &ValueError) -> String {
    match error {
        ValueError::OptimisedOut => "<optimised out>".into(),
        ValueError::Unavailable(_) => format!("<{error}>"),
        _ => format!("<error: {error}>"),
    }
}
