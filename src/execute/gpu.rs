//! Runs cubins on a GPU. The driver is loaded at run time in a child process, so ciccada works
//! without one, and a kernel that faults costs only that child.

use std::ffi::{CString, c_char, c_int, c_void};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use libloading::Library;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Launch, MOST_INPUTS, MOST_THREADS, OUTPUTS, Outputs};
use crate::toolkit::Arch;

/// The subcommand that runs [`serve`].
pub const SUBCOMMAND: &str = "gpu-runner";
/// Every loop of a checked program is bounded, so a kernel ends within milliseconds.
const KERNEL_TIME: Duration = Duration::from_secs(2);
const START_TIME: Duration = Duration::from_secs(60);

/// Kernels of one module, to be run one after another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// In base64.
    cubin: String,
    pub kernels: Vec<String>,
    pub launch: Launch,
}

impl Request {
    pub fn new(cubin: &[u8], kernels: Vec<String>, launch: Launch) -> Self {
        Self { cubin: BASE64_STANDARD.encode(cubin), kernels, launch }
    }

    pub fn cubin(&self) -> Result<Vec<u8>> {
        Ok(BASE64_STANDARD.decode(&self.cubin)?)
    }
}

/// How a kernel ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ran {
    Finished(Outputs),
    Faulted,
    TimedOut,
}

impl Ran {
    pub fn outputs(&self) -> Option<&Outputs> {
        if let Self::Finished(outputs) = self { Some(outputs) } else { None }
    }
}

pub trait Device: Send + Sync {
    fn arch(&self) -> Arch;
    /// One result for each kernel. Fails if the GPU cannot be used at all.
    fn run(&self, request: &Request) -> Result<Vec<Ran>>;
}

pub struct Gpu {
    program: PathBuf,
    arch: Arch,
    runner: Mutex<Option<RunnerProcess>>,
}

struct RunnerProcess {
    child: Child,
    replies: Receiver<String>,
}

impl Gpu {
    /// `program` is a ciccada binary. The error says why there is no GPU.
    pub fn open(program: &Path) -> Result<Self> {
        let (runner, arch) = RunnerProcess::start(program)?;
        Ok(Self { program: program.to_owned(), arch, runner: Mutex::new(Some(runner)) })
    }
}

impl Device for Gpu {
    fn arch(&self) -> Arch {
        self.arch
    }

    fn run(&self, request: &Request) -> Result<Vec<Ran>> {
        let (mut slot, mut results) = (self.runner.lock(), Vec::new());
        while results.len() < request.kernels.len() {
            let mut runner =
                slot.take().map_or_else(|| RunnerProcess::start(&self.program).map(|(runner, _)| runner), Ok)?;
            let rest = Request { kernels: request.kernels[results.len()..].to_vec(), ..request.clone() };
            // After a fault the context is unusable, so the next kernel gets a new process.
            *slot = runner.run(&rest, &mut results)?.then_some(runner);
        }
        Ok(results)
    }
}

impl RunnerProcess {
    fn start(program: &Path) -> Result<(Self, Arch)> {
        use std::os::unix::process::CommandExt;
        // It ends when its input closes. In a group of its own, Ctrl-C does not look like a kernel's fault.
        let mut child = Command::new(program)
            .arg(SUBCOMMAND)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (sender, replies) = mpsc::channel();
        let output = BufReader::new(child.stdout.take().context("the GPU runner has no output")?);
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let runner = Self { child, replies };
        let greeting: Result<Arch, String> =
            serde_json::from_str(&runner.replies.recv_timeout(START_TIME).context("the CUDA driver does not answer")?)?;
        Ok((runner, greeting.map_err(|reason| anyhow!(reason))?))
    }

    /// Adds a result for each kernel up to the first that does not finish. False if there is such a one.
    fn run(&mut self, request: &Request, results: &mut Vec<Ran>) -> Result<bool> {
        let input = self.child.stdin.as_mut().context("the GPU runner has no input")?;
        input.write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
        for _ in &request.kernels {
            let ran = match self.replies.recv_timeout(KERNEL_TIME) {
                Err(mpsc::RecvTimeoutError::Timeout) => Ran::TimedOut,
                reply => {
                    let reply = reply.context("the process that runs kernels was killed")?;
                    serde_json::from_str::<Result<Ran, String>>(&reply)?.map_err(|reason| anyhow!(reason))?
                }
            };
            let has_finished = ran.outputs().is_some();
            results.push(ran);
            if !has_finished {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Drop for RunnerProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The child process: greets with the architecture, then answers each request with a line for each kernel.
pub fn serve() -> Result<()> {
    let cuda = Cuda::open();
    println!("{}", serde_json::to_string(&cuda.as_ref().map(|cuda| cuda.arch).map_err(|error| format!("{error:#}")))?);
    let Ok(cuda) = cuda else { return Ok(()) };
    for line in std::io::stdin().lines() {
        if let Err(error) = cuda.answer(&serde_json::from_str(&line?)?) {
            println!("{}", serde_json::to_string(&Err::<Ran, _>(format!("{error:#}")))?);
        }
    }
    Ok(())
}

struct Cuda {
    library: Library,
    arch: Arch,
    /// Device addresses of the inputs and the outputs.
    buffers: [u64; 2],
}

#[derive(Debug)]
struct CallFailed {
    function: &'static str,
    status: c_int,
}

impl std::fmt::Display for CallFailed {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} gives CUDA error {}", self.function, self.status)
    }
}

impl std::error::Error for CallFailed {}

/// Calls a function of the driver API, whose parameter types are given with the arguments.
macro_rules! call {
    ($library:expr, $name:literal $(, $argument:expr => $type:ty)*) => {
        // SAFETY: the types are those that cuda.h declares, and each pointer is to a live local.
        unsafe { $library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name).map(|function| function($($argument),*)) }
            .map_err(anyhow::Error::from)
            .and_then(|status| if status == 0 { Ok(()) } else { Err(CallFailed { function: $name, status }.into()) })
    };
}

/// The errors in cuda.h that a kernel's own code causes: bad addresses, instructions or stack, a timeout, an assertion.
const KERNEL_FAULTS: [c_int; 9] = [700, 702, 710, 714, 715, 716, 717, 718, 719];

type Handle = *mut c_void;

impl Cuda {
    fn open() -> Result<Self> {
        const COMPUTE_CAPABILITY: [c_int; 2] = [75, 76];
        // SAFETY: loading the driver runs only its own initializers.
        let Ok(library) = (unsafe { Library::new("libcuda.so.1") }) else { bail!("no CUDA driver is installed") };
        let (mut device, mut context, mut capability, mut buffers) = (0, std::ptr::null_mut(), [0; 2], [0; 2]);
        call!(library, "cuInit", 0 => u32)?;
        call!(library, "cuDeviceGet", &mut device => *mut c_int, 0 => c_int)?;
        for (value, attribute) in capability.iter_mut().zip(COMPUTE_CAPABILITY) {
            call!(library, "cuDeviceGetAttribute", value => *mut c_int, attribute => c_int, device => c_int)?;
        }
        call!(library, "cuDevicePrimaryCtxRetain", &mut context => *mut Handle, device => c_int)?;
        call!(library, "cuCtxSetCurrent", context => Handle)?;
        for (buffer, words) in buffers.iter_mut().zip([MOST_INPUTS, OUTPUTS]) {
            call!(library, "cuMemAlloc_v2", buffer => *mut u64, words * 8 => usize)?;
        }
        Ok(Self { library, arch: Arch { number: (capability[0] * 10 + capability[1]) as u32, suffix: None }, buffers })
    }

    fn answer(&self, request: &Request) -> Result<()> {
        let (cubin, mut module) = (request.cubin()?, std::ptr::null_mut());
        ensure!(cubin.starts_with(b"\x7fELF"), "that is not a cubin");
        call!(self.library, "cuModuleLoadData", &mut module => *mut Handle, cubin.as_ptr() => *const u8)?;
        for name in &request.kernels {
            let ran = self.run(module, &CString::new(name.as_str())?, &request.launch)?;
            println!("{}", serde_json::to_string(&Ok::<_, String>(&ran))?);
            if ran == Ran::Faulted {
                return Ok(());
            }
        }
        call!(self.library, "cuModuleUnload", module => Handle)
    }

    fn run(&self, module: Handle, name: &CString, Launch { threads, inputs }: &Launch) -> Result<Ran> {
        ensure!(*threads <= MOST_THREADS && inputs.len() <= MOST_INPUTS, "that launch is too large");
        let (library, mut buffers, mut outputs) = (&self.library, self.buffers, vec![0u64; OUTPUTS]);
        let (mut kernel, none): (Handle, Handle) = Default::default();
        call!(library, "cuModuleGetFunction", &mut kernel => *mut Handle, module => Handle, name.as_ptr() => *const c_char)?;
        for (buffer, words) in buffers.into_iter().zip([inputs, &outputs]) {
            call!(library, "cuMemcpyHtoD_v2", buffer => u64, words.as_ptr() => *const u64, words.len() * 8 => usize)?;
        }
        let mut parameters = buffers.each_mut().map(std::ptr::from_mut);
        call!(library, "cuLaunchKernel", kernel => Handle, 1 => u32, 1 => u32, 1 => u32, *threads as u32 => u32, 1 => u32, 1 => u32,
            0 => u32, none => Handle, parameters.as_mut_ptr() => *mut *mut u64, none => Handle)?;
        match call!(library, "cuCtxSynchronize") {
            Err(fault)
                if fault.downcast_ref().is_some_and(|CallFailed { status, .. }| KERNEL_FAULTS.contains(status)) =>
            {
                return Ok(Ran::Faulted);
            }
            synchronized => synchronized?,
        }
        call!(library, "cuMemcpyDtoH_v2", outputs.as_mut_ptr() => *mut u64, buffers[1] => u64, OUTPUTS * 8 => usize)?;
        Ok(Ran::Finished(outputs.into_iter().collect()))
    }
}
