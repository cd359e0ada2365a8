//! Gathers from a run's folder what its verdict needs.

use std::borrow::Borrow;
use std::path::Path;

use anyhow::{Result, bail};

use super::outputs::file_name;
use super::{Arguments, Plan, Recipe, host, program, read_text};
use crate::process::{Death, DiskFull, Outcome, Runner, Workspace, check_room, intermediates};
use crate::verdict::{Compiled, Evidence, Rejection, Verdict, classify};

/// The verdict on one run of nvcc or of one of its tools, made from `arguments` in `folder`.
pub(super) fn judge<P: Borrow<Plan>>(
    runner: &Runner,
    outcome: Outcome,
    folder: &Path,
    arguments: &Arguments,
    plan: &dyn Fn() -> Result<P>,
) -> Result<Compiled> {
    if outcome.status != 0 && check_room(folder).is_err() {
        bail!(DiskFull::of_scratch());
    }
    let verdict = classify(&outcome, &Files { runner, folder, arguments, plan })?;
    let rejection = Rejection::of(&outcome).filter(|_| verdict == Verdict::Rejected);
    Ok(Compiled { verdict, rejection, output: outcome.output, cpu: outcome.cpu, ..Compiled::default() })
}

/// Collects the cubin or PTX, and runs the program if the recipe says so.
pub(super) fn finish(
    runner: &Runner,
    mut compiled: Compiled,
    recipe: &Recipe,
    workspace: &Workspace,
) -> Result<Compiled> {
    if compiled.verdict == Verdict::Pass && recipe.steps.iter().any(|step| step.has("-cubin")) {
        compiled.cubin =
            compiled.cubin.take().or_else(|| std::fs::read(intermediates(workspace.path(), ".cubin").first()?).ok());
    }
    if compiled.ptx.is_none() && recipe.steps.iter().any(|step| step.has("-ptx")) {
        compiled.ptx = intermediates(workspace.path(), ".ptx").first().and_then(|path| read_text(path).ok());
    }
    if let Some(argv) = recipe.run.as_ref().filter(|_| compiled.verdict == Verdict::Pass) {
        compiled.then(program::run(runner, argv, &recipe.inputs, workspace)?.0);
    }
    Ok(compiled)
}

struct Files<'a, P> {
    runner: &'a Runner,
    folder: &'a Path,
    arguments: &'a Arguments,
    plan: &'a dyn Fn() -> Result<P>,
}

impl<P: Borrow<Plan>> Evidence for Files<'_, P> {
    fn generated_ptx(&self, ptxas: &Death) -> Option<String> {
        let input = ptxas
            .argv
            .iter()
            .find(|word| word.ends_with(".ptx") && !self.arguments.sources().any(|source| source == *word))?;
        read_text(intermediates(self.folder, file_name(input)).first()?).ok()
    }

    fn host_compiler_alone(&self) -> Result<Option<String>> {
        let (plan, originals) = ((self.plan)()?, intermediates(self.folder, ".cpp4.ii"));
        let (Some(compiler), Some(original)) = (plan.borrow().host_compiler(), originals.first()) else {
            return Ok(None);
        };
        host::check(self.runner, compiler, &read_text(original)?, self.folder, host::HostCheck::Errors).map(Some)
    }
}
