//! Moves a namespace's content out of it, and drops the qualifiers that name it.

use itertools::Itertools;

use super::{Edit, Input};
use crate::syntax::{Item, ItemKind};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let opened = |namespace: &Item| namespace.body.map(|open| Edit::keep(namespace.span.clone(), tree.inside(open)));
    let by_name = tree
        .items_of(ItemKind::Namespace)
        .into_group_map_by(|namespace| namespace.names.iter().map(|&at| tree.text(at)).collect_vec());
    let flattened = |(names, namespaces): (Vec<&str>, Vec<&Item>)| {
        let mentions = names.iter().flat_map(|name| tree.occurrences(name));
        let qualifiers = mentions.filter_map(|&at| match (tree.before(at), tree.text(at + 1)) {
            (_, "::") => Some(Edit::delete(at..at + 2)),
            ("namespace", ";") => Some(Edit::delete(at.saturating_sub(2)..at + 2)),
            _ => None,
        });
        Edit::all(namespaces.into_iter().filter_map(opened).chain(qualifiers))
    };
    let singly = tree.items_of(ItemKind::Namespace).filter(|namespace| namespace.names.is_empty()).filter_map(opened);
    by_name.into_iter().sorted_by_key(|(_, namespaces)| namespaces[0].span.start).map(flattened).chain(singly).collect()
}
