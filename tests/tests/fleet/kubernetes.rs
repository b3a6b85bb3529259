//! The chart, before a real API server.

use std::{fs, process::Command};

use acctrace_tests::{CommandExt as _, Workshop, acctrace, assert_contains, wait_until};
use serde_json::{Value, json};

use crate::{capabilities, deployed, free_address, tool};

const TOKEN: &str = "only-for-this-test";

#[test]
fn the_api_server_accepts_the_chart_with_the_units_capabilities() {
    let workshop = Workshop::default();
    let in_workshop = |mut command: Command| {
        command.current_dir(workshop.path("")).env("HOME", workshop.path(""));
        command
    };
    let [store, peers, address] = [(); 3].map(|()| free_address());
    let [store, peers] = [store, peers].map(|it| format!("http://{it}"));
    let mut etcd = in_workshop(tool("bin/etcd"));
    etcd.args([
        "--listen-client-urls",
        &store,
        "--advertise-client-urls",
        &store,
        "--listen-peer-urls",
        &peers,
    ]);
    let _etcd = etcd
        .args([
            "--initial-advertise-peer-urls",
            &peers,
            "--initial-cluster",
            &format!("default={peers}"),
        ])
        .start();
    in_workshop(Command::new("openssl"))
        .args(["genrsa", "-out", "key", "2048"])
        .run()
        .with_status(0);
    fs::write(workshop.path("tokens"), format!("{TOKEN},tester,1,system:masters\n")).unwrap();
    let mut server = in_workshop(tool("bin/kube-apiserver"));
    server.args([
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
    ]);
    server.args([
        "--secure-port",
        address.rsplit(':').next().unwrap(),
        "--etcd-servers",
        &store,
        "--cert-dir=.",
    ]);
    server.args([
        "--service-account-key-file=key",
        "--service-account-signing-key-file=key",
        "--token-auth-file=tokens",
    ]);
    let _server = server
        .args([
            "--service-account-issuer=https://issuer.invalid",
            "--service-cluster-ip-range=10.0.0.0/24",
        ])
        .start();
    let request = |path: &str, document: Option<&str>| {
        let mut curl = in_workshop(Command::new("curl"));
        curl.args([
            "-sk",
            "--noproxy",
            "*",
            "--oauth2-bearer",
            TOKEN,
            &format!("https://{address}{path}"),
        ]);
        curl.args(
            document
                .into_iter()
                .flat_map(|it| ["-H", "Content-Type: application/yaml", "--data-binary", it]),
        );
        serde_json::from_str::<Value>(&curl.run().stdout).unwrap_or_default()
    };
    wait_until("the server has its namespaces", || {
        std::thread::sleep(std::time::Duration::from_millis(300));
        request("/api/v1/namespaces/default", None)["kind"] == "Namespace"
    });
    let dry_run = |collection: &str, document: &str| {
        request(&format!("{collection}?dryRun=All&fieldValidation=Strict"), Some(document))
    };

    let chart = deployed("helm/acctrace");
    in_workshop(tool("bin/helm")).args(["lint", "--strict"]).arg(&chart).run().with_status(0);
    for has_metrics in [false, true] {
        let render = |template: &str| {
            let mut helm = in_workshop(tool("bin/helm"));
            helm.args(["template", "recorder"]).arg(&chart).args([
                "--show-only",
                template,
                "--set",
            ]);
            helm.arg(format!("metrics.enabled={has_metrics}")).run().with_status(0).stdout
        };
        let (sets, document) =
            ("/apis/apps/v1/namespaces/default/daemonsets", render("templates/daemonset.yaml"));
        let set = dry_run(sets, &document);
        assert_eq!(set["kind"], "DaemonSet", "{set}");
        let container = &set["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(
            container["securityContext"]["capabilities"],
            json!({ "add": capabilities(), "drop": ["ALL"] })
        );
        assert_eq!(container["livenessProbe"].is_object(), has_metrics);
        assert_contains(
            &dry_run(sets, &document.replace("hostPID", "hostPid")).to_string(),
            "unknown field",
        );

        let map =
            dry_run("/api/v1/namespaces/default/configmaps", &render("templates/configmap.yaml"));
        let config = workshop.path("daemon.toml");
        fs::write(&config, map["data"]["daemon.toml"].as_str().unwrap()).unwrap();
        let words = container["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        let words =
            words.map(|it| it.replace("/etc/acctrace/daemon.toml", config.to_str().unwrap()));
        acctrace(&[]).args(words).arg("--check").run().with_status(0);
    }
}
