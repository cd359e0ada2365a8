//! GNU builtins that plain C++ can say as well.

use super::changes::Change;
use super::workarounds::Harm;
use crate::syntax::{ItemKind, Tree};

/// The parameters and the body of a function template that does the same, where the operands have one type.
fn in_plain_code(builtin: &str) -> Option<(&'static str, String)> {
    let comparison = |test: &str| ("T a, T b", format!("return {test};"));
    // Unsigned arithmetic wraps, so the result has the bits that the builtin stores.
    let checked = |sign: char, overflows: &str| {
        let result = format!("*result = T((unsigned __int128)a {sign} (unsigned __int128)b);");
        ("T a, T b, T *result", format!("{result}\n  return {overflows};"))
    };
    Some(match builtin {
        "add_overflow" => checked('+', "b > 0 ? *result < a : *result > a"),
        "sub_overflow" => checked('-', "b > 0 ? *result > a : *result < a"),
        // Dividing the least value by -1 would overflow in turn.
        "mul_overflow" => {
            checked('*', "a != 0 && (T(-1) < T(1) && a == T(-1) ? b != 0 && *result == b : *result / a != b)")
        }
        "isless" => comparison("a < b"),
        "islessequal" => comparison("a <= b"),
        "isgreater" => comparison("a > b"),
        "isgreaterequal" => comparison("a >= b"),
        "islessgreater" => comparison("a < b || a > b"),
        "isunordered" => comparison("a != a || b != b"),
        "isnan" => ("T a", "return a != a;".into()),
        _ => return None,
    })
}

pub(super) fn write_out_builtin(tree: &Tree, at: usize) -> Option<Change> {
    let builtin = tree.text(at).strip_prefix("__builtin_")?;
    let (parameters, body) = in_plain_code(builtin)?;
    let name = Some(format!("plain_{builtin}")).filter(|name| tree.occurrences(name).is_empty())?;
    let outermost =
        tree.items.iter().find(|item| item.kind != ItemKind::Namespace && item.span.contains(&at))?.span.clone();
    // A header without these words may be read by a plain C++ compiler too.
    let is_cuda =
        ["__device__", "__global__"].iter().any(|word| !tree.occurrences_in(word, outermost.clone()).is_empty());
    let spaces = if is_cuda { "__host__ __device__ " } else { "" };
    let function = format!("template <class T> {spaces}constexpr bool {name}({parameters}) {{\n  {body}\n}}\n");
    let cost = "the results stay the same, but this code may be slower, and its operands must have one type";
    let change = Change::new(at, format!("write {} out in plain C++", tree.text(at)), Harm::SlowerThere, cost);
    Some(change.writing(outermost.start..outermost.start, function).writing(at..at + 1, name))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::nvcc::run_on_host;
    use crate::process::Runner;

    #[test]
    fn each_gives_the_results_of_its_builtin() {
        let define = |builtin: &&str| {
            let (parameters, body) = in_plain_code(builtin).unwrap();
            format!("template <class T> bool plain_{builtin}({parameters}) {{ {body} }}\n")
        };
        let checked = ["add_overflow", "sub_overflow", "mul_overflow"];
        let compared = ["isless", "islessequal", "isgreater", "isgreaterequal", "islessgreater", "isunordered"];
        let definitions = checked.iter().chain(&compared).chain(&["isnan"]).map(define).join("");
        let integers =
            checked.map(|name| format!("plain_{name}(a, b, &x) != __builtin_{name}(a, b, &y) || x != y")).join(" || ");
        let reals = compared.map(|name| format!("plain_{name}(a, b) != !!__builtin_{name}(a, b)")).join(" || ");
        let program = format!(
            "{definitions}
            template <class T> bool differs() {{
              for (int i = 0; i < 256; i++) for (int j = 0; j < 256; j++) for (int shifts = 0; shifts < 4; shifts++) {{
                auto value = [](int n, bool high) {{ return T((unsigned __int128)(signed char)n << high * (8 * sizeof(T) - 8)); }};
                T a = value(i, shifts & 1), b = value(j, shifts & 2), x, y;
                if ({integers}) return true;
              }}
              return false;
            }}
            int main() {{
              double all[] = {{-1, 0, 1, __builtin_inf(), __builtin_nan(\"\")}};
              for (double a : all) for (double b : all) if ({reals} || plain_isnan(a) != !!__builtin_isnan(a)) return 1;
              return differs<signed char>() || differs<unsigned char>() || differs<int>() || differs<unsigned long>()
                  || differs<__int128>() || differs<unsigned __int128>();
            }}"
        );
        run_on_host(&Runner::default(), "g++", &program, &[]).unwrap().unwrap();
    }
}
