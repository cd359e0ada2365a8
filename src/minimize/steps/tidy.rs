//! Makes a reduced case read like code that a person would write, at the cost of a few tokens.

use anyhow::Result;

use crate::minimize::edit::Edit;
use crate::minimize::oddities::oddities;
use crate::minimize::{Answer, Reducer};
use crate::process::parallel_find;
use crate::syntax::{Language, Tree};

/// A case with more tokens is no reading matter either way.
const MOST_TOKENS: usize = 2_000;

impl Reducer<'_> {
    /// Each step leaves fewer oddities, so it ends. One that the failure needs stays.
    pub(in crate::minimize) fn tidy(&mut self) -> Result<()> {
        while self.is_cpp() && self.tokens() <= MOST_TOKENS {
            let found = oddities(&self.tree);
            let repaired = |repair: &&Edit| {
                let tree = Tree::new(repair.apply(&self.tree.tokens), Language::Cpp);
                let is_better = oddities(&tree).len() < found.len();
                Ok((is_better && self.tester.test(&tree.tokens, "tidying")? == Answer::Interesting)
                    .then_some(tree.tokens))
            };
            let repairs: Vec<&Edit> = found.iter().flat_map(|oddity| &oddity.repairs).collect();
            let Some(tokens) = parallel_find(self.jobs, &repairs, repaired)? else { break };
            self.commit(tokens);
        }
        Ok(())
    }
}
