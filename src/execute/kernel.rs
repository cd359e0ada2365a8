//! A kernel with one right answer, and the programs that are made of it.

use itertools::Itertools;
use regex::Captures;
use serde::{Deserialize, Serialize};

use super::{KERNEL, Launch, MOST_INPUTS, MOST_THREADS, OUTPUTS, Outputs};
use crate::syntax::{Language, Source};

/// The start of what a reproducer prints if the bug shows.
pub const WRONG_VALUE: &str = "wrong value";

const HOST_PRELUDE: &str = include_str!("host.h");
const CUDA_HEAD: &str = r#"extern "C" __global__ void checked(const unsigned long *in, unsigned long *out) {"#;
const PTX_HEAD: &str = ".visible .entry checked(.param .u64 in, .param .u64 out) {";
const ASSEMBLY: [&str; 2] = ["\n  asm volatile(\"{\\n\"\n", "    \"}\" :: \"l\"(in), \"l\"(out) : \"memory\");\n}\n"];

macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("a valid pattern"));
        &*PATTERN
    }};
}
pub(crate) use pattern;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// CUDA C++, or PTX without the directives at the top of a module.
    pub language: Language,
    pub text: String,
    pub launch: Launch,
}

/// What a reproducer checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expectation {
    Word { index: usize, value: u64 },
    NoFault,
}

impl Expectation {
    /// `None` stands for a fault.
    pub fn is_met_by(self, outputs: Option<&Outputs>) -> bool {
        match self {
            Self::Word { index, value } => outputs.is_some_and(|outputs| outputs.word(index) == value),
            Self::NoFault => outputs.is_some(),
        }
    }
}

/// The name of each of `count` kernels in one module.
pub fn kernel_names(count: usize) -> Vec<String> {
    if count == 1 { vec![KERNEL.into()] } else { (0..count).map(|index| format!("{KERNEL}{index}")).collect() }
}

/// Kernels of one language as one text, since starting a compiler costs more than most of them do.
pub fn joined(kernels: &[&Kernel]) -> String {
    if let [only] = kernels { only.text.clone() } else { set_apart(kernels) }
}

fn set_apart(kernels: &[&Kernel]) -> String {
    let include = pattern!(r"(?m)^#include .*\n");
    let includes = kernels.iter().flat_map(|kernel| include.find_iter(&kernel.text)).map(|line| line.as_str());
    let each = kernels.iter().zip(kernel_names(kernels.len())).map(|(kernel, name)| {
        let text = pattern!(r"\bchecked\b").replace_all(&include.replace_all(&kernel.text, ""), &name).into_owned();
        if kernel.language == Language::Ptx { text } else { format!("namespace of_{name} {{\n{text}}}\n") }
    });
    includes.unique().join("") + &each.collect::<String>()
}

/// Plain C++ that prints a word of the outputs for each thread, kernel after kernel.
pub fn host_program(kernels: &[&Kernel]) -> String {
    let calls = kernels.iter().zip(kernel_names(kernels.len())).map(|(kernel, name)| {
        let (threads, buffers) = (kernel.launch.threads, kernel.buffers());
        format!(
            "  {{\n    {buffers}\n    block::run([](unsigned long *in, unsigned long *out) {{ of_{name}::{name}(in, out); }}, \
             {threads}, in, out);\n    {}\n  }}\n",
            printing(threads)
        )
    });
    format!("{HOST_PRELUDE}{}int main() {{\n{}}}\n", set_apart(kernels), calls.collect::<String>())
}

fn printing(threads: usize) -> String {
    format!(r#"for (int t = 0; t < {threads}; t++) printf("%016lx\n", out[t]);"#)
}

impl Kernel {
    /// Of a generated program.
    pub fn of(source: &Source) -> Self {
        let text = match source.language() {
            Language::Ptx => pattern!(r"(?m)^\s*\.(version|target|address_size) .*\n").replace_all(&source.text, ""),
            _ => pattern!(r"void checked\(const [\w ]+\*(\w+), [\w ]+\*(\w+)\)")
                .replace(&source.text, "void checked(const unsigned long *$1, unsigned long *$2)"),
        };
        Self { language: source.language(), text: text.into_owned(), launch: Launch::default() }
    }

    /// Whether it still has the form that the programs made of it rely on.
    pub fn is_well_formed(&self) -> bool {
        match self.language {
            Language::Ptx => self.instructions().is_some_and(|body| !pattern!(r"\b(in|out)\b").is_match(&body)),
            _ => pattern!(
                r#"extern "C" __global__ void checked\((const )?unsigned long ?\* ?\w*, unsigned long ?\* ?\w+\)"#
            )
            .is_match(&self.text),
        }
    }

    /// The body of a PTX kernel as inline assembly has it.
    fn instructions(&self) -> Option<String> {
        let whole = pattern!(
            r"(?s)^\s*\.visible \.entry checked\(\s*\.param \.u64 in,\s*\.param \.u64 out\s*\)\s*\{(.*)\}\s*$"
        );
        let body = pattern!(" +([,;])").replace_all(&whole.captures(&self.text)?[1], "$1").replace('%', "%%");
        let load = |found: &Captures| format!("mov.u64 {}, %{};", &found[1], usize::from(&found[2] == "out"));
        Some(pattern!(r"ld\.param\.u64 (\w+), ?\[(in|out)\];").replace_all(&body, load).into_owned())
    }

    /// As CUDA C++.
    pub fn cuda(&self) -> String {
        let Some(body) = self.instructions().filter(|_| self.language == Language::Ptx) else {
            return self.text.clone();
        };
        let lines = body.lines().map(str::trim).filter(|line| !line.is_empty());
        format!(
            "{CUDA_HEAD}{}{}{}",
            ASSEMBLY[0],
            lines.map(|line| format!("    \"{line}\\n\"\n")).join(""),
            ASSEMBLY[1]
        )
    }

    fn from_cuda(text: &str, launch: Launch) -> Self {
        let quoted =
            text.strip_prefix(CUDA_HEAD).and_then(|rest| rest.strip_prefix(ASSEMBLY[0])?.strip_suffix(ASSEMBLY[1]));
        let Some(quoted) = quoted else { return Self { language: Language::Cpp, text: text.into(), launch } };
        let body = pattern!(r#"(?m)^ *"(.*)\\n"$"#).replace_all(quoted, "$1");
        let load = |found: &Captures| {
            format!("ld.param.u64 {}, [{}];", &found[1], if &found[2] == "0" { "in" } else { "out" })
        };
        let body = pattern!(r"mov\.u64 (\w+), %([01]);").replace_all(&body, load).replace("%%", "%");
        Self { language: Language::Ptx, text: format!("{PTX_HEAD}\n{body}}}\n"), launch }
    }

    fn buffers(&self) -> String {
        let inputs = &self.launch.inputs;
        let listed = &inputs[..inputs.iter().rposition(|input| *input != 0).map_or(0, |last| last + 1)];
        let rows = listed.chunks(4).map(|row| row.iter().map(|value| format!("{value:#x}")).join(", "));
        format!("unsigned long in[{}] = {{{}}}, out[{OUTPUTS}] = {{}};", inputs.len(), rows.format(",\n    "))
    }

    /// A whole program that prints each thread's word, for nvcc and for a plain C++ compiler alike.
    pub fn stand_alone(&self) -> String {
        let (kernel, buffers, threads, printing) =
            (self.cuda(), self.buffers(), self.launch.threads, printing(self.launch.threads));
        format!(
            r#"#ifndef __CUDACC__
{HOST_PRELUDE}#define __managed__
#endif

{kernel}
#include <stdio.h>

__managed__ {buffers}

int main() {{
#ifdef __CUDACC__
  {KERNEL}<<<1, {threads}>>>(in, out);
  if (cudaGetLastError() || cudaDeviceSynchronize()) return 2;
#else
  block::run([](unsigned long *in, unsigned long *out) {{ {KERNEL}(in, out); }}, {threads}, in, out);
#endif
  {printing}
}}
"#
        )
    }

    /// A whole program. It exits with 1 if the expectation is not met, and with 2 if the kernel cannot be run.
    pub fn reproducer(&self, expectation: Expectation) -> String {
        let check = match expectation {
            Expectation::Word { index, value } => format!(
                "if (cudaGetLastError() || cudaDeviceSynchronize()) return 2;\n  \
                 return out[{index}] != {value:#x} && printf(\"{WRONG_VALUE}: expected {value:#x}, actual %#lx\\n\", out[{index}]);"
            ),
            Expectation::NoFault => format!(
                "if (cudaGetLastError()) return 2;\n  \
                 return cudaDeviceSynchronize() && printf(\"{WRONG_VALUE}: the kernel faults\\n\");"
            ),
        };
        let (kernel, buffers, threads) = (self.cuda(), self.buffers().replace(" = {};", ";"), self.launch.threads);
        format!(
            "{}\n\n#include <cstdio>\n__managed__ {buffers}\n\nint main() {{\n  {KERNEL}<<<1, {threads}>>>(in, out);\n  {check}\n}}\n",
            kernel.trim_end()
        )
    }

    /// The reverse of `reproducer`. `None` for any other text.
    pub fn from_reproducer(text: &str) -> Option<(Self, Expectation)> {
        let parts =
            pattern!(r"(?s)^(.*\n)\n#include <cstdio>\n.* in\[(\d+)\] = \{([^}]*)\}.*<<<1, (\d+)>>>").captures(text)?;
        let number = |digits: &str| u64::from_str_radix(digits.trim().strip_prefix("0x")?, 16).ok();
        let mut inputs = parts[3].split_terminator(',').map(number).collect::<Option<Vec<_>>>()?;
        inputs.resize(parts[2].parse().ok().filter(|count| (1..=MOST_INPUTS).contains(count))?, 0);
        let threads = parts[4].parse().ok().filter(|count| (1..=MOST_THREADS).contains(count))?;
        let expectation = match pattern!(r"return out\[(\d+)\] != (\w+) && printf").captures(text) {
            Some(check) => Expectation::Word { index: check[1].parse().ok()?, value: number(&check[2])? },
            None => Expectation::NoFault,
        };
        let kernel = Self::from_cuda(&parts[1], Launch { threads, inputs });
        (kernel.reproducer(expectation).trim_end() == text.trim_end()).then_some((kernel, expectation))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reproducer_gives_back_its_kernel() {
        let ptx = format!("{PTX_HEAD}\n.reg .b64 o;\nld.param.u64 o, [out];\nst.u32 [o], %tid.x;\n}}\n");
        let sources = [Source::new("a.ptx", ptx), Source::new("a.cu", format!("{CUDA_HEAD} *out = *in; }}\n"))];
        for (source, inputs) in sources.iter().zip([vec![0], vec![0, 7, 1, 2, u64::MAX, 0]]) {
            let kernel = Kernel { launch: Launch { threads: 2, inputs }, ..Kernel::of(source) };
            assert!(kernel.is_well_formed());
            for expectation in [Expectation::Word { index: 3, value: 0 }, Expectation::NoFault] {
                let text = kernel.reproducer(expectation);
                assert_eq!(Kernel::from_reproducer(&text), Some((kernel.clone(), expectation)));
                assert_eq!(Kernel::from_reproducer(&text.replace("return 2", "return 0")), None);
            }
        }
    }
}
