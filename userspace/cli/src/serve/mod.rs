//! `--serve` and `--debugger`: another debugger takes the place of the prompt.

mod client;

use std::{path::Path, time::Duration};

use acctrace_debugger::{HaltCause, commands::Session};
use acctrace_remote::{
    Ending, Message, Server, Wish,
    gdb::{Address, GdbServer, Invitation, Options},
};
use crossbeam_channel::{Receiver, never, tick};
use serde::Serialize;

use self::client::Client;
use crate::{
    arguments::UsageError,
    backends::{BACKENDS, DIALECTS},
    printer::{Printer, status},
    signals::Interruption,
};

const CLIENT_POLL_PERIOD: Duration = Duration::from_millis(50);

#[derive(clap::Args, Default)]
#[command(group = clap::ArgGroup::new("served").multiple(true).conflicts_with("batch"))]
pub(crate) struct Serve {
    /// Serve the host to gdb or lldb at a PORT, an IP:PORT or a socket's path, and the device beside it
    #[arg(long = "serve", value_name = "ADDR", group = "served")]
    address: Option<Address>,
    /// Start gdb or lldb, connected to both targets; arguments may follow its name, in one word
    #[arg(long, value_name = "gdb|lldb", group = "served", value_hint = clap::ValueHint::Other)]
    debugger: Option<String>,
    /// Let --serve listen beyond loopback. Whoever connects controls the process
    #[arg(long, requires = "address")]
    allow_remote: bool,
    /// Show the device's own architecture, and not the x86-64 that stock debuggers need
    #[arg(long, requires = "served")]
    true_triple: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "serving")]
struct Record<'a> {
    host: String,
    device: String,
    gdb: &'a Path,
    lldb: &'a Path,
}

pub(crate) struct Serving {
    pub(crate) server: Box<dyn Server>,
    pub(crate) messages: Receiver<Message>,
    /// Has a message when `has_client_left` is due.
    pub(crate) ticks: Receiver<std::time::Instant>,
    /// Until it has been printed.
    invitation: Option<Invitation>,
    client: Option<Client>,
    /// Whatever else happens is shown by the client.
    pub(crate) is_open: bool,
}

impl Serve {
    /// This comes before the target is touched, and starts no thread.
    pub(crate) fn bind(self) -> anyhow::Result<Option<Serving>> {
        if self.address.is_none() && self.debugger.is_none() {
            return Ok(None);
        }
        let client = self.debugger.as_deref().map(Client::find).transpose()?;
        let mut options = Options::default();
        // A debugger that acctrace starts has its rights, and must not run another user's file.
        options.guest =
            acctrace_saved::invoking_user().filter(|_| client.is_none()).map(|it| it.0.as_raw());
        (options.address, options.allows_remote) = (self.address, self.allow_remote);
        (options.has_true_triple, options.dialects) = (self.true_triple, &DIALECTS);
        options.before_making = Some(crate::sweeper::entrust);
        let launches = BACKENDS.iter().flat_map(|backend| backend.launches);
        options.launch_functions =
            launches.flat_map(|function| function.symbols).copied().collect();
        let server = GdbServer::bind(options, |warning| status!("warning: {warning}"));
        let server = server.map_err(|error| UsageError(error.to_string()))?;
        let invitation = Some(server.invitation().clone());
        Ok(Some(Serving { invitation, client, ..Serving::new(Box::new(server)) }))
    }
}

impl Serving {
    pub(crate) fn new(server: Box<dyn Server>) -> Self {
        let messages = server.messages();
        Self { server, messages, ticks: never(), invitation: None, client: None, is_open: false }
    }

    /// `command` is the process that acctrace has started.
    pub(crate) fn on_stop(
        &mut self,
        session: &mut Session,
        cause: Option<HaltCause>,
        (printer, command): (&mut Printer, Option<u32>),
    ) -> Option<Wish> {
        let wish = self.server.on_stop(session, cause);
        self.is_open = true;
        let Some(invitation) = self.invitation.take().filter(|_| wish.is_none()) else {
            return wish;
        };
        let Invitation { host, device, gdb, lldb, .. } = &invitation;
        if printer.json {
            printer.json_line(&Record {
                host: host.to_string(),
                device: device.to_string(),
                gdb,
                lldb,
            });
            printer.flush();
        }
        let Some(client) = &mut self.client else {
            status!("serving the host at {host} and the device at {device}; connect with one of");
            status!("  gdb -x {}", gdb.display());
            status!("  lldb -s {}", lldb.display());
            return None;
        };
        self.ticks = tick(CLIENT_POLL_PERIOD);
        client.start(&invitation, command);
        None
    }

    pub(crate) fn shares_terminal(&self) -> bool {
        self.client.is_some()
    }

    pub(crate) fn has_client_left(&mut self) -> bool {
        self.client.as_mut().is_some_and(Client::has_exited)
    }

    /// Waits for a debugger that acctrace has started. Returns whether that has failed.
    pub(crate) fn finish(mut self, ending: Ending) -> bool {
        self.server.on_end(ending);
        let failure = self.client.take().and_then(|client| client.wait().err());
        failure.inspect(|error| status!("error: {error}")).is_some()
    }

    /// For a file, whose one stop lasts until the client leaves. Returns whether it has failed.
    pub(crate) fn serve_saved(
        mut self,
        session: &mut Session,
        cause: Option<HaltCause>,
        printer: &mut Printer,
        interruptions: &Receiver<Interruption>,
    ) -> anyhow::Result<bool> {
        let mut wish = self.on_stop(session, cause, (printer, None));
        while !matches!(wish, Some(Wish::Detach(_))) {
            crossbeam_channel::select! {
                recv(self.messages) -> message => wish = self.server.on_message(session, message?),
                recv(self.ticks) -> _ => if self.has_client_left() { break },
                recv(interruptions) -> _ => break,
            }
        }
        Ok(self.finish(Ending::Detached("requested")))
    }
}
