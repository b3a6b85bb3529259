//! Structs, classes and unions, and Rust's tuples and enums.

use super::{MAX_DEPTH, Printer};
use crate::{
    Value, ValueError,
    error::Result,
    types::{Layout, Position},
};

/// Their paths say nothing.
const PRELUDE: [&str; 2] = ["core::option::Option<", "core::result::Result<"];

impl Printer<'_> {
    pub(super) fn record(&mut self, value: &Value) -> Result<()> {
        if let Some(view) = (!self.format.is_raw).then(|| self.scope.view(value)).flatten() {
            return self.view(view?, value.ty.is_rust());
        }
        match self.scope.layout(&value.ty) {
            Ok(layout) if value.ty.is_rust() => self.rust_record(value, layout)?,
            Ok(layout) => self.members(value, layout, &mut Vec::new()),
            Err(ValueError::Invalid(_)) => self.put("<incomplete type>"),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Shows `instead` if the value is being shown already, further out.
    pub(super) fn once(&mut self, value: &Value, instead: &str) {
        let key = value.address().map(|address| (address, value.ty.plain().to_string()));
        if self.depth > MAX_DEPTH || key.as_ref().is_some_and(|key| self.seen.contains(key)) {
            return self.put(if self.depth > MAX_DEPTH { "{...}" } else { instead });
        }
        let around = self.seen.len();
        self.seen.extend(key);
        self.value(value);
        self.seen.truncate(around);
    }

    /// A virtual base is shown where it first occurs.
    fn members(&mut self, object: &Value, layout: &Layout, virtual_bases: &mut Vec<String>) {
        self.put("{");
        let (start, mut has_own) = (self.out.len(), false);
        let (bases, own): (Vec<_>, Vec<_>) =
            layout.members.iter().partition(|member| member.is_base);
        for member in bases.into_iter().chain(own) {
            if matches!(member.position, Position::VirtualBase(_)) {
                if virtual_bases.contains(&member.ty.to_string()) {
                    continue;
                }
                virtual_bases.push(member.ty.to_string());
            }
            if self.is_full() {
                return self.put("...}");
            }
            self.put(if self.out.len() > start { ", " } else { "" });
            let part = self.scope.member(object, member);
            let is_static = matches!(member.position, Position::Static(_));
            has_own |= !member.is_base;
            match &member.name {
                _ if member.is_base => self.put(format!("<{}> = ", member.ty)),
                Some(name) => {
                    self.put(format!("{}{name} = ", if is_static { "static " } else { "" }))
                }
                None => {}
            }
            let is_plain_base =
                member.is_base && self.depth <= MAX_DEPTH && self.scope.view(&part).is_none();
            match is_plain_base.then(|| self.scope.layout(&member.ty)) {
                Some(Ok(layout)) => self.guarded(|printer| {
                    part.contents.clone().transpose()?;
                    printer.members(&part, layout, virtual_bases);
                    Ok(())
                }),
                _ if is_static => {
                    self.once(&part, "<same as static member of an already seen type>")
                }
                _ => self.value(&part),
            }
        }
        if !has_own {
            self.put(if self.out.len() > start {
                ", <No data fields>"
            } else {
                "<No data fields>"
            });
        }
        self.put("}");
    }

    fn rust_record(&mut self, value: &Value, layout: &Layout) -> Result<()> {
        let name = value.ty.record().and_then(|record| record.name()).unwrap_or_default();
        if !layout.has_variants {
            self.rust_fields(if name.starts_with('(') { "" } else { name }, value, layout);
            return Ok(());
        }
        let (variant, fields) = self.scope.variant(value, layout)?;
        let is_in_prelude = PRELUDE.iter().any(|prefix| name.starts_with(prefix));
        let name = if is_in_prelude { variant.into() } else { format!("{name}::{variant}") };
        self.rust_fields(&name, &fields, self.scope.layout(&fields.ty)?);
        Ok(())
    }

    fn rust_fields(&mut self, name: &str, value: &Value, layout: &Layout) {
        self.put(name);
        if layout.members.is_empty() && !name.is_empty() {
            return;
        }
        let is_tuple =
            layout.members.first().is_none_or(|first| first.name.as_deref() == Some("__0"));
        self.put(if is_tuple { "(" } else { " {" });
        for (index, member) in layout.members.iter().enumerate() {
            if self.is_full() {
                self.put("...");
                break;
            }
            self.put(if index > 0 { ", " } else { "" });
            if !is_tuple {
                self.put(format!("{}: ", member.name.as_deref().unwrap_or_default()));
            }
            self.value(&self.scope.member(value, member));
        }
        self.put(if is_tuple { ")" } else { "}" });
    }
}
