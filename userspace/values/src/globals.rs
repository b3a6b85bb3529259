//! Variables, functions, enumerators and types by name.

use acctrace_symbols::{Module, NameKind};
use gimli::constants::*;

use crate::{
    Scope, Type, Value, ValueError,
    dwarf::{Die, MAX_NAMESAKES, Outline, is_record, names_type, split_path},
    error::{Result, damaged, invalid},
    storage::Home,
    syntax::{Base, TypeName},
    types::{Position, Record},
};

fn holds_nothing(ty: &Type) -> bool {
    let layout = ty.record().and_then(|record| record.layout().ok());
    layout.is_some_and(|it| it.members.iter().all(|it| matches!(it.position, Position::Static(_))))
}

impl Scope<'_> {
    pub(crate) fn lookup(&self, name: &str) -> Result<Value> {
        if let Some(value) = self.local(name)? {
            return Ok(value);
        }
        let is_value = |die: &Die| !names_type(die.tag());
        let given = || self.names.and_then(|names| names(name));
        if let Some(die) = self.in_unit(name, is_value) {
            // A kernel language's header may define its coordinates as objects that hold nothing.
            let value = self.global(&die)?;
            return Ok(holds_nothing(&value.ty).then(given).flatten().unwrap_or(value));
        } else if let Some(value) = given() {
            return Ok(value);
        }
        if let [outer, inner] = split_path(name)[..] {
            if let Some(value) = self.in_function(outer, inner)? {
                return Ok(value);
            } else if outer.contains('.') {
                let in_file = |die: &Die| die.is_in_file(outer);
                let found =
                    self.anywhere(inner, &[NameKind::Variable, NameKind::Function], in_file)?;
                return self.global(&found.ok_or_else(|| ValueError::NoName(name.into()))?);
            }
        }
        match self.anywhere(name, &[NameKind::Variable, NameKind::Function], |_| true)? {
            Some(die) => self.global(&die),
            None => self.plain_symbol(name).ok_or_else(|| {
                self.missing_file().unwrap_or_else(|| ValueError::NoName(name.into()))
            }),
        }
    }

    fn global(&self, die: &Die) -> Result<Value> {
        if die.tag() == DW_TAG_enumerator {
            let ty =
                Type::read(&die.parent().ok_or_else(|| damaged("an enumerator has no type"))?)?;
            let value = die.name().and_then(|name| ty.enumerator(&name));
            return value.ok_or_else(|| damaged("an enumerator has no value"));
        }
        match die.entry_address() {
            Some(address) => Ok(Value::at(Type::read(die)?, Home::Memory(address))),
            None => self.variable(die),
        }
    }

    pub(crate) fn resolve_type(&self, name: &TypeName) -> Result<Type> {
        Type::spelled(name, |base| match base {
            Base::Builtin(words) => Err(ValueError::NoType(words.clone())),
            Base::Tagged(name) => self.lookup_type(name, true),
            Base::Named(name) => self.lookup_type(name, false).or_else(|error| {
                let respelled = crate::types::as_gcc_spells(name);
                if respelled == *name {
                    Err(error)
                } else {
                    self.lookup_type(&respelled, false).or(Err(error))
                }
            }),
        })
    }

    pub(crate) fn lookup_type(&self, name: &str, is_tagged: bool) -> Result<Type> {
        let is_wanted =
            |die: &Die| names_type(die.tag()) && !(is_tagged && die.tag() == DW_TAG_typedef);
        let tags = [
            DW_TAG_typedef,
            DW_TAG_structure_type,
            DW_TAG_class_type,
            DW_TAG_union_type,
            DW_TAG_enumeration_type,
        ];
        let local = self.blocks().and_then(|blocks| blocks.declared(&tags)).unwrap_or_default();
        let local =
            local.into_iter().filter(is_wanted).find(|die| die.name().as_deref() == Some(name));
        if let Some(die) = local.or_else(|| self.in_unit(name, is_wanted)) {
            return Type::read(&die);
        } else if let Some(ty) = Type::builtin(name, false).or_else(|| Type::builtin(name, true)) {
            return Ok(ty);
        }
        let found = self.anywhere(name, &[NameKind::Type], is_wanted)?;
        let pads_vectors = self.unit().is_some_and(Die::pads_vectors);
        found.map_or_else(
            || Type::of_kernel_language(name, pads_vectors).ok_or(ValueError::NoType(name.into())),
            |die| Type::read(&die),
        )
    }

    /// Finds the definition of a record that its own unit only declares.
    pub(crate) fn complete(&self, record: &Record) {
        let find = |module: &Module| {
            let name = record.name()?;
            let is_definition =
                |die: &Die| is_record(die.tag()) && die.qualified_name().as_deref() == Some(name);
            let found: Vec<_> =
                definitions(module, name, NameKind::Type).filter(is_definition).collect();
            // C lets each file have a struct of that name, and nothing tells which is meant.
            let outline = |die: &Die| {
                let members = die.children().unwrap_or_default().into_iter();
                let names = members
                    .filter(|each| each.own(DW_AT_data_member_location).is_some())
                    .map(|each| each.name());
                (die.number(DW_AT_byte_size), names.collect::<Vec<_>>())
            };
            let agree = found.iter().all(|die| outline(die) == outline(&found[0]));
            let ty = Type::read(found.first()?).ok();
            Some(ty.filter(|ty| agree && ty.record().is_some_and(Record::is_complete)))
        };
        if !record.is_complete() {
            let own = record.die.as_ref().map(|die| &die.module);
            // Of a kernel's parameter only the name is known, which may be an alias.
            let aliased = || {
                let ty = self.lookup_type(record.name().filter(|_| own.is_none())?, false).ok()?;
                Some(ty.plain().clone()).filter(|ty| ty.size().is_some())
            };
            let defined = || self.modules(own).find_map(|module| find(&module));
            record.definition.get_or_init(|| defined().unwrap_or_else(aliased));
        }
    }

    /// The variables with the same qualified name, those of its own unit first.
    pub(crate) fn definitions_of(&self, declaration: &Die) -> impl Iterator<Item = Die> {
        let own =
            Outline::of(declaration).named(declaration, &declaration.name().unwrap_or_default());
        let name = declaration.qualified_name().unwrap_or_default();
        let sought = name.clone();
        let others = self.modules(Some(&declaration.module));
        let others =
            others.flat_map(move |module| definitions(&module, &sought, NameKind::Variable));
        own.into_iter()
            .chain(others)
            .filter(move |die| die.qualified_name().as_ref() == Some(&name))
    }

    /// `first`, then the program, then its libraries.
    pub(crate) fn modules(&self, first: Option<&Module>) -> impl Iterator<Item = Module> {
        let bias = first.map(|module| module.bias);
        // Listing them opens them all, so it waits until the first has failed.
        let all = std::iter::once_with(|| self.machine.space().modules()).flatten();
        first
            .cloned()
            .into_iter()
            .chain(all.map(|(_, module)| module).filter(move |each| Some(each.bias) != bias))
    }

    fn in_unit(&self, name: &str, is_wanted: impl Fn(&Die) -> bool) -> Option<Die> {
        let (unit, last) = (self.unit()?, split_path(name).pop()?);
        let named = Outline::of(unit).named(unit, last).into_iter().filter(is_wanted);
        self.nearest(name, named).0
    }

    fn anywhere(
        &self,
        name: &str,
        kinds: &[NameKind],
        is_wanted: impl Fn(&Die) -> bool,
    ) -> Result<Option<Die>> {
        let (own, mut distant) =
            (self.address().and_then(|at| self.machine.space().module_at(at)), Vec::new());
        for module in self.modules(own.as_ref()) {
            let found = kinds
                .iter()
                .flat_map(|kind| definitions(&module, name.trim_start_matches("::"), *kind));
            match self.nearest(name, found.filter(&is_wanted)) {
                (Some(die), _) => return Ok(Some(die)),
                // Only the frame's own module can have said `using` or `use`.
                (None, others) if own.as_ref().is_some_and(|own| own.bias == module.bias) => {
                    distant = others
                }
                _ => {}
            }
        }
        let mut names: Vec<_> = distant.iter().filter_map(Die::qualified_name).collect();
        names.sort();
        names.dedup();
        match &names[..] {
            [first, second, ..] => {
                Err(invalid(format!("'{name}' could be '{first}' or '{second}'; say which")))
            }
            _ => Ok(distant.into_iter().next()),
        }
    }

    /// The candidate that `name` means in the frame's namespace, and those of other namespaces.
    fn nearest(
        &self,
        name: &str,
        candidates: impl Iterator<Item = Die>,
    ) -> (Option<Die>, Vec<Die>) {
        let mut typed = split_path(name.trim_start_matches("::"));
        let last = typed.pop().unwrap_or_default();
        let function =
            self.blocks().ok().filter(|_| !name.starts_with("::")).map(|blocks| &blocks.function);
        let around =
            function.and_then(|function| function.qualifiers_before(&[])).unwrap_or_default();
        let (mut near, mut distant) = (Vec::new(), Vec::new());
        for die in candidates.filter(|die| die.name().is_some_and(|name| name == last)) {
            match die.qualifiers_before(&typed) {
                Some(before) if around.starts_with(&before) => near.push((before.len(), die)),
                Some(_)
                    if die.parent().is_some_and(|parent| !is_record(parent.tag()))
                        || !typed.is_empty() =>
                {
                    distant.push(die);
                }
                _ => {}
            }
        }
        let rank = |(depth, die): &(usize, Die)| {
            let has_place = die.has(DW_AT_location) || die.has(DW_AT_const_value);
            // In C a typedef and a struct can share a name.
            let is_alias = die.tag() == DW_TAG_typedef;
            std::cmp::Reverse((
                *depth,
                !die.is_declaration(),
                die.has(DW_AT_external),
                has_place,
                is_alias,
            ))
        };
        (near.into_iter().min_by_key(rank).map(|(_, die)| die), distant)
    }
}

fn definitions(module: &Module, name: &str, kind: NameKind) -> impl Iterator<Item = Die> + use<> {
    let (found, module) = (module.debug_info().map(|info| info.find(name, kind)), module.clone());
    let found = found.into_iter().flatten().take(MAX_NAMESAKES);
    found.filter_map(move |(unit, offset)| Die::new(&module, unit, offset).ok())
}
