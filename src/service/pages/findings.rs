//! The list of findings, and a finding's own page.

use std::cmp::Reverse;

use axum::extract::{Path, Query, State};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::{EnumIter, IntoEnumIterator};

use super::{Page, Paging, Search, page, report, toolkit_names};
use crate::service::Shared;
use crate::store::{self, Filter, Finding};
use crate::triage::Validity;
use crate::verdict::{Kind, Stage};

const OFFERED_ORIGINALS: usize = 6;

#[derive(Clone, Copy, Serialize, Deserialize, EnumIter)]
#[serde(rename_all = "kebab-case")]
enum Order {
    Newest,
    LastSeen,
    MostHits,
    Smallest,
}

#[derive(Deserialize)]
pub(super) struct Sorting {
    order: Option<Order>,
}

pub(super) async fn list(
    State(service): Shared,
    Query(filter): Query<Filter>,
    Query(Sorting { order }): Query<Sorting>,
    Query(paging): Query<Paging>,
) -> Page {
    page("findings", || {
        let mut all = service.coordinator.store.findings(&filter)?;
        match order {
            None => {}
            Some(Order::Newest) => all.sort_by_key(|finding| Reverse(finding.first_seen)),
            Some(Order::LastSeen) => all.sort_by_key(|finding| Reverse(finding.last_seen)),
            Some(Order::MostHits) => all.sort_by_key(|finding| Reverse(finding.hits)),
            Some(Order::Smallest) => all.sort_by_key(|finding| finding.tokens.unwrap_or(usize::MAX)),
        }
        let mut query = json!(filter);
        query["order"] = json!(order);
        let choices = json!([
            ["stage", "any", Stage::iter().collect_vec()],
            ["kind", "any", Kind::iter().collect_vec()],
            ["input", "any", [Validity::Valid, Validity::Unknown, Validity::Invalid]],
            ["state", "no duplicates", store::State::iter().collect_vec()],
            ["toolkit", "any", toolkit_names(&service)],
            ["order", "valid input first", Order::iter().collect_vec()],
        ]);
        Ok(json!({ "list": paging.of(&all), "query": query, "choices": choices }))
    })
}

pub(super) async fn show(State(service): Shared, Path(id): Path<String>) -> Page {
    page("finding", || {
        let (entry, store) = (service.entry(&id)?, &service.coordinator.store);
        let first = store.view().first_of_bug(&entry.finding.id)?;
        let is_of_bug = |other: &Finding| store.view().first_of_bug(&other.id).is_ok_and(|own| own.id == first.id);
        let (duplicates, namesakes): (Vec<_>, Vec<_>) = store.related(&first.id)?.into_iter().partition(is_of_bug);
        let group = [vec![first], duplicates].concat();
        Ok(json!({
            "report": report::values(&entry, &format!("api/findings/{}", entry.finding.id))?,
            "finding": entry.finding,
            "group": group,
            "namesakes": namesakes,
            "states": store::State::iter().collect_vec(),
        }))
    })
}

/// The findings that this one may be a duplicate of, the most alike first.
pub(super) async fn originals(State(service): Shared, Path(id): Path<String>, Query(query): Query<Search>) -> Page {
    page("originals", || {
        let own = service.entry(&id)?.finding;
        let others = service.coordinator.store.findings(&Filter { search: Some(query.search), ..Filter::default() })?;
        let words: Vec<&str> = own.title.split_whitespace().collect();
        let likeness = |other: &Finding| {
            let shared = other.title.split_whitespace().filter(|word| words.contains(word)).count();
            (own.original() == Some(&other.id), other.signature == own.signature, other.stage == own.stage, shared)
        };
        let ranked = others.iter().filter(|other| other.id != own.id).map(|other| (likeness(other), other));
        let best = ranked.k_largest_by_key(OFFERED_ORIGINALS, |(likeness, _)| *likeness).map(|(_, other)| other);
        Ok(json!({ "findings": best.collect_vec(), "chosen": own.original() }))
    })
}
