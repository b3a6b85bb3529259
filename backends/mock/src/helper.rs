//! The debugger half of the plugin: acctrace's five abilities, on top of the device's debug port.
//!
//! There is no `detach`: when the port closes, even by SIGKILL, the device drops every trap and
//! runs on.

use std::{ops::Range, thread};

use acctrace_helper::*;
use serde::de::DeserializeOwned;

use crate::port::{Call, Port};

struct Mock {
    host: Host,
    process: Option<Process>,
    port: Option<Port>,
    is_attached: bool,
}

pub fn start(host: Host, process: Option<Process>) -> Box<dyn Helper> {
    Box::new(Mock { host, process, port: None, is_attached: false })
}

impl Mock {
    /// The runtime keeps the port's number in a variable, for debuggers to read.
    fn connect(&self) -> Outcome<Port> {
        let runtime = self.process.as_ref().map(|process| process.runtime_address);
        let variable = self.host.symbol("mockDebugPort", runtime)?;
        match self.host.word(variable.ok_or("this libmockacc has no mockDebugPort")?)? {
            0 => Err("the program has not called mockInit yet".into()),
            number => Port::connect(number).map_err(|failure| failure.1),
        }
    }

    fn call<T: DeserializeOwned>(&mut self, call: Call) -> Outcome<T> {
        let port = self.port.take().map_or_else(|| self.connect(), Ok)?;
        self.port.insert(port).call(&call).map_err(|failure| failure.1)
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Outcome<T> {
        self.call(Call::Debug(request.into()))
    }
}

impl Helper for Mock {
    fn is_mock(&self) -> bool {
        true
    }
    fn buffers(&mut self) -> Option<&mut dyn Buffers> {
        Some(self)
    }
    fn inspect(&mut self) -> Option<&mut dyn Inspect> {
        Some(self)
    }
    fn control(&mut self) -> Option<&mut dyn Control> {
        Some(self)
    }
    fn change(&mut self) -> Option<&mut dyn Change> {
        Some(self)
    }
    fn disassemble(&mut self) -> Option<&mut dyn Disassemble> {
        Some(self)
    }
}

impl Buffers for Mock {
    fn buffer(&mut self, launch: &Launch, pointer: u64) -> Outcome<Buffer> {
        self.ask(Request::Buffer { launch: launch.clone(), pointer })
    }

    fn read_buffer(
        &mut self,
        launch: &Launch,
        pointer: u64,
        part: Range<u64>,
    ) -> Outcome<Contents> {
        self.ask(Request::ReadBuffer { launch: launch.clone(), pointer, part }).map(Contents::Bytes)
    }

    /// The reads borrow nothing from the process.
    fn release(&mut self) -> Outcome<()> {
        Ok(())
    }
}

impl Inspect for Mock {
    fn attach(&mut self, _: Option<&Launch>) -> Outcome<Hardware> {
        let hardware = self.ask(Request::Attach { launch: None })?;
        if !self.is_attached {
            // Events come at any time, so a thread waits for them and has acctrace poll.
            let (mut port, waker) = (self.connect()?, self.host.waker());
            thread::spawn(move || {
                while port.call::<()>(&Call::AwaitEvent).is_ok() {
                    waker.wake();
                }
            });
            self.is_attached = true;
        }
        Ok(hardware)
    }

    fn code_objects(&mut self) -> Outcome<Vec<CodeObject>> {
        self.ask(Request::CodeObjects)
    }

    fn image(&mut self, id: u64, part: Range<u64>) -> Outcome<Bytes> {
        self.ask(Request::Image { id, part })
    }

    fn residents(&mut self) -> Outcome<Residents> {
        self.ask(Request::Residents)
    }

    fn frames(&mut self, lane: Lane) -> Outcome<Vec<Frame>> {
        self.ask(Request::Frames { lane })
    }

    fn registers(&mut self, lane: Lane) -> Outcome<Vec<Register>> {
        self.ask(Request::Registers { lane })
    }

    fn read(&mut self, lane: Option<Lane>, address: u64, length: u64) -> Outcome<Bytes> {
        self.ask(Request::Read { lane, address, length })
    }
}

impl Control for Mock {
    fn suspend(&mut self) -> Outcome<()> {
        self.ask(Request::Suspend)
    }

    fn resume(&mut self, how: Resume) -> Outcome<()> {
        self.ask(Request::Resume(how))
    }

    /// Other threads may launch the same kernel first, so the launch is known by its thread.
    fn enter(&mut self, launch: Option<&Launch>) -> Outcome<()> {
        let thread_pointer = |launch: &Launch| -> Outcome<u64> {
            let registers = self.host.registers(launch.tid)?;
            let found = registers.iter().find(|register| register.name == "fs_base");
            Ok(found.ok_or("the launching thread has no fs_base")?.value)
        };
        let thread = launch.map(thread_pointer).transpose()?;
        self.call(Call::Enter { thread })
    }

    fn set_traps(&mut self, traps: Traps) -> Outcome<()> {
        self.ask(Request::SetTraps(traps))
    }

    fn poll(&mut self) -> Outcome<Vec<Event>> {
        self.ask(Request::Poll)
    }
}

impl Change for Mock {
    fn write(&mut self, lane: Option<Lane>, address: u64, bytes: &[u8]) -> Outcome<()> {
        self.ask(Request::Write { lane, address, bytes: Bytes(bytes.into()) })
    }

    fn write_register(&mut self, lane: Lane, name: &str, value: u64) -> Outcome<()> {
        self.ask(Request::WriteRegister { lane, name: name.into(), value })
    }
}

impl Disassemble for Mock {
    fn instructions(&mut self, range: Range<u64>, limit: usize) -> Outcome<Vec<Instruction>> {
        self.ask(Request::Instructions { range, limit })
    }
}
