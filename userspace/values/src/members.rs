//! From a value to its members, and to what it points to.

use crate::{
    Scope, Type, Value, ValueError,
    error::{Result, damaged, invalid},
    linking::UNKNOWN_DATA,
    number::extend,
    storage::Home,
    types::{Kind, Layout, Member, Position},
};

impl Scope<'_> {
    pub(crate) fn size_of(&self, ty: &Type) -> Result<u64> {
        if ty.size().is_none() {
            let innermost = std::iter::successors(Some(ty), |ty| Some(ty.elements()?.0)).last();
            innermost.and_then(Type::record).into_iter().for_each(|record| self.complete(record));
        }
        ty.size().ok_or_else(|| match ty.kind() {
            Kind::Unknown(name) if name == UNKNOWN_DATA => {
                invalid("that has no debug information; cast it to its type, as in '(int) name'")
            }
            _ if matches!(ty.elements(), Some((_, None))) => {
                invalid("the length of that array is not known")
            }
            _ => incomplete(ty),
        })
    }

    pub(crate) fn layout<'t>(&self, ty: &'t Type) -> Result<&'t Layout> {
        ty.record().into_iter().for_each(|record| self.complete(record));
        match ty.record() {
            Some(record) if record.is_complete() => record.layout(),
            Some(_) => Err(incomplete(ty)),
            None => Err(invalid(format!("'{ty}' has no members"))),
        }
    }

    pub(crate) fn member(&self, object: &Value, member: &Member) -> Value {
        let ty = member.ty.clone();
        let home = match &member.position {
            Position::At { bit, width } => {
                // A part is cut to its size, which may take a definition to know.
                let _ = self.size_of(&ty);
                return object.part(ty, *bit, *width);
            }
            Position::Static(die) => self.home_of(die, &ty),
            Position::VirtualBase(die) => (object.address().ok_or(ValueError::OptimisedOut))
                .and_then(|address| self.base_address(die, address))
                .map(Home::Memory),
        };
        match home {
            Ok(home) => Value::at(ty, home),
            Err(error) => Value::failed(ty, error),
        }
    }

    /// Looks in anonymous members and bases too, and in the variant that a Rust enum has.
    pub(crate) fn find_member(&self, object: &Value, name: &str) -> Result<Option<Value>> {
        let (_step, layout) = (self.descend()?, self.layout(&object.ty)?);
        if layout.has_variants {
            let (variant, fields) = self.variant(object, layout)?;
            return if variant == name {
                Ok(Some(fields))
            } else {
                self.find_member(&fields, name)
            };
        }
        if let Some(found) = layout.members.iter().find(|each| each.name.as_deref() == Some(name)) {
            return Ok(Some(self.member(object, found)));
        }
        let (mut found, mut failure) = (None::<Value>, None);
        let unnamed =
            layout.members.iter().filter(|each| each.name.is_none() && each.ty.record().is_some());
        for outer in unnamed {
            let inner = self.member(object, outer);
            let qualified = outer.ty.record().and_then(|record| record.name()).and_then(|class| {
                let (typed, rest) = name.rsplit_once("::")?;
                (class == typed || class.ends_with(&format!("::{typed}"))).then_some(rest)
            });
            match (self.find_member(&inner, qualified.unwrap_or(name)), &found) {
                (Ok(Some(value)), _) if !outer.is_base => return Ok(Some(value)),
                (Ok(Some(value)), Some(other))
                    if value.address() != other.address()
                        || value.type_name() != other.type_name() =>
                {
                    return Err(invalid(format!(
                        "several bases have a '{name}'; write 'Base::{name}'"
                    )));
                }
                (Ok(value), _) => found = found.or(value),
                (Err(error), _) => failure = Some(error),
            }
        }
        failure.filter(|_| found.is_none()).map_or(Ok(found), Err)
    }

    /// The part of `object` that is its base `class`.
    pub(crate) fn find_base(&self, object: &Value, class: &Type) -> Option<Value> {
        let _step = self.descend().ok()?;
        let bases = self.layout(&object.ty).ok()?.members.iter().filter(|member| member.is_base);
        bases.map(|base| self.member(object, base)).find_map(|base| {
            match base.ty.is_same_record(class) {
                true => Some(base),
                false => self.find_base(&base, class),
            }
        })
    }

    /// The name and the fields of the variant that a Rust enum has.
    pub(crate) fn variant<'t>(
        &self,
        value: &Value,
        layout: &'t Layout,
    ) -> Result<(&'t str, Value)> {
        let tag = layout
            .discriminant
            .as_ref()
            .map(|tag| self.number(&self.member(value, tag)))
            .transpose()?;
        let is_tagged = |label: &u128| {
            tag.is_some_and(|tag| extend(label ^ tag.bits, tag.shape.size() * 8, false) == 0)
        };
        let labelled =
            layout.variants.iter().find(|(label, _)| label.as_ref().is_some_and(is_tagged));
        let mut others = layout.variants.iter().filter(|(label, _)| label.is_none());
        let found = labelled.or_else(|| others.next().filter(|_| others.next().is_none()));
        let (_, member) = found.ok_or_else(|| match tag {
            Some(tag) => invalid(format!("no variant has the tag {:#x}", tag.bits)),
            None if layout.variants.is_empty() => invalid("this enum has no variants"),
            None => invalid("the debug information does not tell which variant this is"),
        })?;
        let name = member.name.as_deref().ok_or_else(|| damaged("a variant has no name"))?;
        Ok((name, self.member(value, member)))
    }

    pub(crate) fn dereference(&self, pointer: &Value) -> Result<Value> {
        self.element(pointer, 0)
    }

    /// `pointer[index]`, which is not read yet.
    pub(crate) fn element(&self, pointer: &Value, index: i64) -> Result<Value> {
        let target =
            pointer.ty.pointee().filter(|target| !matches!(target.plain().kind(), Kind::Void));
        let target = target.cloned().ok_or_else(|| {
            invalid(format!(
                "cannot take the contents of a '{}'; cast it to a typed pointer",
                pointer.ty
            ))
        })?;
        let stride = if index == 0 { 0 } else { self.size_of(&target)? as i64 };
        let offset = match pointer.is_from_device() {
            true => index.saturating_mul(stride),
            false => index.wrapping_mul(stride),
        };
        if pointer.is_from_device() {
            // Its name may stand for a type that has yet to be looked up.
            let _ = self.size_of(&target);
        }
        if let Some((variable, start)) = pointer.implied() {
            return self.implied_target(variable, start.wrapping_add(offset), target);
        }
        Ok(Value::at(target, self.target_of(pointer, offset)?))
    }
}

impl Type {
    pub(crate) fn is_same_record(&self, other: &Self) -> bool {
        self.record().zip(other.record()).is_some_and(|(one, other)| {
            one.name() == other.name()
                && (one.name().is_some()
                    || one.die.as_ref().map(|die| die.id())
                        == other.die.as_ref().map(|die| die.id()))
        })
    }
}

fn incomplete(ty: &Type) -> ValueError {
    invalid(format!("the debug information has no definition of '{ty}'"))
}
