//! Types spelled out, for `ptype`.

use acctrace_model::text::Safe;
use gimli::constants::*;

use super::{Kind, Layout, Member, Position, Record, Type};
use crate::{Scope, Value, dwarf::Die};

const MAX_DEPTH: usize = 8;
const MAX_LINES: usize = 2000;

impl Scope<'_> {
    /// The type of `value` without aliases, and with its members. Safe for a terminal.
    pub fn describe_type(&self, value: &Value) -> String {
        self.renew_budget();
        let text = value.ty.declare("", Some(&|ty| self.definition(ty, 0)));
        let lines = text.split('\n').take(MAX_LINES).map(|line| Safe(line).to_string());
        lines.collect::<Vec<_>>().join("\n")
    }

    fn definition(&self, ty: &Type, depth: usize) -> String {
        if let Kind::Enum { die, is_signed, .. } = ty.kind() {
            return enumeration(ty, die, *is_signed);
        }
        let layout = self.layout(ty);
        let Some(record) = ty.record() else { return ty.own_name() };
        let keyword = if layout.as_ref().is_ok_and(|layout| layout.has_variants) {
            "enum"
        } else {
            record.keyword
        };
        let mut head = record.name().map_or(keyword.into(), |name| format!("{keyword} {name}"));
        let mut lines = match layout {
            Ok(layout) if ty.is_rust() => self.rust_members(layout),
            Ok(layout) => {
                let bases = layout.members.iter().filter(|member| member.is_base);
                for (index, base) in bases.enumerate() {
                    let is_virtual = matches!(base.position, Position::VirtualBase(_));
                    head += if index == 0 { " : " } else { ", " };
                    head += access(record, base.access);
                    head += if is_virtual { " virtual " } else { " " };
                    head += &base.ty.declare("", None);
                }
                self.members(record, layout, depth)
            }
            Err(_) => vec!["    <incomplete type>".into()],
        };
        if lines.is_empty() {
            lines.push("    <no data fields>".into());
        }
        let indent = "    ".repeat(depth);
        let body: String = lines.iter().map(|line| format!("{indent}{line}\n")).collect();
        format!("{head} {{\n{body}{indent}}}")
    }

    fn members(&self, record: &Record, layout: &Layout, depth: usize) -> Vec<String> {
        let (mut lines, mut section) = (Vec::new(), access(record, None));
        let mut add = |stated, line: String| {
            if std::mem::replace(&mut section, access(record, stated)) != section {
                lines.push(format!("  {section}:"));
            }
            lines.push(format!("    {line};"));
        };
        for Member { name, ty, position, access, .. } in
            layout.members.iter().filter(|each| !each.is_base)
        {
            let name = name.as_deref().unwrap_or_default();
            let is_anonymous = matches!(ty.kind(), Kind::Record(inner) if inner.name().is_none());
            let expand = |ty: &Type| self.definition(ty, depth + 1);
            let expands = is_anonymous && depth < MAX_DEPTH && self.spend_much().is_ok();
            let line = ty.declare(name, expands.then_some(&expand));
            match position {
                _ if name.starts_with("_vptr") => {}
                Position::At { width: Some(width), .. } => {
                    add(*access, format!("{line} : {width}"))
                }
                Position::Static(_) => add(*access, format!("static {line}")),
                _ => add(*access, line),
            }
        }
        let children = record.die.iter().flat_map(Die::children).flatten();
        for method in
            children.filter(|die| die.tag() == DW_TAG_subprogram && !die.has(DW_AT_artificial))
        {
            let stated = match method.own(DW_AT_accessibility) {
                Some(gimli::AttributeValue::Accessibility(stated)) => Some(stated),
                _ => None,
            };
            method_declaration(&method).into_iter().for_each(|line| add(stated, line));
        }
        lines
    }

    fn rust_members(&self, layout: &Layout) -> Vec<String> {
        let field = |Member { name, ty, .. }: &Member| match name.as_deref() {
            Some(name) if !name.starts_with("__") => format!("{name}: {}", ty.declare("", None)),
            _ => ty.declare("", None),
        };
        let variant = |(_, member): &(_, Member)| {
            let members = self.layout(&member.ty).map_or(&[][..], |layout| &layout.members);
            let fields = members.iter().map(field).collect::<Vec<_>>().join(", ");
            let name = member.name.as_deref().unwrap_or_default();
            match members.first().and_then(|first| first.name.as_deref()) {
                None => name.to_owned(),
                Some("__0") => format!("{name}({fields})"),
                Some(_) => format!("{name} {{{fields}}}"),
            }
        };
        let lines = layout.members.iter().map(field).chain(layout.variants.iter().map(variant));
        lines.map(|line| format!("    {line},")).collect()
    }
}

fn access(record: &Record, stated: Option<gimli::DwAccess>) -> &'static str {
    let usual = if record.keyword == "class" { DW_ACCESS_private } else { DW_ACCESS_public };
    let names = [(DW_ACCESS_private, "private"), (DW_ACCESS_protected, "protected")];
    names.iter().find(|each| each.0 == stated.unwrap_or(usual)).map_or("public", |each| each.1)
}

fn method_declaration(method: &Die) -> Option<String> {
    let (ty, name) = (Type::read(method).ok()?, method.name()?);
    let Kind::Function { returns, parameters, is_variadic } = ty.kind() else { return None };
    let first =
        method.children().ok()?.into_iter().find(|die| die.tag() == DW_TAG_formal_parameter);
    let has_this = first.is_some_and(|first| first.has(DW_AT_artificial));
    let kind = Kind::Function {
        returns: returns.clone(),
        parameters: parameters.get(usize::from(has_this)..)?.to_vec(),
        is_variadic: *is_variadic,
    };
    let line = Type::new(kind, method.language()).declare(&name, None);
    let class = method.parent()?.name().unwrap_or_default();
    let has_no_result = Some(name.trim_start_matches('~')) == class.split('<').next();
    let object = parameters.first().filter(|_| has_this).and_then(Type::pointee);
    let is_const =
        object.is_some_and(|ty| matches!(ty.kind(), Kind::Qualified { word: "const", .. }));
    Some(format!(
        "{}{}{}",
        if method.has(DW_AT_virtuality) {
            "virtual "
        } else if has_this {
            ""
        } else {
            "static "
        },
        line.strip_prefix("void ").filter(|_| has_no_result).unwrap_or(&line),
        if is_const { " const" } else { "" }
    ))
}

fn enumeration(ty: &Type, die: &Die, is_signed: bool) -> String {
    let mut expected = 0;
    let enumerator = |(name, value): (String, u128)| match std::mem::replace(
        &mut expected,
        value.wrapping_add(1),
    ) {
        expected if expected == value => name,
        _ if is_signed => format!("{name} = {}", value as i128),
        _ => format!("{name} = {value}"),
    };
    let list: Vec<_> = ty.enumerators().into_iter().map(enumerator).collect();
    let class = if die.has(DW_AT_enum_class) && !ty.is_rust() { "class " } else { "" };
    let name = die.qualified_name().map(|name| name + " ").unwrap_or_default();
    format!("enum {class}{name}{{{}}}", list.join(", "))
}
