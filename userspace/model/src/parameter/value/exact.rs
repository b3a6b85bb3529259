//! A value in a form that can be read back. Its usual JSON does not say what kind it is.

use serde::{Deserialize, Serialize};

use super::{Content, Value, hex};

/// Numbers are text, because JSON tools round large ones.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ExactValue(Form);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Form {
    Pointer(String),
    Integer(String),
    Bool(bool),
    FloatBits(String),
    Vector(Vec<Form>),
    /// With two digits for each byte.
    Word(String),
    Bytes(String),
}

impl ExactValue {
    pub fn new(value: &Value) -> Self {
        Self(match &value.0 {
            Content::Pointer(_) => Form::Pointer(value.to_string()),
            Content::Integer(number) => Form::Integer(number.to_string()),
            Content::Bool(truth) => Form::Bool(*truth),
            Content::Float(bits) => Form::FloatBits(format!("{bits:#x}")),
            Content::Vector(lanes) => {
                Form::Vector(lanes.iter().map(|lane| Self::new(lane).0).collect())
            }
            Content::Word { .. } => Form::Word(value.to_string()),
            Content::Bytes(bytes) => Form::Bytes(hex(bytes)),
        })
    }

    /// `None` if it is damaged.
    pub fn value(&self) -> Option<Value> {
        self.0.value()
    }
}

impl Form {
    fn value(&self) -> Option<Value> {
        let bits = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
        Some(Value(match self {
            Self::Pointer(text) => Content::Pointer(bits(text)?),
            Self::Integer(text) => Content::Integer(text.parse().ok()?),
            Self::Bool(truth) => Content::Bool(*truth),
            Self::FloatBits(text) => Content::Float(bits(text)?),
            Self::Vector(lanes) => {
                Content::Vector(lanes.iter().map(Self::value).collect::<Option<_>>()?)
            }
            Self::Word(text) => {
                Content::Word { bits: bits(text)?, size: (text.len() / 2 - 1).min(8) }
            }
            Self::Bytes(text) => {
                let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
                Content::Bytes((0..text.len()).step_by(2).map(byte).collect::<Option<_>>()?)
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parameter::ValueKind;

    #[test]
    fn every_kind_of_value_comes_back_equal() {
        let lanes = ValueKind::Vector { lane: &ValueKind::F32, lane_size: 4, lanes: 2 };
        let (signed, pointer) = (ValueKind::Signed, ValueKind::Pointer);
        for kind in [signed, pointer, ValueKind::Bool, ValueKind::F64, lanes, ValueKind::default()]
        {
            for bytes in [&[][..], &[1], &[1, 0], &[0xff; 8], &[0x80; 16], &[7; 33]] {
                let value = Value::read(kind, bytes);
                let text = serde_json::to_string(&ExactValue::new(&value)).unwrap();
                let exact: ExactValue = serde_json::from_str(&text).unwrap();
                assert_eq!(exact.value(), Some(value), "{text}");
            }
        }
    }
}
