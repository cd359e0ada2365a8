//! Reads the listing that NVIDIA's front end writes under `--xref`: one line each time that it
//! declares, refers to or instantiates something.

use std::io::BufRead;

use anyhow::Result;

/// Only the names that start like this are kept. The others can take a hundred megabytes.
pub const PROBE: &str = "ciccada_probe";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Declaration,
    Definition,
    /// A template is chosen for some arguments.
    Instance,
    /// The body of a function or class template is compiled for some arguments.
    Instantiation,
    Reference,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct XrefRecord {
    /// Each instantiation of a template has a symbol of its own.
    pub symbol: u64,
    pub event: Event,
    /// 0 for a reference from another file.
    pub line: u32,
    /// The name with its template arguments, if it is that of a [`PROBE`].
    pub probe: Option<Box<str>>,
}

/// The records for one source, in the order in which they were written.
#[derive(Clone, Debug, Default)]
pub struct Xref {
    pub records: Vec<XrefRecord>,
    /// Whether the front end got through the source. One that dies also loses its last few records.
    pub is_complete: bool,
}

/// The records that lie in `file`, and the references from other files.
pub fn read_xref(listing: impl BufRead, file: &str) -> Result<Vec<XrefRecord>> {
    let mut records = Vec::new();
    for line in listing.split(b'\n') {
        records.extend(parse(&String::from_utf8_lossy(&line?), file));
    }
    Ok(records)
}

/// The fields are the symbol, its name, a code, the file, the line and the column.
fn parse(text: &str, file: &str) -> Option<XrefRecord> {
    let (symbol, rest) = text.split_once('\t')?;
    let mut fields = rest.rsplitn(5, '\t').skip(1);
    let line = fields.next()?.parse().ok()?;
    let is_in_file = fields.next()? == file;
    let event = match fields.next()? {
        "d" => Event::Declaration,
        "t" => Event::Instance,
        "D" => Event::Definition,
        "T" => Event::Instantiation,
        _ => Event::Reference,
    };
    let line = if is_in_file { line } else { (event == Event::Reference).then_some(0)? };
    let probe = fields.next().filter(|name| name.starts_with(PROBE)).map(Box::from);
    Some(XrefRecord { symbol: u64::from_str_radix(symbol.trim_start_matches("0x"), 16).ok()?, event, line, probe })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declarations_in_other_files_and_a_line_that_was_cut_off_are_passed_over() {
        let listing = "0x1f\tn::A<int>\tT\ta.cu\t3\t8\n0x20\tsize_t\tD\tprelude.h\t1\t1\n\
                       0x21\tciccada_probe<char>\tR\ta.cu\t4\t1\n0x22\tn::A<in";
        let records = read_xref(listing.as_bytes(), "a.cu").unwrap();
        assert_eq!(records.len(), 2);
        assert_eq!(records[0], XrefRecord { symbol: 0x1f, event: Event::Instantiation, line: 3, probe: None });
        assert_eq!(records[1].probe.as_deref(), Some("ciccada_probe<char>"));
    }
}
