//! The container, pod and rank of a process, from its cgroup and its environment.

use acctrace_model::origin::Origin;

use crate::Process;

const MAX_CGROUP_BYTES: u64 = 64 << 10;
/// Kubernetes adds several variables for each service of a namespace.
const MAX_ENVIRONMENT_BYTES: u64 = 1 << 20;
/// The longest name that Kubernetes allows.
const MAX_POD_NAME_BYTES: usize = 253;
const CONTAINER_ID_DIGITS: usize = 64;
/// The innermost launcher comes first: torchrun may run under mpirun, and that under srun.
const RANK_VARIABLES: [&str; 5] =
    ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

impl Process {
    /// Whatever cannot be read is left unknown.
    pub fn origin(self) -> Origin {
        let mut environment = self.environment();
        if environment.is_empty() {
            environment = self.live_thread().environment();
        }
        origin_of(&self.cgroups(), &environment)
    }

    /// The ids of the containers around the process, the innermost last.
    pub fn containers(self) -> Vec<String> {
        containers_in(&self.cgroups()).into_iter().map(str::to_owned).collect()
    }

    /// One for each hierarchy, as acctrace's own cgroup namespace shows them.
    pub fn cgroup_paths(self) -> Vec<String> {
        paths(&self.cgroups()).map(str::to_owned).collect()
    }

    fn cgroups(self) -> String {
        let read = |thread: Self| thread.read_up_to("cgroup", MAX_CGROUP_BYTES).unwrap_or_default();
        let mut text = read(self);
        // Version 1 shows a main thread that has exited at the root of each hierarchy.
        if !text.starts_with(b"0::") && !self.is_live() {
            text = read(self.live_thread());
        }
        String::from_utf8_lossy(&text).into_owned()
    }

    fn environment(self) -> Vec<u8> {
        self.read_up_to("environ", MAX_ENVIRONMENT_BYTES).unwrap_or_default()
    }
}

fn origin_of(cgroups: &str, environment: &[u8]) -> Origin {
    let value = |name: &str| variable(environment, name);
    let pod_name = value("POD_NAME")
        .or_else(|| value("KUBERNETES_SERVICE_HOST").and(value("HOSTNAME")))
        .filter(|name| name.len() <= MAX_POD_NAME_BYTES);
    let mut origin = Origin::default();
    origin.container = containers_in(cgroups).pop().map(str::to_owned);
    origin.pod_uid = paths(cgroups).find_map(|path| path.rsplit('/').find_map(pod_uid));
    origin.pod = pod_name.map(str::to_owned).or_else(|| origin.pod_uid.clone());
    origin.rank = RANK_VARIABLES.into_iter().find_map(|name| value(name)?.parse().ok());
    origin
}

fn variable<'a>(environment: &'a [u8], name: &str) -> Option<&'a str> {
    // An entry without its terminator was cut off.
    let value = |entry: &'a [u8]| {
        entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?.strip_suffix(b"\0")
    };
    let found = environment.split_inclusive(|byte| *byte == 0).find_map(value)?;
    str::from_utf8(found).ok().filter(|text| !text.is_empty())
}

/// One for each hierarchy of cgroup v1, and one for v2.
fn paths(cgroups: &str) -> impl Iterator<Item = &str> {
    cgroups.lines().filter_map(|line| line.splitn(3, ':').nth(2))
}

/// A nested runtime may manage only some hierarchies, so the deepest one counts.
fn containers_in(cgroups: &str) -> Vec<&str> {
    let ids = paths(cgroups).map(|path| {
        let mut ids: Vec<_> = path.split('/').filter_map(container_id).collect();
        ids.dedup();
        ids
    });
    ids.max_by_key(Vec::len).unwrap_or_default()
}

/// Takes `ID`, `RUNTIME-ID`, `RUNTIME-ID.scope` and `SLICE:RUNTIME:ID`.
fn container_id(folder: &str) -> Option<&str> {
    let name = folder.strip_suffix(".scope").unwrap_or(folder);
    let (runtime, id) = name.rsplit_once(['-', ':']).unwrap_or(("", name));
    // conmon watches a container from outside it.
    (id.len() == CONTAINER_ID_DIGITS && is_hex(id) && !runtime.ends_with("conmon")).then_some(id)
}

/// Takes `podUID` and `kubepods-CLASS-podUID.slice`. A static pod's uid has no dashes.
fn pod_uid(folder: &str) -> Option<String> {
    let name = folder.split_once(".slice").map_or(folder, |(slice, _)| slice);
    let uid = name.strip_prefix("pod").or_else(|| Some(name.rsplit_once("-pod")?.1))?;
    let digits = uid.replace(['-', '_'], "");
    (digits.len() == 32 && is_hex(&digits)).then(|| uid.replace('_', "-"))
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    const UID: &str = "2c48913c-b29f-11e7-9350-020968147796";

    fn filled(cgroups: &str) -> String {
        (cgroups.replace("POD_", &UID.replace('-', "_")).replace("POD", UID))
            .replace("OUTER", &"0f".repeat(32))
            .replace("ID", &"a1".repeat(32))
    }

    #[test]
    fn each_runtime_and_driver_gives_its_container_and_pod() {
        let plain = [
            "4:memory:/docker/ID\n0::/",
            "0::/system.slice/docker-ID.scope",
            "0::/../docker-ID.scope/init.scope",
            "0::/default/ID",
            "0::/machine.slice/machine-libpod_pod_OUTER.slice/libpod-ID.scope/container",
            "3:cpu,cpuacct:/libpod_parent/libpod-ID",
            "2:cpu:/docker/OUTER/docker/ID\n1:name=systemd:/docker/OUTER",
        ];
        let in_pods = [
            "5:pids:/kubepods/burstable/podPOD/ID",
            "0::/kubepods/podPOD/crio-ID",
            "0::/kubepods.slice/kubepods-podPOD_.slice/crio-ID.scope",
            "0::/kubepods.slice/kubepods-besteffort-podPOD_.slice/cri-containerd-ID.scope",
            "1:cpu:/system.slice/containerd.service/kubepods-podPOD_.slice:cri-containerd:ID",
            "0::/docker-OUTER.scope/kubelet-kubepods-podPOD_.slice/cri-containerd-ID.scope",
        ];
        for (lines, uid) in [(&plain[..], None), (&in_pods[..], Some(UID))] {
            for line in lines {
                let origin = origin_of(&filled(line), b"");
                assert_eq!(origin.container, Some(filled("ID")), "{line}");
                assert_eq!((origin.pod_uid.as_deref(), origin.pod.as_deref()), (uid, uid));
            }
        }
    }

    #[test]
    fn other_cgroups_are_no_containers() {
        for line in ["", "0::/", "0::/libpod-conmon-ID.scope", "0::/a/IDff", "0::/podman.service"] {
            assert_eq!(origin_of(&filled(line), b""), Origin::default(), "{line}");
        }
    }

    #[test]
    fn the_environment_gives_the_pod_name_and_the_rank() {
        let pod = |environment: &[u8]| origin_of("", environment).pod;
        assert_eq!(pod(b"HOSTNAME=a\0"), None);
        assert_eq!(pod(b"HOSTNAME=a\0KUBERNETES_SERVICE_HOST=b\0").unwrap(), "a");
        assert_eq!(pod(b"HOSTNAME=a\0KUBERNETES_SERVICE_HOST=b\0POD_NAME=c\0").unwrap(), "c");
        let rank = |environment: &[u8]| origin_of("", environment).rank;
        assert_eq!(rank(b"SLURM_PROCID=1\0LOCAL_RANK=2\0RANK=10\0"), Some(10));
        assert_eq!(rank(b"RANK=-1\0\xff\0PMI_RANK=3\0"), Some(3));
        assert_eq!(rank(b"RANK=1"), None);
    }
}
