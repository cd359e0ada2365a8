mod servers;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use ciccada::toolkit::Toolkit;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

pub use self::servers::*;

pub const BINARY: &str = env!("CARGO_BIN_EXE_ciccada");
/// Makes ptxas from 12.0 to 13.5 reject what cicc wrote.
pub const CRASHER: &str = "__device__ int samples[8];\n__device__ int *one_based = samples - 1;\n";

/// Installs it on first use.
pub fn toolkit(version: &str) -> Toolkit {
    ciccada::toolkit::find(Some(version)).unwrap()
}

pub fn nvcc(version: &str) -> String {
    toolkit(version).nvcc.to_str().unwrap().to_owned()
}

/// Builds `name`, a g++ that crashes so many times in three on generated host code that holds `trigger`.
pub fn write_crashing_host_compiler(folder: &Folder, name: &str, trigger: &str, times_in_three: u32) {
    let source = r#"#include <signal.h>
        #include <stdio.h>
        #include <string.h>
        #include <sys/random.h>
        #include <unistd.h>
        int main(int count, char **words) {
          for (int i = 0; i < count; i++) {
            char *text = 0; size_t size = 0;
            FILE *file = strstr(words[i], "cudafe1.cpp") ? fopen(words[i], "r") : 0;
            if (file && getdelim(&text, &size, 0, file) > 0 && strstr(text, TRIGGER) && (getrandom(&size, sizeof size, 0), size % 3 < TIMES)) raise(SIGSEGV);
          }
          words[0] = "g++";
          execvp("g++", words);
        }"#;
    folder.write("compiler.c", source);
    let macros = [format!("-DTRIGGER={trigger:?}"), format!("-DTIMES={times_in_three}")];
    Ran::of(Command::new("gcc").current_dir(folder.path()).args(macros).args(["compiler.c", "-o", name])).exits(0);
}

/// A size that CI keeps small, and that a longer run sets through the environment.
pub fn amount(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[derive(Deserialize)]
pub struct Case {
    #[serde(skip)]
    pub folder: PathBuf,
    pub toolkit: String,
    pub args: Vec<String>,
    pub stage: Option<String>,
    pub kind: String,
    pub target_tokens: Option<u64>,
    pub passes_on: Option<String>,
    pub phase: Option<String>,
    pub bug: Option<String>,
}

impl Case {
    pub fn named(name: &str) -> Self {
        let folder = repository().join("tests/cases").join(name);
        Self {
            folder: folder.clone(),
            ..toml::from_str(&fs::read_to_string(folder.join("case.toml")).unwrap()).unwrap()
        }
    }

    /// Runs ciccada in the case's folder, with the case's command after these words.
    pub fn run(&self, words: &[&str]) -> Ran {
        let mut command = ciccada(&self.folder, words);
        Ran::of(command.arg("--").arg(nvcc(&self.toolkit)).args(&self.args))
    }
}

/// With 13.5 as the toolkit found, and none of the developer's own settings.
pub fn ciccada(folder: &Path, words: &[impl AsRef<OsStr>]) -> Command {
    static CUDA_HOME: LazyLock<PathBuf> = LazyLock::new(|| toolkit("13.5").root());
    let mut command = Command::new(BINARY);
    command.current_dir(folder).args(words).env("CUDA_HOME", &*CUDA_HOME).env("CICCADA_STATE", folder.join("state"));
    // The bugs that tests find are in the catalogue, and must count as new.
    command.env("CICCADA_NO_CATALOGUE", "1");
    // The search adds half to the time of each reduction, so only its own tests ask for it.
    command.env("CICCADA_WORKAROUNDS", "none");
    command.env_remove("CICCADA_TOKEN").env_remove("CICCADA_NATS").env_remove("CICCADA_SERVER");
    command
}

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self {
            status: status.code(),
            stdout: String::from_utf8_lossy(&stdout).into(),
            stderr: String::from_utf8_lossy(&stderr).into(),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "`{text}` is not in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON:\n{}{}", self.stdout, self.stderr))
    }
}

/// A user's folder, with a space in its name.
pub struct Folder(TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::Builder::new().prefix("my work ").tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &bytes).unwrap();
        if bytes.as_ref().starts_with(b"#!") {
            fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        }
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    #[track_caller]
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        ciccada(self.path(), &shlex::split(line).unwrap())
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// With what the release of format 1 wrote: `state/`, and `reports/` from `minimize`.
    pub fn of_format_1() -> Self {
        let (folder, archive) =
            (Self::with(&[]), fs::File::open(repository().join("tests/cases/format-1.tar.gz")).unwrap());
        tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(folder.path()).unwrap();
        folder
    }

    /// What `findings` lists with these options.
    pub fn findings(&self, options: &str) -> Vec<Value> {
        serde_json::from_value(self.run(&format!("findings --json {options}")).exits(0).json()).unwrap()
    }

    /// The `report.json` of a finding.
    #[track_caller]
    pub fn shown(&self, id: &str) -> Value {
        self.run(&format!("show --json {id}")).exits(0).json()
    }

    /// Every file with its content.
    pub fn snapshot(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let files = walkdir::WalkDir::new(self.path())
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        files.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).unwrap())).collect()
    }

    /// Starts a command whose standard error goes into the file `log`.
    pub fn start(&self, command: &mut Command, log: &str) -> Running {
        self.start_with_stdout(command, Stdio::null(), log)
    }

    pub fn start_with_stdout(&self, command: &mut Command, stdout: impl Into<Stdio>, log: &str) -> Running {
        let log = fs::File::options().create(true).append(true).open(self.path().join(log)).unwrap();
        Running(command.stdout(stdout).stderr(log).spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }
}

pub fn id_of(finding: &Value) -> &str {
    finding["id"].as_str().unwrap()
}

/// Killed when dropped.
pub struct Running(pub Child);

impl Running {
    /// A path in its folder, under the mounts that it sees.
    pub fn seen_path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/cwd/{name}", self.0.id()).into()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.id() as i32), signal).unwrap();
    }

    pub fn end_with(mut self, signal: Signal) -> Option<i32> {
        self.signal(signal);
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The limit is only there so that a broken build fails instead of hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(started.elapsed() < Duration::from_secs(300), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub fn repro_script(report: &Path, version: &str) -> Ran {
    Ran::of(Command::new(report.join("repro.sh")).env("NVCC", nvcc(version)))
}

/// The processes that work in or below a folder.
pub fn processes_in(folder: &Path) -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter(|process| fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(folder)))
        .count()
}

/// A grammar in which most programs break the compiler, so that a campaign needs no luck.
pub const QUICK_GRAMMAR: (&str, &str) = (
    "quick/quick.rules",
    "core quick\nprogram quick w=1000 => __device__ int $a[`2..9`]; __device__ int *$p = $a - 1;\n",
);
