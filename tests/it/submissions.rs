//! `ciccada submit`, and who may see and delete a submission.

use std::os::unix::fs::symlink;
use std::time::Duration;

use ciccada::failure::Input;
use ciccada::minimize::Silent;
use ciccada::nvcc::FastPath;
use ciccada::process::{Runner, Stop};
use ciccada::syntax::Source;
use ciccada::triage::{InputOrigin, Lab};
use itertools::Itertools;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn submit_sends_the_headers_that_are_read_through_a_tls_proxy_and_brings_back_a_report() {
    let main = "#include \"local.h\"\n#include TABLE\n__device__ int *origin = table - BACK;";
    let folder = Folder::with(&[
        ("src/a - b.cu", main),
        ("elsewhere/real.h", "#define TABLE <my table.h>"),
        ("include/my table.h", "__device__ int table[8];"),
        ("include/unused.h", ""),
    ]);
    symlink("../elsewhere/real.h", folder.path().join("src/local.h")).unwrap();
    write_certificates(&folder);
    let service = Service::start(&folder, NO_FUZZING, "");
    let proxy = TlsProxy::start(&folder, &service.url);
    let trusting = |authority: &str, line: &str| {
        Ran::of(folder.command(line).env("CICCADA_SERVER", &proxy.url).env("SSL_CERT_FILE", authority))
    };
    trusting("ca.pem", "submit --out report -- nvcc -cubin -Iinclude '-DBACK=(3 - 2)' -lcudart -o a.o 'src/a - b.cu'")
        .exits(0)
        .says("sent 4 files");
    repro_script(&folder.path().join("report"), "13.5").exits(0);
    trusting("ca.pem", &format!("findings --server {}", proxy.url)).exits(0).says("Parsing error");
    trusting("ca.pem", "submit --list").exits(0).says("done: ptxas").says("-I include");
    trusting("stranger.pem", "submit --follow any").exits(2).says("SSL_CERT_FILE");
    Ran::of(folder.command("submit --list").env("CICCADA_SERVER", &service.url).env("CICCADA_TOKEN", "wrong"))
        .exits(2)
        .says("check CICCADA_TOKEN");
    service.client("submit -- nvcc -c -Xcompiler -fplugin=x.so src/local.h").exits(2).says("not known to be safe");

    let utf_16 = "\u{feff}int a;".encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    folder.write("wide.cu", utf_16);
    folder.write("build.log", "FAILED: wide.o\nnvcc -c wide.cu -o wide.o\n");
    service.client("submit build.log").exits(2).says("wide.cu is saved as UTF-16");
    folder.run("minimize -- nvcc -c wide.cu").exits(1).says("wide.cu is saved as UTF-16");
}

#[test]
fn only_its_sender_lists_a_submission_and_deleting_leaves_nothing() {
    const ANN: Option<&str> = Some("the secret of one user");
    const BOB: Option<&str> = Some("the secret of another");
    let folder = Folder::with(&[("private_name.cu", ENDLESS)]);
    let service = Service::start(&folder, NO_FUZZING, "");
    let upload =
        json!({ "files": [{ "name": "private_a.cu", "text": "#include <private_b.h>" }], "command": "-Dprivate_c" });
    let answer = service.request_as(ANN, "POST", "/api/submissions", Some(&upload)).1;
    let id = id_of(&serde_json::from_str(&answer).unwrap()).to_owned();
    let outcome = service.outcome(&id);
    assert!(outcome["advice"][0].as_str().unwrap().ends_with("nvcc -c -Dprivate_c private_a.cu"), "{outcome}");
    assert!(outcome["advice"][1].as_str().unwrap().starts_with("Send that header"), "{outcome}");

    let submit =
        folder.start(folder.command("submit -- nvcc -c private_name.cu").env("CICCADA_SERVER", &service.url), "log");
    eventually("it to run", || (service.get("/api/status")["submissions_running"] == 1).then_some(()));
    let list = |service: &Service, sender| -> Vec<Value> {
        serde_json::from_str(&service.request_as(sender, "GET", "/api/submissions", None).1).unwrap()
    };
    let [running, own] = &list(&service, ANN)[..] else { panic!("{:?}", list(&service, ANN)) };
    assert_eq!(running.as_object().unwrap().keys().sorted().collect_vec(), ["state", "submitted", "toolkit"]);
    assert_eq!(
        [&running["state"], &own["state"], &own["id"], &own["sources"][0]],
        ["running", "no-report", &id, "private_a.cu"]
    );
    let running_id = service.client("submit --list").exits(0).stdout.split(' ').next().unwrap().to_owned();
    for path in ["/api/submissions", "/api/status", "/metrics", "/page/overview", "/page/submissions"] {
        for sender in [BOB, None] {
            let text = service.request_as(sender, "GET", path, None).1;
            assert!(["private_", &id, &running_id].iter().all(|secret| !text.contains(secret)), "{path}: {text}");
        }
    }
    assert_eq!(submit.end_with(Signal::SIGINT), Some(2));
    eventually("the compilers to end", || (processes_in(&folder.path().join("scratch")) == 0).then_some(()));

    service.running.end_with(Signal::SIGKILL);
    let service = Service::start(&folder, NO_FUZZING, "");
    assert_eq!(list(&service, ANN).iter().map(id_of).collect_vec(), [&id]);
    service.client(&format!("submit --cancel {id}")).exits(0);
    for method in ["GET", "DELETE"] {
        assert_eq!(service.request_as(ANN, method, &format!("/api/submissions/{id}"), None).0, 404);
    }
    assert_eq!(std::fs::read_dir(folder.path().join("state/submissions")).unwrap().count(), 0);
    let is_quoting = |bytes: &[u8]| bytes.windows(8).any(|window| window == b"private_");
    let state = folder.snapshot().into_iter().filter(|(path, _)| path.starts_with(folder.path().join("state")));
    assert_eq!(state.filter(|(_, bytes)| is_quoting(bytes)).count(), 0);
}

#[test]
fn a_failure_that_has_shown_gives_a_private_result_even_if_no_time_is_left() {
    let (fast, runner) = (FastPath::new(toolkit("13.5")), Runner::default());
    let case = ciccada::nvcc::Case::new(vec![Source::new("a.cu", CRASHER)], ["-cubin"]);
    let confirmed = Lab::new(&fast, &runner).confirm(&case).unwrap().unwrap();
    let late = runner.with_stop(Stop::default().within(Some(Duration::ZERO)));
    let minimized =
        Lab::new(&fast, &late).minimize(Input::of(&case), confirmed, InputOrigin::Upload, &late.stop, &Silent);
    let analysis = minimized.unwrap().analysis;
    assert!(ciccada::report::is_private(&analysis) && analysis.case.sources[0].text.contains("- 1"));
}
