//! The instructions of a PTX text, and how to hide some of them from ptxas's optimizer.

use itertools::Itertools;
use regex::Captures;
use rustc_hash::FxHashMap;

use crate::execute::{MOST_THREADS, pattern};

/// Instructions that nearly every kernel has, and that therefore say little about a bug.
const COMMON: [&str; 16] =
    ["ld", "st", "mov", "cvt", "cvta", "setp", "selp", "add", "and", "or", "xor", "shl", "shr", "mul", "mad", "bar"];
const TELLING_MODIFIERS: [&str; 5] = ["hi", "wide", "cc", "sat", "relu"];

/// Without comments, debugging information and empty lines.
pub fn tidy(ptx: &str) -> String {
    let code = ptx.split("\t.section").next().unwrap_or(ptx);
    let noise = pattern!(r"(?m)//.*|^\s*\.(loc|file)\s.*|^\$L__(tmp|func_begin|func_end|info_string)\d+:");
    noise.replace_all(code, "").lines().map(str::trim_end).filter(|line| !line.is_empty()).join("\n") + "\n"
}

/// Gives each instruction's guard, opcode and operands to `replace`.
fn rewrite(ptx: &str, mut replace: impl FnMut(&str, &str, &str) -> Option<String>) -> String {
    let instruction = pattern!(r"(\A|[\s{}])(@!?[%\w]+\s+)?([a-z][a-z0-9]*(?:\.[\w:]+)+)\s+([^;]*);");
    let each = |found: &Captures| {
        let replaced = replace(found.get(2).map_or("", |guard| guard.as_str()), &found[3], &found[4]);
        replaced.map_or_else(|| found[0].to_owned(), |text| format!("{}{text}", &found[1]))
    };
    instruction.replace_all(&tidy(ptx), each).into_owned()
}

/// In their order, each once, without those of control flow and parameters.
pub fn opcodes(ptx: &str) -> Vec<String> {
    let mut opcodes = Vec::new();
    rewrite(ptx, |_, opcode, _| {
        opcodes.push(opcode.to_owned());
        None
    });
    opcodes.into_iter().filter(|opcode| !pattern!(r"^(br[ax]|call|cvta)\.|\.param").is_match(opcode)).unique().collect()
}

/// An opcode without what seldom parts two bugs: signs, relations, roundings, and widths other than 16 bits. A negation,
/// a magnitude and a difference are one family, since ptxas makes each a modifier of the next instruction's operand.
pub fn family(opcode: &str) -> String {
    let (name, parts) = opcode.split_once('.').unwrap_or((opcode, ""));
    let parts = || parts.split('.');
    let is_float = |part: &str| pattern!(r"^b?f\d").is_match(part);
    let has_flags = parts().any(|part| part == "sat" || part == "cc");
    let name = match name {
        "cvt" if parts().any(is_float) => return "cvt.float".into(),
        "cvt" => return if has_flags { "cvt.sat" } else { "cvt" }.into(),
        _ if name.starts_with('v') => return name.into(),
        "sub" if has_flags => "add",
        "subc" => "addc",
        "sub" | "abs" => "neg",
        _ => name,
    };
    let kept = parts().filter_map(|part| match part {
        "b16" | "s16" | "u16" => Some("16"),
        _ if is_float(part) || part.ends_with("x2") => Some(part.trim_start_matches(['s', 'u'])),
        _ => TELLING_MODIFIERS.contains(&part).then_some(part).filter(|_| !name.starts_with("set")),
    });
    [name].into_iter().chain(kept).join(".")
}

pub fn is_common(family: &str) -> bool {
    COMMON.contains(&family.trim_end_matches(".16"))
}

/// The opcodes ahead of the first branch, if there is one.
pub fn before_branch(ptx: &str) -> Option<Vec<String>> {
    Some(opcodes(&ptx[..pattern!(r"@!?[%\w]+\s+bra\b").find(ptx)?.start()]))
}

pub fn has_loop(ptx: &str) -> bool {
    let is_backward = |jump: Captures| ptx[..jump.get_match().start()].contains(&format!("{}:", &jump[1]));
    pattern!(r"\bbra(?:\.uni)?\s+([$\w]+);").captures_iter(ptx).any(is_backward)
}

/// The type by which `not` takes each register or numbered set of them.
fn register_types(ptx: &str) -> FxHashMap<&str, String> {
    let mut types = FxHashMap::default();
    for declaration in pattern!(r"\.reg\s+\.(?:pred|[bsuf](\d+))\s+([^;]*);").captures_iter(ptx) {
        let of_type = declaration.get(1).map_or("pred".into(), |bits| format!("b{}", bits.as_str()));
        let names = declaration.get(2).map_or("", |names| names.as_str()).split(',');
        types.extend(names.map(|name| (name.split('<').next().unwrap_or(name).trim(), of_type.clone())));
    }
    types
}

/// The width of the constant that is this operand, counted from the destination. `None` if it cannot be a register.
fn constant_bits(opcode: &str, position: usize) -> Option<u32> {
    let bits: u32 =
        pattern!(r"\.[bsuf](16|32|64)$").captures(opcode).map_or(Some(32), |found| found[1].parse().ok())?;
    match (opcode.split('.').next()?, position) {
        ("lop3", 4) => None,
        _ if opcode.ends_with(".pred") => None,
        ("shl" | "shr" | "bfe", 2..) | ("bfi", 3..) => Some(32),
        ("mad", 3) if opcode.contains(".wide") => Some(2 * bits),
        _ => Some(bits),
    }
}

/// The same computation, but the optimizer can neither see what the instructions of this family are given nor what
/// they give. Each such register is changed under a condition that never holds.
pub fn isolate(ptx: &str, wanted: &str) -> String {
    let types = register_types(ptx);
    let hidden = |operands: &str| {
        let names = pattern!(r"[%a-zA-Z_][\w]*").find_iter(operands).map(|name| name.as_str()).unique();
        let hide = |name: &str| {
            let of_type = types.get(name).or(types.get(name.trim_end_matches(|c: char| c.is_ascii_digit())))?;
            Some(format!("@never not.{of_type} {name}, {name}; "))
        };
        names.filter_map(hide).join("")
    };
    rewrite(ptx, |guard, opcode, operands| {
        if family(opcode) != wanted || opcode.contains(".param") {
            return None;
        }
        let mut before = hidden(operands);
        let each = |(position, operand): (usize, &str)| {
            let is_constant = pattern!(r"^-?\d\w*$").is_match(operand) && !operands.contains('{');
            let Some(bits) = constant_bits(opcode, position).filter(|_| is_constant) else { return operand.to_owned() };
            let name = format!("constant{position}");
            before +=
                &format!(".reg .b{bits} {name}; mov.b{bits} {name}, {operand}; @never not.b{bits} {name}, {name}; ");
            name
        };
        let changed = operands.split(',').map(str::trim).enumerate().map(each).join(", ");
        Some(format!(
            "{{ .reg .pred never; .reg .b32 threads; mov.u32 threads, %ntid.x; setp.gt.u32 never, threads, {MOST_THREADS}; \
             {before}{guard}{opcode} {changed}; {}}}",
            hidden(operands)
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::execute::Launch;
    use crate::execute::evaluator::{Module, Strictness};

    const PTX: &str = ".entry k(.param .u64 in, .param .u64 out) { .reg .pred p; .reg .b16 %rs<2>; .reg .b64 d, o;
        ld.param.u64 o, [out]; mov.b16 %rs0, 5; // neg.s32 r, r;
        L: neg.s16 %rs1, %rs0;
        setp.hi.u16 p, %rs1, -1; @p bra L; @!p cvt.s64.s16 d, %rs1; shr.u64 d, d, 56; st.global.u64 [o], d; }";

    #[test]
    fn opcodes_fall_into_families() {
        let families = opcodes(PTX).iter().map(|opcode| family(opcode)).collect_vec();
        assert_eq!(families, ["mov.16", "neg.16", "setp.16", "cvt", "shr", "st"]);
        assert_eq!(families.iter().filter(|family| !is_common(family)).collect_vec(), ["neg.16"]);
        assert_eq!(["vsub4.u32.s32.u32.sat", "sub.cc.s64", "abs.s32"].map(family), ["vsub4", "add.cc", "neg"]);
        assert!(has_loop(PTX) && !has_loop("bra L; L:"));
    }

    #[test]
    fn isolating_changes_no_value() {
        for opcode in opcodes(PTX) {
            let isolated = isolate(PTX, &family(&opcode));
            let launch = Launch { threads: 1, inputs: vec![0] };
            let outputs = Module::parse(&isolated).unwrap().run("k", &launch, Strictness::Results);
            assert!(isolated.contains("@never not") && outputs == Ok([255].into_iter().collect()), "{isolated}");
        }
    }
}
