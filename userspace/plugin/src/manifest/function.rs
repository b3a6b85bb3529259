//! The functions beside launches: `[[create]]`, `[[allocate]]`, `[[copy]]` and so on.

use acctrace_model::{
    api::{Effect, Function, Input, Output, Value, Way},
    operation::Direction,
};

use super::{
    Declared,
    node::{Node, Parsed},
    place::{ALL_SLOTS, Place, REGISTER_SLOTS, Width},
};

const MAX_INPUT_BYTES: u16 = 1024;
const MAX_FACTORS: usize = 4;

/// Each table, with its keys beside `symbols`, `stream` and `output`.
pub(super) const TABLES: [(&str, &[&str]); 10] = [
    ("create", &["name", "module", "handle_type", "result"]),
    ("register", &["name", "handle", "module", "handle_type"]),
    ("derive", &["from", "handle_type", "from_type", "result"]),
    ("load_module", &["result"]),
    ("set_argument", &["value", "handle_type"]),
    ("allocate", &["bytes", "result"]),
    ("retain_allocation", &[]),
    ("free", &["address"]),
    ("copy", &["bytes", "direction"]),
    ("sync", &[]),
];

pub(super) fn parse(
    (kind, keys): (&str, &[&str]),
    table: &Node,
    declared: &mut Declared,
) -> Parsed<Function> {
    table.only(&[&["symbols", "stream", "output"], keys].concat())?;
    let symbols = declared.symbols(&table.required("symbols")?)?;
    let handle_type = || declared.handle_type(table, "handle_type");
    let register = |key| table.required(key)?.register();
    let mut input = table.optional("name", Node::register)?.map_or(Input::None, Input::Text);
    if keys.contains(&"name") {
        table.required("name")?;
    }
    let effect = match kind {
        "create" => {
            let module = table.optional("module", Node::register)?;
            Effect::Create { handle_type: handle_type()?, module }
        }
        "register" => {
            let (handle, module) = (register("handle")?, register("module")?);
            Effect::Register { handle_type: handle_type()?, handle, module }
        }
        "derive" => {
            let from_type = match table.get("from_type") {
                Some(_) => declared.handle_type(table, "from_type")?,
                None => handle_type()?,
            };
            Effect::Derive { handle_type: handle_type()?, from: register("from")?, from_type }
        }
        "load_module" => Effect::LoadModule { image: None },
        "set_argument" => {
            input = table.optional("value", argument_value)?.unwrap_or(Input::None);
            Effect::SetArgument { handle_type: handle_type()? }
        }
        "allocate" => Effect::Allocate { bytes: factors(table, REGISTER_SLOTS, &mut input)? },
        "retain_allocation" => Effect::Retain,
        "free" => Effect::Free { address: register("address")? },
        "copy" => Effect::Copy {
            direction: table.optional("direction", direction)?.unwrap_or(Way::Unstated),
            bytes: factors(table, ALL_SLOTS, &mut input)?,
        },
        _ => Effect::Sync,
    };
    let mut function = Function::new(effect, symbols).reading(input);
    function.stream = table.optional("stream", |node| node.slot(ALL_SLOTS))?;
    function.output = output(table, keys.contains(&"result"), kind == "allocate")?;
    Ok(function)
}

fn output(table: &Node, makes_something: bool, is_optional: bool) -> Parsed<Output> {
    let is_returned = table.get("output").is_some_and(|node| node.as_str() == Some("returned"));
    if let Some(result) = table.get("result") {
        result.check(is_returned, "it needs output = \"returned\"; add that, or remove it")?;
    }
    if makes_something && !is_optional {
        table.required("output")?;
    }
    let Some(node) = table.get("output") else { return Ok(Output::None) };
    match (makes_something, node.as_str()) {
        (false, Some("void")) => Ok(Output::Void),
        (false, _) => Err(node.expected("\"void\", or nothing for a result code")),
        _ if is_returned => Ok(Output::Returned { code: table.optional("result", Node::pointer)? }),
        (_, Some(text)) if text.starts_with('*') => node.pointer().map(Output::Stored),
        _ => Err(node.expected("\"*argN\" or \"returned\"")),
    }
}

/// The ledger takes the third argument for the value, or for its size.
fn argument_value(value: &Node) -> Parsed<Input> {
    let third = |node: &Node| match node.register() {
        Ok(2) => Ok(2),
        _ => Err(node.expected("\"arg2\"; no other signature is supported")),
    };
    if !value.is_table() {
        return third(value).map(|_| Input::None);
    }
    let pointer = value.only(&["pointer", "bytes"])?.required("pointer")?.register()?;
    Ok(Input::Sized { pointer, length: third(&value.required("bytes")?)? })
}

fn factors(table: &Node, slots: u8, input: &mut Input) -> Parsed<&'static [Value]> {
    let factors = table.each("bytes", |node| {
        let Place { slot, offset, width: Width::Whole } = node.place()? else {
            return Err(node.expected("a place of 64 bits"));
        };
        let Some(offset) = offset else { return node.below(slot, slots).map(Value::Argument) };
        let problem = "only the first 1024 bytes of one structure are read; leave 'bytes' out";
        let (pointer, bytes) = match *input {
            Input::Struct { pointer, bytes } => (pointer, bytes),
            _ => (slot, 0),
        };
        node.check(pointer == slot && offset <= MAX_INPUT_BYTES - 8, problem)?;
        *input = Input::at(pointer, bytes.max(offset + 8));
        Ok(Value::Input(offset))
    })?;
    table.check(factors.len() <= MAX_FACTORS, "'bytes' has more than 4 factors; leave it out")?;
    Ok(factors.leak())
}

fn direction(node: &Node) -> Parsed<Way> {
    Ok(match node.as_str() {
        Some("host_to_device") => Way::UP,
        Some("device_to_host") => Way::DOWN,
        Some("device_to_device") => Way::ACROSS,
        Some("host_to_host") => Way::Fixed(Direction::HostToHost),
        Some(text) if text.starts_with("arg") => match node.place()? {
            Place { slot, offset: None, width: Width::Low } => Way::Kind(slot),
            _ => Way::Kind(node.slot(ALL_SLOTS)?),
        },
        _ => Err(
            node.expected("host_to_device, device_to_host, device_to_device, host_to_host or argN")
        )?,
    })
}
