//! Runs cubins on a GPU. The driver is loaded at run time in a child process, so ciccada works
//! without one, and a kernel that faults costs only that child.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use libloading::Library;
use parking_lot::Mutex;

use crate::toolkit::Arch;

/// A checked program is `KERNEL(inputs, outputs)`, run as one block.
pub const KERNEL: &CStr = c"checked";
pub const THREADS: usize = 64;
/// The subcommand that runs [`serve`].
pub const SUBCOMMAND: &str = "gpu-runner";
/// Every loop of a checked program is bounded, so a kernel that takes this long was miscompiled.
const KERNEL_TIME: Duration = Duration::from_secs(20);
const START_TIME: Duration = Duration::from_secs(60);

/// Each thread's checksum, or how the kernel failed.
pub type Values = Result<Vec<u64>, String>;

pub trait Device: Send + Sync {
    fn arch(&self) -> Arch;
    /// Fails if the GPU cannot be used at all.
    fn run(&self, cubin: &[u8]) -> Result<Values>;
}

/// Thread `t` reads from position `t` on. Values at the edges of each width alternate with random ones.
pub fn inputs() -> Vec<u64> {
    let edges = [7u32, 8, 15, 16, 31, 32, 63]
        .into_iter()
        .flat_map(|bit| [1u64 << bit, (1 << bit) - 1, (1u64 << bit).wrapping_neg()]);
    let edges = [0, 1, u64::MAX].into_iter().chain(edges).flat_map(|edge| [Some(edge), None, None]);
    edges.enumerate().map(|(at, edge)| edge.unwrap_or_else(|| xxhash_rust::xxh3::xxh3_64(&[at as u8]))).collect()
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

    fn run(&self, cubin: &[u8]) -> Result<Values> {
        let mut slot = self.runner.lock();
        let mut runner =
            slot.take().map_or_else(|| RunnerProcess::start(&self.program).map(|(runner, _)| runner), Ok)?;
        writeln!(
            runner.child.stdin.as_mut().context("the GPU runner has no input")?,
            "{}",
            BASE64_STANDARD.encode(cubin)
        )?;
        let reply = match runner.replies.recv_timeout(KERNEL_TIME) {
            Err(mpsc::RecvTimeoutError::Timeout) => return Ok(Err("the kernel does not finish".into())),
            reply => reply.context("the process that runs kernels was killed")?,
        };
        let values: Values =
            serde_json::from_str::<Result<Values, String>>(&reply)?.map_err(|reason| anyhow!(reason))?;
        // After a fault the context is unusable, so the next kernel gets a new process.
        *slot = values.is_ok().then_some(runner);
        Ok(values)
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
}

impl Drop for RunnerProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The child process: greets with the architecture, then answers each line that holds a cubin.
pub fn serve() -> Result<()> {
    let cuda = Cuda::open();
    println!("{}", serde_json::to_string(&cuda.as_ref().map(|cuda| cuda.arch).map_err(|error| format!("{error:#}")))?);
    let Ok(cuda) = cuda else { return Ok(()) };
    for line in std::io::stdin().lines() {
        let values = cuda.run(&BASE64_STANDARD.decode(line?)?).map_err(|error| format!("{error:#}"));
        println!("{}", serde_json::to_string(&values)?);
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
        for (buffer, words) in buffers.iter_mut().zip([inputs().len(), THREADS]) {
            call!(library, "cuMemAlloc_v2", buffer => *mut u64, words * 8 => usize)?;
        }
        Ok(Self { library, arch: Arch { number: (capability[0] * 10 + capability[1]) as u32, suffix: None }, buffers })
    }

    fn run(&self, cubin: &[u8]) -> Result<Values> {
        ensure!(cubin.starts_with(b"\x7fELF"), "that is not a cubin");
        let (library, mut buffers, inputs, mut outputs) = (&self.library, self.buffers, inputs(), vec![0u64; THREADS]);
        let (mut module, mut kernel, none): (Handle, Handle, Handle) = Default::default();
        call!(library, "cuModuleLoadData", &mut module => *mut Handle, cubin.as_ptr() => *const u8)?;
        call!(library, "cuModuleGetFunction", &mut kernel => *mut Handle, module => Handle, KERNEL.as_ptr() => *const c_char)?;
        for (buffer, words) in buffers.into_iter().zip([&inputs, &outputs]) {
            call!(library, "cuMemcpyHtoD_v2", buffer => u64, words.as_ptr() => *const u64, words.len() * 8 => usize)?;
        }
        let mut parameters = buffers.each_mut().map(std::ptr::from_mut);
        call!(library, "cuLaunchKernel", kernel => Handle, 1 => u32, 1 => u32, 1 => u32, THREADS as u32 => u32, 1 => u32, 1 => u32,
            0 => u32, none => Handle, parameters.as_mut_ptr() => *mut *mut u64, none => Handle)?;
        match call!(library, "cuCtxSynchronize") {
            Err(fault)
                if fault.downcast_ref().is_some_and(|CallFailed { status, .. }| KERNEL_FAULTS.contains(status)) =>
            {
                return Ok(Err(fault.to_string()));
            }
            synchronized => synchronized?,
        }
        call!(library, "cuMemcpyDtoH_v2", outputs.as_mut_ptr() => *mut u64, buffers[1] => u64, THREADS * 8 => usize)?;
        call!(library, "cuModuleUnload", module => Handle)?;
        Ok(Ok(outputs))
    }
}
