//! What a container runtime sets up, without one: mount and PID namespaces, an overlay over the
//! host's root, and a cgroup named like that of a Kubernetes pod's container.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::{CommandExt as _, Running, Workshop, wait_until};

/// The workshop gets an overlay of its own, since it need not be on the root file system.
const SET_UP: &str = r#"
    set -e
    state=$1 image=$2
    echo 0 > "$3/cgroup.procs"
    mount -t tmpfs state "$state"
    cd "$state"
    mkdir root upper work image-upper image-work
    mount -t overlay root -o "lowerdir=/,upperdir=$state/upper,workdir=$state/work" root
    mkdir -p "root$image"
    mount -t overlay image -o "lowerdir=$image,upperdir=$state/image-upper,workdir=$state/image-work" "root$image"
    mount -t proc proc root/proc
    mount --rbind /dev root/dev
    mount --rbind /sys root/sys
    cd root
    mkdir .host
    pivot_root . .host
    umount --lazy /.host
    echo ready
    read end
"#;
const JOIN: &str = r#"echo 0 > "$1/cgroup.procs" && shift && exec nsenter --mount --target "$@""#;

/// Dropping it kills its processes and removes all that it made.
pub struct Container {
    pub id: String,
    pub pod: String,
    pub pod_uid: String,
    init: Running,
    init_pid: String,
    cgroup: Cgroup,
    _state: TempDir,
}

impl Container {
    /// Its image is the host's root with the workshop, so build the programs first.
    pub fn start(workshop: &Workshop) -> Self {
        Self::with_id_prefix(workshop, "")
    }

    pub fn with_id_prefix(workshop: &Workshop, prefix: &str) -> Self {
        let digits = || random_uuid().replace('-', "");
        let id = format!("{:.64}", [prefix, &digits(), &digits()].concat());
        let (pod, pod_uid) = (format!("trainer-{:.5}", digits()), random_uuid());
        let cgroup = Cgroup::create(&pod_uid, &id);
        let state = tempfile::Builder::new().prefix("acctrace-container-").tempdir().unwrap();
        let mut init = Command::new("unshare")
            .args(["--mount", "--pid", "--fork", "--kill-child", "sh", "-c", SET_UP, "init"])
            .args([state.path(), &workshop.path(""), &cgroup.0])
            .start();
        init.expect("ready");
        let init_pid = cgroup.pids()[0].to_string();
        Self { id, pod, pod_uid, init, init_pid, cgroup, _state: state }
    }

    /// Like `docker exec`. The process that this starts stays outside, and waits for `program`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--pid", "--target", &self.init_pid, "sh", "-c", JOIN, "join"]);
        command.arg(&self.cgroup.0).args([&self.init_pid, "--"]).arg(program);
        command.env("HOSTNAME", &self.pod).env("KUBERNETES_SERVICE_HOST", "kubernetes.invalid");
        command
    }

    /// The host's pid of the one process in here that has this short name.
    #[track_caller]
    pub fn pid_of(&self, name: &str) -> u32 {
        let pids = self.pids_of(name);
        assert_eq!(pids.len(), 1, "processes named {name}: {pids:?}");
        pids[0]
    }

    pub fn pids_of(&self, name: &str) -> Vec<u32> {
        let mut pids = self.cgroup.pids();
        pids.retain(|pid| {
            fs::read_to_string(format!("/proc/{pid}/comm"))
                .is_ok_and(|comm| comm.trim_end() == name)
        });
        pids
    }

    /// Ends the first process, and with it all others.
    pub fn stop(&mut self) {
        self.init.finish();
    }
}

struct Cgroup(PathBuf);

impl Cgroup {
    /// Below the tests' own, so that their limits still hold.
    fn create(pod_uid: &str, id: &str) -> Self {
        let own = fs::read_to_string("/proc/self/cgroup").unwrap();
        let hierarchies = [("::", ""), ("::", "unified"), (":pids:", "pids")];
        let found = hierarchies.into_iter().find_map(|(controller, mount)| {
            let (_, path) = own.lines().find_map(|line| line.split_once(controller))?;
            let folder = Path::new("/sys/fs/cgroup").join(mount).join(&path[1..]);
            folder.join("cgroup.procs").exists().then_some(folder)
        });
        let pod = format!("kubepods-burstable-pod{}.slice", pod_uid.replace('-', "_"));
        let folder = found
            .expect("no cgroup file system is mounted")
            .join(pod)
            .join(format!("cri-containerd-{id}.scope"));
        fs::create_dir_all(&folder).unwrap();
        Self(folder)
    }

    fn pids(&self) -> Vec<u32> {
        let listed = fs::read_to_string(self.0.join("cgroup.procs")).unwrap();
        listed.lines().map(|pid| pid.parse().unwrap()).collect()
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for folder in self.0.ancestors().take(2) {
            wait_until("the cgroup is empty", || fs::remove_dir(folder).is_ok());
        }
    }
}

fn random_uuid() -> String {
    fs::read_to_string("/proc/sys/kernel/random/uuid").unwrap().trim().into()
}
