//! Deletes what only checks a template's arguments: constraints, assertions and exception specifications.

use super::{Edit, Input};
use crate::syntax::{Item, ItemKind, Tree};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let mut edits = Vec::new();
    for at in tree.occurrences("static_assert").iter().filter(|&&at| tree.opens(at + 1, "(")) {
        edits.push(Edit::delete(*at..tree.after(at + 1) + 1));
    }
    for at in tree.occurrences("noexcept").iter().filter(|&&at| tree.opens(at + 1, "(")) {
        edits.push(Edit::delete(*at..tree.after(at + 1)));
    }
    let is_concept = |item: &&Item| tree.text(item.head) == "concept";
    for concept in tree.items.iter().filter(is_concept) {
        let definition = concept.head + 3..tree.end_before_semicolon(concept);
        edits.extend(["true", "false"].map(|value| Edit::write(definition.clone(), value)));
        for joint in ["&&", "||"] {
            let terms = tree.split(definition.clone(), joint);
            edits.extend((0..terms.len()).filter(|_| terms.len() > 1).map(|index| Edit::delete_element(&terms, index)));
        }
    }
    let concepts = tree.items.iter().filter(is_concept).map(|concept| tree.text(concept.head + 1)).collect::<Vec<_>>();
    for item in &tree.items {
        edits.extend(item.template.map(|open| Edit::delete(tree.after(open)..item.head)));
        let head_end = item.colon.or(item.body).unwrap_or(tree.end_before_semicolon(item));
        if let Some(at) = item.parameters.and_then(|open| tree.find(open..head_end, "requires")) {
            edits.push(Edit::delete(at..tree.find(at..head_end, "=").unwrap_or(head_end)));
        }
        for open in tree.template_headers(item) {
            in_header(tree, item, open, &concepts, &mut edits);
        }
    }
    edits
}

/// A parameter without a name is there for its default, such as `enable_if_t<..., int> = 0`.
fn in_header(tree: &Tree, item: &Item, open: usize, concepts: &[&str], edits: &mut Vec<Edit>) {
    let elements = tree.elements(open);
    for (index, parameter) in tree.parameters(open).into_iter().enumerate() {
        let start = parameter.declaration.start;
        let kind = start..tree.name_end(start);
        if tree.top_level(kind.clone()).any(|at| concepts.contains(&tree.text(at))) {
            edits.push(Edit::write(kind, "class"));
        }
        if parameter.name.is_none() && parameter.default.is_some() && item.kind == ItemKind::Function {
            edits.push(if elements.len() == 1 {
                Edit::delete(open - 1..item.head)
            } else {
                Edit::delete_element(&elements, index)
            });
        }
    }
}
