//! Programs with one right answer.

use ciccada::execute::{Kernel, host_program};
use ciccada::generate::{Grammar, Sampler, Target};
use ciccada::nvcc::{FastPath, run_on_host};
use ciccada::process::{Runner, parallel_map};
use ciccada::triage::Lab;
use ciccada::triage::wrong_code::{Checker, Test};
use itertools::Itertools;

use crate::support::*;

fn sampler(grammar: &Grammar) -> Sampler<'_> {
    let toolkit = toolkit("13.5");
    Sampler {
        grammar,
        target: Target::Defined,
        toolkit: toolkit.version,
        architectures: toolkit.architectures,
        ptx_version: String::new(),
        seed: 1,
    }
}

#[test]
fn the_evaluator_agrees_with_the_host_and_each_program_computes_its_own_values() {
    let (grammar, fast, runner) = (Grammar::load(&[]).unwrap(), FastPath::new(toolkit("13.5")), Runner::default());
    let (sampler, checker) = (sampler(&grammar), Checker::new(Lab::new(&fast, &runner), None));
    let tests = (0..10).map(|index| Test::generated(&sampler.program(index).unwrap().1.case, true)).collect_vec();
    let readings = checker.build(&tests, false).unwrap().expect("they compile").read(None).unwrap();
    for (test, readings) in tests.iter().zip(&readings) {
        assert!(readings.gave_up().is_none() && readings.agree(), "{readings:?}\n{}", test.kernel.text);
    }
    let words = |thread| readings.iter().map(move |readings| readings.host.as_ref().unwrap().word(thread));
    assert!(words(1).zip(words(2)).all_unique());
    FastPath::rest();
}

#[test]
fn defined_programs_are_clean_under_sanitizers_and_agree_between_compilers() {
    const PER_FILE: usize = 20;
    let grammar = Grammar::load(&[]).unwrap();
    let sampler = sampler(&grammar);
    let indices = (0..amount("CICCADA_TEST_PROGRAMS", 40)).collect_vec();
    // Several programs share a file, since starting a compiler and linking cost more than one of them does.
    let check = |indices: &&[u64]| {
        let kernel = |index: &u64| Kernel::of(&sampler.program(*index).unwrap().1.case.sources[0]);
        let text = host_program(&indices.iter().map(kernel).collect_vec().iter().collect_vec());
        let builds: [(&str, &[&str]); 3] = [
            ("g++", &["-O0", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]),
            ("g++", &["-O2"]),
            ("clang++", &["-O1"]),
        ];
        let outputs = builds.map(|(compiler, options)| {
            run_on_host(&Runner::default().with_limits(Runner::default().limits.scaled(6.0)), compiler, &text, options)
                .unwrap()
                // AddressSanitizer warns of the threads that take turns.
                .map(|output| output.lines().filter(|line| !line.contains("swapcontext")).join("\n"))
        });
        let errors = outputs
            .iter()
            .filter_map(|output| output.as_ref().err())
            .flat_map(|output| output.lines())
            .filter(|line| line.contains("error"))
            .take(3)
            .join("\n");
        let is_sound = outputs.iter().all_equal()
            && outputs[0].as_ref().is_ok_and(|output| output.lines().count() == 64 * indices.len());
        Ok((!is_sound).then(|| format!("programs {}..: {errors}", indices[0])))
    };
    let failures = parallel_map(2, &indices.chunks(PER_FILE).collect_vec(), check).unwrap();
    assert_eq!(failures.into_iter().flatten().join("\n"), "");
}

#[test]
fn what_generate_writes_builds_alone_for_the_host_and_for_the_device() {
    let folder = Folder::with(&[]);
    folder.run("generate --defined --seed 5 --out made").exits(0);
    let in_folder = |program: &str, words: &str| {
        Ran::of(std::process::Command::new(program).current_dir(folder.path()).args(words.split_whitespace())).exits(0)
    };
    in_folder("g++", "-std=c++20 -x c++ made/seed5-000000.cu -o host");
    assert_eq!(in_folder("./host", "").stdout.lines().count(), 64);
    in_folder(&nvcc("13.5"), "-std=c++20 made/seed5-000000.cu -o device");
}
