//! Which of a candidate's edits caused its errors.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::offers::Candidate;
use crate::minimize::tester::Complaint;
use crate::syntax::{ItemKind, Span, Tree};

struct Footprints<'a> {
    /// Where each splice is in the candidate, in order, with its edit.
    places: Vec<(Span, usize)>,
    /// The edits that removed or changed a declaration of this name.
    by_name: FxHashMap<&'a str, Vec<usize>>,
}

/// For each error that no earlier one accounts for, the indices of the edits that may have caused it.
pub fn suspects(candidate: &Candidate, complaints: &[Complaint]) -> Vec<Vec<usize>> {
    if complaints.is_empty() {
        return Vec::new();
    }
    let footprints = Footprints::new(candidate);
    let (mut groups, mut blamed) = (Vec::new(), FxHashSet::default());
    for complaint in complaints {
        let on_line =
            |line: &Span| footprints.named(candidate.tokens[line.clone()].iter().map(|token| token.text.as_str()));
        let quoted = || footprints.named(complaint.quoted_words());
        let in_context =
            |find: &dyn Fn(&Span) -> Vec<usize>| complaint.context.iter().map(find).find(|found| !found.is_empty());
        let nearest = Some([footprints.within(&complaint.line), quoted()].concat())
            .filter(|found| !found.is_empty())
            .or_else(|| Some(on_line(&complaint.line)).filter(|found| !found.is_empty()))
            .or_else(|| in_context(&|line| [footprints.within(line), on_line(line)].concat()));
        if let Some(group) = nearest.filter(|group| group.iter().all(|edit| !blamed.contains(edit))) {
            blamed.extend(group.iter().copied());
            groups.push(group.into_iter().unique().collect());
        }
    }
    groups
}

impl<'a> Footprints<'a> {
    fn new(candidate: &'a Candidate) -> Self {
        let tree: &Tree = &candidate.base;
        let owners = tree.owners();
        let splices = candidate
            .edits
            .iter()
            .enumerate()
            .flat_map(|(index, chosen)| chosen.edit.splices.iter().map(move |splice| (splice, Some(index))));
        let proven = candidate.proven.iter().flat_map(|edit| &edit.splices).map(|splice| (splice, None));
        let names = tree.items.iter().flat_map(|item| item.names.iter().copied()).sorted().collect_vec();
        let (mut places, mut by_name, mut shift) = (Vec::new(), FxHashMap::<_, Vec<_>>::default(), 0isize);
        for ((span, with), edit) in splices.chain(proven).sorted_by_key(|((span, _), _)| (span.start, span.end)) {
            let start = span.start.saturating_add_signed(shift);
            shift += with.len() as isize - span.len() as isize;
            let Some(edit) = edit else { continue };
            places.push((start..start + with.len(), edit));
            let removed =
                &names[names.partition_point(|&at| at < span.start)..names.partition_point(|&at| at < span.end)];
            let owner = owners.get(span.start).copied().flatten().map(|owner| &tree.items[owner as usize]);
            let changed =
                owner.into_iter().filter(|owner| owner.kind != ItemKind::Namespace).flat_map(|owner| &owner.names);
            for &at in removed.iter().chain(changed) {
                by_name.entry(tree.text(at)).or_default().push(edit);
            }
        }
        Self { places, by_name }
    }

    fn within(&self, line: &Span) -> Vec<usize> {
        let first = self.places.partition_point(|(place, _)| place.end <= line.start);
        self.places[first..].iter().take_while(|(place, _)| place.start < line.end).map(|(_, edit)| *edit).collect()
    }

    fn named<'b>(&self, words: impl Iterator<Item = &'b str>) -> Vec<usize> {
        words.unique().filter_map(|word| self.by_name.get(word)).flatten().copied().collect()
    }
}
