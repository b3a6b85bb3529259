//! The `info` commands that describe one frame, line, symbol or file.

use acctrace_listing::SourceFile;
use acctrace_symbols::{AddressSpace, FrameRegisters};
use serde::{Serialize, Serializer};

use super::{Answer, CommandError, Output, Session, parse::nothing};
use crate::run::Places;

/// Texts by their labels, in order. What is not known is left out.
#[derive(Debug, Default)]
pub struct Facts(pub(super) Vec<(&'static str, String)>);

impl Facts {
    fn with(mut self, label: &'static str, fact: Option<impl ToString>) -> Self {
        self.0.extend(fact.map(|fact| (label, fact.to_string())));
        self
    }
}

impl Serialize for Facts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(label, fact)| (label, fact)))
    }
}

fn hex(address: u64) -> String {
    format!("{address:#x}")
}

fn symbol(space: &AddressSpace, address: u64) -> Option<String> {
    let (name, offset) = space.symbol_at(address)?;
    Some(if offset == 0 { name } else { format!("{name} + {offset}") })
}

impl Session {
    pub(super) fn info_frame(&mut self, rest: &str) -> Answer {
        let view = nothing(rest).and(Ok(self.view()?))?;
        let entries = view.stack()?.entries;
        let entry = entries.get(view.frame).ok_or(CommandError::NoFrame(view.frame))?;
        let (own, callers) = (entry.activation, &entries[view.frame + 1..]);
        // Where this frame has saved its caller's registers.
        let outer = (callers.iter().filter_map(|each| each.activation))
            .find(|each| own.is_some_and(|own| each.level > own.level));
        let saved = own.zip(outer).map(|(own, outer)| {
            let places = FrameRegisters::NAMES.iter().zip(outer.saved_at).zip(own.saved_at);
            let place = |((name, at), inherited): ((&&str, Option<u64>), Option<u64>)| {
                Some(format!("{name} at {:#x}", at.filter(|_| at != inherited)?))
            };
            places.filter_map(place).collect::<Vec<_>>().join(", ")
        });
        let facts = Facts::default()
            .with("number", Some(view.frame))
            .with("in", Some(&entry.frame))
            .with("address", own.map(|own| hex(own.at.address)))
            .with("frame_at", own.and_then(|own| own.cfa).map(hex))
            .with("returns_to", outer.map(|outer| hex(outer.at.address)))
            .with("called_by", callers.first().map(|caller| &caller.frame))
            .with("saved", saved.filter(|saved| !saved.is_empty()));
        Output::Facts(facts).into()
    }

    pub(super) fn info_line(&mut self, text: &str) -> Answer {
        let address = match text {
            "" => self.view()?.entry()?.activation.map(|frame| frame.at.lookup_address),
            _ => {
                let location = self.location(text)?;
                Places::new(location, self.view()?.machine.space()).addresses().min()
            }
        };
        let space = self.view()?.machine.space();
        let span = address.and_then(|address| space.line_at(address));
        let named = if text.is_empty() { "this frame" } else { text };
        let span = span.ok_or_else(|| CommandError::NotFound(named.into()))?;
        let facts = Facts::default()
            .with("file", Some(span.file))
            .with("line", Some(span.line))
            .with("start", Some(hex(span.addresses.start)))
            .with("end", Some(hex(span.addresses.end)))
            .with("symbol", symbol(space, span.addresses.start));
        Output::Facts(facts).into()
    }

    pub(super) fn info_symbol(&mut self, text: &str) -> Answer {
        let (address, space) = (self.address_of(text)?, self.view()?.machine.space());
        let symbol = symbol(space, address).ok_or(CommandError::NoSymbol(address))?;
        let bias = space.module_at(address).map(|module| module.bias);
        let module = space.modules().into_iter().find(|(_, each)| Some(each.bias) == bias);
        let facts = Facts::default()
            .with("symbol", Some(symbol))
            .with("module", module.as_ref().map(|(path, _)| path.display()));
        Output::Facts(facts).into()
    }

    pub(super) fn info_source(&mut self, rest: &str) -> Answer {
        let view = nothing(rest).and(Ok(self.view()?))?;
        let (_, frame) = view.nearest_line().ok_or_else(|| view.no_source())?;
        let source = frame.file.as_ref().map(|file| SourceFile::open(view.machine.space(), file));
        let facts = Facts::default().with("file", frame.file).with("module", frame.module);
        Output::Facts(match source.transpose() {
            Ok(source) => facts.with("lines", source.map(|source| source.len())),
            Err(error) => facts.with("unreadable", Some(error)),
        })
        .into()
    }
}
