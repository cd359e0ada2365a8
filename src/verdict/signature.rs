//! What keeps two bugs apart and one bug together.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::{Failure, Kind, Stage};
use crate::process::{Frame, MAX_FRAMES};

/// Deeper frames tell how the faulty code was reached, which varies for one bug.
pub(super) const CRASH_FRAMES: usize = 3;
/// The first four frames at a message only print it.
pub(super) const MESSAGE_FRAMES: usize = 7;
/// Counted from `main`, this reaches the pass in cicc and the phase in ptxas.
const PASS_DEPTH: usize = 12;
const LONGEST_CYCLE: usize = 3;
const SHOWN_FRAMES: usize = 16;

impl Failure {
    pub fn new(stage: Stage, kind: Kind, symptom: impl Into<String>, frames: Vec<String>) -> Self {
        let symptom = symptom.into();
        // One front end is built into cudafe++, cicc and NVRTC, so its messages name a bug without the stage.
        let place = if frames.is_empty() && kind == Kind::InternalError { String::new() } else { stage.to_string() };
        let hash = xxhash_rust::xxh3::xxh3_64(format!("{place}\n{kind}\n{symptom}\n{}", frames.join("\n")).as_bytes());
        let site = frames.last().filter(|_| kind.is_exhaustion()).or(frames.first());
        let title = match site.filter(|_| kind != Kind::InternalError) {
            Some(site) => format!("{stage}: {symptom} in {site}"),
            None => format!("{stage}: {symptom}"),
        };
        let (marker, arch, stack, phase) = Default::default();
        Self {
            id: format!("{:012x}", hash >> 16),
            stage,
            kind,
            title,
            symptom,
            frames,
            marker,
            arch,
            status: 0,
            stack,
            after_errors: false,
            phase,
            comparison: None,
            miscompile: None,
        }
    }

    /// Whether unrelated bugs are known to share such a signature, so that only their cases tell them apart.
    pub fn is_coarse(&self) -> bool {
        match self.stage {
            _ if self.comparison.is_some() => true,
            // It names a symptom in generated code, and not what generated it.
            Stage::Host => self.kind == Kind::BadOutput,
            Stage::Program => true,
            // Such as C7907, which is written in one place for many checks.
            _ => self.kind == Kind::InternalError && !self.frames.is_empty(),
        }
    }

    /// Whether the same bug gets another signature from the next build.
    pub fn depends_on_build(&self) -> bool {
        !self.frames.is_empty() || self.lasting_symptom() != self.symptom
    }

    /// Without the line number that an assertion gives where it names no function.
    pub fn lasting_symptom(&self) -> &str {
        let place = self.symptom.split_once(", line ").filter(|(start, _)| start.starts_with("assertion failed at"));
        place.map_or(&self.symptom, |(start, _)| start)
    }

    /// A tool's stack starts in its own code: the frames in the C library only write its message or raise its signal.
    pub(super) fn with_stack(self, stack: &[Frame]) -> Self {
        let own = stack.iter().position(|frame| !frame.is_in_system_library()).filter(|_| self.stage != Stage::Program);
        Self { stack: stack.iter().skip(own.unwrap_or(0)).take(SHOWN_FRAMES).map(Frame::to_string).collect(), ..self }
    }
}

/// The innermost frames outside the C library, or the cycle of a runaway recursion.
pub(super) fn crash_site(stack: &[Frame], depth: usize) -> Vec<String> {
    if stack.len() >= MAX_FRAMES {
        return recursion(stack);
    }
    let own = stack.iter().filter(|frame| !frame.is_in_system_library()).collect_vec();
    // How often a walk over a tree has called itself depends on the input.
    let after_cycles = |&at: &usize| {
        let again = |&at: &usize| (at + 1..=at + LONGEST_CYCLE).find(|&later| own.get(later) == own.get(at));
        std::iter::successors(Some(at), again).last().map(|last| last + 1).filter(|&next| next < own.len())
    };
    let positions = std::iter::successors((!own.is_empty()).then_some(0), after_cycles);
    let mut site = positions.take(depth).map(|at| own[at].clone()).collect_vec();
    // Which instruction trips over a bad pointer depends on what it happens to point to.
    site.iter_mut().take(1).for_each(|innermost| innermost.offset = innermost.function);
    site.iter().map(Frame::to_string).collect()
}

/// Where the stack happened to run out says nothing; the lowest of the frames that recur does.
fn recursion(stack: &[Frame]) -> Vec<String> {
    const RECURRING: usize = 8;
    let recurring = stack.iter().counts().into_iter().filter(|(_, count)| *count >= RECURRING).map(|(frame, _)| frame);
    recurring.min().map(|frame| format!("a recursion through {frame}")).into_iter().collect()
}

/// The calls, from `main` inwards, under which most samples were taken.
pub(super) fn hot_path(samples: &[Vec<Frame>]) -> Vec<Frame> {
    let own = |sample: &'_ Vec<Frame>| -> Vec<Frame> {
        // The innermost frame is no call site: it moves with every instruction.
        sample.iter().skip(1).rev().filter(|frame| !frame.is_in_system_library()).unique().cloned().collect()
    };
    let mut paths: Vec<Vec<Frame>> = samples.iter().map(own).collect();
    let mut path = Vec::new();
    loop {
        let depth = path.len();
        let counts = paths.iter().filter_map(|sample| sample.get(depth)).counts();
        let Some((frame, _)) = counts.into_iter().find(|(_, count)| count * 2 > samples.len()) else { return path };
        path.push(frame.clone());
        paths.retain(|sample| sample.get(depth) == path.last());
    }
}

pub(super) fn busy_site(samples: &[Vec<Frame>]) -> Vec<String> {
    match samples.last().filter(|sample| sample.len() >= MAX_FRAMES) {
        Some(sample) => recursion(sample),
        None => hot_path(samples).iter().take(PASS_DEPTH).map(Frame::to_string).collect(),
    }
}

/// A message without the names, numbers and paths that come from the input.
pub fn normalize(message: &str) -> String {
    static VARYING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\B'.*?'\B|\B"[^"]*"\B|\S*/\S*/\S+|[%@$][\w.$]+|\b_Z\w+|\b0x[0-9a-fA-F]+|\b\d+\b"#)
            .expect("a valid pattern")
    });
    static ASIDE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" \{aka '.*?'\}|; did you mean .*| \[-f.*\]$").expect("a valid pattern"));
    VARYING.replace_all(&ASIDE.replace_all(message, ""), "_").split_whitespace().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack(offsets: impl IntoIterator<Item = u64>) -> Vec<Frame> {
        offsets
            .into_iter()
            .map(|offset| Frame { module: "cicc".into(), offset, function: offset, symbol: None })
            .collect()
    }

    #[test]
    fn a_recursion_is_one_bug_wherever_the_stack_ends() {
        let overflow =
            |leaf, skip| stack([leaf].into_iter().chain([7, 5, 9].into_iter().cycle().skip(skip).take(MAX_FRAMES)));
        assert_eq!(crash_site(&overflow(1, 0), 3), ["a recursion through cicc+0x5"]);
        assert_eq!(crash_site(&overflow(2, 1), 3), ["a recursion through cicc+0x5"]);
    }

    #[test]
    fn a_crash_is_one_bug_however_deep_the_walk_that_met_it() {
        for walk in [vec![5], vec![5, 5, 5], vec![5, 6, 5], vec![5, 6, 7, 5, 6, 5]] {
            let frames = stack([1].into_iter().chain(walk).chain([8, 9]));
            assert_eq!(crash_site(&frames, 3), ["cicc+0x1", "cicc+0x5", "cicc+0x8"]);
        }
    }

    #[test]
    fn a_hang_is_named_by_what_most_samples_share() {
        let samples = [stack([90, 3, 2, 1]), stack([91, 4, 2, 1]), stack([92, 5, 2, 1]), stack([93, 8, 1])];
        assert_eq!(hot_path(&samples), stack([1, 2]));
    }

    #[test]
    fn a_tools_stack_starts_in_the_tool() {
        let write = Frame { module: "libc.so.6".into(), offset: 1, function: 1, symbol: Some("write".into()) };
        let frames = [vec![write], stack([2, 3])].concat();
        let shown = |stage| Failure::new(stage, Kind::InternalError, "C7907", Vec::new()).with_stack(&frames).stack;
        assert_eq!(shown(Stage::Ptxas), ["cicc+0x2", "cicc+0x3"]);
        assert_eq!(shown(Stage::Program).len(), 3);
    }

    #[test]
    fn messages_lose_what_the_input_put_in() {
        assert_eq!(
            normalize("can't convert 'A<int>' {aka 'B'} at 0x7f in /tmp/a.o, argument 2"),
            "can't convert _ at _ in _ argument _"
        );
    }
}
