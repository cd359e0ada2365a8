//! From a user's files and command to a case that is safe to compile.
//!
//! `submit` (gather.rs) and the page (pasted.rs) differ only in how they find the files that a command names. Both
//! then rewrite the command for the service (portable.rs), and the service checks the result (admission.rs).

mod admission;
mod archive;
mod gather;
mod pasted;
mod portable;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::archive::Archive;
pub(super) use self::archive::SOURCE_NAME;
use crate::nvcc::Case;
use crate::syntax::Source;
use crate::toolkit::BuildId;

pub(super) const MAX_UPLOAD_BYTES: usize = 64 << 20;
pub(super) const MAX_FILES: usize = 20_000;

/// The body of a submission.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Upload {
    pub files: Vec<Source>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    archives: Vec<Archive>,
    /// What follows `nvcc`, taken as it is.
    args: Vec<String>,
    /// In place of `args`: a line or a build log from the user's machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    /// The service's first if none.
    pub toolkit: Option<BuildId>,
    /// Another of the service's toolkits, to compare with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<BuildId>,
    /// What was changed or left out on the way, in sentences for the user.
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl Upload {
    /// With the notes.
    pub(super) fn into_case(mut self) -> Result<(Case, Vec<String>)> {
        let unpacked = archive::unpack(&std::mem::take(&mut self.archives))?;
        self.files.extend(unpacked);
        if let Some(text) = &self.command {
            anyhow::ensure!(self.args.is_empty(), "a submission has either `args` or `command`");
            self = pasted::read(text, self.files)?;
        }
        Ok((admission::admit(self.files, self.args)?, self.notes))
    }
}
