//! The streams and subjects, and messages of any size.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::{self, object_store, stream};
use async_nats::{Client, ConnectOptions, ServerAddr};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use crate::campaign::{Heartbeat, Job, JobResult, Priority};
use crate::toolkit::BuildId;

pub(super) const HELLO: &str = "ciccada.hello";
pub(super) const SUSPECTS: &str = "ciccada.suspects";
pub(super) const RESULTS: &str = "ciccada.results";
/// Of the messages. It changes whenever an older worker would misread them.
const PROTOCOL: u32 = 2;
const JOBS: &str = "ciccada.jobs";
const JOB_STREAM: &str = "CICCADA_JOBS";
const RESULT_STREAM: &str = "CICCADA_RESULTS";
/// A job whose worker has been silent for this long goes to another.
pub(super) const LEASE: Duration = Duration::from_secs(15);
pub(super) const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Of messages that nobody takes. The coordinator hands out again whatever still matters.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// How to reach NATS, with its own means of authentication.
#[derive(Clone, clap::Args)]
pub struct Connection {
    /// A NATS server with JetStream: nats://HOST, or tls://HOST, with USER:PASSWORD@ if it wants that
    #[arg(long, value_name = "URL", env = "CICCADA_NATS", hide_env_values = true)]
    pub nats: Option<String>,
    /// A NATS credentials file
    #[arg(long, value_name = "FILE", requires = "nats")]
    pub nats_creds: Option<PathBuf>,
    /// The certificate of the authority that signed the server's; makes TLS required
    #[arg(long, value_name = "FILE", requires = "nats")]
    pub nats_ca: Option<PathBuf>,
    /// A client certificate and its key
    #[arg(long, num_args = 2, value_names = ["CERTIFICATE", "KEY"], requires = "nats")]
    pub nats_identity: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    pub edition: String,
    pub heartbeat: Heartbeat,
    /// Those of its reductions since its last hello.
    pub tests: u64,
}

/// The answer to a hello. Workers of every version read a string as a refusal.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Admission {
    Refused(String),
    Admitted { cancelled: Vec<String> },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub edition: String,
    pub job: Job,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Completion {
    pub ticket: String,
    pub result: JobResult,
    pub cpu_seconds: f64,
}

/// A coordinator and its workers must agree on this, or seeds and rule keys would mean different things.
pub(super) fn edition(grammar_fingerprint: u64) -> String {
    format!("version {} with protocol {PROTOCOL} and grammar {grammar_fingerprint:016x}", env!("CARGO_PKG_VERSION"))
}

#[derive(Clone)]
pub struct Broker {
    pub(super) client: Client,
    jetstream: jetstream::Context,
    objects: object_store::ObjectStore,
}

impl Broker {
    /// Once connected, it reconnects for ever.
    pub async fn connect(connection: &Connection) -> Result<Self> {
        let address: ServerAddr = connection
            .nats
            .as_deref()
            .context("--nats is missing")?
            .parse()
            .context("--nats is not a URL such as nats://host:4222")?;
        let mut options = ConnectOptions::new()
            .name("ciccada")
            .max_reconnects(None)
            .reconnect_delay_callback(|attempts| RETRY_PAUSE.min(Duration::from_millis(100) * attempts as u32));
        let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match (address.username().map(decoded), address.password().map(decoded)) {
            (Some(user), Some(password)) => options.user_and_password(user, password),
            (Some(token), None) => options.token(token),
            _ => options,
        };
        if let Some(file) = &connection.nats_creds {
            options =
                options.credentials_file(file).await.with_context(|| format!("cannot read {}", file.display()))?;
        }
        if let Some(file) = &connection.nats_ca {
            options = options.add_root_certificates(file.clone()).require_tls(true);
        }
        if let [certificate, key] = &connection.nats_identity[..] {
            options = options.add_client_certificate(certificate.clone(), key.clone());
        }
        let place = format!("{}:{}", address.host(), address.port());
        let client = options.connect(address).await.with_context(|| format!("cannot connect to NATS at {place}"))?;
        let jetstream = jetstream::new(client.clone());
        let objects = provide(&jetstream)
            .await
            .with_context(|| format!("cannot use JetStream at {place}; nats-server needs --jetstream"))?;
        Ok(Self { client, jetstream, objects })
    }

    pub(super) fn subject(toolkit: BuildId, priority: Priority) -> String {
        format!("{JOBS}.{}.{priority}", toolkit.to_string().replace(['.', '+'], "-"))
    }

    /// Shared by all workers that have the toolkit.
    pub(super) async fn lane(&self, toolkit: BuildId, priority: Priority) -> Result<PullConsumer> {
        self.consumer(JOB_STREAM, Self::subject(toolkit, priority)).await
    }

    pub(super) async fn results(&self) -> Result<PullConsumer> {
        self.consumer(RESULT_STREAM, RESULTS.into()).await
    }

    /// Returns once JetStream has it.
    pub(super) async fn publish(&self, subject: String, value: &impl Serialize) -> Result<()> {
        self.jetstream.publish(subject, self.pack(value).await?.into()).await?.await?;
        Ok(())
    }

    /// A message's payload. What is near the server's limit goes into the object store, and a JSON string that names
    /// it takes its place; so `value` must not be a string itself.
    pub(super) async fn pack(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        let payload = serde_json::to_vec(value)?;
        if payload.len() <= self.client.server_info().max_payload / 2 {
            return Ok(payload);
        }
        let name =
            format!("{:x}", xxhash_rust::xxh3::xxh3_128_with_seed(&payload, getrandom::u64().unwrap_or_default()));
        self.objects.put(name.as_str(), &mut payload.as_slice()).await?;
        Ok(serde_json::to_vec(&name)?)
    }

    /// `None` for a payload that can never be read: one of another version, or whose object is gone.
    pub(super) async fn unpack<T: DeserializeOwned>(&self, payload: &[u8]) -> Result<Option<T>> {
        let Ok(name) = serde_json::from_slice::<String>(payload) else {
            return Ok(serde_json::from_slice(payload).ok());
        };
        let mut whole = Vec::new();
        match self.objects.get(name).await {
            Err(error) if error.kind() == object_store::GetErrorKind::NotFound => return Ok(None),
            object => tokio::time::timeout(LEASE * 8, object?.read_to_end(&mut whole)).await??,
        };
        Ok(serde_json::from_slice(&whole).ok())
    }

    /// Deletes the object that a payload names, if it names one.
    pub(super) async fn discard(&self, payload: &[u8]) -> Result<()> {
        if let Ok(name) = serde_json::from_slice::<String>(payload) {
            self.objects.delete(name).await?;
        }
        Ok(())
    }

    /// Takes the message out of its queue for good.
    pub(super) async fn finish(&self, message: &jetstream::Message) -> Result<()> {
        message.ack().await.map_err(|error| anyhow::anyhow!(error))?;
        self.discard(&message.payload).await
    }

    async fn consumer(&self, stream: &str, subject: String) -> Result<PullConsumer> {
        let name = subject.replace('.', "_");
        // The defaults would allow only 1,000 jobs under way, and 512 workers waiting.
        let config = pull::Config {
            durable_name: Some(name.clone()),
            filter_subject: subject,
            ack_wait: LEASE,
            max_ack_pending: 100_000,
            max_waiting: 100_000,
            ..Default::default()
        };
        let Ok(stream) = self.jetstream.get_stream(stream).await else {
            // The server may have come back with an empty store.
            provide(&self.jetstream).await?;
            bail!("the queues had to be made again");
        };
        Ok(stream.get_or_create_consumer(&name, config).await?)
    }
}

/// Makes whichever of the queues and the object store is missing.
async fn provide(jetstream: &jetstream::Context) -> Result<object_store::ObjectStore> {
    for (name, subject) in [(JOB_STREAM, format!("{JOBS}.>")), (RESULT_STREAM, RESULTS.into())] {
        let config = stream::Config {
            name: name.into(),
            subjects: vec![subject],
            retention: stream::RetentionPolicy::WorkQueue,
            max_age: LIFETIME,
            ..Default::default()
        };
        jetstream.get_or_create_stream(config).await?;
    }
    let bucket = object_store::Config { bucket: "ciccada".into(), max_age: LIFETIME, ..Default::default() };
    Ok(jetstream.create_object_store(bucket).await?)
}
