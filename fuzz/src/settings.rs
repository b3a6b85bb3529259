//! The two files in TOML: the daemon's configuration, and a plugin's manifest.

use std::{fs, os::unix::fs::MetadataExt as _};

use acctrace_agent::daemon::Config;
use acctrace_plugin::{Plugins, Trust};

use crate::{Form, Target, scratch};

pub const SETTINGS: Target = Target { form: Form::Text, seeds, run };

const SEEDS: [&str; 4] = [
    include_str!("../../deploy/daemon.toml"),
    include_str!("../../backends/mock/mock.toml"),
    include_str!("../../tests/programs/device/acme.toml"),
    r#"otlp = { endpoint = "http://localhost:4318", every = "30s", headers = { A = "b" } }
[[process]]
name = "trainer"
watch = "full"
budget = "0.5%"
[[rule]]
on = "launch"
kernel = "re:gemm"
at_most_every = "1m"
action = "snapshot"
"#,
];

fn seeds() -> Vec<Vec<u8>> {
    SEEDS.map(Vec::from).into()
}

fn run(input: &[u8]) -> bool {
    let path = scratch::file("input.toml", input);
    // Whatever the umask is, a manifest that others may write is not read.
    fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let trust = Trust::in_user(path.metadata().unwrap().uid());
    let Plugins { loaded, refused, .. } =
        Plugins::load(&[scratch::path("")], trust, &[&acctrace_cuda::API]);
    assert_eq!(loaded.len() + refused.len(), 1);
    refused.iter().for_each(|refusal| drop(refusal.to_string()));
    // The tracer assumes that all which is loaded can be compiled into its tables.
    loaded.iter().for_each(|plugin| drop(acctrace_tracer::build_fingerprint(&[plugin.api])));
    Config::read(&path).map_err(|error| error.to_string()).is_ok() || refused.is_empty()
}
