//! The shape of a module's control flow.

use super::module::{Action, Function, Module};

impl Module {
    /// Whether some loop can be entered at two places.
    pub fn has_irreducible_loop(&self) -> bool {
        self.functions.iter().flatten().any(Function::has_irreducible_loop)
    }
}

impl Function {
    fn successors(&self, at: usize) -> Vec<usize> {
        let Some(instruction) = self.code.get(at) else { return Vec::new() };
        let next = instruction.guard.map(|_| at + 1);
        match &instruction.action {
            Action::Branch { targets, .. } => targets.iter().copied().chain(next).collect(),
            Action::Return | Action::Exit => next.into_iter().collect(),
            _ => vec![at + 1],
        }
    }

    fn is_reached_avoiding(&self, goal: usize, avoided: usize) -> bool {
        let (mut seen, mut pending) = (vec![false; self.code.len() + 1], vec![0]);
        while let Some(at) = pending.pop() {
            if at != avoided && !std::mem::replace(&mut seen[at], true) {
                pending.extend(self.successors(at));
            }
        }
        seen[goal]
    }

    /// It has one if a depth-first search comes back to an instruction from one that can be reached without it.
    fn has_irreducible_loop(&self) -> bool {
        let (mut seen, mut is_on_path) = (vec![false; self.code.len() + 1], vec![false; self.code.len() + 1]);
        let mut path = vec![(0, self.successors(0))];
        (seen[0], is_on_path[0]) = (true, true);
        while let Some((at, successors)) = path.last_mut() {
            match successors.pop() {
                Some(head) if is_on_path[head] && self.is_reached_avoiding(*at, head) => return true,
                Some(next) if !seen[next] => {
                    (seen[next], is_on_path[next]) = (true, true);
                    path.push((next, self.successors(next)));
                }
                Some(_) => {}
                None => {
                    is_on_path[*at] = false;
                    path.pop();
                }
            }
        }
        false
    }
}
