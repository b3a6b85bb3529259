//! A TOML value that knows its key and line, for errors.

use acctrace_model::text::{Safe, nearest_word};
use toml::de::DeValue;

use crate::ManifestError;

pub(super) type Parsed<T> = Result<T, ManifestError>;

const MAX_TEXT_BYTES: usize = 1024;

#[derive(Clone)]
pub(super) struct Node<'a> {
    source: &'a str,
    offset: usize,
    key: String,
    value: &'a DeValue<'a>,
}

/// Back ends are `'static`, and a plugin is loaded once.
pub(super) fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

pub(super) fn line_at(source: &str, offset: usize) -> usize {
    1 + source.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

impl<'a> Node<'a> {
    pub(super) fn root(source: &'a str, value: &'a DeValue<'a>) -> Self {
        Self { source, offset: 0, key: String::new(), value }
    }

    pub(super) fn error(&self, problem: impl Into<String>) -> ManifestError {
        let line = line_at(self.source, self.offset);
        ManifestError { line, key: self.key.clone(), problem: problem.into() }
    }

    pub(super) fn check(&self, holds: bool, problem: &str) -> Parsed<()> {
        if holds { Ok(()) } else { Err(self.error(problem)) }
    }

    pub(super) fn expected(&self, what: &str) -> ManifestError {
        self.error(match self.value {
            DeValue::String(text) => format!("\"{text:.60}\" does not fit here; write {what}"),
            other => format!("this {} does not fit here; write {what}", other.type_str()),
        })
    }

    pub(super) fn as_str(&self) -> Option<&'a str> {
        self.value.as_str()
    }

    pub(super) fn is_table(&self) -> bool {
        self.value.is_table()
    }

    pub(super) fn entries(&self) -> Parsed<Vec<(&'a str, Self)>> {
        let table = self.value.as_table().ok_or_else(|| self.expected("a table"))?;
        let entries = table.iter().map(|(name, value)| {
            let (offset, name) = (name.span().start, &**name.get_ref());
            let dot = if self.key.is_empty() { "" } else { "." };
            let key = format!("{}{dot}{name:.60}", self.key);
            (name, Self { source: self.source, offset, key, value: value.get_ref() })
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|(_, node)| node.offset);
        Ok(entries)
    }

    /// Makes sure that this is a table with no other keys.
    pub(super) fn only(&self, keys: &[&str]) -> Parsed<&Self> {
        let mut entries = self.entries()?.into_iter();
        let Some((name, node)) = entries.find(|(name, _)| !keys.contains(name)) else {
            return Ok(self);
        };
        Err(node.error(match nearest_word(&format!("{name:.60}"), keys.iter().copied()) {
            Some(meant) => format!("there is no such key; did you mean '{meant}'?"),
            None => format!("there is no such key here; choose from {}", keys.join(", ")),
        }))
    }

    /// A table with exactly one of these keys.
    pub(super) fn choice(&self, keys: &[&str]) -> Parsed<(&'a str, Self)> {
        let wrong = || self.expected(&format!("{{ KEY = ... }} with one of {}", keys.join(", ")));
        let entries = if self.is_table() { self.only(keys)?.entries()? } else { Vec::new() };
        <[_; 1]>::try_from(entries).map(|[entry]| entry).map_err(|_| wrong())
    }

    pub(super) fn get(&self, key: &str) -> Option<Self> {
        Some(self.entries().ok()?.into_iter().find(|(name, _)| *name == key)?.1)
    }

    pub(super) fn required(&self, key: &str) -> Parsed<Self> {
        self.get(key).ok_or_else(|| self.error(format!("'{key}' is missing; add it")))
    }

    pub(super) fn optional<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&Self) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.get(key).as_ref().map(parse).transpose()
    }

    /// A lone value is a list of one.
    pub(super) fn items(&self) -> Vec<Self> {
        let Some(array) = self.value.as_array() else { return vec![self.clone()] };
        let item = |value: &'a toml::Spanned<_>| Self {
            offset: value.span().start,
            value: value.get_ref(),
            ..self.clone()
        };
        array.iter().map(item).collect()
    }

    /// Empty without that key.
    pub(super) fn each<T>(
        &self,
        key: &str,
        parse: impl FnMut(&Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.get(key).map(|list| list.items()).unwrap_or_default().iter().map(parse).collect()
    }

    pub(super) fn flag(&self) -> Parsed<bool> {
        self.value.as_bool().ok_or_else(|| self.expected("true or false"))
    }

    pub(super) fn number<T: TryFrom<i128>>(&self) -> Parsed<T> {
        let integer = self.value.as_integer().ok_or_else(|| self.expected("an integer"))?;
        let value = i128::from_str_radix(integer.as_str(), integer.radix()).ok();
        let range = || format!("this number is no {}; correct it", std::any::type_name::<T>());
        value.and_then(|value| value.try_into().ok()).ok_or_else(|| self.error(range()))
    }

    /// The rest of acctrace prints a back end's texts as they are.
    pub(super) fn text(&self) -> Parsed<&'static str> {
        let text = self.as_str().ok_or_else(|| self.expected("a string in quotes"))?;
        self.check(text.len() <= MAX_TEXT_BYTES, "it has more than 1024 bytes; shorten it")?;
        self.check(Safe(text).to_string() == text, "it has a control character; remove that")?;
        self.check(!text.contains('\u{fffd}'), "it is not UTF-8; save the file in that encoding")?;
        Ok(String::from(text).leak())
    }

    /// A name from C.
    pub(super) fn symbol(&self) -> Parsed<&'static str> {
        let text = self.text()?;
        let fits = |each: char| each.is_ascii_alphanumeric() || "_$.".contains(each);
        match !text.is_empty() && text.chars().all(fits) {
            true => Ok(text),
            false => Err(self.expected("a name of letters, digits and '_', mangled if it is C++")),
        }
    }
}
