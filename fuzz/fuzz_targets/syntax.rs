//! The C++ and PTX syntax layer, and the edits that are built on it.

#![no_main]

use ciccada::minimize::neighbours;
use ciccada::syntax::{Language, Preprocessed, Slicer, Source, Tree, check_nesting, count_tokens, lex, pieces, print};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for language in [Language::Cpp, Language::Ptx, Language::Text] {
        assert_eq!(pieces(text, language).map(|(_, piece)| piece).collect::<String>(), text);
        let tokens = lex(text, language);
        if check_nesting(&tokens).is_err() {
            return;
        }
        print(&tokens, language);
        let tree = Tree::new(tokens, language);
        Slicer::new(&tree).live(0..tree.items.len().min(1), &["a"]);
    }
    count_tokens(text);
    Preprocessed::parse(text, |_| false);
    for name in ["a.cu", "a.ptx", "a.txt"] {
        neighbours(&[Source::new(name, text)]).take(4).count();
    }
});
