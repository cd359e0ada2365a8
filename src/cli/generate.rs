use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::DONE;
use super::terminal::say;
use crate::execute::Kernel;
use crate::generate::{Grammar, Sampler, Target};
use crate::report::LooseFiles;
use crate::syntax::Source;
use crate::toolkit::{self, Arch};

/// Write programs from the grammar, without compiling them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada generate --seed 1 --count 100 --out programs")]
pub struct Arguments {
    /// The toolkit whose architectures and features to use: a version, or the path of an nvcc
    #[arg(long, value_name = "T")]
    toolkit: Option<String>,
    /// Architectures to write for [default: all that the toolkit lists]
    #[arg(long, value_delimiter = ',')]
    arch: Vec<Arch>,
    /// The same seed gives the same programs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many programs
    #[arg(long, value_name = "N", default_value_t = 1)]
    count: u64,
    /// A folder for the .cu files [default: standard output]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Whole programs with one right answer, which also build as plain C++ and print their checksums
    #[arg(long)]
    defined: bool,
    /// With --defined: also use rules that have a meaning only on a GPU
    #[arg(long, requires = "defined")]
    gpu: bool,
    /// A folder of .rules files to add to the grammar
    #[arg(long, value_name = "DIR")]
    grammar: Vec<PathBuf>,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let (grammar, toolkit) = (Grammar::load(&self.grammar)?, toolkit::find(self.toolkit.as_deref())?);
        for arch in &self.arch {
            ensure!(toolkit.supports(*arch), "CUDA {} does not know {arch}", toolkit.version);
        }
        let target = match (self.defined, self.gpu) {
            (true, true) => Target::DefinedOnGpu,
            (true, false) => Target::Defined,
            _ => Target::Cuda,
        };
        let architectures = if self.arch.is_empty() { toolkit.targets()? } else { self.arch };
        let sampler = Sampler {
            grammar: &grammar,
            target,
            toolkit: toolkit.version,
            architectures,
            ptx_version: String::new(),
            seed: self.seed,
        };
        let mut folder = self.out.as_deref().map(LooseFiles::open).transpose()?;
        for index in 0..self.count {
            let (setup, program) = sampler.program(index)?;
            let source = &program.case.sources[0];
            let text = if self.defined { Kernel::of(source).stand_alone() } else { source.text.clone() };
            let origin = format!(
                "// ciccada {}, seed {}, program {index}, for CUDA {}",
                env!("CARGO_PKG_VERSION"),
                self.seed,
                toolkit.version
            );
            let file = Source::new(
                format!("seed{}-{index:06}.cu", self.seed),
                format!("{origin}\n// flags: {}\n{text}", setup.options().join(" ")),
            );
            match &mut folder {
                Some(folder) => folder
                    .write(&file, Some(&format!(", seed {}, program {index}, for CUDA ", self.seed)))
                    .with_context(|| format!("stopped after {index} programs"))?,
                None => say!("{}", file.text),
            }
        }
        Ok(DONE)
    }
}
