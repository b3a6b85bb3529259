//! Up to 128 bits, any of which may be undefined. Compiled code moves and combines leftovers
//! freely, so they are an error only where they would decide a branch, an address or a result.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use crate::{DryRunError, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Value {
    /// Zero where undefined.
    bits: u128,
    undefined: u128,
}

/// The lowest `width` bits, for a width from 1 to 128.
pub(crate) fn mask(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

pub(crate) fn signed(bits: u128, width: u32) -> i128 {
    (bits << (128 - width)) as i128 >> (128 - width)
}

impl Value {
    pub(crate) const ZERO: Self = Self::known(0);
    pub(crate) const UNDEFINED: Self = Self::new(0, u128::MAX);

    pub(crate) const fn new(bits: u128, undefined: u128) -> Self {
        Self { bits: bits & !undefined, undefined }
    }

    pub(crate) const fn known(bits: u128) -> Self {
        Self::new(bits, 0)
    }

    pub(crate) fn bits(self) -> u128 {
        self.bits
    }

    pub(crate) fn undefined(self) -> u128 {
        self.undefined
    }

    pub(crate) fn defined(self) -> Result<u128> {
        if self.undefined == 0 { Ok(self.bits) } else { Err(DryRunError::Undefined) }
    }

    pub(crate) fn number(self) -> Result<u64> {
        self.low(64).defined().map(|bits| bits as u64)
    }

    /// For a function that only moves bits about, or clears them.
    pub(crate) fn moved(self, function: impl Fn(u128) -> u128) -> Self {
        Self::new(function(self.bits), function(self.undefined))
    }

    /// For arithmetic in which a bit affects only those above it.
    pub(crate) fn carried(self, other: Self, function: impl Fn(u128, u128) -> u128) -> Self {
        let undefined = self.undefined | other.undefined;
        Self::new(function(self.bits, other.bits), undefined | undefined.wrapping_neg())
    }

    pub(crate) fn low(self, width: u32) -> Self {
        self.field(0, width)
    }

    pub(crate) fn field(self, start: u32, width: u32) -> Self {
        self.moved(|bits| bits >> start & mask(width))
    }

    pub(crate) fn with_field(self, start: u32, width: u32, field: Self) -> Self {
        self.moved(|bits| bits & !(mask(width) << start))
            | field.moved(|bits| (bits & mask(width)) << start)
    }

    pub(crate) fn sign_extended(self, width: u32) -> Self {
        self.moved(|bits| signed(bits, width) as u128)
    }

    pub(crate) fn bit(self, index: u32) -> Option<bool> {
        (self.undefined >> index & 1 == 0).then_some(self.bits >> index & 1 != 0)
    }

    pub(crate) fn is_zero(self) -> Option<bool> {
        (self.bits != 0 || self.undefined == 0).then_some(self.bits == 0)
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::known(number.into())
    }
}

impl From<Option<bool>> for Value {
    fn from(flag: Option<bool>) -> Self {
        Self::new((flag == Some(true)).into(), flag.is_none().into())
    }
}

impl Not for Value {
    type Output = Self;

    fn not(self) -> Self {
        Self::new(!self.bits, self.undefined)
    }
}

impl BitOr for Value {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        let ones = self.bits | other.bits;
        Self::new(ones, (self.undefined | other.undefined) & !ones)
    }
}

impl BitAnd for Value {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        !(!self | !other)
    }
}

impl BitXor for Value {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        Self::new(self.bits ^ other.bits, self.undefined | other.undefined)
    }
}
