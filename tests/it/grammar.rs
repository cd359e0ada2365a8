use ciccada::campaign::{Depth, trial};
use ciccada::generate::{Grammar, Sampler, Target};
use ciccada::nvcc::FastPath;
use ciccada::process::Runner;
use ciccada::verdict::Verdict;
use itertools::Itertools;

use crate::support::*;

/// Of the programs that use a file's rules. Rejections by other files' rules in them count too.
const CEILING_PERCENT: usize = 15;

fn sampler<'a>(grammar: &'a Grammar, fast: &FastPath, target: Target) -> Sampler<'a> {
    let (toolkit, architectures) = (fast.toolkit.version, fast.toolkit.targets().unwrap());
    Sampler {
        grammar,
        target,
        toolkit,
        architectures,
        ptx_version: fast.ptx_version(&Runner::default()).unwrap().to_string(),
        seed: 7,
    }
}

#[test]
fn every_grammar_file_keeps_to_its_ceiling_of_rejections() {
    let (grammar, fast) = (Grammar::load(&[]).unwrap(), FastPath::new(toolkit("13.5")));
    let mut outcomes = Vec::new();
    for (target, setups, programs) in
        [(Target::Cuda, 12, 40), (Target::Ptx, 12, 30), (Target::Linked, 2, 8), (Target::DefinedPtx, 1, 40)]
    {
        let sampler = sampler(&grammar, &fast, target);
        for setup_number in 0..setups {
            let setup = sampler.setup(setup_number).unwrap();
            for index in 0..programs {
                let program = sampler.program_in(&setup, setup_number * programs + index).unwrap();
                let is_rejected =
                    trial(&fast, &Runner::default(), &setup, &program, Depth::WithCudafe).unwrap().compiled.verdict
                        == Verdict::Rejected;
                let files =
                    program.derivation.rules().into_iter().map(|key| grammar.rule(key).unwrap().file.clone()).unique();
                outcomes.extend(files.chain(["all".into()]).map(|file| (file, is_rejected)));
            }
        }
    }
    FastPath::rest();
    let by_file = outcomes.into_iter().into_group_map();
    let unused =
        grammar.rules.iter().map(|rule| &rule.file).unique().filter(|file| !by_file.contains_key(*file)).collect_vec();
    assert_eq!(unused, ["flags.rules", "invalid.rules"]);
    for (file, outcomes) in by_file {
        let percent = 100 * outcomes.iter().filter(|is_rejected| **is_rejected).count() / outcomes.len();
        assert!(
            percent < if file == "all" { 10 } else { CEILING_PERCENT },
            "{file}: {percent}% of {} programs are rejected",
            outcomes.len()
        );
    }
}

#[test]
fn ptx_rules_keep_to_what_an_old_target_has() {
    let (grammar, fast) = (Grammar::load(&[]).unwrap(), FastPath::new(toolkit("13.5")));
    let sampler = Sampler { architectures: vec!["sm_50".parse().unwrap()], ..sampler(&grammar, &fast, Target::Ptx) };
    // ptxas holds a module to its `.target` even where it assembles only for newer GPUs.
    let newer = fast.toolkit.architectures[0];
    for index in 0..400 {
        let case = sampler.program(index).unwrap().1.case.map_arguments(|step| step.with_arch(newer));
        let compiled = fast.compile(&Runner::default(), &case, &Default::default()).unwrap();
        assert_ne!(compiled.verdict, Verdict::Rejected, "{}", compiled.output);
    }
    FastPath::rest();
}

#[test]
fn the_fast_path_agrees_with_nvcc_down_to_the_host_compiler() {
    let (grammar, fast, runner) = (Grammar::load(&[]).unwrap(), FastPath::new(toolkit("13.5")), Runner::default());
    let sampler = sampler(&grammar, &fast, Target::Cuda);
    for index in (0..4).flat_map(|run| (0..5).map(move |offset| run * Sampler::RUN + offset)) {
        let (setup, program) = sampler.program(index).unwrap();
        let (quick, real) = (
            trial(&fast, &runner, &setup, &program, Depth::WithHost).unwrap().compiled,
            fast.driver(&runner).compile(&program.case).unwrap(),
        );
        let id = |verdict: &Verdict| (verdict.name(), verdict.failure().map(|failure| failure.id.clone()));
        assert_eq!(id(&quick.verdict), id(&real.verdict), "program {index}:\n{}{}", quick.output, real.output);
    }
    FastPath::rest();
}

#[test]
fn a_seed_decides_the_programs_and_plain_nvcc_takes_them() {
    let folder = Folder::with(&[]);
    let programs = |seed: u32| {
        folder.run(&format!("generate --seed {seed} --count 30")).exits(0).stdout.replace(&format!("seed {seed}"), "")
    };
    assert_eq!(programs(1), programs(1));
    assert_ne!(programs(1), programs(2));
    folder.run("generate --seed 3 --count 5 --out made").exits(0);
    let compiles = |index: &usize| {
        let name = format!("made/seed3-{index:06}.cu");
        let flags =
            folder.read(&name).lines().find_map(|line| line.strip_prefix("// flags: ").map(String::from)).unwrap();
        folder.run(&format!("check -- nvcc -c {flags} {name}")).stdout == "pass\n"
    };
    assert!((0..5).filter(compiles).count() >= 3);
}

#[test]
fn a_users_grammar_adds_rules_and_a_broken_one_says_where() {
    let folder = Folder::with(&[
        QUICK_GRAMMAR,
        ("broken/my.rules", "\u{feff}# mine\r\nstmt odd => `exrp i32`;\r\n"),
        (
            "deep/deep.rules",
            "core deep\nprogram deep w=1000 => `down`\ndown on w=1000 => (`down *3`)\ndown end w=0.001 => x\n",
        ),
    ]);
    folder.run("generate --grammar quick --count 3").exits(0).says(" - 1;");
    folder.run("generate --grammar broken").exits(2).says("my.rules:2: no rule makes or offers the category `exrp`");
    assert!(folder.run("generate --grammar deep --count 5").exits(0).stdout.len() < 8 << 20);
}

#[test]
fn every_file_of_the_corpus_compiles_or_is_a_finding() {
    let (toolkit, runner) = (toolkit("13.5"), Runner::default());
    let fast = FastPath::new(toolkit);
    for file in ciccada::generate::load_corpus(true, &[], fast.driver(&runner)).unwrap() {
        let case = ciccada::nvcc::Case::new(
            vec![ciccada::syntax::Source::new("a.cu", &file.text)],
            file.flags.with(["-c"]).words(),
        );
        let compiled = fast.compile(&runner, &case, &Default::default()).unwrap();
        assert_ne!(compiled.verdict, Verdict::Rejected, "{}{}", file.text, compiled.output);
    }
    FastPath::rest();
}
