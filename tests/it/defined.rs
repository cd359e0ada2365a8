//! Programs with one right answer.

use ciccada::generate::{Grammar, Sampler, Target, stand_alone};
use ciccada::minimize::parallel_map;
use ciccada::nvcc::run_on_host;
use ciccada::process::Runner;
use itertools::Itertools;

use crate::support::*;

#[test]
fn defined_programs_are_clean_under_sanitizers_and_agree_between_compilers() {
    const PER_FILE: usize = 20;
    let (grammar, toolkit) = (Grammar::load(&[]).unwrap(), toolkit("13.5"));
    let sampler = Sampler {
        grammar: &grammar,
        target: Target::Defined,
        toolkit: toolkit.version,
        architectures: toolkit.architectures,
        ptx_version: String::new(),
        seed: 1,
    };
    let indices = (0..amount("CICCADA_TEST_PROGRAMS", 40)).collect_vec();
    // Several programs share a file, since starting a compiler and linking cost more than one of them does.
    let check = |indices: &&[u64]| {
        let wrapped = |index: &u64| {
            format!(
                "#define checked checked{index}\nnamespace p{index} {{\n{}}}\n#undef checked\n",
                stand_alone(&sampler.program(*index).unwrap().1.case.sources[0].text, None).unwrap()
            )
        };
        let text = format!(
            "#include <stdio.h>\n{}int main() {{ {} }}",
            indices.iter().map(wrapped).join("").replace("int main()", "void run()").replace("return puts", "puts"),
            indices.iter().map(|index| format!("p{index}::run();")).join(" ")
        );
        let builds: [(&str, &[&str]); 3] = [
            ("g++", &["-O0", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]),
            ("g++", &["-O2"]),
            ("clang++", &["-O1"]),
        ];
        let outputs = builds.map(|(compiler, options)| {
            run_on_host(&Runner::default().with_limits(Runner::default().limits.scaled(6.0)), compiler, &text, options)
                .unwrap()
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
