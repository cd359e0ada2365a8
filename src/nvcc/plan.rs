//! The commands that nvcc would run, learned from `--dryrun` because they differ between releases.

use std::path::Path;

use anyhow::{Context, Result};

use crate::process::Process;
use crate::verdict::Stage;

#[derive(Debug, Default)]
pub struct Plan {
    pub env: Vec<(String, String)>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub argv: Vec<String>,
    /// `None` for preprocessing.
    pub stage: Option<Stage>,
}

impl Plan {
    pub fn parse(dryrun: &str) -> Result<Self> {
        let mut plan = Self::default();
        for line in dryrun.lines().filter_map(|line| line.strip_prefix("#$ ")) {
            let is_variable = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if let Some((name, value)) = line.split_once('=').filter(|(name, _)| is_variable(name)) {
                plan.env.push((name.into(), value.into()));
            } else if !line.starts_with("rm ") && !line.starts_with("--") {
                let mut argv = shlex::split(line)
                    .filter(|argv| !argv.is_empty())
                    .with_context(|| format!("cannot read this line of nvcc's plan: {line}"))?;
                argv[0] = plan.locate(&argv[0]);
                let tool = argv[0].rsplit('/').next().unwrap_or_default();
                let stage =
                    (!argv.iter().any(|word| word == "-E")).then(|| Stage::of_tool(tool).unwrap_or(Stage::Host));
                plan.steps.push(Step { argv, stage });
            }
        }
        Ok(plan)
    }

    fn variable(&self, wanted: &str) -> Option<&str> {
        self.env.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    fn locate(&self, program: &str) -> String {
        let expanded = program
            .strip_prefix('$')
            .and_then(|rest| rest.split_once('/'))
            .and_then(|(name, rest)| Some(format!("{}/{rest}", self.variable(name)?)));
        let on_path =
            || Some(which::which_in(program, self.variable("PATH"), "/").ok()?.to_string_lossy().into_owned());
        expanded.or_else(on_path).unwrap_or_else(|| program.into())
    }

    pub(super) fn process(&self, argv: Vec<String>, folder: &Path) -> Process {
        Process { env: self.env.clone(), ..Process::new(argv, folder) }
    }

    /// The step that preprocesses `source` for `stage`: the device side for device stages, else the host side.
    pub(super) fn preprocessing(&self, source: &str, stage: Stage) -> Option<&Step> {
        let steps =
            || self.steps.iter().filter(|step| step.stage.is_none() && step.argv.iter().any(|word| word == source));
        let wants_device =
            matches!(stage, Stage::Cicc | Stage::Ptxas | Stage::Tileiras | Stage::Fatbinary | Stage::Nvlink);
        steps()
            .rfind(|step| step.argv.iter().any(|word| word.starts_with("-D__CUDA_ARCH__=")) == wants_device)
            .or_else(|| steps().next())
    }

    /// A command of the host compiler, with the options of its language.
    pub(super) fn host_compiler(&self) -> Option<&[String]> {
        self.steps
            .iter()
            .find(|step| step.stage.is_none_or(|stage| stage == Stage::Host))
            .map(|step| step.argv.as_slice())
    }
}

impl Step {
    pub(super) fn output(&self) -> Option<&str> {
        self.argv.iter().skip_while(|word| *word != "-o").nth(1).map(String::as_str)
    }

    /// The one file that the tool reads first, for those that can be forked before they do.
    pub(super) fn input(&self) -> Option<&str> {
        let ending = match self.stage? {
            Stage::Cudafe | Stage::Cicc => ".ii",
            Stage::Ptxas => ".ptx",
            _ => return None,
        };
        self.argv.iter().map(String::as_str).find(|word| word.ends_with(ending))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn assignments_are_expanded_and_stages_named() {
        let plan = Plan::parse("#$ CICC_PATH=/my tools\n#$ gcc -E -DA=1 \"a b.cu\" -o a.ii\n#$ \"$CICC_PATH/cicc\" a.ii -o a.ptx\n#$ rm a.ii\nnvcc warning : x").unwrap();
        assert_eq!(plan.steps.iter().map(|step| step.stage).collect::<Vec<_>>(), [None, Some(Stage::Cicc)]);
        assert_eq!(plan.steps[1].argv[0], "/my tools/cicc");
        assert_eq!(plan.steps[1].input(), Some("a.ii"));
    }
}
