//! nvcc's command line as a list of options and inputs.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::toolkit::Arch;

/// The options that take a value, by short and long name, as `nvcc --help` lists them.
const VALUED: &[(&str, &str)] = &[
    ("-o", "output-file"),
    ("-include", "pre-include"),
    ("-l", "library"),
    ("-D", "define-macro"),
    ("-U", "undefine-macro"),
    ("-I", "include-path"),
    ("-isystem", "system-include"),
    ("-L", "library-path"),
    ("-odir", "output-directory"),
    ("-ccbin", "compiler-bindir"),
    ("-arbin", "archiver-binary"),
    ("-cudart", "cudart"),
    ("-cudadevrt", "cudadevrt"),
    ("-ldir", "libdevice-directory"),
    ("-target-dir", "target-directory"),
    ("-MF", "dependency-output"),
    ("-MT", "dependency-target-name"),
    ("-opt-info", "optimization-info"),
    ("-O", "optimize"),
    ("-Ofc", "Ofast-compile"),
    ("-dopt", "dopt"),
    ("-ftemplate-backtrace-limit", "ftemplate-backtrace-limit"),
    ("-ftemplate-depth", "ftemplate-depth"),
    ("-x", "x"),
    ("-std", "std"),
    ("-m", "machine"),
    ("-Xcompiler", "compiler-options"),
    ("-Xlinker", "linker-options"),
    ("-Xarchive", "archive-options"),
    ("-Xptxas", "ptxas-options"),
    ("-Xnvlink", "nvlink-options"),
    ("-Xcicc", "cicc-options"),
    ("-Xcudafe", "cudafe-options"),
    ("-Xfatbin", "fatbin-options"),
    ("-t", "threads"),
    ("-split-compile", "split-compile"),
    ("-fdevice-time-trace", "fdevice-time-trace"),
    ("-keep-dir", "keep-dir"),
    ("-time", "time"),
    ("-run-args", "run-args"),
    ("-arch", "gpu-architecture"),
    ("-code", "gpu-code"),
    ("-gencode", "generate-code"),
    ("-rdc", "relocatable-device-code"),
    ("-e", "entries"),
    ("-maxrregcount", "maxrregcount"),
    ("-ftz", "ftz"),
    ("-prec-div", "prec-div"),
    ("-prec-sqrt", "prec-sqrt"),
    ("-fmad", "fmad"),
    ("-default-stream", "default-stream"),
    ("-Werror", "Werror"),
    ("-diag-error", "diag-error"),
    ("-diag-suppress", "diag-suppress"),
    ("-diag-warn", "diag-warn"),
    ("-static-global-template-stub", "static-global-template-stub"),
    ("-compress-mode", "compress-mode"),
    ("-jtd", "jump-table-density"),
    ("-brief-diag", "brief-diagnostics"),
    ("-hls", "host-linker-script"),
    ("-Xtileiras", "tileiras-options"),
    ("-Xnvprune", "nvprune-options"),
    ("-idp", "input-drive-prefix"),
    ("-ddp", "dependency-drive-prefix"),
    ("-dp", "drive-prefix"),
    ("-split-compile-extended", "split-compile-extended"),
    ("-device-entity-has-hidden-visibility", "device-entity-has-hidden-visibility"),
    ("-device-stack-protector", "device-stack-protector"),
    ("-frandom-seed", "frandom-seed"),
    ("-fmax-errors", "fmax-errors"),
    ("-stdlib", "stdlib"),
    ("-fdevice-sanitize", "fdevice-sanitize"),
    ("-fdevice-time-trace-granularity", "fdevice-time-trace-granularity"),
    ("-apply-controls", "apply-controls"),
    ("-tile-preview", "tile-preview"),
    ("-optf", "options-file"),
];
/// Switches whose long name is not their short one with another dash.
const SWITCHES: &[(&str, &str)] = &[
    ("-c", "compile"),
    ("-dc", "device-c"),
    ("-dw", "device-w"),
    ("-dlink", "device-link"),
    ("-E", "preprocess"),
    ("-M", "generate-dependencies"),
    ("-MM", "generate-nonsystem-dependencies"),
    ("-MD", "generate-dependencies-with-compile"),
    ("-MMD", "generate-nonsystem-dependencies-with-compile"),
    ("-MP", "generate-dependency-targets"),
    ("-objtemp", "objdir-as-tempdir"),
    ("-g", "debug"),
    ("-G", "device-debug"),
    ("-lineinfo", "generate-line-info"),
    ("-dlto", "dlink-time-opt"),
    ("-v", "verbose"),
    ("-clean", "clean-targets"),
    ("-w", "disable-warnings"),
    ("-res-usage", "resource-usage"),
    ("-ewp", "extensible-whole-program"),
    ("-noeh", "no-exceptions"),
    ("-pg", "profile"),
    ("-nohdinitlist", "no-host-device-initializer-list"),
    ("-nohdmoveforward", "no-host-device-move-forward"),
    ("-noprof", "dont-use-profile"),
    ("-v2", "verbose2"),
    ("-nodlink", "no-device-link"),
    ("-src-in-ptx", "source-in-ptx"),
    ("-astoolspatch", "compile-as-tools-patch"),
    ("-code-ls", "list-gpu-code"),
    ("-arch-ls", "list-gpu-arch"),
    ("-err-no", "display-error-number"),
    ("-no-err-no", "no-display-error-number"),
    ("-aug-hls", "augment-host-linker-script"),
    ("-r", "relocatable-link"),
    ("-reloc-ptx", "relocatable-ptx"),
    ("-safety-compat", "safety-compatibility"),
    ("-h", "help"),
    ("-V", "version"),
];
/// Further spellings, each with the option's short name.
const ALIASES: [(&str, &str); 5] = [
    ("-lto", "-dlto"),
    ("--lto", "-dlto"),
    ("--m64", "-m64"),
    ("-expt-extended-lambda", "-extended-lambda"),
    ("--expt-extended-lambda", "-extended-lambda"),
];
/// Their value may follow the name directly, as in `-Iinclude`.
const JOINED: [&str; 8] = ["-I", "-D", "-U", "-L", "-l", "-O", "-m", "-t"];
/// They say where nvcc stops. Without one it links.
const MODES: [&str; 15] = [
    "-tilebc",
    "-tilecubin",
    "-tilefatbin",
    "-c",
    "-dc",
    "-dw",
    "-ptx",
    "-cubin",
    "-fatbin",
    "-cuda",
    "-dlink",
    "-lib",
    "-optix-ir",
    "-ltoir",
    "-E",
];
const TARGETS: [&str; 3] = ["-arch", "-code", "-gencode"];

/// An option with its value, or an input file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    /// The option's short name; empty for an input.
    pub name: String,
    pub value: String,
    /// As the user spelled it.
    pub words: Vec<String>,
}

impl Argument {
    pub fn input(path: &str) -> Self {
        Self { name: String::new(), value: path.into(), words: vec![path.into()] }
    }

    pub fn option(name: &str, value: &str) -> Self {
        Self { name: name.into(), value: value.into(), words: vec![name.into(), value.into()] }
    }

    pub fn is_input(&self) -> bool {
        self.name.is_empty()
    }

    /// An input that is text to compile, not an object file or library.
    pub fn is_source(&self) -> bool {
        let is_binary = |extension: &str| ["o", "obj", "a", "so", "lib", "cubin", "fatbin"].contains(&extension);
        let extension = Path::new(&self.value).extension().and_then(|extension| extension.to_str());
        self.is_input() && !extension.is_some_and(is_binary) && !self.value.contains(".so.")
    }

    pub fn is_mode(&self) -> bool {
        MODES.contains(&self.name.as_str())
    }

    pub fn is_target(&self) -> bool {
        TARGETS.contains(&self.name.as_str())
    }

    /// The entries of a value that nvcc reads as a list.
    pub fn list(&self) -> impl Iterator<Item = &str> {
        self.value.split([',', ' ']).map(|entry| entry.trim_matches('"')).filter(|entry| !entry.is_empty())
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.words.join(" "))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Arguments(pub Vec<Argument>);

impl Arguments {
    pub fn parse(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut words = words.into_iter().map(Into::into);
        let mut arguments = Vec::new();
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                arguments.push(Argument::input(&word));
                continue;
            }
            let (name, value) = split_option(&word);
            let takes_next = value.is_none() && VALUED.iter().any(|(short, _)| *short == name);
            let next = takes_next.then(|| words.next()).flatten();
            let value = value.map(String::from).or(next.clone()).unwrap_or_default();
            arguments.push(Argument { name, value, words: [word].into_iter().chain(next).collect() });
        }
        Self(arguments)
    }

    pub fn words(&self) -> Vec<String> {
        self.0.iter().flat_map(|argument| argument.words.clone()).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|argument| argument.name == name).map(|argument| argument.value.as_str())
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|argument| argument.is_source()).map(|argument| argument.value.as_str())
    }

    pub fn without(&self, unwanted: impl Fn(&Argument) -> bool) -> Self {
        Self(self.0.iter().filter(|argument| !unwanted(argument)).cloned().collect())
    }

    pub fn without_options(&self, names: &[&str]) -> Self {
        self.without(|argument| names.contains(&argument.name.as_str()))
    }

    /// With more options, placed before the first input.
    pub fn with(&self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut arguments = self.0.clone();
        let first_input = arguments.iter().position(Argument::is_input).unwrap_or(arguments.len());
        arguments.splice(first_input..first_input, Self::parse(words).0);
        Self(arguments)
    }

    /// With the host compiler that `NVCC_CCBIN` names, unless an option names one. Older releases do not read the variable.
    pub(super) fn with_default_host(&self, variable: Option<&str>) -> Self {
        self.with(variable.filter(|host| !host.is_empty() && !self.has("-ccbin")).map(|host| format!("-ccbin={host}")))
    }

    /// The same compile, stopping elsewhere.
    pub fn with_mode(&self, mode: &str) -> Self {
        let kept = self.without(|argument| argument.is_mode() || ["-o", "-shared"].contains(&argument.name.as_str()));
        let mut arguments = if self.has("-dc") { kept.with(["-rdc=true"]) } else { kept };
        arguments.0.splice(0..0, Self::parse([mode]).0);
        arguments
    }

    pub fn with_arch(&self, arch: Arch) -> Self {
        self.without(Argument::is_target).with([arch.option()])
    }

    /// Only for this GPU, from the PTX that these arguments make for it, which may be of an older architecture.
    pub fn narrowed_to(&self, arch: Arch) -> Self {
        let gencodes = self.0.iter().filter(|argument| argument.name == "-gencode");
        let pairs = gencodes.filter_map(|argument| argument.value.split_once("code="));
        let mut pairs = pairs.chain(self.value("-arch").zip(self.value("-code")));
        let source = pairs.find(|(_, codes)| words_in(codes).any(|code| code == arch.to_string()));
        match source
            .and_then(|(source, _)| words_in(source).find(|word| word.parse().is_ok_and(|own: Arch| own != arch)))
        {
            Some(older) => self.without(Argument::is_target).with([format!("-gencode=arch={older},code={arch}")]),
            None => self.with_arch(arch),
        }
    }

    /// The architectures named, in order; none if that is left to nvcc.
    pub fn architectures(&self) -> Vec<Arch> {
        let targets = self.0.iter().filter(|argument| argument.is_target());
        let named = targets.flat_map(|argument| words_in(&argument.value));
        itertools::Itertools::unique(named.filter_map(|name| name.parse().ok())).collect()
    }
}

fn words_in(target: &str) -> impl Iterator<Item = &str> {
    target.split([',', '=', '[', ']', '"', '\\'])
}

/// nvcc takes a short name after exactly one dash, and a long name after exactly two. Any other spelling
/// is an unknown option to it, which it may pass to the host compiler, so it must not get a known name here.
fn split_option(word: &str) -> (String, Option<&str>) {
    let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    if let Some((_, short)) = ALIASES.iter().find(|(alias, _)| *alias == name) {
        return split_option(short);
    }
    let long_name = name.strip_prefix("--");
    let known = || VALUED.iter().chain(SWITCHES);
    if let Some((short, _)) = known().find(|(short, long)| *short == name || Some(*long) == long_name) {
        return ((*short).into(), value);
    }
    if long_name.is_some() {
        // The long name of every other switch is its short one with another dash.
        let is_short_name = known().any(|(short, _)| *short == &name[1..]);
        return (if is_short_name || name.starts_with("---") { name } else { &name[1..] }.into(), value);
    }
    let is_own_word = ["-lib", "-link", "-ltoir"].contains(&name);
    // `-march=native` and `-tile-only` are no `-m` and `-t`.
    let takes =
        |short: &str, rest: &str| !matches!(short, "-m" | "-t") || rest.starts_with(|c: char| c.is_ascii_digit());
    let joined =
        JOINED.iter().find_map(|short| Some((*short, word.strip_prefix(short).filter(|rest| takes(short, rest))?)));
    match joined.filter(|_| !is_own_word) {
        Some((short, rest)) => (short.into(), Some(rest)),
        None => (name.into(), value),
    }
}

impl From<Vec<String>> for Arguments {
    fn from(words: Vec<String>) -> Self {
        Self::parse(words)
    }
}

impl From<Arguments> for Vec<String> {
    fn from(arguments: Arguments) -> Self {
        arguments.words()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_option_has_one_name() {
        let line = "-DA=1 --define-macro B -Iinc -isystem=/s --generate-code=arch=compute_80,code=[sm_80] -lineinfo -lm -x cu --device-debug a.cpp b.o";
        let arguments = Arguments::parse(line.split(' '));
        let named: Vec<_> = arguments.0.iter().map(|argument| argument.name.as_str()).collect();
        assert_eq!(named, ["-D", "-D", "-I", "-isystem", "-gencode", "-lineinfo", "-l", "-x", "-G", "", ""]);
        assert_eq!(arguments.0[0].value, "A=1");
        assert_eq!(arguments.sources().collect::<Vec<_>>(), ["a.cpp"]);
        assert_eq!(arguments.architectures(), ["sm_80".parse().unwrap()]);
        assert_eq!(arguments.words().join(" "), line);
    }

    #[test]
    fn a_spelling_that_nvcc_does_not_know_gets_no_known_name() {
        for word in [
            "-device-c",
            "-compile",
            "--c",
            "--dc",
            "---compile",
            "---cubin",
            "--arch=sm_80",
            "-output-file=a",
            "-isystem/a",
            "--pg",
            "-profile",
        ] {
            let argument = &Arguments::parse([word]).0[0];
            assert_eq!(Some(argument.name.as_str()), word.split('=').next());
        }
    }

    #[test]
    fn narrowing_keeps_the_architecture_of_the_ptx() {
        for (line, narrowed) in [
            ("-gencode arch=compute_75,code=[sm_80,sm_90]", "-gencode=arch=compute_75,code=sm_90"),
            ("-arch=compute_80 -code=sm_86,sm_90", "-gencode=arch=compute_80,code=sm_90"),
            ("-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90", "-arch=sm_90"),
        ] {
            assert_eq!(Arguments::parse(line.split(' ')).narrowed_to("90".parse().unwrap()).words(), [narrowed]);
        }
    }
}
