//! A service, a NATS server and workers, each on a port of its own.

use std::process::Command;
use std::sync::Arc;

use ciccada::campaign::remote::{Broker, Connection, Executor, work};
use ciccada::campaign::{Job, JobResult, WorkerStatus};
use ciccada::generate::Grammar;
use ciccada::minimize::Observer;
use ciccada::process::Stop;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use super::*;

pub struct Service<'a> {
    folder: &'a Folder,
    pub running: Running,
    pub url: String,
    pub token: String,
}

impl<'a> Service<'a> {
    /// On a port that the system picks.
    pub fn start(folder: &'a Folder, settings: &str, options: &str) -> Self {
        Self::start_through(folder, settings, options, |command| command)
    }

    /// `launcher` may wrap the command in another that executes it.
    pub fn start_through(
        folder: &'a Folder,
        settings: &str,
        options: &str,
        launcher: impl Fn(Command) -> Command,
    ) -> Self {
        folder.write("settings.toml", settings);
        folder.write("scratch/keep", "");
        let seen = std::fs::read_to_string(folder.path().join("service.log")).unwrap_or_default().len();
        let mut command =
            launcher(folder.command(&format!("serve --config settings.toml --listen 127.0.0.1:0 {options}")));
        let mut running = folder.start(command.env("CICCADA_SCRATCH", folder.path().join("scratch")), "service.log");
        let url = eventually("the service to listen", || {
            assert!(running.0.try_wait().unwrap().is_none(), "{}", folder.read("service.log"));
            Some(folder.read("service.log")[seen..].split_once("listening on ")?.1.split_once(';')?.0.to_owned())
        });
        let token = eventually("the token", || std::fs::read_to_string(running.seen_path("state/token")).ok())
            .trim()
            .to_owned();
        Self { folder, running, url, token }
    }

    pub fn request(&self, path: &str, token: &str, body: Option<&Value>) -> (u16, String) {
        let method = if body.is_some() { "POST" } else { "GET" };
        self.send(method, path, &[("Authorization", &format!("Bearer {token}"))], body)
    }

    /// As the user with this secret, or as one with none.
    pub fn request_as(&self, sender: Option<&str>, method: &str, path: &str, body: Option<&Value>) -> (u16, String) {
        let authorization = format!("Bearer {}", self.token);
        let mut headers = vec![("Authorization", authorization.as_str())];
        headers.extend(sender.map(|secret| ("Ciccada-Sender", secret)));
        self.send(method, path, &headers, body)
    }

    fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: Option<&Value>) -> (u16, String) {
        let agent: ureq::Agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let body = body.map(Value::to_string).unwrap_or_default();
        let mut response = agent.run(request.header("Content-Type", "application/json").body(body).unwrap()).unwrap();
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
        self.submit_upload(&json!({ "files": [{ "name": "a.cu", "text": text }], "args": ["-c", "a.cu"] }))
    }

    pub fn submit_upload(&self, upload: &Value) -> String {
        let (status, answer) = self.request("/api/submissions", &self.token, Some(upload));
        assert_eq!(status, 202, "{answer}");
        serde_json::from_str::<Value>(&answer).unwrap()["id"].as_str().unwrap().to_owned()
    }

    pub fn outcome(&self, id: &str) -> Value {
        eventually("a submission to end", || {
            Some(self.get(&format!("/api/submissions/{id}")))
                .filter(|status| status["state"] == "done" || status["state"] == "no-report")
        })
    }

    /// Has a worker compile this text, with an error at its start so that it costs little.
    #[track_caller]
    pub fn assert_takes(&self, text: &str) {
        let outcome = self.outcome(&self.submit(&format!("#error taken\n{text}")));
        assert!(outcome["reason"].as_str().is_some_and(|reason| reason.contains("#error taken")), "{outcome}");
    }

    pub fn client(&self, line: &str) -> Ran {
        Ran::of(self.folder.command(line).env("CICCADA_SERVER", &self.url))
    }
}

/// Makes cicc run for longer than any limit.
pub const ENDLESS: &str = include_str!("../../cases/classify/hang-overaligned-by-value/case.cu");
pub const NO_FUZZING: &str = "fuzz = false\njobs = 1\nniceness = 0\n";
/// With one of the two grammars below, the cheapest campaign that there is.
pub const PTX_FUZZING: &str =
    "grammars = ['quick']\naims = ['ptx']\ncatalogue = false\narchitectures = ['sm_110f']\njobs = 1\nniceness = 0\n";
pub const EMPTY_PTX: (&str, &str) =
    ("quick/quick.rules", "core quick\nptx-module quick w=1000 => .version $ptx_version\n  .target $target_arch\n");
pub const CRASHING_PTX: (&str, &str) = (
    "quick/quick.rules",
    "core quick\nptx-module quick w=1000 => .version $ptx_version\n  .target $target_arch\n  \
    .entry k { .reg .b16 h; .reg .b32 r; mov.b32 r, 255; atom.shared.cas.b16 h, [r], 0, 0; }\n",
);
pub const QUICK_FUZZING: &str =
    "grammars = ['quick']\naims = ['cuda']\narchitectures = ['8.0']\njobs = 1\nniceness = 0\n";

/// Writes the authority `ca.pem`, and `server.pem` with `server.key`, which it has signed for 127.0.0.1.
pub fn write_certificates(folder: &Folder) {
    let openssl = |options: &str| {
        let line = format!("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes {options}");
        Ran::of(Command::new("openssl").current_dir(folder.path()).args(line.split(' '))).exits(0)
    };
    for name in ["ca", "stranger"] {
        openssl(&format!("-subj /CN={name} -keyout {name}.key -out {name}.pem"));
    }
    let extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    openssl(&format!("-subj /CN=server -CA ca.pem -CAkey ca.key {extensions} -keyout server.key -out server.pem"));
}

/// Takes TLS connections with the folder's `server.pem`, and passes them on in the clear.
pub struct TlsProxy {
    pub url: String,
    _runtime: tokio::runtime::Runtime,
}

impl TlsProxy {
    pub fn start(folder: &Folder, url: &str) -> Self {
        let certificate = CertificateDer::from_pem_file(folder.path().join("server.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(folder.path().join("server.key")).unwrap();
        #[expect(deprecated, reason = "there is only one provider")]
        let config = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate], key);
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
        let (runtime, behind) = (tokio::runtime::Runtime::new().unwrap(), url.replace("http://", ""));
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (handshake, inner) = (acceptor.accept(stream), tokio::net::TcpStream::connect(behind.clone()));
                tokio::spawn(async { tokio::io::copy_bidirectional(&mut handshake.await?, &mut inner.await?).await });
            }
        });
        Self { url, _runtime: runtime }
    }
}

pub struct Nats {
    pub running: Running,
    pub url: String,
}

impl Nats {
    /// On the port that it had before, or else on one that the system picks.
    pub fn start(folder: &Folder, options: &str) -> Self {
        const LISTENING: &str = "Listening for client connections on 127.0.0.1:";
        let log = || std::fs::read_to_string(folder.path().join("nats.log")).unwrap_or_default();
        let port = |log: &str| Some(log.rsplit_once(LISTENING)?.1.split_once('\n')?.0.to_owned());
        let (before, program) = (log(), which::which("nats-server").unwrap_or("/usr/sbin/nats-server".into()));
        let mut command = Command::new(program);
        command.current_dir(folder.path()).args([
            "--jetstream",
            "--store_dir",
            "jetstream",
            "--addr",
            "127.0.0.1",
            "--port",
            &port(&before).unwrap_or("-1".into()),
        ]);
        let running = folder.start(command.args(options.split_whitespace()), "nats.log");
        Self {
            running,
            url: format!("nats://127.0.0.1:{}", eventually("NATS to listen", || port(&log()[before.len()..]))),
        }
    }

    pub fn connection(&self) -> Connection {
        Connection { nats: Some(self.url.clone()), nats_creds: None, nats_ca: None, nats_identity: Vec::new() }
    }
}

pub fn start_worker(folder: &Folder, options: &str) -> Running {
    folder.start(
        folder.command(&format!("worker --jobs 1 {options}")).env("CICCADA_SCRATCH", folder.path().join("scratch")),
        "worker.log",
    )
}

/// Workers in this process that speak to NATS as real ones do, and give each job to a function.
pub struct StandIns {
    runtime: Option<tokio::runtime::Runtime>,
    connection: Connection,
    pub grammar: Grammar,
    count: usize,
}

struct Answering<F>(F);

impl<F: Fn(&Job) -> anyhow::Result<JobResult> + Send + Sync + 'static> Executor for Answering<F> {
    fn run(&self, job: &Job, _: &Stop, _: &dyn Observer) -> anyhow::Result<(JobResult, f64)> {
        Ok((self.0(job)?, 0.0))
    }
}

impl StandIns {
    pub fn new(nats: &Nats) -> Self {
        Self {
            runtime: Some(tokio::runtime::Runtime::new().unwrap()),
            connection: nats.connection(),
            grammar: Grammar::load(&[]).unwrap(),
            count: 0,
        }
    }

    /// One more, with one slot and a connection of its own.
    pub fn add(&mut self, toolkit: &str, answer: impl Fn(&Job) -> anyhow::Result<JobResult> + Send + Sync + 'static) {
        self.count += 1;
        let (name, toolkits) = (format!("stand-in-{}", self.count), vec![super::toolkit(toolkit).build]);
        let runtime = self.runtime.as_ref().unwrap();
        let broker = runtime.block_on(Broker::connect(&self.connection)).unwrap();
        let status = WorkerStatus { name, slots: 1, toolkits, has_gpu: false };
        runtime.spawn(work(broker, Arc::new(Answering(answer)), status, self.grammar.fingerprint, Stop::default()));
    }
}

impl Drop for StandIns {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}
