//! LLDB's packets for accelerator plugins, in the order in which its client sends them.

use acctrace_tests::{CommandExt as _, Mock, Service, Workshop, acctrace, assert_contains};
use serde_json::{Value, json};

use crate::{Served, cuda_core, scripted::Scripted};

fn libraries(host: &mut Scripted, full: bool) -> Vec<Value> {
    let request = json!({"plugin_name": "acctrace", "full": full});
    let reply = host.json(&format!("jAcceleratorPluginGetDynamicLoaderLibraryInfo:{request}"));
    reply["library_infos"].as_array().unwrap().clone()
}

fn connect(actions: &Value) -> (Scripted, String) {
    assert!(
        actions["session_name"].is_string() && actions["breakpoints"] == json!([]),
        "{actions}"
    );
    let info = &actions["connect_info"];
    assert!(
        info["platform_name"].is_string()
            && info["triple"].is_string()
            && info["synchronous"] == true
    );
    Scripted::greeting(info["connect_url"].as_str().unwrap().strip_prefix("connect://").unwrap())
}

#[test]
fn a_client_opens_the_device_and_reads_its_address_spaces() {
    let mock = Mock::default();
    let mut command = mock.acctrace(&["--break-on-launch", "reduce", "--json", "--serve", "0"]);
    let stop = format!("tbreak :{}", Mock::line("halves"));
    command.args(["enter", &stop, "continue"].iter().flat_map(|each| ["--ex", each]));
    let served = Served::start(command.launching(&mock.program, &mock.arguments("reduce")));
    let (mut host, features) = Scripted::greeting(served.field("host"));
    assert_contains(&features, ";accelerator-plugins+");
    let (mut device, features) = connect(&host.json("jAcceleratorPluginInitialize")[0]);
    assert_contains(&features, ";address-spaces+");

    let all = libraries(&mut host, true);
    assert!(
        all[0]["load"] == true && std::fs::exists(all[0]["pathname"].as_str().unwrap()).unwrap()
    );
    assert_eq!((libraries(&mut host, false), libraries(&mut host, true)), (Vec::new(), all));
    assert_eq!(device.json("jThreadsInfo")[5]["name"], "block 0,0,0 thread 5,0,0");

    let spaces = device.json("jAddressSpacesInfo");
    let space =
        |name: &str| spaces.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    assert_eq!(
        [space("global"), space("local")].map(|it| &it["is_thread_specific"]),
        [false, true]
    );
    let mut read = |name, thread: u32| {
        let id = space(name)["space_id"].as_u64().unwrap();
        device.ask(&format!("m0,10;address_space:{id:x};thread:{thread:x};"))
    };
    assert_eq!(read("constant", 1), "03000000ffffffff0400000002000000");
    assert_eq!(read("shared", 1), read("shared", 2));
    assert_eq!(read("shared", 1).len(), 32);
    assert_contains(&device.ask("m0,4;address_space:63;"), "no such address space");
    assert_eq!(host.ask("D"), "OK");
    assert_contains(&served.assert_detached("requested"), "reduce is right");
}

#[test]
fn with_no_runtime_the_plugin_waits_for_a_launch() {
    let service =
        Service::start("/bin/sh".as_ref(), &["-c", "echo ready; while read a; do echo pong; done"]);
    let served = Served::attached(&service, &["--serve", "0"]);
    let (mut host, _) = Scripted::greeting(served.field("host"));
    let first = host.json("jAcceleratorPluginInitialize")[0].take();
    assert!(first["connect_info"].is_null());
    let breakpoints = first["breakpoints"].as_array().unwrap();
    let launch =
        breakpoints.iter().find(|it| it["by_name"]["function_name"] == "cuLaunchKernel").unwrap();
    let hit = json!({"plugin_name": "acctrace", "breakpoint": launch, "symbol_values": []});
    let reply = host.json(&format!("jAcceleratorPluginBreakpointHit:{hit}"));
    assert_eq!([&reply["disable_bp"], &reply["auto_resume_native"]], [true, false]);
    assert_ne!(reply["actions"]["identifier"], first["identifier"]);
    assert_eq!(connect(&reply["actions"]).0.json("jThreadsInfo")[0]["name"], "no device");
    assert_eq!(host.ask("D"), "OK");
    served.assert_detached("requested");
    service.assert_unharmed();
}

#[test]
fn the_true_triple_comes_with_code_objects_of_that_machine() {
    let workshop = Workshop::default();
    let mut command = acctrace(&["open", "--json", "--serve", "0", "--true-triple"]);
    let served = Served::start(command.arg(cuda_core(&workshop).0));
    let (mut device, _) = Scripted::greeting(served.field("device"));
    let triple = String::from_iter("nvptx64-nvidia-cuda".bytes().map(|byte| format!("{byte:02x}")));
    assert_contains(&device.ask("qProcessInfo"), &format!("triple:{triple};"));
    let description = device.ask("qXfer:features:read:target.xml:0,fffff");
    assert!(
        description.contains(r#"name="R254""#) && !description.contains("rax"),
        "{description}"
    );
    let file =
        std::fs::read(libraries(&mut device, true)[0]["pathname"].as_str().unwrap()).unwrap();
    const EM_CUDA: u8 = 190;
    assert_eq!(file[18], EM_CUDA);
}
