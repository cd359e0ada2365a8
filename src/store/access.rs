//! sled admits one process, so the others reach the store through a socket of the one that has it.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Query, Store};

/// For another command, or for a campaign that is starting or ending.
const PATIENCE: Duration = Duration::from_secs(30);

pub enum Access {
    Direct(Store),
    ThroughOwner(PathBuf),
}

impl Access {
    pub fn new(folder: &Path) -> Result<Self> {
        let started = Instant::now();
        loop {
            if let Some(store) = Store::try_open(folder)? {
                return Ok(Self::Direct(store));
            }
            if with_socket_path(folder, UnixStream::connect).is_ok() {
                return Ok(Self::ThroughOwner(folder.to_owned()));
            }
            ensure!(started.elapsed() < PATIENCE, "another ciccada holds {} and does not answer", folder.display());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn ask<T: DeserializeOwned>(&mut self, query: Query) -> Result<T> {
        let answer = match self {
            Self::Direct(store) => store.answer(query)?,
            Self::ThroughOwner(folder) => match ask_owner(folder, &query) {
                Ok(answer) => answer.map_err(|message| anyhow!(message))?,
                // The owner has ended. Every query can be repeated without harm.
                Err(_) => {
                    *self = Self::new(folder)?;
                    match self {
                        Self::Direct(store) => store.answer(query)?,
                        Self::ThroughOwner(folder) => ask_owner(folder, &query)?.map_err(|message| anyhow!(message))?,
                    }
                }
            },
        };
        Ok(serde_json::from_str(answer.get())?)
    }
}

fn ask_owner(folder: &Path, query: &Query) -> Result<Result<Box<RawValue>, String>> {
    let mut stream = with_socket_path(folder, UnixStream::connect)?;
    stream.write_all((serde_json::to_string(query)? + "\n").as_bytes())?;
    serde_json::from_str(&std::io::read_to_string(stream)?).context("the running campaign did not answer")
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
    pub fn start(store: Arc<Store>) -> Result<Self> {
        let path = store.folder.join("socket");
        let _ = std::fs::remove_file(&path);
        let socket = with_socket_path(&store.folder, UnixListener::bind)
            .with_context(|| format!("cannot listen on {}", path.display()))?;
        let accepting = socket.try_clone()?;
        let thread = std::thread::spawn(move || {
            accepting.incoming().map_while(Result::ok).for_each(|stream| drop(serve(&store, &stream)))
        });
        Ok(Self { socket, path, thread: Some(thread) })
    }
}

fn serve(store: &Store, mut stream: &UnixStream) -> Result<()> {
    const SLOW_CLIENT: Option<Duration> = Some(Duration::from_secs(5));
    stream.set_read_timeout(SLOW_CLIENT)?;
    stream.set_write_timeout(SLOW_CLIENT)?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    let answer = store.answer(serde_json::from_str(&line)?).map_err(|error| format!("{error:#}"));
    Ok(stream.write_all(&serde_json::to_vec(&answer)?)?)
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
        // SAFETY: the descriptor is ours and open. This makes the thread's `accept` fail.
        unsafe { libc::shutdown(self.socket.as_raw_fd(), libc::SHUT_RDWR) };
        self.thread.take().map(JoinHandle::join);
    }
}
