use ciccada::minimize::{Reducer, Silent, neighbours, tokens_of};
use ciccada::syntax::{Language, Source, lex, pieces, print};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Balanced brackets around any mixture of C++'s words.
fn code() -> impl Strategy<Value = String> {
    const WORDS: &str = "a b T f int void struct enum namespace template typename using operator asm if else for do return __global__ ; ; , :: : = * & - -- > < . -> ... 1 0x1e \"s;\" auto";
    let word = proptest::sample::select(WORDS.split(' ').collect_vec()).prop_map(String::from);
    let part = word.prop_recursive(4, 60, 8, |inner| {
        let brackets = proptest::sample::select(vec![["(", ")"], ["{", "}"], ["[", "]"], ["T<", ">"]]);
        (brackets, prop::collection::vec(inner, 0..8))
            .prop_map(|([open, close], parts)| format!("{open} {} {close}", parts.join(" ")))
    });
    prop::collection::vec(part, 0..14).prop_map(|parts| parts.join(" "))
}

fn is_balanced(text: &str) -> bool {
    let mut open = Vec::new();
    let fits = lex(text, Language::Cpp).iter().all(|token| match token.text.as_str() {
        "(" | "[" | "{" => {
            open.push(token.text.clone());
            true
        }
        closer @ (")" | "]" | "}") => {
            open.pop().is_some_and(|opener| ["()", "[]", "{}"].contains(&format!("{opener}{closer}").as_str()))
        }
        _ => true,
    });
    fits && open.is_empty()
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_pieces_of_any_text_are_that_text(text in r#"[ -~\n\r\té\\"']{0,80}"#) {
        for language in [Language::Cpp, Language::Ptx, Language::Text] {
            prop_assert_eq!(&pieces(&text, language).map(|(_, piece)| piece).collect::<String>(), &text);
        }
    }

    #[test]
    fn printed_tokens_are_read_back_the_same(text in code()) {
        let texts = |text: &str| lex(text, Language::Cpp).into_iter().map(|token| token.text).collect_vec();
        prop_assert_eq!(texts(&print(&lex(&text, Language::Cpp), Language::Cpp)), texts(&text));
    }

    #[test]
    fn every_edit_keeps_brackets_balanced(text in code()) {
        for sources in neighbours(&[Source::new("a.cu", &text)]) {
            prop_assert!(is_balanced(&sources[0].text), "{}", sources[0].text);
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_minimizer_ends_with_a_case_that_its_oracle_takes(text in code(), salt: u64, jobs in 1..3usize) {
        let start = tokens_of(&[Source::new("a.cu", &text)]);
        let original = print(&start[1..], Language::Cpp);
        // No order or sense is to be had from this one.
        let oracle = |sources: &[Source]| sources[0].text == original || xxhash_rust::xxh3::xxh3_64_with_seed(sources[0].text.as_bytes(), salt).is_multiple_of(5);
        let mut reducer = Reducer::new(start, &oracle, &Silent, jobs).unwrap();
        reducer.run().unwrap();
        prop_assert!(oracle(&reducer.sources()));
    }
}

#[test]
#[should_panic(expected = "a fault in the oracle")]
fn a_panic_in_one_search_thread_ends_the_search() {
    let start = tokens_of(&[Source::new("a.txt", "one\ntwo\nthree\nfour\n")]);
    let oracle = |sources: &[Source]| {
        assert!(sources[0].text.contains("two"), "a fault in the oracle");
        true
    };
    Reducer::new(start, &oracle, &Silent, 3).unwrap().run().unwrap();
}
