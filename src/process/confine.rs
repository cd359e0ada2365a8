//! What a compiler may touch while it reads an untrusted file, enforced by Landlock.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    make_bitflags, path_beneath_rules,
};

/// That of Linux 7.2. An older kernel enforces the rights that it knows.
const NEWEST_ABI: ABI = ABI::V10;
/// Compilers, their libraries and their headers. `/usr/local` and `/usr/share` hold a site's own files.
const SYSTEM: [&str; 11] = [
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/include",
    "/bin",
    "/lib",
    "/lib64",
    "/etc/ld.so.cache",
    "/dev/urandom",
    "/dev/zero",
];

pub struct Confinement {
    readable: Vec<PathBuf>,
}

impl Confinement {
    /// Allows the system's files and these to be read and run. Fails, saying why, on a system that cannot enforce it.
    pub fn new(readable: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let own = readable.into_iter().filter_map(|path| path.canonicalize().ok());
        let own = own.filter(|path| !Self::is_system(path)).sorted();
        // The rules are made for every process, and a folder's holds for all that is in it.
        let outermost =
            own.coalesce(|outer, next| if next.starts_with(&outer) { Ok(outer) } else { Err((outer, next)) });
        let confinement = Self { readable: SYSTEM.iter().map(PathBuf::from).chain(outermost).collect() };
        confinement.ruleset(Path::new("/dev/null"), Path::new("/dev/null"))?;
        Ok(confinement)
    }

    /// Whether every confined process may read it.
    pub fn is_system(path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| SYSTEM.iter().any(|folder| path.starts_with(folder)))
    }

    /// For a process that reads the job's files in `cwd`.
    pub(super) fn ruleset(&self, cwd: &Path, writable: &Path) -> Result<OwnedFd> {
        const UNAVAILABLE: &str =
            "this kernel offers no Landlock (it needs Linux 5.13 with `landlock` among its security modules)";
        let required = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(ABI::V1));
        // No rule grants a port or a scope, so all of those are denied wherever the kernel can do so.
        let ruleset = required
            .context(UNAVAILABLE)?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(NEWEST_ABI))?
            .handle_access(AccessNet::from_all(NEWEST_ABI))?
            .scope(Scope::from_all(NEWEST_ABI))?;
        // Nothing in the job's folders can be executed. Without links, devices and pipes, ciccada can trust
        // that a file there is an ordinary file of that folder.
        let reading = make_bitflags!(AccessFs::{ReadFile | ReadDir});
        let writing =
            make_bitflags!(AccessFs::{WriteFile | Truncate | MakeReg | MakeDir | RemoveFile | RemoveDir | Refer});
        let ruleset = ruleset
            .create()?
            .add_rules(path_beneath_rules(&self.readable, reading | AccessFs::Execute))?
            .add_rules(path_beneath_rules([cwd], reading))?
            .add_rules(path_beneath_rules([writable, Path::new("/dev/null")], reading | writing))?;
        Option::from(ruleset).context(UNAVAILABLE)
    }
}
