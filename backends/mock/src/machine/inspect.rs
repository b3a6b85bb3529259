//! A debugger's requests, and the state that it reads and changes.

use std::ops::Range;

use acctrace_helper::{self as protocol, *};

use super::{
    Launch, Machine,
    control::Debugger,
    memory::{Global, View},
    warp::{Block, MAX_WARPS_PER_BLOCK},
};
use crate::{
    isa::{FIRST_DWARF_REGISTER, RESULT, Space, WARP},
    port::{Answer, encode},
};

impl Machine {
    pub(super) fn debug(&mut self, client: u64, request: &Request) -> Vec<u8> {
        match request {
            Request::Buffer { pointer, .. } => encode(&self.buffer(*pointer)),
            Request::ReadBuffer { pointer, part, .. } => {
                encode(&self.allocation(*pointer).map(|all| cut(all, part)))
            }
            Request::Attach { .. } => {
                self.debugger.get_or_insert_with(|| Debugger::new(client));
                encode(&self.attached(client).map(drop).map(|()| self.hardware()))
            }
            Request::CodeObjects => encode(&Answer::Ok(self.code_objects())),
            Request::Image { id, part } => {
                let image = self.modules.get(id).map(|module| cut(&module.program.image, part));
                encode::<Answer<_>>(&image.ok_or("that module has been unloaded".into()))
            }
            Request::Residents => encode(&Answer::Ok(self.residents())),
            Request::Frames { lane } => encode(&self.frames(*lane)),
            Request::Registers { lane } => encode(&self.registers(*lane)),
            Request::Read { lane, address, length } => encode(&self.read(*lane, *address, *length)),
            Request::Instructions { range, limit } => {
                encode(&Answer::Ok(Vec::from_iter(self.instructions(range).take(*limit))))
            }
            Request::Write { lane, address, bytes } => {
                encode(&self.write(*lane, *address, &bytes.0))
            }
            Request::WriteRegister { lane, name, value } => {
                encode(&self.write_register(*lane, name, *value))
            }
            Request::Suspend => encode(&self.attached(client).map(Debugger::suspend)),
            Request::Resume(how) => encode(&self.resume(client, how)),
            Request::SetTraps(traps) => encode(&self.set_traps(client, traps)),
            Request::Poll => encode(&self.attached(client).map(Debugger::poll)),
            _ => encode(&Answer::<()>::Err("that is no request for the device".into())),
        }
    }

    fn allocation(&mut self, pointer: u64) -> Answer<&mut [u8]> {
        Ok(self.global.from(pointer).ok_or(format!("{pointer:#x} is in no allocation"))?)
    }

    fn buffer(&mut self, pointer: u64) -> Answer<Buffer> {
        let unsettled = self.launches.first().map(|launch| {
            format!(
                "an earlier launch of {} has not ended, and may still write",
                launch.kernel.symbol
            )
        });
        Ok(Buffer { bytes: self.allocation(pointer)?.len() as u64, unsettled })
    }

    fn hardware(&self) -> Hardware {
        let scopes = [Scope::Device, Scope::Block, Scope::Lane, Scope::Kernel, Scope::Kernel];
        let spaces = Space::ALL.into_iter().zip(scopes).map(|(space, scope)| protocol::Space {
            name: space.name(),
            scope,
            base: space.base(),
            address_class: Some(space.address_class()),
        });
        let (name, units) = ("mock SIMT machine".into(), self.room.len() as u32);
        Hardware {
            devices: vec![Device { name, units, warp_size: Some(WARP as u32) }],
            architecture: "mock".into(),
            spaces: spaces.collect(),
            integer_result: Some(format!("r{RESULT}")),
            float_result: Some(format!("r{RESULT}")),
            ..Hardware::default()
        }
    }

    fn code_objects(&self) -> Vec<CodeObject> {
        Vec::from_iter(self.modules.iter().map(|(&id, module)| CodeObject {
            id,
            name: module.program.path.clone(),
            is_file: false,
            bias: module.bias,
        }))
    }

    fn residents(&self) -> Residents {
        let started = self.launches.iter().filter(|launch| launch.started_blocks > 0);
        let mut blocks = Vec::from_iter(&self.blocks);
        blocks.sort_by_key(|block| block.id);
        let warps = blocks.iter().flat_map(|it| (0..it.warps.len()).map(|warp| it.describe(warp)));
        Residents { kernels: started.map(|it| it.kernel.clone()).collect(), warps: warps.collect() }
    }

    /// With the index of its warp in the block.
    fn find(&mut self, lane: Lane) -> Answer<(&mut Global, &mut Launch, &mut Block, usize)> {
        let (id, index) =
            (lane.warp / MAX_WARPS_PER_BLOCK, (lane.warp % MAX_WARPS_PER_BLOCK) as usize);
        let block = self.blocks.iter_mut().find(|block| block.id == id).filter(|block| {
            let live = block.warps.get(index).map_or(0, |warp| warp.present & !warp.exited);
            live.checked_shr(lane.lane).is_some_and(|rest| rest & 1 != 0)
        });
        let block = block.ok_or("that lane has left the device")?;
        let launch = self.launches.iter_mut().find(|launch| launch.kernel.id == block.kernel);
        Ok((&mut self.global, launch.ok_or("that kernel has ended")?, block, index))
    }

    /// Callers' registers need no unwinding, since no two functions in a chain share any.
    fn frames(&mut self, lane: Lane) -> Answer<Vec<Frame>> {
        let (_, Launch { module, .. }, block, index) = self.find(lane)?;
        let mut pc = block.warps[index].pcs[lane.lane as usize];
        let (values, _) = block.warps[index].own(lane.lane);
        let registers = Vec::from_iter((0..).zip(&*values).map(|(number, &value)| FrameRegister {
            number: u64::from(FIRST_DWARF_REGISTER) + number,
            value,
            name: Some(format!("r{number}")),
        }));
        // A caller comes later in the module, so this ends whatever the registers hold.
        let (mut frames, mut functions) = (Vec::new(), module.program.functions.iter());
        loop {
            let function =
                module.index(pc).and_then(|at| functions.find(|it| it.scope.code.contains(&at)));
            let cfa = function.map(|it| Space::Local.base() + u64::from(it.local_end));
            frames.push(Frame { pc, cfa, registers: registers.clone(), ..Frame::default() });
            match function
                .filter(|it| !it.is_kernel)
                .and_then(|it| values.get(usize::from(it.link)))
            {
                Some(link) => pc = *link,
                None => return Ok(frames),
            }
        }
    }

    fn registers(&mut self, lane: Lane) -> Answer<Vec<Register>> {
        let (_, _, block, index) = self.find(lane)?;
        let warp = &mut block.warps[index];
        let register = |name, value, per_warp| Register { name, value, per_warp };
        let mut all = vec![
            register("pc".into(), warp.pcs[lane.lane as usize], false),
            register("active".into(), warp.next().map_or(0, |(_, lanes)| lanes.into()), true),
            register("issued".into(), warp.issued, true),
        ];
        let own = warp.own(lane.lane).0.iter().enumerate();
        all.extend(own.map(|(number, value)| register(format!("r{number}"), *value, false)));
        Ok(all)
    }

    fn write_register(&mut self, lane: Lane, name: &str, value: u64) -> Answer<()> {
        let (_, launch, block, index) = self.find(lane)?;
        let warp = &mut block.warps[index];
        let register = match name.strip_prefix('r').and_then(|number| number.parse::<usize>().ok())
        {
            Some(number) => warp.own(lane.lane).0.get_mut(number),
            None if name != "pc" => None,
            None if launch.module.index(value).is_some() => Some(&mut warp.pcs[lane.lane as usize]),
            None => return Err(format!("no instruction of this module is at {value:#x}").into()),
        };
        *register.ok_or(format!("the lane has no register '{name}' that can be changed"))? = value;
        Ok(())
    }

    fn memory(&mut self, lane: Option<Lane>, address: u64) -> Answer<Option<&mut [u8]>> {
        let Some(space) = Space::of(address).filter(|space| *space != Space::Global) else {
            return Ok(self.global.from(address));
        };
        let lane = lane.ok_or(format!("only a lane has {} memory; focus one", space.name()))?;
        let (global, launch, Block { shared, warps, .. }, index) = self.find(lane)?;
        let local = warps[index].own(lane.lane).1;
        let windows = [shared, local, &mut launch.parameters, &mut launch.constants];
        Ok(View { global, windows }.from(address))
    }

    fn read(&mut self, lane: Option<Lane>, address: u64, length: u64) -> Answer<Bytes> {
        for module in self.modules.values() {
            let code = module.address(0)..module.address(module.program.code.len());
            if code.contains(&address) {
                // The code is stored at the same offset of the image as it is loaded at.
                let end = address.saturating_add(length).min(code.end);
                return Ok(cut(&module.program.image, &(address - module.bias..end - module.bias)));
            }
        }
        Ok(cut(self.memory(lane, address)?.unwrap_or_default(), &(0..length)))
    }

    fn write(&mut self, lane: Option<Lane>, address: u64, bytes: &[u8]) -> Answer<()> {
        let place = self.memory(lane, address)?.and_then(|rest| rest.get_mut(..bytes.len()));
        place.ok_or(format!("the device has no data at {address:#x}"))?.copy_from_slice(bytes);
        Ok(())
    }

    fn instructions(&self, range: &Range<u64>) -> impl Iterator<Item = Instruction> {
        let all = self.modules.values().flat_map(|module| {
            module.program.code.iter().enumerate().map(|(index, it)| (module.address(index), it))
        });
        all.filter(|(address, _)| range.contains(address)).map(|(address, it)| Instruction {
            address,
            bytes: Bytes(it.bytes().into()),
            text: it.text(address),
        })
    }
}

/// As much of the part as there is.
fn cut(all: &[u8], part: &Range<u64>) -> Bytes {
    let end = part.end.min(part.start.saturating_add(MAX_READ_BYTES)).min(all.len() as u64);
    Bytes(all.get(part.start as usize..end as usize).unwrap_or_default().into())
}
