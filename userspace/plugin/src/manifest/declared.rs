//! What a manifest has declared so far: its types of handles, and the functions to probe.

use std::collections::HashSet;

use acctrace_model::backend::{HandleType, LifeCycle, LifeCycleFunction, NamingMethod};

use super::{
    node::{Node, Parsed, keep},
    query,
};

/// A thread waits while they are tried.
pub(super) const MAX_QUERIES: usize = 4;
const UNNAMED: NamingMethod = NamingMethod::Impossible("its plugin knows no way to ask for it");

#[derive(Default)]
pub(super) struct Declared {
    handle_types: Vec<(String, &'static HandleType)>,
    symbols: HashSet<&'static str>,
    pub(super) life_cycle: Vec<LifeCycleFunction>,
}

impl Declared {
    pub(super) fn add_handle_type(&mut self, name: &str, table: &Node) -> Parsed<()> {
        let naming = table.only(&["naming", "retain", "release"])?.each("naming", query::naming)?;
        table.check(naming.len() <= MAX_QUERIES, "it has more than 4 ways of naming; drop some")?;
        let naming = if naming.is_empty() { &[UNNAMED][..] } else { naming.leak() };
        let handle_type = keep(HandleType { naming });
        self.handle_types.push((name.into(), handle_type));
        self.add_life_cycle(table, "retain", LifeCycle::Retain(handle_type))?;
        self.add_life_cycle(table, "release", LifeCycle::Release(handle_type)).map(drop)
    }

    pub(super) fn add_life_cycle(
        &mut self,
        table: &Node,
        key: &str,
        effect: LifeCycle,
    ) -> Parsed<&'static [&'static str]> {
        let listed = table.get(key).filter(|list| !list.items().is_empty());
        let Some(list) = listed else { return Ok(&[]) };
        let symbols = self.symbols(&list)?;
        self.life_cycle.push(LifeCycleFunction { symbols, effect });
        Ok(symbols)
    }

    /// A function gets one probe, so a second role would be dropped without a word.
    pub(super) fn symbols(&mut self, list: &Node) -> Parsed<&'static [&'static str]> {
        let new = |item: &Node| match item.symbol()? {
            symbol if self.symbols.insert(symbol) => Ok(symbol),
            symbol => Err(item.error(format!("{symbol} is declared twice; keep one"))),
        };
        let symbols: Vec<_> = list.items().iter().map(new).collect::<Parsed<_>>()?;
        list.check(!symbols.is_empty(), "it is empty; name a function")?;
        Ok(symbols.leak())
    }

    pub(super) fn handle_type(&self, table: &Node, key: &str) -> Parsed<&'static HandleType> {
        let node = match &self.handle_types[..] {
            [] => return Err(table.error("no type of handle is declared; add [handles.kernel]")),
            [(_, only)] if table.get(key).is_none() => return Ok(only),
            _ => table.required(key)?,
        };
        let found = self.handle_types.iter().find(|(name, _)| node.as_str() == Some(name));
        let names = || self.handle_types.iter().map(|(name, _)| &**name).collect::<Vec<_>>();
        let unknown = || node.expected(&format!("one of [handles]: {:.200}", names().join(", ")));
        found.map(|(_, handle_type)| *handle_type).ok_or_else(unknown)
    }
}
