//! The components of a vector, as the GPU dialects of C name them.

use crate::{Scope, Value, ValueError, error::Result};

impl Scope<'_> {
    pub(crate) fn components(&self, vector: &Value, name: &str) -> Result<Value> {
        let unknown = || ValueError::NoMember { type_name: vector.type_name(), name: name.into() };
        let Some((element, Some(length))) = vector.ty.elements() else { return Err(unknown()) };
        let is_within = |indexes: &Vec<u64>| indexes.iter().all(|index| *index < length);
        let (indexes, size) = (indexes(name, length).filter(is_within), self.size_of(element)?);
        let part = |index: u64| vector.part(element.clone(), index.saturating_mul(size * 8), None);
        match &indexes.ok_or_else(unknown)?[..] {
            [] => Err(unknown()),
            [index] => Ok(part(*index)),
            several => {
                let ty = element.vector_of(several.len() as u64);
                if self.types_only.get() {
                    return Ok(Value::failed(ty, ValueError::OptimisedOut));
                }
                let parts = several.iter().map(|index| self.bytes_of(&part(*index)));
                let mut bytes = parts.collect::<Result<Vec<_>>>()?.concat();
                bytes.resize(self.size_of(&ty)? as usize, 0);
                Ok(Value::of_bytes(ty, bytes))
            }
        }
    }
}

fn indexes(name: &str, length: u64) -> Option<Vec<u64>> {
    let among = |letters: &str, name: &str| {
        name.chars().map(|each| Some(letters.find(each)? as u64)).collect::<Option<_>>()
    };
    let length = length.min(64);
    match name {
        "lo" => Some((0..length.div_ceil(2)).collect()),
        "hi" => Some((length.div_ceil(2)..length).collect()),
        "even" => Some((0..length).step_by(2).collect()),
        "odd" => Some((1..length).step_by(2).collect()),
        _ => match name.strip_prefix(['s', 'S']) {
            Some(digits) => among("0123456789abcdef", &digits.to_ascii_lowercase()),
            None => among("xyzw", name).or_else(|| among("rgba", name)),
        },
    }
}
