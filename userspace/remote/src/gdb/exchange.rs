//! Answers the packets that do not move the process.

use acctrace_debugger::commands::{Session, Sight, TargetKind};

use super::{
    MALFORMED, Refusal, Reply, Shared, UNUSED_PID,
    client::{Client, ErrorStyle},
    numbers, ok,
    packet::MAX_PACKET_BYTES,
};

const NATIVE_TRIPLE: &str = "x86_64-pc-linux-gnu";

pub(super) struct Exchange<'a> {
    pub(super) session: &'a mut Session,
    pub(super) client: &'a mut Client,
    pub(super) shared: &'a mut Shared,
}

impl Exchange<'_> {
    /// An empty answer says that the packet is not known.
    pub(super) fn answer(&mut self, packet: &[u8]) -> Reply {
        if let Some(write) = packet.strip_prefix(b"X") {
            return self.write_binary(write);
        }
        let text = str::from_utf8(packet).or(Err(MALFORMED))?;
        let name_length = match packet.first() {
            Some(b'q' | b'Q' | b'v' | b'j') => text.find([':', ',', ';']).unwrap_or(text.len()),
            _ => text.chars().next().map_or(0, char::len_utf8),
        };
        let (name, rest) = text.split_at(name_length);
        let arguments = rest.get(1..).unwrap_or_default();
        match name {
            // lldb would look for the libraries only in the loader's memory.
            "?" if self.client.is_lldb && !(self.is_host() && self.session.is_live()) => {
                Ok((self.stop_reply(true) + "library:;").into())
            }
            "?" => Ok(self.stop_reply(true).into()),
            "g" => self.read_registers(rest),
            "p" => self.read_register(rest),
            "P" => self.write_register(rest),
            "H" => self.set_thread(rest),
            "T" => self.check_thread(rest),
            "m" => self.read_memory(rest).map(|bytes| hex::encode(bytes).into()),
            "x" => self.read_memory(rest).map(|bytes| [b"b", &bytes[..]].concat()),
            "M" => self.write_hex(rest),
            "Z" => self.add_trap(rest),
            "z" => self.remove_trap(rest),
            // With an empty answer, lldb would make the process call mmap.
            "_" => Err("acctrace runs no code in the process for a client".into()),
            "vKill" => Err("acctrace never kills a process; use 'detach'".into()),
            "vCont?" => Ok(b"vCont;c;C;s;S".into()),
            "vFile" => self.file_request(arguments),
            "qSupported" => Ok(self.features(arguments).into()),
            "qXfer" => self.transfer(arguments),
            "qAttached" => Ok(b"1".into()),
            "qSymbol" | "QListThreadsInStopReply" => ok(),
            "QThreadSuffixSupported" => {
                self.client.is_lldb = true;
                ok()
            }
            "QEnableErrorStrings" => {
                self.client.errors = ErrorStyle::NumberAndText;
                ok()
            }
            "qC" => Ok(format!("QC{}", self.current_thread_id()).into()),
            "qfThreadInfo" => Ok(self.thread_ids().into()),
            "qsThreadInfo" => Ok(b"l".into()),
            "jThreadsInfo" => Ok(self.threads_as_json().into()),
            "qHostInfo" => Ok((self.platform() + "watchpoint_exceptions_received:after;").into()),
            "qProcessInfo" => Ok(format!("pid:{:x};{}", self.pid(), self.platform()).into()),
            "qWatchpointSupportInfo" => Ok(b"num:4;".into()),
            "qMemoryRegionInfo" if self.is_host() => self.region(arguments),
            "jAddressSpacesInfo" if !self.is_host() => self.address_spaces(),
            "jAcceleratorPluginInitialize" => self.initialise_plugin(),
            "jAcceleratorPluginBreakpointHit" => self.on_plugin_breakpoint(arguments),
            "jAcceleratorPluginGetDynamicLoaderLibraryInfo" => self.plugin_libraries(arguments),
            _ => match name.strip_prefix("qThreadStopInfo") {
                Some(thread) => self.stop_info(thread),
                None => Ok(Vec::new()),
            },
        }
    }

    pub(super) fn is_host(&self) -> bool {
        self.client.target == TargetKind::Host
    }

    /// Whether the device passes for an x86-64.
    pub(super) fn is_facade(&self) -> bool {
        !self.is_host() && !self.shared.options.has_true_triple
    }

    pub(super) fn pid(&self) -> u32 {
        Some(self.shared.pid).filter(|pid| *pid != 0 && self.is_host()).unwrap_or(UNUSED_PID)
    }

    pub(super) fn sight(&mut self) -> Result<Sight, Refusal> {
        if self.shared.stop.is_none() {
            return Err("the process is running".into());
        }
        self.client.has_current_threads &= self.client.sight.is_some();
        let look = || self.session.sight(self.client.target).map_err(|error| error.to_string());
        let sight = self.client.sight.clone().unwrap_or_else(look);
        Ok(self.client.sight.insert(sight).clone()?)
    }

    fn features(&mut self, theirs: &str) -> String {
        let has = |feature| theirs.split(';').any(|each| each == feature);
        self.client.has_process_ids = has("multiprocess+");
        if has("error-message+") {
            self.client.errors = ErrorStyle::Text;
        }
        let objects = ["features", "threads", "auxv", "libraries-svr4", "exec-file"];
        let objects = objects.map(|object| format!("qXfer:{object}:read+")).join(";");
        let own = if self.is_host() { "accelerator-plugins+" } else { "address-spaces+" };
        let process_ids = if self.client.has_process_ids { ";multiprocess+" } else { "" };
        format!(
            "PacketSize={MAX_PACKET_BYTES:x};QStartNoAckMode+;swbreak+;hwbreak+;binary-upload+;\
             vContSupported+;error-message+;{objects};{own}{process_ids}"
        )
    }

    pub(super) fn dialect(&self) -> Option<&'static super::Dialect> {
        let backend = self.session.device_backend_name()?;
        self.shared.options.dialects.iter().find(|dialect| dialect.backend == backend)
    }

    pub(super) fn device_triple(&self) -> &'static str {
        match self.shared.options.has_true_triple {
            true => self.dialect().map_or("unknown-unknown-unknown", |dialect| dialect.triple),
            false => NATIVE_TRIPLE,
        }
    }

    fn platform(&self) -> String {
        let triple = if self.is_host() { NATIVE_TRIPLE } else { self.device_triple() };
        format!("triple:{};endian:little;ptrsize:8;", hex::encode(triple))
    }

    /// The object is made when its start is asked for, so that its parts fit together.
    fn transfer(&mut self, arguments: &str) -> Reply {
        let [object, "read", _, span] = Vec::from_iter(arguments.split(':'))[..] else {
            return Ok(Vec::new());
        };
        let [offset, length] = numbers(span)?.map(|each| each as usize);
        let contents = match self.client.transfer.take() {
            Some((name, contents)) if name == object && offset > 0 => contents,
            _ => match object {
                "features" => self.layout().description().into(),
                "threads" => self.threads_as_xml().into(),
                "libraries-svr4" => self.libraries_as_xml()?.into(),
                "auxv" => self.auxiliary_vector()?,
                "exec-file" => self.program()?.into_os_string().into_encoded_bytes(),
                _ => return Ok(Vec::new()),
            },
        };
        let rest = contents.get(offset..).unwrap_or_default();
        let part = &rest[..rest.len().min(length).min(MAX_PACKET_BYTES / 2)];
        let reply = [if part.len() < rest.len() { b"m" } else { b"l" }, part].concat();
        self.client.transfer = Some((object.into(), contents));
        Ok(reply)
    }
}

/// Untrusted text, for an element or an attribute.
pub(super) fn xml(text: &str) -> String {
    let text = acctrace_model::text::Safe(text).to_string().replace(['\u{fffe}', '\u{ffff}'], "?");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
