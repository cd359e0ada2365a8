use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use ciccada::campaign::Priority;
use ciccada::store::{STARTS, Store};
use itertools::Itertools;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn only_the_token_opens_the_service_and_only_the_owner_its_state() {
    let folder = Folder::with(&[]);
    let service = Service::start(&folder, NO_FUZZING, "");
    for path in [
        "/api/status",
        "/api/findings",
        "/api/rules",
        "/metrics",
        "/page/overview",
        "/page/findings",
        "/page/rules",
        "/page/submit",
        "/page/submissions",
        "/api/submissions",
    ] {
        assert_eq!(
            ["", "wrong", &service.token].map(|token| service.request(path, token, None).0),
            [401, 401, 200],
            "{path}"
        );
    }
    assert_eq!(service.request("/api/submissions", "", Some(&json!({}))).0, 401);
    assert_eq!(service.request("/health", "", None), (200, "ok\n".into()));
    assert!(service.request("/metrics", &service.token, None).1.contains("\nciccada_submissions_waiting 0\n"));
    let mode = |name: &str| std::os::unix::fs::MetadataExt::mode(&folder.path().join(name).metadata().unwrap()) & 0o777;
    assert_eq!([mode("state"), mode("state/token")], [0o700, 0o600]);
    assert!(!folder.read("service.log").contains(&service.token));
    assert_eq!(service.running.end_with(Signal::SIGTERM), Some(0));
}

#[test]
fn a_submission_cannot_read_the_servers_files() {
    let folder = Folder::with(&[("secret.h", "#error the_secret\n#ifdef __NVCC__\n")]);
    let service = Service::start(&folder, NO_FUZZING, "");
    let path = |name: &str| folder.path().join(name).display().to_string();
    let attempts = [
        format!("#include \"{}\"", path("secret.h")),
        format!("#include \"{}\"", path("state/token")),
        format!("asm(\".incbin \\\"{}\\\"\");", path("secret.h")),
        format!("#ifdef __NVCC__\n#line 1 \"{}\"\nint a = ;\n#endif", path("secret.h")),
    ];
    for text in attempts {
        let outcome = service.outcome(&service.submit(&text)).to_string();
        assert!(
            outcome.contains("ordinary error")
                && !outcome.contains("the_secret")
                && !outcome.contains("secret.h:2")
                && !outcome.contains(&service.token),
            "{outcome}"
        );
    }
    assert_eq!(service.post("", &["-c", "../a.cu"]).0, 400);
    assert_eq!(service.post("", &["-run", "a.cu"]).0, 400);
}

#[test]
fn a_confined_process_has_no_network_and_writes_only_to_its_folder() {
    use ciccada::process::{Confinement, Process, Runner, Workspace};
    let (listener, folder, workspace) =
        (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Folder::with(&[]), Workspace::new().unwrap());
    let confined = Runner { confinement: Some(Confinement::new([]).unwrap().into()), ..Runner::default() };
    let works = |runner: &Runner, script: &str| {
        runner.run(&Process::new(["bash", "-c", script], workspace.path())).unwrap().status == 0
    };
    for script in [
        format!("exec 3<>/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port()),
        format!("echo > '{}/file'", folder.path().display()),
    ] {
        assert!(works(&Runner::default(), &script) && !works(&confined, &script), "{script}");
    }
    assert!(works(&confined, "echo > file"));
}

#[test]
fn without_landlock_submissions_are_refused_with_the_reason() {
    let folder = Folder::with(&[]);
    let on_an_old_kernel = |mut serve: Command| {
        let instruction = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
        let mut instructions = [
            instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
            instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, libc::SYS_landlock_create_ruleset as u32, 1),
            instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
            instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
        ];
        // SAFETY: two system calls, on values that the closure owns.
        unsafe {
            serve.pre_exec(move || {
                let filter = libc::sock_fprog { len: instructions.len() as u16, filter: instructions.as_mut_ptr() };
                libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
                libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter);
                Ok(())
            })
        };
        serve
    };
    let service = Service::start_through(&folder, NO_FUZZING, "", on_an_old_kernel);
    let (status, reason) = service.post(CRASHER, &["-c", "a.cu"]);
    assert!(status == 503 && reason.contains("this kernel offers no Landlock"), "{status} {reason}");
    assert_eq!(service.get("/api/status")["submissions_waiting"], 0);
    assert_eq!(service.request("/health", "", None), (503, "refusing submissions\n".into()));
}

#[test]
fn a_submission_that_outlasts_its_time_is_ended() {
    let folder = Folder::with(&[]);
    let service = Service::start(&folder, &format!("{NO_FUZZING}submission-time = '1s'"), "");

    assert_eq!(service.outcome(&service.submit(ENDLESS))["reason"], "it took more than 1s, the service's limit");
    assert_eq!(processes_in(&folder.path().join("scratch")), 0);
}

#[test]
fn a_job_under_which_the_service_keeps_dying_gives_way_and_is_then_set_aside() {
    let folder = Folder::with(&[]);
    let (start, store) =
        (|| Service::start(&folder, NO_FUZZING, ""), || Store::open(&folder.path().join("state")).unwrap());
    let service = start();
    let id = service.submit(ENDLESS);
    let ticket = Priority::Submission.ticket(&id);
    let starts_after = |service: Service, signal| {
        eventually("a compiler", || (processes_in(&folder.path().join("scratch")) > 0).then_some(()));
        service.running.end_with(signal);
        store().get(&STARTS, &ticket).unwrap()
    };
    assert_eq!([starts_after(service, Signal::SIGKILL), starts_after(start(), Signal::SIGKILL)], [Some(1), Some(2)]);
    assert_eq!(starts_after(start(), Signal::SIGTERM), None);

    let after_deaths = |deaths: u32| {
        store().change(|changes| changes.put(&STARTS, &ticket, &deaths)).unwrap();
        start()
    };
    let service = after_deaths(3);
    service.assert_takes("");
    assert_eq!(service.get(&format!("/api/submissions/{id}"))["state"], "waiting");
    drop(service);
    assert_eq!(after_deaths(8).outcome(&id)["reason"], "8 workers took it and none came back");
}

#[test]
fn the_queue_and_the_upload_have_limits() {
    let (folder, nats) = (Folder::with(&[]), Folder::with(&[]));
    let server = Nats::start(&nats, "");
    // With no worker anywhere, nothing leaves the queue.
    let service = Service::start(&folder, NO_FUZZING, &format!("--jobs 0 --nats {}", server.url));
    assert_eq!(
        (0..=100).map(|_| service.post("", &["a.cu"]).0).dedup_with_count().collect_vec(),
        [(100, 202), (1, 429)]
    );
    folder.write("large.cu", " ".repeat(65 << 20));
    service.client("submit -- nvcc -c large.cu").exits(2).says("64 MiB");
}

#[test]
fn a_new_finding_goes_to_the_webhook_and_a_known_one_is_ignored() {
    let (hook, folder) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Folder::with(&[]));
    write_certificates(&folder);
    let proxy = TlsProxy::start(&folder, &hook.local_addr().unwrap().to_string());
    let settings = format!("{NO_FUZZING}catalogue = false\nwebhook = '{}/'\nignore = ['asm operand']", proxy.url);
    let service = Service::start_through(&folder, &settings, "", |mut serve| {
        serve.env("SSL_CERT_FILE", "ca.pem");
        serve
    });
    service.outcome(&service.submit("__global__ void k(int *p) { asm(\"mov.u32 %0, %3;\" : \"=r\"(*p)); }"));
    service.outcome(&service.submit(CRASHER));
    let mut request = BufReader::new(hook.accept().unwrap().0);
    let headers = request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect_vec();
    let length =
        headers.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok()).unwrap();
    let body: Value = serde_json::from_reader(request.by_ref().take(length)).unwrap();
    request.into_inner().write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
    assert_eq!(body["finding"]["stage"], "ptxas");
    assert_eq!(service.get("/api/findings?state=ignored")[0]["stage"], "cicc");
}

#[test]
fn fuzzing_pauses_at_the_disk_budget_and_resumes_when_there_is_room() {
    let folder = Folder::with(&[EMPTY_PTX, ("state/ballast", &" ".repeat(40 << 20))]);
    let service = Service::start(&folder, &format!("{PTX_FUZZING}disk-budget = '30 MiB'"), "");
    eventually("a pause", || (service.request("/health", "", None).0 == 503).then_some(()));
    assert!(
        folder.read("service.log").contains("disk budget") && service.get("/api/status")["lifetime"]["programs"] == 0
    );
    std::fs::remove_file(folder.path().join("state/ballast")).unwrap();
    eventually("more programs", || (service.get("/api/status")["lifetime"]["programs"] != 0).then_some(()));
}

#[test]
fn a_full_disk_pauses_the_service_which_then_goes_on_with_all_that_it_had() {
    let folder = Folder::with(&[EMPTY_PTX, ("state/keep", "")]);
    let on_a_small_disk = |serve| after_mounting("mount -t tmpfs -o size=96m disk state", serve);
    let service = Service::start_through(&folder, PTX_FUZZING, "", on_a_small_disk);
    let programs = || service.get("/api/status")["lifetime"]["programs"].as_u64().unwrap();
    let submission = submit_counted(&service);
    for _ in 0..amount("CICCADA_TEST_FILLS", 2) {
        let (before, ballast) = (programs(), service.running.seen_path("state/ballast"));
        // Filled just after a write, which sled still holds in memory.
        eventually("more programs", || (programs() > before).then_some(()));
        assert!(std::fs::write(&ballast, vec![0; 96 << 20]).is_err());
        eventually("a pause", || (service.request("/health", "", None).0 == 503).then_some(()));
        assert_eq!(service.post("int a;", &["a.cu"]).0, 507);
        std::fs::remove_file(ballast).unwrap();
    }
    let before = programs();
    eventually("more programs", || (programs() > before).then_some(()));
    assert!(folder.read("service.log").contains("is full; work goes on once there is room"));
    assert_nothing_lost_or_doubled(&service, &folder, &[submission]);
    assert_eq!(service.running.end_with(Signal::SIGTERM), Some(0));
}

#[test]
fn settings_that_are_wrong_say_why() {
    for (settings, cause) in [
        ("job = 2", "unknown field `job`"),
        ("submission-time = 'soon'", "`soon` is not a duration"),
        ("toolkits = [“13.5”]", "typographic"),
        ("\u{feff}architectures = ['sm_20']\r\n", "none of the architectures"),
    ] {
        Folder::with(&[("a.toml", settings)]).run("serve --config a.toml --listen 127.0.0.1:0").exits(2).says(cause);
    }
}

/// The same moments in every run.
pub fn random_pause(round: u64) {
    std::thread::sleep(Duration::from_millis(xxhash_rust::xxh3::xxh3_64(&round.to_le_bytes()) % 2000));
}

/// Every announced finding is there, once, and every submission was done, once.
pub fn assert_nothing_lost_or_doubled(service: &Service, folder: &Folder, submissions: &[String]) {
    let reports = submissions.iter().map(|id| service.outcome(id)).collect_vec();
    assert!(reports.iter().all(|outcome| outcome["state"] == "done"), "{reports:?}");
    let log = folder.read("service.log");
    let announced = log.lines().filter_map(|line| line.strip_prefix("new finding ")?.split(':').next()).collect_vec();
    assert!(announced.iter().all_unique(), "{log}");
    assert!(announced.iter().all(|id| service.get(&format!("/api/findings/{id}"))["id"] == *id));
    let submitted = reports[0]["report"]["finding"]["id"].as_str().unwrap();
    assert_eq!(service.get(&format!("/api/findings/{submitted}"))["hits"], submissions.len());
}

/// A bug that these tests' campaigns do not reach, so that its hits count the submissions.
pub fn submit_counted(service: &Service) -> String {
    let file = json!({ "name": "a.ptx", "text": include_str!("../cases/classify/ptx-atom-known-address/case.ptx") });
    service.submit_upload(&json!({ "files": [file], "args": ["-cubin", "-arch=sm_110f", "a.ptx"] }))
}

#[test]
fn kills_at_random_moments_lose_nothing_and_leave_nothing() {
    let (folder, mut submissions) = (Folder::with(&[QUICK_GRAMMAR]), Vec::new());
    for round in 0..amount("CICCADA_TEST_KILLS", 6) {
        let service = Service::start(&folder, QUICK_FUZZING, "");
        submissions.extend((round % 20 == 4).then(|| submit_counted(&service)));
        random_pause(round);
        service.running.end_with(Signal::SIGKILL);
        eventually("the compilers to end", || (processes_in(folder.path()) == 0).then_some(()));
    }
    let service = Service::start(&folder, QUICK_FUZZING, "");
    assert_nothing_lost_or_doubled(&service, &folder, &submissions);
    assert_eq!(service.running.end_with(Signal::SIGTERM), Some(0));
    assert_eq!(std::fs::read_dir(folder.path().join("scratch")).unwrap().count(), 1);
}

#[test]
fn a_read_only_state_is_listed_and_not_changed() {
    let folder = Folder::of_format_1();
    let read_only = |line: &str| Ran::of(&mut after_mounting("mount --bind -o ro state state", folder.command(line)));
    let of_format_1 = read_only("findings --json").exits(0).json();
    assert!(of_format_1.as_array().unwrap().iter().map(id_of).eq(folder.findings("").iter().map(id_of)));
    let id = id_of(&of_format_1[0]);
    read_only(&format!("show {id}")).exits(0).says("## Source");
    read_only(&format!("mark {id} ignored")).exits(2).says("is read-only");
}

/// In a mount namespace of its own.
fn after_mounting(mount: &str, inner: Command) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", &format!("{mount} && exec \"$@\""), "sh"]);
    command.arg(inner.get_program()).args(inner.get_args()).current_dir(inner.get_current_dir().unwrap());
    command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}
