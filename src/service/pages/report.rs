//! A report's own text as HTML, with its code highlighted.

use anyhow::{Context, Result};
use minijinja::HtmlEscape;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::store::Entry;
use crate::syntax::{Language, TokenKind, pieces, words};

/// An unfinished reduction can have megabytes, which a browser shows quickly only as plain text.
const MOST_HIGHLIGHTED_BYTES: usize = 100_000;

/// `path` is that of the finding or submission in the API.
pub(super) fn values(entry: &Entry, path: &str) -> Result<Value> {
    let files = crate::report::files(entry)?;
    let text = files.into_iter().find(|file| file.name == "report.md").context("a report has no text")?.text;
    Ok(json!({
        "html": html(&text),
        "text": text,
        "download": format!("{path}/report.tar.gz"),
        "file": format!("{}.tar.gz", entry.finding.name()),
    }))
}

/// Without the title. Markup in the text stays text, and nothing becomes a link or a picture.
fn html(markdown: &str) -> String {
    let (mut language, mut code, mut in_title) = (None, String::new(), false);
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }) | Event::End(TagEnd::Heading(HeadingLevel::H1)) => {
            in_title = !in_title;
            None
        }
        _ if in_title => None,
        Event::Start(Tag::CodeBlock(kind)) => {
            language = Some(if let CodeBlockKind::Fenced(name) = kind { name } else { "text".into() });
            None
        }
        Event::Text(text) if language.is_some() => {
            code += &text;
            None
        }
        Event::End(TagEnd::CodeBlock) => {
            let highlighted = highlighted(&std::mem::take(&mut code), &language.take()?);
            Some(Event::Html(format!("<pre tabindex=\"0\">{highlighted}</pre>").into()))
        }
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::Link { .. } | Tag::Image { .. }) | Event::End(TagEnd::Link | TagEnd::Image) => None,
        event => Some(event),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

fn highlighted(code: &str, language: &str) -> String {
    let span = |(class, text): (Option<&str>, &str)| match class {
        Some(class) => format!("<span class=\"{class}\">{}</span>", HtmlEscape(text)),
        None => HtmlEscape(text).to_string(),
    };
    let tokens = |language| pieces(code, language).map(|(kind, text)| span((class_of(kind, text), text))).collect();
    match language {
        _ if code.len() > MOST_HIGHLIGHTED_BYTES => span((None, code)),
        "cuda" => tokens(Language::Cpp),
        "" | "ptx" => tokens(Language::Ptx),
        "diff" => code.split_inclusive('\n').map(|line| span((class_of_change(line), line))).collect(),
        _ => span((None, code)),
    }
}

fn class_of(kind: TokenKind, text: &str) -> Option<&'static str> {
    match kind {
        TokenKind::Word if words::is_keyword(text) || text.starts_with('.') => Some("keyword"),
        TokenKind::Number | TokenKind::Quoted => Some("literal"),
        TokenKind::Directive => Some("keyword"),
        TokenKind::Space if text.starts_with('/') => Some("comment"),
        _ => None,
    }
}

fn class_of_change(line: &str) -> Option<&'static str> {
    match line.as_bytes() {
        [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'@', ..] => Some("comment"),
        [b'+', ..] => Some("added"),
        [b'-', ..] => Some("removed"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn code_is_highlighted_and_markup_stays_text() {
        let html = super::html("# Title\n\n<b>x</b> [a](javascript:b) ![c](d)\n\n```cuda\nint a<b>\n```\n");
        let expected = "<p>&lt;b&gt;x&lt;/b&gt; a c</p>\n<pre tabindex=\"0\"><span class=\"keyword\">int</span> a&lt;b&gt;\n</pre>";
        assert_eq!(html, expected);
    }
}
