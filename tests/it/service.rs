use std::io::{BufRead, BufReader, Read, Write};
use std::time::Duration;

use itertools::Itertools;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

pub struct Service<'a> {
    folder: &'a Folder,
    pub running: Running,
    pub url: String,
    pub token: String,
}

impl<'a> Service<'a> {
    /// On a port that the system picks.
    pub fn start(folder: &'a Folder, settings: &str, options: &str) -> Self {
        folder.write("settings.toml", settings);
        folder.write("scratch/keep", "");
        let seen = std::fs::read_to_string(folder.path().join("service.log")).unwrap_or_default().len();
        let mut command = folder.command(&format!("serve --config settings.toml --listen 127.0.0.1:0 {options}"));
        let mut running = folder.start(command.env("CICCADA_SCRATCH", folder.path().join("scratch")), "service.log");
        let url = eventually("the service to listen", || {
            assert!(running.0.try_wait().unwrap().is_none(), "{}", folder.read("service.log"));
            Some(folder.read("service.log")[seen..].split_once("listening on ")?.1.split_once(';')?.0.to_owned())
        });
        let token = eventually("the token", || std::fs::read_to_string(folder.path().join("state/token")).ok())
            .trim()
            .to_owned();
        Self { folder, running, url, token }
    }

    pub fn request(&self, path: &str, token: &str, body: Option<&Value>) -> (u16, String) {
        let agent: ureq::Agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let (url, authorization) = (format!("{}{path}", self.url), format!("Bearer {token}"));
        let response = match body {
            Some(body) => agent.post(url).header("Authorization", authorization).send_json(body),
            None => agent.get(url).header("Authorization", authorization).call(),
        };
        let mut response = response.unwrap();
        assert!(
            !response.headers().contains_key("access-control-allow-origin")
                && !response.headers().contains_key("set-cookie")
        );
        (response.status().as_u16(), String::from_utf8_lossy(&response.body_mut().read_to_vec().unwrap()).into())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (_, text) = self.request(path, &self.token, None);
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("{path}: {text}"))
    }

    pub fn post(&self, text: &str, args: &[&str]) -> (u16, String) {
        self.request(
            "/api/submissions",
            &self.token,
            Some(&json!({ "files": [{ "name": "a.cu", "text": text }], "args": args })),
        )
    }

    pub fn submit(&self, text: &str) -> String {
        let (status, answer) = self.post(text, &["-c", "a.cu"]);
        assert_eq!(status, 202, "{answer}");
        serde_json::from_str::<Value>(&answer).unwrap()["id"].as_str().unwrap().to_owned()
    }

    pub fn outcome(&self, id: &str) -> Value {
        eventually("a submission to end", || {
            Some(self.get(&format!("/api/submissions/{id}")))
                .filter(|status| status["state"] == "done" || status["state"] == "no-report")
        })
    }

    pub fn client(&self, line: &str) -> Ran {
        Ran::of(self.folder.command(line).env("CICCADA_SERVER", &self.url))
    }
}

pub const NO_FUZZING: &str = "fuzz = false\njobs = 1\nniceness = 0\n";
pub const QUICK_FUZZING: &str =
    "grammars = ['quick']\naims = ['cuda']\narchitectures = ['8.0']\njobs = 1\nniceness = 0\n";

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
fn submit_sends_the_users_headers_and_brings_back_a_report() {
    let main = "#include \"local.h\"\n#include <table.h>\n__device__ int *origin = table - BACK;";
    let folder = Folder::with(&[
        ("src/a b.cu", main),
        ("src/local.h", ""),
        ("include/table.h", "__device__ int table[8];"),
        ("include/unused.h", ""),
    ]);
    let service = Service::start(&folder, NO_FUZZING, "");
    service
        .client("submit --out report -- nvcc -c -Iinclude '-DBACK=(3 - 2)' -o a.o 'src/a b.cu'")
        .exits(0)
        .says("sent 4 files");
    repro_script(&folder.path().join("report"), "13.5").exits(0);
    service.client(&format!("findings --server {}", service.url)).exits(0).says("Parsing error");
    service.client("submit -- nvcc -c -Xcompiler -fplugin=x.so 'src/a b.cu'").exits(2).says("not known to be safe");
}

#[test]
fn a_submission_cannot_read_the_servers_files() {
    let folder = Folder::with(&[("secret.h", "#error the_secret\n")]);
    let service = Service::start(&folder, NO_FUZZING, "");
    let path = |name: &str| folder.path().join(name).display().to_string();
    let attempts = [
        format!("#include \"{}\"", path("secret.h")),
        format!("#include \"{}\"", path("state/token")),
        format!("asm(\".incbin \\\"{}\\\"\");", path("secret.h")),
        format!("#line 1 \"{}\"\nint a = ;", path("secret.h")),
    ];
    for text in attempts {
        let outcome = service.outcome(&service.submit(&text)).to_string();
        assert!(
            outcome.contains("ordinary error") && !outcome.contains("the_secret") && !outcome.contains(&service.token),
            "{outcome}"
        );
    }
    assert_eq!(service.post("", &["-c", "../a.cu"]).0, 400);
    assert_eq!(service.post("", &["-run", "a.cu"]).0, 400);
}

#[test]
fn a_confined_process_has_no_network_and_writes_only_to_its_folder() {
    use ciccada::compile::{Confinement, Process, Runner, Workspace};
    let (listener, folder, workspace) =
        (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Folder::with(&[]), Workspace::new().unwrap());
    let confined = Runner { confinement: Some(Confinement::new(&[]).unwrap().into()), ..Runner::default() };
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
fn the_queue_and_the_upload_have_limits() {
    let (folder, nats) = (Folder::with(&[]), Folder::with(&[]));
    let server = crate::nats::Nats::start(&nats, "");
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
    let service = Service::start(
        &folder,
        &format!("{NO_FUZZING}webhook = 'http://{}/'\nignore = ['asm operand']", hook.local_addr().unwrap()),
        "",
    );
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
    let folder = Folder::with(&[QUICK_GRAMMAR, ("state/ballast", &" ".repeat(40 << 20))]);
    let service = Service::start(&folder, &format!("{QUICK_FUZZING}disk-budget = '30 MiB'"), "");
    eventually("a pause", || (service.request("/health", "", None).0 == 503).then_some(()));
    assert!(
        folder.read("service.log").contains("disk budget") && service.get("/api/status")["lifetime"]["programs"] == 0
    );
    std::fs::remove_file(folder.path().join("state/ballast")).unwrap();
    eventually("more programs", || (service.get("/api/status")["lifetime"]["programs"] != 0).then_some(()));
}

#[test]
fn settings_that_are_wrong_say_why() {
    for (settings, cause) in [
        ("job = 2", "unknown field `job`"),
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

/// A bug that the fuzzer does not reach on sm_80, so that its hits count the submissions.
pub fn submit_counted(service: &Service) -> String {
    let (_, answer) = service.post("__device__ void f(__float128 a) { ++a; }", &["-c", "-arch=sm_100", "a.cu"]);
    serde_json::from_str::<Value>(&answer).unwrap()["id"].as_str().unwrap().to_owned()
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
