//! Tries an entry's case with a toolkit's real nvcc.

use anyhow::{Result, ensure};

use super::KnownBug;
use crate::execute::WRONG_VALUE;
use crate::nvcc::Driver;
use crate::process::Runner;
use crate::toolkit::Arch;
use crate::triage::Validity;
use crate::verdict::{Kind, Stage, Verdict};

/// The cases are a few lines that compile in under a second, so this share of the limits shows a hang or a blow-up.
const SHARE_OF_LIMITS: f64 = 0.25;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// The entry's stage fails, with whichever message: older releases word the same check in other ways.
    Fails,
    /// With the reason. It says nothing of whether the toolkit has the bug.
    Untried(String),
    Works,
}

impl Status {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Fails => "present",
            Self::Untried(_) => "untried",
            Self::Works => "absent",
        }
    }
}

impl KnownBug {
    pub(super) fn runner(&self, usual: &Runner) -> Runner {
        usual.with_limits(if self.kind.is_exhaustion() { usual.limits.scaled(SHARE_OF_LIMITS) } else { usual.limits })
    }

    /// `gpu` is the architecture of this machine's.
    pub fn try_with(&self, driver: Driver, gpu: Option<Arch>) -> Result<Status> {
        let architectures = self.arguments().architectures();
        if let Some(unknown) = architectures.iter().find(|arch| !driver.toolkit.supports(**arch)) {
            return Ok(Status::Untried(format!("the toolkit lacks {unknown}")));
        }
        // On another GPU the driver would compile the kernel anew, in place of this toolkit's ptxas.
        if let Some(needed) = architectures.first().filter(|arch| self.is_run() && Some(**arch) != gpu) {
            return Ok(Status::Untried(format!("it needs a GPU of {needed}")));
        }
        let compiled = Driver { runner: &self.runner(driver.runner), ..driver }.compile(&self.case())?;
        let is_in_front_end = compiled.rejection.is_some_and(|found| found.stage <= Stage::Cicc);
        Ok(match compiled.verdict {
            _ if self.is_run() && compiled.output.contains(WRONG_VALUE) => Status::Fails,
            Verdict::Pass => Status::Works,
            Verdict::Finding(failure) if failure.stage == self.stage && !self.is_run() => Status::Fails,
            Verdict::Finding(failure) => Status::Untried(format!("{} fails on the case first", failure.stage)),
            Verdict::Rejected if self.kind == Kind::RejectsValid && is_in_front_end => Status::Fails,
            Verdict::Rejected if self.input == Validity::Invalid => Status::Works,
            Verdict::Rejected => Status::Untried("the toolkit rejects the case".into()),
        })
    }

    /// Takes the result of a try into the lists of releases. A workaround must hold on the newest one that fails.
    pub fn record(&mut self, driver: Driver, gpu: Option<Arch>) -> Result<Status> {
        let (version, status) = (driver.toolkit.version, self.try_with(driver, gpu)?);
        let (own, other) = match status {
            Status::Fails => (&mut self.fails_on, &mut self.works_on),
            Status::Works => (&mut self.works_on, &mut self.fails_on),
            Status::Untried(_) => return Ok(status),
        };
        other.retain(|listed| *listed != version);
        if let Err(place) = own.binary_search(&version) {
            own.insert(place, version);
        }
        if let Some(edited) = self.worked_around().filter(|_| self.fails_on.last() == Some(&version)) {
            let must_compile = Self { input: Validity::Valid, ..edited };
            ensure!(
                must_compile.try_with(driver, gpu)? == Status::Works,
                "the workaround of {} does not work with CUDA {version}",
                self.name
            );
        }
        Ok(status)
    }
}
