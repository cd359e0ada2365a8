//! sled admits one process, so the others reach the store through a socket of the one that has it.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tempfile::TempDir;

use super::{Query, ReportWriter, Store, Urgency, read_only};

/// For another command, or for a campaign that is starting or ending.
const PATIENCE: Duration = Duration::from_secs(30);
/// A command that has waited this long says what it waits for.
const NOTICE_AFTER: Duration = Duration::from_secs(2);
/// The owner sends a space when it is ready for a query, and this often while it works on one.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// An owner that sends nothing for this long is stopped or stuck.
const LONGEST_SILENCE: Duration = Duration::from_secs(8);

pub struct Access {
    folder: PathBuf,
    /// `None` while a campaign or service has it.
    store: Option<Store>,
    write_report: ReportWriter,
    /// Holds the store of a state that is read-only.
    copy: Option<TempDir>,
}

/// `None` if another process has the store and listens for queries.
pub(super) fn open_unless_served(folder: &Path) -> Result<Option<Store>> {
    let (started, mut has_said) = (Instant::now(), false);
    loop {
        if let Some(store) = Store::try_open(folder)? {
            return Ok(Some(store));
        }
        if with_socket_path(folder, UnixStream::connect).is_ok() {
            return Ok(None);
        }
        ensure!(started.elapsed() < PATIENCE, "another ciccada holds {} and does not answer", folder.display());
        if started.elapsed() > NOTICE_AFTER && !std::mem::replace(&mut has_said, true) {
            tracing::info!("waiting for another ciccada that holds {}", folder.display());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

enum Reply {
    Answer(Box<RawValue>),
    OwnerHasEnded,
}

impl Access {
    /// Whoever has the store keeps its reports current, with `write_report`.
    pub fn new(folder: &Path, write_report: ReportWriter) -> Result<Self> {
        let is_unserved = || with_socket_path(folder, UnixStream::connect).is_err();
        let (store, copy) = match read_only::is_read_only(folder) {
            true if is_unserved() => read_only::open_copy(folder).map(|(store, copy)| (Some(store), Some(copy)))?,
            true => (None, None),
            false => (open_unless_served(folder)?, None),
        };
        Ok(Self { folder: folder.to_owned(), store, write_report, copy })
    }

    pub fn ask<T: DeserializeOwned>(&mut self, query: Query) -> Result<T> {
        // Every query can be repeated without harm.
        for _ in 0..2 {
            if self.store.is_some() {
                break;
            }
            match ask_owner(&self.folder, &query)? {
                Reply::Answer(answer) => return Ok(serde_json::from_str(answer.get())?),
                Reply::OwnerHasEnded => self.store = open_unless_served(&self.folder)?,
            }
        }
        let store = self.store.as_ref().with_context(|| {
            format!("the ciccada that holds {} gives no answer; it may be of another version", self.folder.display())
        })?;
        if self.copy.is_some() {
            ensure!(query.only_reads(), "{} is read-only", self.folder.display());
            return Ok(serde_json::from_str(store.answer(query)?.get())?);
        }
        let answer = store.answer(query);
        store.update_reports(Urgency::Counts, self.write_report);
        Ok(serde_json::from_str(answer?.get())?)
    }
}

fn ask_owner(folder: &Path, query: &Query) -> Result<Reply> {
    let Ok(mut stream) = with_socket_path(folder, UnixStream::connect) else { return Ok(Reply::OwnerHasEnded) };
    stream.set_read_timeout(Some(LONGEST_SILENCE))?;
    stream.set_write_timeout(Some(LONGEST_SILENCE))?;
    let (line, mut answer) = (serde_json::to_string(query)? + "\n", Vec::new());
    // The query is sent only to an owner that is awake. One that is stopped would carry it out long after its failure.
    let exchange = stream
        .read_exact(&mut [0])
        .and_then(|()| stream.write_all(line.as_bytes()))
        .and_then(|()| stream.read_to_end(&mut answer));
    if exchange.is_err_and(|error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)) {
        bail!(
            "the ciccada that holds {} (process {}) does not answer; if it is stopped, continue it or end it",
            folder.display(),
            peer_process(&stream)
        );
    }
    match serde_json::from_slice::<Result<Box<RawValue>, String>>(&answer) {
        Ok(answer) => answer.map(Reply::Answer).map_err(|message| anyhow!(message)),
        Err(_) => Ok(Reply::OwnerHasEnded),
    }
}

fn peer_process(stream: &UnixStream) -> libc::pid_t {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut length = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the descriptor is open, and the kernel writes no more than `length` bytes into `peer`.
    unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut length)
    };
    peer.pid
}

/// A socket's path may have only 108 bytes, so the folder is named by a descriptor.
fn with_socket_path<T>(folder: &Path, act: impl FnOnce(String) -> std::io::Result<T>) -> Result<T> {
    let folder = File::open(folder)?;
    Ok(act(format!("/proc/self/fd/{}/socket", folder.as_raw_fd()))?)
}

/// Answers other processes until dropped. The state folder's permissions keep strangers out.
pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    pub fn start(store: Arc<Store>, write_report: ReportWriter) -> Result<Self> {
        let path = store.folder.join("socket");
        let _ = std::fs::remove_file(&path);
        let socket = with_socket_path(&store.folder, UnixListener::bind)
            .with_context(|| format!("cannot listen on {}", path.display()))?;
        let accepting = socket.try_clone()?;
        let thread = std::thread::spawn(move || {
            let store = &*store;
            std::thread::scope(|scope| {
                for stream in accepting.incoming().map_while(Result::ok) {
                    scope.spawn(move || serve(store, &stream, write_report));
                }
            })
        });
        Ok(Self { socket, path, thread: Some(thread) })
    }
}

fn serve(store: &Store, mut stream: &UnixStream, write_report: ReportWriter) -> Result<()> {
    stream.set_read_timeout(Some(LONGEST_SILENCE))?;
    stream.set_write_timeout(Some(LONGEST_SILENCE))?;
    stream.write_all(b" ")?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    let (working, done) = mpsc::channel::<()>();
    let answer = std::thread::scope(|scope| {
        scope.spawn(move || {
            while done.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) && stream.write_all(b" ").is_ok() {}
        });
        let _working = working;
        let answer = store.answer(serde_json::from_str(&line)?);
        store.update_reports(Urgency::Now, write_report);
        answer
    });
    Ok(stream.write_all(&serde_json::to_vec(&answer.map_err(|error| format!("{error:#}")))?)?)
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
        // SAFETY: the descriptor is ours and open. This makes the thread's `accept` fail.
        unsafe { libc::shutdown(self.socket.as_raw_fd(), libc::SHUT_RDWR) };
        self.thread.take().map(JoinHandle::join);
    }
}
