//! Scopes, variables and expressions.

use acctrace_debugger::{
    Parts,
    commands::{Group, Node, Outcome, Output, Session},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Answer, DapServer, Failure, State,
    frames::{MAX_IDS, Place},
    memory,
};

/// In the console, before a command of acctrace's. Many commands are also names of variables.
const COMMAND_MARK: char = '`';
/// Of one answer. Editors ask for long arrays in pages.
const MAX_ELEMENTS: u64 = 10_000;

/// What has variables in it.
#[derive(Clone)]
pub(super) enum Holder {
    Group(Group),
    Registers,
    Node(Box<Node>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Scopes {
    frame_id: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Variables {
    variables_reference: usize,
    filter: Option<String>,
    #[serde(default)]
    start: u64,
    #[serde(default)]
    count: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Assignment {
    variables_reference: usize,
    name: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Evaluation {
    expression: String,
    frame_id: Option<usize>,
    context: Option<String>,
}

impl DapServer {
    /// 0 says that there is nothing to unfold.
    fn keep(&mut self, place: Place, holder: Holder) -> usize {
        if self.holders.len() >= MAX_IDS {
            return 0;
        }
        self.holders.push((place, holder));
        self.holders.len()
    }

    fn holder(&self, session: &mut Session, id: usize) -> Result<(Place, Holder), Failure> {
        let found =
            self.holders.get(id.wrapping_sub(1)).ok_or("that variable is not of this stop")?;
        found.0.select(session).map(|()| found.clone())
    }

    pub(super) fn scopes(&mut self, session: &mut Session, Scopes { frame_id }: Scopes) -> Answer {
        let place = self.frame(frame_id)?;
        place.select(session)?;
        let groups = [
            ("Arguments", Some("arguments"), Group::Arguments),
            ("Locals", Some("locals"), Group::Locals),
            ("Launch", None, Group::Launch),
        ];
        let has_any =
            |(.., group): &(_, _, Group)| session.nodes(*group).is_ok_and(|it| !it.is_empty());
        let holders = groups
            .into_iter()
            .filter(has_any)
            .map(|(name, hint, it)| (name, hint, Holder::Group(it)));
        let scopes = holders.chain([("Registers", Some("registers"), Holder::Registers)]).map(|(name, hint, holder)| {
            let id = self.keep(place, holder);
            json!({"name": name, "presentationHint": hint, "variablesReference": id, "expensive": false})
        });
        Ok(json!({"scopes": Vec::from_iter(scopes)}))
    }

    fn describe_node(&mut self, place: Place, node: Node, value_field: &str) -> Value {
        let mut described = json!({
            value_field: node.text,
            "type": node.type_name,
            "memoryReference": node.address.map(|address| memory::reference(place.target, place.tid, address)),
            "variablesReference": 0,
        });
        if let Parts::Indexed(length) = node.parts {
            described["indexedVariables"] = length.min(i32::MAX as u64).into();
        }
        if node.parts != Parts::None {
            described["variablesReference"] = self.keep(place, Holder::Node(node.into())).into();
        }
        described
    }

    pub(super) fn variables(&mut self, session: &mut Session, wanted: Variables) -> Answer {
        let (place, holder) = self.holder(session, wanted.variables_reference)?;
        let is_indexed = matches!(&holder, Holder::Node(node) if node.parts != Parts::Named);
        let count =
            Some(wanted.count).filter(|count| *count > 0).unwrap_or(u64::MAX).min(MAX_ELEMENTS);
        let nodes = match holder {
            _ if wanted.filter.is_some_and(|filter| (filter == "indexed") != is_indexed) => {
                Vec::new()
            }
            Holder::Group(group) => session.nodes(group)?,
            Holder::Node(node) => {
                session.parts_of(&node, wanted.start..wanted.start.saturating_add(count))?
            }
            Holder::Registers => return registers(session),
        };
        let variables = nodes.into_iter().map(|node| {
            let (name, expression) = (node.name.clone(), node.expression.clone());
            let mut variable = self.describe_node(place, node, "value");
            (variable["name"], variable["evaluateName"]) = (name.into(), expression.into());
            variable
        });
        Ok(json!({"variables": Vec::from_iter(variables)}))
    }

    pub(super) fn set_variable(&mut self, session: &mut Session, wanted: Assignment) -> Answer {
        let (place, holder) = self.holder(session, wanted.variables_reference)?;
        let index = wanted.name.trim_matches(['[', ']']).parse().unwrap_or(0u64);
        let among =
            |nodes: Vec<Node>| nodes.into_iter().find(|it| it.name == wanted.name)?.expression;
        let expression = match holder {
            Holder::Group(group) => among(session.nodes(group)?),
            Holder::Node(node) => among(session.parts_of(&node, index..index.saturating_add(1))?),
            Holder::Registers => Some(format!("${}", wanted.name)),
        };
        let expression = expression.ok_or("that value cannot be changed")?;
        session.execute(&format!("set var {expression} = {}", wanted.value))?;
        let node = session.node_of(&expression)?;
        Ok(self.describe_node(place, node, "value"))
    }

    pub(super) fn evaluate(&mut self, session: &mut Session, wanted: Evaluation) -> Answer {
        let target = session.current_target();
        let place = match wanted.frame_id {
            Some(id) => self.frame(id)?,
            None => {
                session.sight(target).map(|it| Place { target, tid: it.tid, frame: it.hidden })?
            }
        };
        place.select(session)?;
        let (text, is_console) =
            (wanted.expression.trim(), wanted.context.as_deref() == Some("repl"));
        if let Some(command) = text.strip_prefix(COMMAND_MARK).filter(|_| is_console) {
            let result = self.carry_out(session, command.trim())?;
            if self.state != State::Stopped {
                let thread = super::thread_id(place.target, place.tid);
                self.outlet
                    .event("continued", json!({"threadId": thread, "allThreadsContinued": true}));
            }
            return Ok(json!({"result": result.trim_end(), "variablesReference": 0}));
        }
        // The mouse must not carry out the line that it rests on.
        let node = match wanted.context.as_deref() {
            Some("hover") if session.assigns(text) => {
                return Err("that would change a value".into());
            }
            _ => session.node_of(text),
        };
        let cure = if is_console { "; for a command, put ` before it, as in `help" } else { "" };
        Ok(self.describe_node(place, node.map_err(|error| format!("{error}{cure}"))?, "result"))
    }
}

fn registers(session: &mut Session) -> Answer {
    let all = match session.execute("info registers")? {
        Outcome::Show(Output::Registers { registers }) => registers,
        Outcome::Show(Output::LaneRegisters { registers, warp_registers }) => {
            [registers, warp_registers].concat()
        }
        _ => Vec::new(),
    };
    let variables = all.iter().map(|register| {
        let (value, expression) = (format!("{:#x}", register.value), format!("${}", register.name));
        json!({"name": register.name, "value": value, "evaluateName": expression, "variablesReference": 0})
    });
    Ok(json!({"variables": Vec::from_iter(variables)}))
}
