//! Which findings are news since a time or a build.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Error, Result, ensure};
use rustc_hash::FxHashSet;

use super::{Finding, Presence, now};
use crate::toolkit::BuildId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Since {
    /// In seconds since 1970.
    Time(u64),
    Build(BuildId),
}

impl FromStr for Since {
    type Err = Error;

    /// A build, a length of time back from now, or a date or time in UTC.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let ago = humantime::parse_duration(text).ok().map(|time| now().saturating_sub(time.as_secs()));
        let mut dates =
            ["", ":00", " 00:00:00"].map(|rest| humantime::parse_rfc3339_weak(&format!("{text}{rest}"))).into_iter();
        let date = dates.find_map(|date| date.ok()?.duration_since(SystemTime::UNIX_EPOCH).ok());
        let time = ago.or(date.as_ref().map(Duration::as_secs)).map(Self::Time);
        time.or(text.parse().ok().map(Self::Build)).with_context(|| {
            format!("`{text}` is no time such as 24h, 2027-01-31 or 2027-01-31T22:00, and no build such as 13.5")
        })
    }
}

impl Since {
    /// Keeps the findings that were first seen after it, and those that have come back since. `all` tells the order of
    /// the nightly builds of one number.
    pub fn retain(self, findings: &mut Vec<Finding>, all: &[Finding]) -> Result<()> {
        match self {
            Self::Time(time) => findings.retain(|finding| {
                finding.first_seen >= time || finding.is_reopened() && finding.state_changed / 1000 >= time
            }),
            Self::Build(name) => {
                let later = builds_after(name, all)?;
                findings.retain(|finding| {
                    let mut failing = finding.builds.iter().filter(|record| record.presence.fails());
                    failing.next().is_some_and(|first| later.contains(&first.build))
                        || failing.any(|record| record.presence == Presence::Back && later.contains(&record.build))
                });
            }
        }
        Ok(())
    }
}

fn builds_after(name: BuildId, all: &[Finding]) -> Result<FxHashSet<BuildId>> {
    let (mut later, mut is_listed) = (FxHashSet::default(), false);
    for records in all.iter().map(|finding| &finding.builds) {
        let position = records.iter().rposition(|record| name.covers(record.build));
        is_listed |= position.is_some();
        let follows = |at: usize| position.is_some_and(|own| own < at) || name.is_older_than(records[at].build);
        later.extend((0..records.len()).filter(|&at| follows(at)).map(|at| records[at].build));
    }
    ensure!(
        is_listed || name.fingerprint.is_none(),
        "no finding was tried on {name}, so its place among the builds is unknown"
    );
    Ok(later)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::triage::Validity;
    use crate::verdict::{Failure, Kind, Stage};

    /// A history such as `13.0 !13.5`, where `!` marks the builds that fail.
    fn finding(history: &str, first_seen: u64) -> Finding {
        let failure = Failure::new(Stage::Cicc, Kind::Signal, history, Vec::new());
        let new = Finding::new(&failure, "13.5".parse().unwrap(), Validity::Valid);
        let mut finding = Finding { title: history.into(), builds: Vec::new(), first_seen, ..new };
        for word in history.split(' ') {
            let presence = if word.starts_with('!') { Presence::Seen } else { Presence::Absent };
            finding.set_presence(word.trim_start_matches('!').parse().unwrap(), presence);
        }
        finding
    }

    fn since(text: &str, all: &[Finding]) -> Vec<String> {
        let mut kept = all.to_vec();
        text.parse::<Since>().unwrap().retain(&mut kept, all).unwrap();
        kept.into_iter().map(|finding| finding.title).collect()
    }

    #[test]
    fn since_a_build_are_the_bugs_that_began_or_came_back_after_it() {
        let histories = ["!13.0.88 !13.5.9+2 !13.5.9+1", "!13.5.9+1", "!13.0.88 13.5.9+2 !13.5.9+1", "!13.5.9+2"];
        let all = histories.map(|history| finding(history, 0));
        assert_eq!(since("13.0", &all), histories[1..]);
        assert_eq!(since("13.5.9+2", &all), histories[1..3]);
        assert!(since("13.5", &all).is_empty());
        assert!("13.5.9+7".parse::<Since>().unwrap().retain(&mut Vec::new(), &all).is_err());
    }

    #[test]
    fn since_a_time_are_the_bugs_that_were_first_seen_or_came_back_after_it() {
        let back = Finding { state_changed: now() * 1000, ..finding("!12.9 13.0 !13.5", 0) };
        let all = [finding("!13.0", 86_400), finding("!13.5", now() - 60), back];
        assert_eq!(since("1h", &all), ["!13.5", "!12.9 13.0 !13.5"]);
        assert_eq!(since("1970-01-02", &all).len(), 3);
        assert_eq!(since("1970-01-02T00:01", &all).len(), 2);
        assert!("yesterday".parse::<Since>().is_err());
    }
}
