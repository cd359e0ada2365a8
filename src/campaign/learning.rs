//! Turns down the rules that lead to known bugs, so that those do not eat the campaign.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::job::{BatchResult, Hit};
use crate::generate::{Grammar, Rule, RuleKey};
use crate::store::{RuleRecord, RuleStatistics};

/// Before this many hits, a rule that they share may be there by chance.
const LEAST_HITS: u32 = 3;
const PER_HIT: f32 = 0.8;
const PER_SLOW_HIT: f32 = 0.4;
/// Never to zero: the rule may lead to other bugs as well.
const FLOOR: f32 = 0.03;
const RECOVERY_PER_BATCH: f32 = 1.002;
/// Stands for the programs that were slow but finished.
const SLOW: &str = "slow";

pub(super) fn learn(statistics: &mut RuleStatistics, result: &BatchResult) {
    for record in statistics.values_mut() {
        record.damping = record.damping.map(|damping| damping * RECOVERY_PER_BATCH).filter(|damping| *damping < 1.0);
    }
    for &(key, uses, rejected) in &result.rules {
        let record = statistics.entry(key).or_default();
        (record.uses, record.rejected) = (record.uses + uses, record.rejected + rejected);
    }
    result.hits.iter().for_each(|hit| blame(statistics, hit));
}

/// The culprit is the rule whose use makes this bug likeliest.
fn blame(statistics: &mut RuleStatistics, hit: &Hit) {
    let (bug, rules) = (
        hit.finding.as_deref().or(hit.signature.as_deref()).unwrap_or(SLOW),
        hit.seed.iter().flat_map(|seed| seed.derivation.rules()),
    );
    let mut likeliest: Option<(f32, RuleKey)> = None;
    for key in rules {
        let RuleRecord { uses, hits, .. } = statistics.entry(key).or_default();
        let count = hits.entry(bug.to_owned()).or_default();
        *count += 1;
        // The constant keeps a rule that was hardly used from looking guilty.
        let likelihood = *count as f32 / (*uses as f32 + 10.0);
        if *count >= LEAST_HITS && likeliest.is_none_or(|(highest, _)| likelihood > highest) {
            likeliest = Some((likelihood, key));
        }
    }
    if let Some(culprit) = likeliest.and_then(|(_, key)| statistics.get_mut(&key)) {
        culprit.damping =
            Some((culprit.damping.unwrap_or(1.0) * if hit.is_slow { PER_SLOW_HIT } else { PER_HIT }).max(FLOOR));
    }
}

pub(super) fn damping(statistics: &RuleStatistics) -> FxHashMap<RuleKey, f32> {
    statistics.iter().filter_map(|(key, record)| Some((*key, record.damping?))).collect()
}

/// What a campaign has learned of one rule.
#[derive(Serialize)]
pub struct RuleRow {
    pub rule: String,
    pub place: String,
    pub uses: u64,
    pub rejected_percent: f64,
    /// The factor by which it has been turned down.
    pub weight: f32,
    /// Those whose hits mostly used it.
    pub findings: Vec<String>,
}

impl RuleRow {
    /// Rules with findings first.
    pub fn all(grammar: &Grammar, statistics: &RuleStatistics) -> Vec<Self> {
        let most_hits = statistics.values().flat_map(|record| &record.hits).into_grouping_map().max();
        let most_uses = statistics.values().map(|record| record.uses).max().unwrap_or(0);
        let row = |rule: &Rule| {
            let record = statistics.get(&rule.key).cloned().unwrap_or_default();
            // A rule that is in most programs anyway says nothing by being in these.
            let is_behind = |(bug, hits): &(&String, &u32)| {
                *bug != SLOW && **hits * 2 > *most_hits[bug] && record.uses * 10 < most_uses
            };
            Self {
                rule: rule.name.clone(),
                place: format!("{}:{}", rule.file, rule.line),
                uses: record.uses,
                rejected_percent: 100.0 * record.rejected as f64 / record.uses.max(1) as f64,
                weight: record.damping.unwrap_or(1.0),
                findings: record.hits.iter().filter(is_behind).map(|(bug, _)| bug.clone()).sorted().collect(),
            }
        };
        grammar.rules.iter().map(row).sorted_by_key(|row| std::cmp::Reverse((row.findings.len(), row.uses))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::campaign::job::Seed;
    use crate::generate::Target;

    #[test]
    fn the_rule_behind_a_bug_is_turned_down_and_a_bystander_is_not() {
        let derivation =
            serde_json::from_str(r#"{"sections": [], "allows_invalid": false, "root": [7, 1, [[[8, 2, []]]]]}"#)
                .unwrap();
        let seed = Seed { target: Target::Cuda, derivation };
        let hit = || Hit {
            signature: Some("bug".into()),
            finding: None,
            toolkit: crate::toolkit::PINNED.into(),
            input: None,
            seed: Some(seed.clone()),
            is_slow: false,
        };
        let mut statistics = RuleStatistics::default();
        learn(
            &mut statistics,
            &BatchResult {
                rules: vec![(7, 500, 0), (8, 6, 0)],
                hits: (0..6).map(|_| hit()).collect(),
                ..BatchResult::default()
            },
        );
        assert_eq!(damping(&statistics).keys().collect::<Vec<_>>(), [&8]);
        assert!(damping(&statistics)[&8] < 0.5);
    }
}
