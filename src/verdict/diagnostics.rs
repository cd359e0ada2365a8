//! Reads the ordinary messages of NVIDIA's front end, ptxas and the host compiler.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub file: String,
    pub line: usize,
    pub is_error: bool,
    /// The front end's number for it, as in `#177-D`.
    pub number: Option<u32>,
    pub message: String,
    /// The templates being instantiated, innermost first, by the lines that asked for them.
    pub instantiations: Vec<usize>,
}

pub fn diagnostics(output: &str) -> Vec<Diagnostic> {
    static HEAD: LazyLock<Regex> = LazyLock::new(|| {
        let place = r"^(?:ptxas )?(\S.*?)(?:\((\d+)\):|:(\d+):(?:\d+:)?|, line (\d+);) ";
        Regex::new(&format!(r"{place}((?:catastrophic |fatal )?error|fatal|warning)(?: #(\d+)(?:-D)?)? *: (.*)"))
            .expect("a valid pattern")
    });
    static INSTANTIATION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^ +(?:detected during )?[a-z ]+ of (?:class )?".*" *(?:based on .* )?at line (\d+)"#)
            .expect("a valid pattern")
    });
    // The host compiler says this ahead of the message, where the front end says it afterwards.
    static REQUIRED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\S.*?:(\d+):\d+: +(?:recursively )?required (?:from|by|for) ").expect("a valid pattern")
    });
    let mut found: Vec<Diagnostic> = Vec::new();
    let mut required = Vec::new();
    for line in output.lines() {
        if let Some(head) = HEAD.captures(line) {
            let number = |group| head.get(group).and_then(|digits| digits.as_str().parse::<u32>().ok());
            found.push(Diagnostic {
                file: head[1].to_owned(),
                line: (2..=4).find_map(number).unwrap_or(0) as usize,
                is_error: &head[5] != "warning",
                number: number(6),
                message: head[7].to_owned(),
                instantiations: std::mem::take(&mut required),
            });
        } else if let Some(step) = REQUIRED.captures(line) {
            required.push(step[1].parse().unwrap_or(0));
        } else if let (Some(last), Some(step)) = (found.last_mut(), INSTANTIATION.captures(line)) {
            last.instantiations.push(step[1].parse().unwrap_or(0));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_has_its_own_form() {
        let output = "a b.cu(2): warning #177-D: unused\n  x(1): error: quoted source\n          detected during instantiation of \"void f(T) [with T=int]\" at line 9\n\
                      a.cu:3:4: error: no\nptxas a.ptx, line 15; fatal   : Parsing error";
        let found = diagnostics(output);
        let places: Vec<_> =
            found.iter().map(|found| (found.file.as_str(), found.line, found.is_error, found.number)).collect();
        assert_eq!(places, [("a b.cu", 2, false, Some(177)), ("a.cu", 3, true, None), ("a.ptx", 15, true, None)]);
        assert_eq!(found[0].instantiations, [9]);
    }
}
