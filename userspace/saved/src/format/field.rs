//! Kinds of field that several records have.

use std::{
    collections::BTreeSet,
    fmt,
    io::{Read as _, Write as _},
    marker::PhantomData,
    sync::Mutex,
};

use acctrace_model::{sync::lock, target::hex, text::Safe};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use flate2::{Compression, read::ZlibDecoder, write::ZlibEncoder};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, SeqAccess, Visitor},
};

const MAX_ITEMS: usize = 1 << 17;
const MAX_WORD_CHARACTERS: usize = 256;
const MAX_WORDS: usize = 4096;

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Hex(#[serde(serialize_with = "hex")] pub(crate) u64);

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        (String::deserialize(deserializer)?.strip_prefix("0x"))
            .and_then(|digits| u64::from_str_radix(digits, 16).ok().map(Self))
            .ok_or_else(|| Error::custom("expected a hexadecimal number"))
    }
}

/// Bytes through zlib, whose checksum shows damage, and then base64.
#[derive(Serialize, Deserialize)]
pub(super) struct Packed(String);

impl Packed {
    pub(super) fn new(bytes: &[u8]) -> Self {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        let packed = encoder.write_all(bytes).and_then(|()| encoder.finish());
        Self(STANDARD.encode(packed.expect("a vector takes every write")))
    }

    pub(super) fn bytes(&self, limit: usize) -> Option<Vec<u8>> {
        let (packed, mut bytes) = (STANDARD.decode(&self.0).ok()?, Vec::new());
        ZlibDecoder::new(&packed[..]).take(limit as u64 + 1).read_to_end(&mut bytes).ok()?;
        bytes.shrink_to_fit();
        (bytes.len() <= limit).then_some(bytes)
    }
}

/// A list that is read only up to a limit: an item can be far larger in memory than in the file.
#[derive(Serialize)]
pub(super) struct List<T>(pub(super) Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Items(PhantomData))
    }
}

struct Items<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<List<T>, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element()? {
            if list.len() == MAX_ITEMS {
                return Err(Error::custom("the list is too long"));
            }
            list.push(item);
        }
        Ok(List(list))
    }
}

/// Text that acctrace composed, and so prints as it is. A file can hold anything in its place.
pub(super) fn harmless(text: &str) -> String {
    Safe(text).to_string()
}

/// One of the few texts that are constants in a live acctrace, such as the name of a back end.
pub(super) fn constant(text: &str) -> &'static str {
    static WORDS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let word = harmless(&text.chars().take(MAX_WORD_CHARACTERS).collect::<String>());
    let mut words = lock(&WORDS);
    match words.get(&*word) {
        Some(known) => known,
        None if words.len() >= MAX_WORDS => "?",
        None => {
            let word: &'static str = word.leak();
            words.insert(word);
            word
        }
    }
}
