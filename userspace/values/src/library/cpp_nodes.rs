//! The C++ containers that link their nodes. A node's links come first, and then its element.

use super::{MAX_BYTES, View, expected, not_constructed};
use crate::{Scope, Type, Value, error::Result, show::MAX_ELEMENTS, storage::Home};

/// Of a red-black tree that fits in memory.
const MAX_HEIGHT: usize = 128;
const MAX_COUNTED: u64 = 1 << 14;

enum Links {
    /// The offsets of the links to the left and to the right.
    Tree(u64, u64),
    /// The offset of the link to the next.
    Chain(u64),
}

impl Scope<'_> {
    pub(super) fn linked_view(&self, value: &Value, template: &str) -> Result<Option<View>> {
        let is_llvm =
            expected!(value.ty.record().and_then(|record| record.name())).starts_with("std::__1::");
        let (links, header, first, length) = match (
            template.trim_start_matches("unordered_").trim_start_matches("multi"),
            template.starts_with("unordered_"),
            is_llvm,
        ) {
            ("map" | "set", false, false) => (
                Links::Tree(16, 24),
                32,
                "_M_t._M_impl._M_header._M_parent",
                "_M_t._M_impl._M_node_count",
            ),
            ("map" | "set", false, true) => (
                Links::Tree(0, 8),
                25,
                "__tree_.__end_node_|__tree_.__pair1_",
                "__tree_.__size_|__tree_.__pair3_",
            ),
            ("map" | "set", true, false) => {
                (Links::Chain(0), 8, "_M_h._M_before_begin", "_M_h._M_element_count")
            }
            ("map" | "set", true, true) => (
                Links::Chain(0),
                16,
                "__table_.__first_node_|__table_.__p1_",
                "__table_.__size_|__table_.__p2_",
            ),
            ("list", false, false) => {
                (Links::Chain(0), 16, "_M_impl._M_node._M_next", "_M_impl._M_node._M_size")
            }
            ("list", false, true) => {
                (Links::Chain(8), 16, "__end_.__next_", "__size_|__size_alloc_")
            }
            _ => return Ok(None),
        };
        let element = expected!(self.allocated_type(&value.ty));
        let offset = u64::next_multiple_of(header, self.alignment(&element)?);
        let first = expected!(self.word_at(value, first))?;
        let length = match self.word_at(value, length) {
            None if template == "list" && !is_llvm => {
                self.count_ring(first, expected!(value.address()))?
            }
            length => expected!(length)?,
        };
        let count = if self.types_only.get() { 0 } else { length.min(MAX_ELEMENTS) as usize };
        if length >= MAX_BYTES {
            return Err(not_constructed());
        }
        let at = |node: u64| Value::at(element.clone(), Home::Memory(node.wrapping_add(offset)));
        let first = self.nodes(first, &links, count)?.into_iter().map(at).collect();
        let (label, are_pairs) = (format!("std::{template}"), template.ends_with("map"));
        Ok(Some(View::Entries { label, length, first, are_pairs }))
    }

    /// What the allocator, the last of the template's arguments, is for.
    fn allocated_type(&self, container: &Type) -> Option<Type> {
        let allocator = container.record()?.arguments().pop()?;
        // gcc gives the argument only to the allocator's base.
        let bases = self.layout(&allocator).ok()?.members.iter().map(|base| &base.ty);
        std::iter::once(&allocator).chain(bases).find_map(|ty| {
            self.layout(ty).ok()?;
            ty.record()?.first_argument()
        })
    }

    fn alignment(&self, ty: &Type) -> Result<u64> {
        let _step = self.descend()?;
        let name = ty.record().and_then(|record| record.name());
        if name.and_then(super::size_by_name).is_some() {
            return Ok(8);
        } else if let Some((element, _)) = ty.elements().filter(|_| !ty.is_vector()) {
            return self.alignment(element);
        } else if ty.record().is_none() {
            let parts =
                if matches!(ty.class(), Some(crate::types::Class::Complex(_))) { 2 } else { 1 };
            return Ok((self.size_of(ty)? / parts).clamp(1, 64));
        }
        let members = self.layout(ty)?.members.iter();
        let stated =
            ty.record().and_then(|record| record.die.as_ref()?.number(gimli::DW_AT_alignment));
        let mut stored =
            members.filter(|each| !matches!(each.position, crate::types::Position::Static(_)));
        let natural = stored
            .try_fold(1, |most, member| self.alignment(&member.ty).map(|each| each.max(most)))?;
        // A packed struct is not marked as one, but its size gives it away.
        match self.size_of(ty)?.is_multiple_of(natural) {
            true => Ok(natural.max(stated.unwrap_or(1)).min(4096)),
            false => Err(crate::error::unavailable("where its packed elements lie is not known")),
        }
    }

    /// Before C++11 libstdc++'s list kept no length.
    fn count_ring(&self, mut node: u64, end: u64) -> Result<u64> {
        for count in 0..MAX_COUNTED {
            if node == end {
                return Ok(count);
            }
            node = self.word(node)?;
        }
        Err(crate::error::unavailable("too long to count, or damaged"))
    }

    /// The first `count`, in order.
    fn nodes(&self, mut node: u64, links: &Links, count: usize) -> Result<Vec<u64>> {
        let (mut found, mut above) = (Vec::new(), Vec::new());
        let follow = |node: u64, link: u64| self.word(node.wrapping_add(link));
        while found.len() < count {
            let next = match *links {
                Links::Tree(left, _) if node != 0 && above.len() < MAX_HEIGHT => {
                    above.push(node);
                    node = follow(node, left)?;
                    continue;
                }
                Links::Tree(_, right) if node == 0 => {
                    node = above.pop().ok_or_else(not_constructed)?;
                    right
                }
                Links::Chain(next) if node != 0 => next,
                _ => return Err(not_constructed()),
            };
            if found.contains(&node) {
                return Err(not_constructed());
            }
            found.push(node);
            node = follow(node, next)?;
        }
        Ok(found)
    }
}
