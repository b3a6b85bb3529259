//! What the standard libraries' strings, collections and smart pointers hold.

mod cpp;
mod cpp_nodes;
mod cpp_string;
mod rust;

pub(crate) use self::cpp_string::size_by_name;
use crate::{
    Scope, Type, Value, ValueError,
    error::{Result, invalid, unavailable},
    storage::Home,
    types::Position,
};

/// A length beyond the address space is garbage.
const MAX_BYTES: u64 = 1 << 47;

pub(crate) enum View {
    Text {
        items: Items,
    },
    Sequence {
        label: String,
        items: Items,
        capacity: Option<u64>,
    },
    /// A wrapper of nothing but this array.
    Array(Value),
    /// The first entries of a collection of linked nodes. A map's are pairs.
    Entries {
        label: String,
        length: u64,
        first: Vec<Value>,
        are_pairs: bool,
    },
    Pointer {
        label: String,
        pointer: Value,
    },
    Optional {
        label: String,
        contained: Option<Value>,
    },
}

/// Elements that lie side by side.
pub(crate) struct Items {
    pub(crate) element: Type,
    pub(crate) length: u64,
    pub(crate) are_bits: bool,
    /// Has them from its first bit on. A short string may be its own storage.
    storage: Value,
}

impl Items {
    fn at(address: u64, element: Type, length: u64) -> Self {
        Self {
            storage: Value::at(element.clone(), Home::Memory(address)),
            element,
            length,
            are_bits: false,
        }
    }

    /// As an array.
    pub(crate) fn first(&self, count: u64) -> Value {
        self.storage.part(self.element.array_of(Some(count)), 0, None)
    }
}

impl Scope<'_> {
    /// `None` unless the type is one of a library's, laid out as expected.
    pub(crate) fn view(&self, value: &Value) -> Option<Result<View>> {
        let name = value.ty.record()?.name()?;
        let view = if value.ty.is_rust() {
            self.rust_view(value, name)
        } else {
            self.cpp_view(value, name)
        };
        view.transpose()
    }

    pub(crate) fn item(&self, items: &Items, index: u64) -> Result<Value> {
        let stride =
            if items.are_bits { 1 } else { self.size_of(&items.element)?.saturating_mul(8) };
        Ok(items.storage.part(
            items.element.clone(),
            index.saturating_mul(stride),
            items.are_bits.then_some(1),
        ))
    }

    /// A pointer to the first.
    pub(crate) fn data(&self, items: &Items) -> Result<Value> {
        let address = items.storage.address().filter(|_| !items.are_bits);
        let address = address.ok_or_else(|| invalid("its elements have no address"))?;
        Ok(Value::of_bits(items.element.pointer_to(), address.into()))
    }

    /// Follows the first of several paths of members that exists: `a.b|c`.
    fn field(&self, value: &Value, paths: &str) -> Option<Value> {
        paths.split('|').find_map(|path| {
            path.split('.')
                .try_fold(value.clone(), |outer, name| self.find_member(&outer, name).ok()?)
        })
    }

    /// The first pointer or integer in a nest of wrappers.
    fn unwrapped(&self, value: &Value) -> Option<Value> {
        if value.ty.shape().is_some() {
            return Some(value.clone());
        }
        let _step = self.descend().ok()?;
        let members = self.layout(&value.ty).ok()?.members.iter();
        let mut stored = members.filter(|each| !matches!(each.position, Position::Static(_)));
        stored.find_map(|member| self.unwrapped(&self.member(value, member)))
    }

    fn word_at(&self, value: &Value, paths: &str) -> Option<Result<u64>> {
        Some(self.unsigned(&self.unwrapped(&self.field(value, paths)?)?))
    }

    fn unsigned(&self, value: &Value) -> Result<u64> {
        Ok(self.number(value)?.bits as u64)
    }

    /// An object that is not constructed yet holds anything.
    fn plausible(&self, items: Items, capacity: Option<u64>) -> Result<Items> {
        let stride = self.size_of(&items.element)?;
        let most = capacity.unwrap_or(items.length);
        let is_sound = items.length <= most
            && most.saturating_mul(stride) < MAX_BYTES
            && (items.length == 0 || items.storage.address() != Some(0));
        if is_sound || self.types_only.get() { Ok(items) } else { Err(not_constructed()) }
    }
}

fn not_constructed() -> ValueError {
    unavailable("not constructed yet, or damaged")
}

/// Leaves a view's function when a member is not where it is expected.
macro_rules! expected {
    ($found:expr) => {
        match $found {
            Some(found) => found,
            None => return Ok(None),
        }
    };
}
use expected;
