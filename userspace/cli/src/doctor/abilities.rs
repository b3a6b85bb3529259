//! What each back end can do, going by its data and by its helper's greeting.

use acctrace_helper::{ABILITIES, Connection, Greeting, HelperError};
use acctrace_model::{
    api::{Api, Group},
    backend::NamingMethod,
    text::Safe,
};
use serde::Serialize;

use crate::{
    backends::{self, APIS, PLUGINS},
    helpers,
    printer::Printer,
};

#[derive(Serialize)]
#[serde(tag = "type", rename = "backend")]
struct Abilities {
    name: &'static str,
    /// Null for one that is built in.
    manifest: Option<String>,
    mock: bool,
    traces: Vec<&'static str>,
    /// Null without a helper that works.
    device: Option<Vec<String>>,
    limits: Option<String>,
    helper_error: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "refused_plugin")]
struct Refused {
    path: String,
    reason: String,
}

pub(super) fn print(printer: &mut Printer, json: bool) {
    if !json {
        printer.text("\n");
    }
    for abilities in APIS.iter().map(|api| Abilities::of(api)) {
        if json { printer.json_line(&abilities) } else { abilities.print(printer) }
    }
    for refusal in &PLUGINS.refused {
        let path = refusal.path.to_string_lossy().into();
        match json {
            true => printer.json_line(&Refused { path, reason: refusal.to_string() }),
            false => printer.text(format_args!("{:<8} {:<15} {refusal}\n", "plugin", "refused")),
        }
    }
}

impl Abilities {
    fn of(api: &Api) -> Self {
        let (name, plugin) = (api.backend.name, backends::plugin(api.backend.name));
        let (greeting, helper_error) = match helpers::exists(name).then(|| greet(name)) {
            Some(Ok(greeting)) => (Some(greeting), None),
            Some(Err(error)) => (None, Some(format!("its helper {error}"))),
            None => (None, None),
        };
        // acctrace makes no use of an ability that it does not know.
        let known = |greeting: &Greeting| {
            ABILITIES.into_iter().filter(|each| greeting.can(each)).map(Into::into).collect()
        };
        Self {
            name,
            manifest: plugin.map(|plugin| plugin.manifest.to_string_lossy().into()),
            mock: plugin.is_some_and(|plugin| plugin.is_mock)
                || greeting.as_ref().is_some_and(|greeting| greeting.mock),
            traces: declared(api),
            device: greeting.as_ref().map(known),
            limits: greeting.and_then(|greeting| Some(format!("{:.1000}", greeting.limits?))),
            helper_error,
        }
    }

    fn print(&self, printer: &mut Printer) {
        let device = match (&self.device, &self.helper_error) {
            (Some(abilities), _) if abilities.is_empty() => "nothing".into(),
            (Some(abilities), _) => abilities.join(", "),
            (_, Some(error)) => format!("nothing: {error}"),
            _ => "nothing: it has no helper".into(),
        };
        let rows = [
            ("mock", self.mock.then(|| "a simulation, not hardware".into())),
            ("plugin", self.manifest.clone()),
            ("traces", Some(self.traces.join(", "))),
            ("on the device", Some(device)),
            ("limits", self.limits.clone()),
        ];
        let mut name = self.name;
        for (label, text) in rows.into_iter().filter_map(|(label, text)| Some((label, text?))) {
            printer.text(format_args!("{name:<8} {label:<15} {}\n", Safe(&text)));
            name = "";
        }
    }
}

fn greet(backend: &str) -> Result<Greeting, HelperError> {
    let command = helpers::command_without_process(backend).map_err(HelperError::Start)?;
    let connection = Connection::start(command, None, crossbeam_channel::bounded(1).0);
    connection.map(|connection| connection.greeting.clone()).map_err(|error| match error {
        HelperError::Refused(reason) => HelperError::Start(reason),
        other => other,
    })
}

fn declared(api: &Api) -> Vec<&'static str> {
    let follows =
        |group| api.functions.iter().copied().flatten().any(|each| each.effect.group() == group);
    let mut naming = api.backend.launches.iter().flat_map(|launch| launch.handle_type.naming);
    let can_ask = naming.any(|method| !matches!(method, NamingMethod::Impossible(_)));
    let all = [
        ("launches", !api.backend.launches.is_empty()),
        ("names", can_ask || follows(Group::Names)),
        ("arguments", !api.passing.is_empty()),
        ("graphs", follows(Group::Graphs)),
        ("memory", follows(Group::Memory)),
        ("copies", follows(Group::Copies)),
        ("syncs", follows(Group::Syncs)),
        ("results", !api.errors.is_empty()),
    ];
    all.into_iter().filter_map(|(name, has)| has.then_some(name)).collect()
}
