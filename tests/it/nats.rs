use std::sync::{Arc, Mutex};
use std::time::Duration;

use ciccada::campaign::remote::{Broker, RemoteGpu, lend_gpu};
use ciccada::campaign::{Job, JobResult};
use ciccada::execute::gpu::{self, Device, Request};
use ciccada::process::Stop;
use ciccada::toolkit::Arch;
use itertools::Itertools;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::service::{assert_nothing_lost_or_doubled, random_pause, submit_counted};
use crate::support::*;

#[test]
fn a_remote_worker_fuzzes_minimizes_and_takes_large_submissions() {
    let folder = Folder::with(&[CRASHING_PTX]);
    let nats = Nats::start(&folder, "--user team --pass secret@=");
    let url = nats.url.replace("://", "://team:secret%40=@");
    let service = Service::start(&folder, PTX_FUZZING, &format!("--jobs 0 --nats {url}"));
    folder.run(&format!("worker --nats {}", nats.url)).exits(2).says("cannot connect");
    folder.run(&format!("worker --nats {url}")).exits(2).says("refused: the coordinator is version");
    let worker = start_worker(&folder, &format!("--grammar quick --nats {url}"));
    let above_the_message_limit = format!("/* {} */", "x".repeat(3 << 20));
    eventually("a minimized finding", || service.get("/api/findings?stage=ptxas")[0]["tokens"].as_u64());
    service.assert_takes(&above_the_message_limit);
    assert_eq!(service.get("/api/status")["workers"][0]["slots"], 1);
    assert_eq!(worker.end_with(Signal::SIGTERM), Some(0));
    assert!(!folder.read("service.log").contains("secret"));
}

#[test]
fn work_goes_on_when_nats_comes_back_with_an_empty_store() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    let service = Service::start(&folder, NO_FUZZING, &format!("--jobs 0 --nats {}", nats.url));
    let _worker = start_worker(&folder, &format!("--nats {}", nats.url));
    eventually("the worker", || service.get("/api/status")["workers"][0]["slots"].as_u64());
    nats.running.end_with(Signal::SIGKILL);
    std::fs::remove_dir_all(folder.path().join("jetstream")).unwrap();
    let _nats = Nats::start(&folder, "");
    service.assert_takes("");
}

#[test]
fn a_long_job_keeps_its_lease_and_one_that_never_comes_back_is_set_aside() {
    const BEYOND_THE_LEASE: Duration = Duration::from_secs(20);
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    let service = Service::start(&folder, NO_FUZZING, &format!("--jobs 0 --nats {}", nats.url));
    let (mut workers, taken) = (StandIns::new(&nats), Arc::new(Mutex::new(Vec::new())));
    for _ in 0..3 {
        let taken = taken.clone();
        workers.add("13.5", move |job| {
            let Job::Submission { case, .. } = job else { panic!("{job:?}") };
            let text = &case.sources[0].text;
            taken.lock().unwrap().push(text.clone());
            anyhow::ensure!(text == "long", "the worker is lost");
            std::thread::sleep(BEYOND_THE_LEASE);
            Ok(JobResult::Failed("came back".into()))
        });
    }
    let [long, deadly] = ["long", "deadly"].map(|text| service.submit(text));
    assert_eq!(service.outcome(&long)["reason"], "came back");
    assert_eq!(service.outcome(&deadly)["reason"], "8 workers took it and none came back");
    let counts = taken.lock().unwrap().iter().cloned().counts();
    assert_eq!([counts["long"], counts["deadly"]], [1, 8]);
}

#[test]
fn a_job_goes_to_a_worker_that_has_its_toolkit() {
    const TOOLKITS: [&str; 2] = ["13.5", "13.0"];
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    let settings = format!("{NO_FUZZING}toolkits = {:?}", TOOLKITS.map(nvcc));
    let service = Service::start(&folder, &settings, &format!("--jobs 0 --nats {}", nats.url));
    let mut workers = StandIns::new(&nats);
    for toolkit in TOOLKITS {
        workers.add(toolkit, move |_| Ok(JobResult::Failed(format!("done with {toolkit}"))));
    }
    for toolkit in TOOLKITS.into_iter().cycle().take(6) {
        let upload = json!({ "files": [{ "name": "a.cu", "text": "" }], "args": ["a.cu"], "toolkit": toolkit });
        let answer: Value =
            serde_json::from_str(&service.request("/api/submissions", &service.token, Some(&upload)).1).unwrap();
        assert_eq!(service.outcome(answer["id"].as_str().unwrap())["reason"], format!("done with {toolkit}"));
    }
}

#[test]
fn a_lent_gpu_gives_its_values_faults_and_errors() {
    fn finished(word: u64) -> gpu::Ran {
        gpu::Ran::Finished([word].into_iter().collect())
    }
    struct Echo;
    impl Device for Echo {
        fn arch(&self) -> Arch {
            "sm_90".parse().unwrap()
        }

        fn run(&self, request: &Request) -> anyhow::Result<Vec<gpu::Ran>> {
            let cubin = request.cubin()?;
            anyhow::ensure!(cubin != b"error", "no device");
            Ok(vec![if cubin == b"fault" { gpu::Ran::Faulted } else { finished(cubin.len() as u64) }])
        }
    }
    let (folder, runtime) = (Folder::with(&[]), tokio::runtime::Runtime::new().unwrap());
    let nats = Nats::start(&folder, "");
    let [lender, borrower] = [(); 2].map(|()| runtime.block_on(Broker::connect(&nats.connection())).unwrap());
    assert!(runtime.block_on(RemoteGpu::find(&borrower)).is_none());
    runtime.spawn(lend_gpu(lender, Arc::new(Echo), Stop::default()));
    let gpu = eventually("the GPU", || runtime.block_on(RemoteGpu::find(&borrower)));
    assert_eq!(gpu.arch(), Echo.arch());
    let run = |cubin: &[u8]| gpu.run(&Request::new(cubin, vec!["k".into()], Default::default()));
    assert_eq!([b"ok".as_slice(), b"fault"].map(|cubin| run(cubin).unwrap()), [[finished(2)], [gpu::Ran::Faulted]]);
    let above_the_message_limit = vec![0; 3 << 20];
    assert_eq!(run(&above_the_message_limit).unwrap(), [finished(3 << 20)]);
    assert_eq!(run(b"error").unwrap_err().to_string(), "no device");
}

#[test]
fn tls_needs_the_right_authority() {
    let folder = Folder::with(&[]);
    write_certificates(&folder);
    let nats = Nats::start(&folder, "--tls --tlscert server.pem --tlskey server.key");
    let service = Service::start(&folder, NO_FUZZING, &format!("--jobs 0 --nats {} --nats-ca ca.pem", nats.url));
    folder.run(&format!("worker --nats {} --nats-ca stranger.pem", nats.url)).exits(2).says("cannot connect");
    let _worker = start_worker(&folder, &format!("--nats {} --nats-ca ca.pem", nats.url));
    service.assert_takes("");
}

#[test]
fn kills_of_workers_and_of_nats_lose_nothing() {
    let (folder, mut submissions) = (Folder::with(&[QUICK_GRAMMAR]), Vec::new());
    let mut nats = Nats::start(&folder, "");
    let options = format!("--grammar quick --nats {}", nats.url);
    let service = Service::start(&folder, QUICK_FUZZING, &format!("--jobs 0 --nats {}", nats.url));
    let mut worker = start_worker(&folder, &options);
    for round in 0..amount("CICCADA_TEST_KILLS", 6) {
        submissions.extend((round % 20 == 1).then(|| submit_counted(&service)));
        random_pause(round);
        if round % 3 == 2 {
            nats.running.end_with(Signal::SIGKILL);
            nats = Nats::start(&folder, "");
        } else {
            let joined = || folder.read("worker.log").matches("joined as").count();
            worker.end_with(Signal::SIGKILL);
            let before = joined();
            worker = start_worker(&folder, &options);
            // A worker that finds no NATS as it starts ends with an error.
            if round % 3 == 1 {
                eventually("the worker to join", || (joined() > before).then_some(()));
            }
        }
    }
    assert_nothing_lost_or_doubled(&service, &folder, &submissions);
    assert_eq!([worker.end_with(Signal::SIGTERM), service.running.end_with(Signal::SIGTERM)], [Some(0); 2]);
    assert_eq!(std::fs::read_dir(folder.path().join("scratch")).unwrap().count(), 1);
}
