//! One back end's helper for one process. It is started by the first request.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use acctrace_helper::{Connection, Greeting, HelperError, Request};
use serde::de::DeserializeOwned;

use super::{DeviceError, services::Services};

/// The helper's own limit is for an acctrace that is suspended, and must not come first otherwise.
const LIMIT_MARGIN: Duration = Duration::from_secs(5);

type Connect = Box<dyn FnOnce() -> Result<Connection, HelperError>>;

pub(crate) struct Link {
    pub(crate) backend: &'static str,
    pub(crate) services: RefCell<Services>,
    /// It may have borrowed from the process at this stop.
    pub(super) has_read_buffers: Cell<bool>,
    /// It may have woken its half in the process.
    pub(super) has_attached: Cell<bool>,
    has_failed_to_leave: Cell<bool>,
    connect: Cell<Option<Connect>>,
    /// `None` until it is started, and after `close`.
    connection: RefCell<Option<Result<Connection, HelperError>>>,
}

impl Link {
    pub(super) fn new(backend: &'static str, connect: Connect, services: Services) -> Self {
        let (services, connect) = (services.into(), Some(connect).into());
        let (has_read_buffers, has_attached, has_failed_to_leave, connection) = Default::default();
        Self {
            backend,
            services,
            has_read_buffers,
            has_attached,
            has_failed_to_leave,
            connect,
            connection,
        }
    }

    fn with_connection<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, HelperError>,
    ) -> Result<T, DeviceError> {
        let mut connection = self.connection.borrow_mut();
        if let Some(connect) = self.connect.take() {
            *connection = Some(connect());
        }
        let result = match &mut *connection {
            Some(Ok(connection)) => work(connection),
            Some(Err(error)) => Err(error.clone()),
            None => Err(HelperError::Refused("the device target is closed".into())),
        };
        result.map_err(|cause| match cause {
            HelperError::Refused(reason) => DeviceError::Refused(reason),
            cause => {
                *connection = Some(Err(cause.clone()));
                DeviceError::Lost { backend: self.backend, cause }
            }
        })
    }

    pub(crate) fn greeting(&self) -> Result<Greeting, DeviceError> {
        self.with_connection(|connection| Ok(connection.greeting.clone()))
    }

    /// `what` completes "it cannot".
    pub(crate) fn require(&self, ability: &str, what: &'static str) -> Result<(), DeviceError> {
        let unable = match self.services.borrow().warden {
            None if matches!(ability, "change" | "control") => DeviceError::OnlyLive(what),
            _ => DeviceError::Unable { backend: self.backend, what },
        };
        self.greeting()?.can(ability).then_some(()).ok_or(unable)
    }

    pub(crate) fn request<T: DeserializeOwned>(&self, request: &Request) -> Result<T, DeviceError> {
        self.with_connection(|connection| {
            let mut services = self.services.borrow_mut();
            let result = connection.request(request, |ask| services.answer(ask));
            services.end_loan();
            result
        })
    }

    pub(crate) fn limit(&self, limit: Option<Duration>) -> Result<(), DeviceError> {
        let milliseconds =
            limit.and_then(|limit| limit.saturating_add(LIMIT_MARGIN).as_millis().try_into().ok());
        self.request(&Request::Limit { milliseconds })
    }

    pub(crate) fn is_mock(&self) -> bool {
        matches!(&*self.connection.borrow(), Some(Ok(connection)) if connection.greeting.mock)
    }

    pub(crate) fn note(&self, text: String) {
        self.services.borrow_mut().notes.push(text);
    }

    pub(crate) fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.services.borrow_mut().notes)
    }

    /// Whether it has a half in the process, which it can end properly only in a stop.
    pub(crate) fn must_leave(&self) -> bool {
        self.has_attached.get() && self.greeting().is_ok_and(|it| it.can("lifecycle"))
    }

    /// Comes before `close`, where the process is stopped.
    pub(super) fn leave(&self) {
        let is_in_stop = self.services.borrow().stop.is_some();
        if self.must_leave() && is_in_stop {
            self.has_attached.set(false);
            // The user is about to see the process run anyway.
            self.services.borrow_mut().loan.keep_quiet();
            if let Err(error) = self.request::<()>(&Request::Leave) {
                self.has_failed_to_leave.set(true);
                self.note(format!("warning: the device was not left in good order: {error}"));
            }
        }
    }

    pub(crate) fn failure(&self) -> Option<DeviceError> {
        let cause = self.connection.borrow().as_ref()?.as_ref().err()?.clone();
        Some(DeviceError::Lost { backend: self.backend, cause })
    }

    /// What it has bequeathed, if it has died or could not leave in good order.
    pub(super) fn take_legacy(&self) -> Option<String> {
        let has_failed = self.failure().is_some() || self.has_failed_to_leave.get();
        self.services.borrow_mut().legacy.take_if(|_| has_failed)
    }

    /// As `close`, and `failure` then says why.
    pub(super) fn abandon(&self, reason: &str) {
        self.services.borrow_mut().legacy = None;
        self.close();
        let cause = HelperError::Ended { status: reason.into(), output: String::new() };
        self.connection.replace(Some(Err(cause)));
    }

    /// The helper takes its breakpoints out of the device, lets that run, and ends.
    pub(crate) fn close(&self) {
        self.connect.take();
        self.connection.take();
    }
}
