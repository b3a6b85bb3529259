//! LLDB's packets for accelerator plugins, with which a client opens the device target by itself.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Refusal, Reply, exchange::Exchange, facade};

const PLUGIN: &str = "acctrace";

#[derive(Deserialize)]
struct Request {
    plugin_name: String,
}

fn check(request: &str) -> Result<(), Refusal> {
    let Request { plugin_name } = serde_json::from_str(request)?;
    if plugin_name == PLUGIN { Ok(()) } else { Err("the only plugin is 'acctrace'".into()) }
}

impl Exchange<'_> {
    /// It has the client connect if there is a device, and otherwise wait for a first launch.
    fn actions(&mut self, has_device: bool) -> Value {
        // A client passes over an identifier that it has just had.
        self.shared.actions_made += 1;
        let awaited = self.shared.options.launch_functions.iter().filter(|_| !has_device);
        let breakpoints = (1..).zip(awaited).map(|(identifier, name): (u64, _)| {
            json!({"identifier": identifier, "symbol_names": [], "by_name": {"function_name": name}})
        });
        let mut actions = json!({
            "plugin_name": PLUGIN,
            "session_name": "device",
            "identifier": self.shared.actions_made,
            "breakpoints": Vec::from_iter(breakpoints),
        });
        if has_device {
            let is_facade = !self.shared.options.has_true_triple;
            actions["connect_info"] = json!({
                "connect_url": self.shared.invitation.device.url(),
                "platform_name": if is_facade { "host" } else { "" },
                "triple": self.device_triple(),
                "synchronous": true,
            });
            if is_facade {
                actions["connect_info"]["exe_path"] =
                    self.shared.folder.path(facade::PROGRAM).to_string_lossy().into();
            }
        }
        actions
    }

    pub(super) fn initialise_plugin(&mut self) -> Reply {
        let actions =
            self.is_host().then(|| self.actions(self.session.device_backend_name().is_some()));
        Ok(json!(Vec::from_iter(actions)).to_string().into())
    }

    pub(super) fn on_plugin_breakpoint(&mut self, request: &str) -> Reply {
        check(request)?;
        let mut reply = json!({"disable_bp": true, "auto_resume_native": true});
        // Another of the breakpoints may have been first.
        if !std::mem::replace(&mut self.client.has_launched, true) {
            (reply["actions"], reply["auto_resume_native"]) = (self.actions(true), false.into());
        }
        Ok(reply.to_string().into())
    }

    pub(super) fn plugin_libraries(&mut self, request: &str) -> Reply {
        #[derive(Deserialize)]
        struct Extent {
            full: bool,
        }
        check(request)?;
        let Extent { full } = serde_json::from_str(request)?;
        let now = self.device_libraries()?;
        let mut known = std::mem::replace(&mut self.client.plugin_libraries, now.clone());
        known.retain(|_| !full);
        let gone = known.iter().filter(|each| !now.contains(each)).map(|each| (each, false));
        let new = now.iter().filter(|each| !known.contains(each)).map(|each| (each, true));
        let entries = gone.chain(new).map(|(library, load)| {
            json!({"pathname": library.path.to_string_lossy(), "load": load, "load_address": library.bias})
        });
        Ok(json!({"library_infos": Vec::from_iter(entries)}).to_string().into())
    }
}
