use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::options::{JobsOption, healthy_toolkits, local_gpu};
use super::terminal::{end_progress, progress, say};
use super::{DONE, NEGATIVE};
use crate::execute::Kernel;
use crate::generate::{Class, Grammar, Sampler, Target};
use crate::nvcc::FastPath;
use crate::process::parallel_map;
use crate::process::{Runner, Stop};
use crate::report::write_under_free_name;
use crate::syntax::Source;
use crate::toolkit::Arch;
use crate::triage::Lab;
use crate::triage::wrong_code::{Built, Checker, Test};

/// Look for wrong code with a GPU machine that has no toolkit and no network
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ciccada bundle make --arch sm_90 --count 1000 programs.bundle\n  ciccada bundle run programs.bundle"
)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Compile programs with one right answer into a file
    #[command(after_help = "Example:\n  ciccada bundle make --arch sm_90 --count 1000 programs.bundle")]
    Make {
        file: PathBuf,
        /// The architecture of the GPU that will run them
        #[arg(long)]
        arch: Arch,
        /// How many programs
        #[arg(long, default_value_t = 1000)]
        count: u64,
        /// The same seed gives the same programs
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// A version, or the path of an nvcc
        #[arg(long, value_name = "T")]
        toolkit: Option<String>,
        #[command(flatten)]
        jobs: JobsOption,
    },
    /// Run a bundle on this machine's GPU; exit status 1 if builds of a program disagree
    #[command(after_help = "Example:\n  ciccada bundle run programs.bundle")]
    Run {
        file: PathBuf,
        /// A folder for each such program, with its expected values
        #[arg(long, value_name = "DIR", default_value = "ciccada-mismatches")]
        out: PathBuf,
    },
}

/// One line of a bundle.
#[derive(Serialize, Deserialize)]
struct Packed {
    name: String,
    arch: Arch,
    flags: Vec<String>,
    kernel: Kernel,
    built: Built,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        match self.action {
            Action::Make { file, arch, count, seed, toolkit, jobs } => {
                make(&file, arch, count, seed, toolkit, jobs.count())
            }
            Action::Run { file, out } => run(&file, &out),
        }
    }
}

fn make(file: &Path, arch: Arch, count: u64, seed: u64, toolkit: Option<String>, jobs: usize) -> Result<ExitCode> {
    let (grammar, fast) = (Grammar::load(&[])?, FastPath::new(healthy_toolkits(toolkit.as_slice(), &[])?.remove(0)));
    ensure!(fast.toolkit.supports(arch), "CUDA {} does not know {arch}", fast.toolkit.version);
    let lab = Lab {
        fast: &fast,
        matrix: &[],
        references: &[],
        runner: &Runner { stop: Stop::on_signals()?, ..Runner::default() },
        jobs,
    };
    let ptx_version = fast.ptx_version(lab.runner)?;
    let sampler = |target| Sampler {
        grammar: &grammar,
        target,
        toolkit: fast.toolkit.version,
        architectures: vec![arch],
        ptx_version: ptx_version.to_string(),
        seed,
    };
    let samplers = [Target::Defined, Target::DefinedOnGpu, Target::DefinedPtx].map(sampler);
    let pack = |&index: &u64| {
        let (_, program) = samplers[index as usize % samplers.len()].program(index)?;
        let test = Test::generated(&program.case, program.class == Class::Defined);
        let built = Checker::new(lab, None).build(std::slice::from_ref(&test), true)?.ok();
        let (name, flags) = (format!("seed{seed}-{index:06}.cu"), test.options.words());
        Ok(built.map(|built| Packed { name, arch, flags, kernel: test.kernel, built }))
    };
    let created = File::create_new(file).with_context(|| format!("cannot create {}", file.display()))?;
    let (mut out, mut written) = (GzEncoder::new(BufWriter::new(created), Compression::default()), 0);
    for indices in &(0..count).chunks(Sampler::RUN as usize * jobs) {
        for packed in parallel_map(jobs, &indices.collect_vec(), pack)?.into_iter().flatten() {
            writeln!(out, "{}", serde_json::to_string(&packed)?)?;
            written += 1;
        }
        progress(|| format!("{written} of {count} programs"));
    }
    out.finish()?.flush()?;
    end_progress();
    say!("{written} programs are in {}; {} did not compile", file.display(), count - written);
    Ok(DONE)
}

fn run(file: &Path, out: &Path) -> Result<ExitCode> {
    let not_a_bundle = || format!("cannot read {} as a bundle", file.display());
    let lines = BufReader::new(GzDecoder::new(File::open(file).with_context(not_a_bundle)?)).lines();
    let (device, mut ran, mut mismatches) = (local_gpu().context("running a bundle needs a GPU")?, 0, 0);
    for line in lines {
        let Packed { name, arch, flags, kernel, built } =
            serde_json::from_str(&line.with_context(not_a_bundle)?).with_context(not_a_bundle)?;
        ensure!(arch.number == device.arch().number, "the bundle is for {arch}, and this GPU is {}", device.arch());
        ran += 1;
        let suspect = || anyhow::Ok(built.read(Some(&*device))?.pop().and_then(|readings| readings.suspect()));
        if let Some((build, mismatch)) =
            suspect()?.filter(|first| suspect().is_ok_and(|again| again.as_ref() == Some(first)))
        {
            mismatches += 1;
            let flags = build.options(&crate::nvcc::Arguments::parse(flags)).words().join(" ");
            let text = format!("// flags: {flags}\n{}", kernel.reproducer(mismatch.expectation));
            let path = write_under_free_name(&Source::new(name.rsplit('/').next().unwrap_or_default(), text), out)?;
            say!("{}: {} is to blame", path.display(), mismatch.stage);
        }
    }
    say!("{ran} programs ran, {mismatches} with a mismatch");
    Ok(if mismatches > 0 { NEGATIVE } else { DONE })
}
