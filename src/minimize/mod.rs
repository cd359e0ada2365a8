//! Shrinks sources for as long as an oracle finds them interesting.

mod edit;
pub mod flags;
mod gather;
mod knowledge;
mod oddities;
mod oracle;
mod oracles;
mod passes;
mod reducer;
mod search;
mod steps;
mod tester;
mod values;
mod weights;

use anyhow::Result;

pub use edit::Edit;
pub use gather::{gather, gather_as_written, gather_with_own_headers, without_implicit_headers};
pub use oracle::{Answer, Oracle};
pub use oracles::{CompilerOracle, DeviceRules, HostWitness, Release, ScriptOracle, Witnesses};
pub use passes::neighbours;
pub use reducer::{NotInteresting, Observer, Progress, Reducer, Silent, resuming, sources_of, tokens_of};

/// Below this, single edits are as quick as anything cleverer.
const SMALL: usize = 150;

impl Reducer<'_> {
    /// Large steps first, then the search. Whatever the result, the best case so far is kept.
    pub fn run(&mut self) -> Result<()> {
        self.take_large_steps()?;
        self.search_to_end()?;
        self.anonymize()
    }

    pub fn take_large_steps(&mut self) -> Result<()> {
        if self.is_cpp() {
            self.sever_libraries()?;
            // Slicing a library takes a dozen slow tests, and a fresh start may leave nearly all of it behind.
            if !self.enter_device_code()? {
                self.slice()?;
                self.check_interesting()?;
                if self.tokens() > SMALL {
                    self.enter_likely()?;
                }
            }
        }
        self.check_interesting()
    }

    /// For a case that people will read, and whose oracle keeps it a valid program.
    pub fn finish(&mut self) -> Result<()> {
        self.search_to_end()?;
        self.tidy()?;
        self.anonymize()
    }

    fn search_to_end(&mut self) -> Result<()> {
        self.search_down_to(0)?;
        while self.is_cpp() && self.escape()? {}
        Ok(())
    }
}
