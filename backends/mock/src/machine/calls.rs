//! The runtime's calls.

use std::rc::Rc;

use acctrace_helper::{Bytes, Event, Kernel};

use super::{
    Launch, Machine, Module,
    memory::{CODE_START, HEAP_START},
    warp::MAX_WARPS_PER_BLOCK,
};
use crate::{
    compiler::{Function, MAX_SHARED_BYTES, PARAMETER_BYTES, compile},
    isa::WARP,
    port::{Answer, Call, Code, Failure, LaunchCall, Parameter, encode},
};

const MAX_MODULES: usize = 256;
const MAX_LAUNCHES: usize = 1024;
/// More than the longest source can fill.
const MODULE_BYTES: u64 = 1 << 24;

impl Machine {
    /// `None` if the call has to wait.
    pub(crate) fn answer(&mut self, client: u64, call: &Call) -> Option<Vec<u8>> {
        Some(match call {
            Call::Debug(request) => self.debug(client, request),
            Call::Enter { thread } => encode(&self.attached(client).map(|it| it.enter(*thread))),
            Call::AwaitEvent => match &mut self.debugger {
                Some(debugger) => debugger.take_news().then(|| encode(&Answer::Ok(())))?,
                None => encode(&Answer::<()>::Err("no debugger is attached".into())),
            },
            Call::Allocate { bytes } => encode(&self.global.allocate(*bytes)),
            Call::Load { path, source } => encode(&self.load(path, source)),
            Call::Parameters { module, kernel } => encode(&self.parameters(*module, kernel)),
            Call::Launch(_) if self.launches.len() >= MAX_LAUNCHES => return None,
            Call::Launch(launch) => {
                let queued = self.launch(launch);
                self.debugger.iter_mut().for_each(|it| it.launched(launch.thread, &queued));
                encode(&queued.map(drop))
            }
            _ if !self.launches.is_empty() => return None,
            Call::Free { address } => encode(&self.global.free(*address)),
            Call::Unload { module } => encode(&self.unload(*module)),
            Call::CopyIn { address, bytes: Bytes(bytes) } => {
                let to = self.global.exactly(*address, bytes.len() as u64);
                encode(&to.map(|to| to.copy_from_slice(bytes)))
            }
            Call::CopyOut { address, length } => {
                encode(&self.global.exactly(*address, *length).map(|from| Bytes(from.into())))
            }
            Call::Synchronize => {
                let failure = self.fault.take().map(|fault| Failure(Code::LaunchFailed, fault));
                encode(&failure.map_or(Ok(()), Err))
            }
        })
    }

    fn load(&mut self, path: &str, source: &str) -> Answer<u64> {
        let program = compile(path, source).map_err(|why| Failure(Code::InvalidSource, why))?;
        let is_free = |bias: &u64| self.modules.values().all(|module| module.bias != *bias);
        let mut places = (CODE_START..HEAP_START).step_by(MODULE_BYTES as usize).take(MAX_MODULES);
        let full = || Failure(Code::OutOfMemory, format!("{MAX_MODULES} modules are loaded"));
        let bias = places.find(is_free).ok_or_else(full)?;
        self.last_id += 1;
        self.modules.insert(self.last_id, Rc::new(Module { program, bias }));
        self.debugger.iter_mut().for_each(|debugger| debugger.tell(Event::CodeChanged));
        Ok(self.last_id)
    }

    fn unload(&mut self, module: u64) -> Answer<()> {
        self.modules.remove(&module).ok_or("there is no such module")?;
        self.debugger.iter_mut().for_each(|debugger| debugger.tell(Event::CodeChanged));
        Ok(())
    }

    fn kernel(&self, module: u64, name: &str) -> Answer<(&Rc<Module>, &Function)> {
        let module = self.modules.get(&module).ok_or("the kernel's module is not loaded")?;
        let found = module.program.functions.iter().find(|it| it.is_kernel && it.name == name);
        let missing = || Failure(Code::NotFound, format!("the module has no kernel '{name}'"));
        Ok((module, found.ok_or_else(missing)?))
    }

    fn parameters(&self, module: u64, kernel: &str) -> Answer<Vec<Parameter>> {
        let parameters = self.kernel(module, kernel)?.1.parameters().iter().map(|each| Parameter {
            name: each.name.clone(),
            type_name: each.ty.to_string(),
            bytes: each.ty.bytes(),
        });
        Ok(parameters.collect())
    }

    fn launch(&mut self, call: &LaunchCall) -> Answer<u64> {
        let ((module, function), id) = (self.kernel(call.module, &call.kernel)?, self.last_id + 1);
        let LaunchCall { grid, block, stream, .. } = *call;
        let [blocks, threads] =
            [grid, block].map(|size| size.into_iter().fold(1, u64::saturating_mul));
        let most = MAX_WARPS_PER_BLOCK.min(self.warps_per_unit as u64) * WARP as u64;
        let shared_bytes = function.shared_bytes.saturating_add(call.shared_bytes);
        if blocks == 0 || !(1..=most).contains(&threads) {
            return Err(format!("a launch has blocks of 1 to {most} threads").into());
        } else if shared_bytes > MAX_SHARED_BYTES {
            return Err(format!("a block has {MAX_SHARED_BYTES} bytes of shared memory").into());
        } else if call.parameters.len() != function.parameter_count * PARAMETER_BYTES {
            return Err("the kernel's arguments are missing".into());
        }
        let launch = Launch {
            kernel: Kernel { id, symbol: call.kernel.clone(), grid, block, ..Kernel::default() },
            module: module.clone(),
            function: function.clone(),
            stream,
            shared_bytes: shared_bytes as usize,
            parameters: call.parameters.clone(),
            constants: module.program.constant_memory.clone(),
            started_blocks: 0,
            unfinished_blocks: blocks,
        };
        self.launches.push(launch);
        (self.last_id, self.may_dispatch) = (id, true);
        Ok(id)
    }
}
