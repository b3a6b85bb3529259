//! The calls that the kernel's driver takes only from the tracer, with AMD's own library.

use acctrace_helper::Relay;
use acctrace_hip::helper::debug_ioctl;
use acctrace_ptrace::Warden;
use acctrace_tests::{
    AmdGpu, CommandExt as _, Container, Prompt, Service, assert_contains, dbgapi_folder, wait_until,
};
use nix::{errno::Errno, sys::signal::Signal};

fn service(gpu: &AmdGpu) -> Service {
    Service::start(&gpu.program, &[gpu.kernels.to_str().unwrap(), "service"])
}

fn at_launch(gpu: &AmdGpu, options: &[&str]) -> Prompt {
    Prompt::at_first_stop(gpu.acctrace(&["--break-on-launch", "matmul", "--json"]).args(options))
}

/// The library knows the process by another pid, and may not open its memory.
#[test]
fn a_process_without_privileges_is_entered_in_a_container() {
    let gpu = AmdGpu::new("gfx90a", &["real_library"]);
    let container = Container::start(gpu.workshop());
    // In the container's own layer.
    container.command("chmod").arg("o+x").args(dbgapi_folder().ancestors()).run().with_status(0);
    // A process whose real and effective users differ is not dumpable.
    let user = ["--ruid=4000", "--euid=4001", "--regid=4000", "--clear-groups"];
    let mut program = container.command("setpriv");
    let mut program = program.args(user).arg(&gpu.program).arg(&gpu.kernels).arg("service").start();
    program.expect("ready");
    let mut prompt = at_launch(&gpu, &["--container", &container.id]);
    assert_eq!(prompt.run("enter")["frame"]["function"], "matmul");
    prompt.ok("break product block 1,1 thread 3,5");
    assert_eq!(prompt.run("continue")["frame"]["function"], "product(float, float)");
    prompt.send("detach");
    prompt.finish().with_status(0);
    program.send("ping");
    program.expect("pong");
    program.finish().with_status(0);
    gpu.assert_no_violation();
}

#[test]
fn debugging_lasts_between_stops_and_ends_with_acctrace() {
    let gpu = AmdGpu::new("gfx90a", &["real_library"]);
    let service = service(&gpu);
    let mut prompt = at_launch(&gpu, &["--stop", "thread", "-p", &service.pid().to_string()]);
    prompt.ok("info devices");
    assert_eq!(prompt.run("continue")["cause"], "launch");
    prompt.ok("info kernels");
    assert_eq!(gpu.notes(), "event: attached\n");
    prompt.signal(Signal::SIGKILL);
    wait_until("the service is let go", || !service.is_traced());
    assert_eq!(gpu.notes(), "event: attached\nevent: detached\n");
    service.assert_unharmed();
}

#[test]
fn a_refusal_of_the_driver_is_explained() {
    let gpu = AmdGpu::new("gfx90a", &["real_library", "in_use"]);
    let service = service(&gpu);
    let mut prompt = at_launch(&gpu, &["-p", &service.pid().to_string()]);
    assert_contains(&prompt.error("enter"), "another debugger has the GPU; end that one");
    assert_contains(&prompt.text("bt"), "in main at ");
    prompt.send("detach");
    prompt.finish().with_status(0);
    service.assert_unharmed();
}

#[test]
fn the_warden_makes_no_call_that_a_helper_may_not_ask_for() {
    const ENABLE: u32 = 0;
    const DISABLE: u32 = 1;
    let gpu = AmdGpu::default();
    let (service, warden) = (service(&gpu), Warden::in_thread(|| ()).unwrap());
    // This device answers every ioctl with ENOTTY.
    let mut ioctl = debug_ioctl();
    ioctl.device = "/dev/null".into();
    let relay = Relay(warden.relay(service.pid(), ioctl).unwrap());
    let call_at = |pointer: u32, operation: u32, claimed: u32, sent: usize| {
        let words = [1, operation, 0, 0, pointer, 0, claimed, 0];
        let mut structure = words.map(u32::to_ne_bytes).concat();
        relay.call(&mut structure, &mut vec![0; sent], None).unwrap_err()
    };
    let call = |operation, claimed, sent| call_at(4096, operation, claimed, sent);
    assert_eq!(call(ENABLE, 16, 16), Errno::EPERM, "outside a stop");
    warden.stop(1, service.pid(), service.pid(), true);
    warden.settle();
    assert_eq!(call(ENABLE, 16, 16), Errno::ENOTTY);
    assert_eq!(call(ENABLE, 17, 16), Errno::EINVAL, "past the buffer");
    assert_eq!(call(ENABLE, u32::MAX, 16), Errno::EINVAL);
    assert_eq!(call_at(0, ENABLE, 16, 0), Errno::EINVAL, "no buffer");
    assert_eq!(call(DISABLE, 0, 0), Errno::EINVAL, "not its session");
    assert_eq!(call(15, 0, 0), Errno::EINVAL, "an operation of a later kernel");
    assert_eq!(relay.call(&mut [0; 8], &mut [], None), Err(Errno::EINVAL));
    warden.detach();
    service.assert_unharmed();
}
